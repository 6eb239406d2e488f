//! Reduces one block of a sparse least-squares problem to the unknowns that it must share, as in
//! the embedded Trefftz method (Lehrenfeld and Stocker, 2023).
//!
//! The block's own rows, with a ridge, are |R x - c|^2 but for a constant. Other rows see it through
//! its traces B x. In the coordinates w = R x, the directions V that B R^-1 stretches most are
//! those which the own rows hold least. All others are left to the own rows alone:
//! x = R^-1 (c + V D y), and the own rows become |D y|^2. At the solution D y is as small as the
//! residual, so the large entries of R^-1 V cancel no digits.

use std::sync::Arc;

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Col, Mat, MatRef, Par};
use rayon::prelude::*;

use super::qr::absorb;
use crate::backend::algebra::Work;
use crate::backend::device::{Device, LONGEST_DIRECTION, Plan};
use crate::backend::host::{add_multiple, column, dot, vectorised};
use crate::error::Result;

/// What depends on a block's matrices alone.
pub struct Shared {
    /// R^-1 V D.
    pub basis: Mat<f64>,
    /// D. With it, each unknown y moves the own rows and the traces by about 1 together.
    pub weights: Vec<f64>,
}

/// One block for its right sides, a column each.
pub struct Reduction {
    pub shared: Arc<Shared>,
    /// x for y = 0.
    pub particular: Mat<f64>,
    /// A square matrix whose columns have the inner products of what no x meets.
    pub unmet: Mat<f64>,
}

/// Blocks that differ only in their right sides.
pub struct Blocks {
    /// [A F]. F has `right_sides` columns for one block after another.
    pub rows: Mat<f64>,
    pub right_sides: usize,
    /// The ridge's entry for each unknown.
    pub ridges: Vec<f64>,
    /// B'.
    pub traces: Mat<f64>,
    /// The directions that are not shared have, all together, traces of at most this size for each
    /// unit of their own rows.
    pub unshared: f64,
}

/// The sizes of some [`Blocks`].
#[derive(Clone, Copy)]
pub struct Shape {
    pub unknowns: usize,
    pub rows: usize,
    pub right_sides: usize,
    pub traces: usize,
}

impl Shape {
    pub fn work(self) -> Work {
        let [n, m, f, t] =
            [self.unknowns, self.rows, self.right_sides, self.traces].map(|it| it as f64);
        Work {
            operations: 2.0 * n * (m * (n + 2.0 * f) + n * t),
            entries: (m + n) * (n + 2.0 * f) + n * t,
        }
    }

    /// The numbers that a reduction takes on the device, at most.
    pub fn room(self) -> usize {
        let Self { unknowns, rows, right_sides, traces } = self;
        match unknowns <= LONGEST_DIRECTION {
            true => 2 * (rows + unknowns + traces + 100) * (unknowns + right_sides + 2),
            false => usize::MAX,
        }
    }
}

impl Blocks {
    pub fn reduce(mut self) -> Vec<Reduction> {
        let count = self.ridges.len();
        let mut factor = Mat::zeros(count, self.rows.ncols());
        self.ridges.iter().enumerate().for_each(|(ix, &ridge)| factor[(ix, ix)] = ridge);
        absorb(factor.as_mut(), self.rows.as_mut(), Par::Seq);
        let (upper, met) = factor.split_at_col(count);

        solve_lower_triangular_in_place(upper.transpose(), self.traces.as_mut(), Par::Seq);
        let (mut directions, stretches) = leading_directions(self.traces, self.unshared);
        let mut particular = met.to_owned();
        for columns in [&mut particular, &mut directions] {
            solve_upper_triangular_in_place(upper, columns.as_mut(), Par::Seq);
        }
        let solved = [particular.as_ref(), directions.as_ref()];
        reductions(solved, &stretches, self.rows.get(.., count..), self.right_sides)
    }

    /// [`Blocks::reduce`] of each, in one plan. `None` if the device cannot.
    pub fn reduce_all(mut all: Vec<Self>, device: Device) -> Result<Option<Vec<Vec<Reduction>>>> {
        let units: Vec<Col<f64>> = all.par_iter_mut().map(Self::equilibrate).collect();
        let (mut plan, mut given) = (Plan::default(), Vec::new());
        for Self { rows, ridges, traces, unshared, .. } in &all {
            let (count, own) = (ridges.len(), [rows.as_ref(), column(ridges), traces.as_ref()]);
            given.extend(own);
            let [rows, ridges, traces] = own.map(|it| plan.give(it));
            let factor = plan.scratch(count, rows.columns);
            plan.copy(factor.diagonal(), ridges);
            plan.absorb(factor, rows);
            let upper = factor.get(.., ..count);

            plan.solve_lower(upper.transpose(), traces);
            let particular = plan.bring_back(factor.get(.., count..));
            let directions = plan.result(count, count.min(traces.columns));
            let stretches = plan.leading_directions(directions, traces, *unshared);
            for columns in [particular, directions] {
                plan.solve_upper(upper, columns);
            }
            plan.bring_back(stretches);
            plan.bring_back(rows.get(.., count..));
        }
        let Some(results) = device.run(plan, &given)? else { return Ok(None) };
        let finish = |(([particular, directions, stretches, unmet], units), blocks): (
            (&[Mat<f64>; 4], Col<f64>),
            &Self,
        )| {
            let stretches =
                Vec::from_iter(stretches.col(0).iter().copied().take_while(|&it| it > 0.0));
            let [particular, directions] =
                [particular.as_ref(), directions.get(.., ..stretches.len())]
                    .map(|it| units.as_diagonal() * it);
            reductions(
                [particular.as_ref(), directions.as_ref()],
                &stretches,
                unmet.as_ref(),
                blocks.right_sides,
            )
        };
        Ok(Some(results.as_chunks().0.par_iter().zip(units).zip(&all).map(finish).collect()))
    }

    /// Changes the units of the unknowns so that all have the first one's ridge, and returns those units.
    /// A pair of f32s could not hold the square of a column that is tiny.
    fn equilibrate(&mut self) -> Col<f64> {
        let units = Col::from_fn(self.ridges.len(), |ix| self.ridges[0] / self.ridges[ix]);
        for (ix, &unit) in units.iter().enumerate().filter(|it| *it.1 != 1.0) {
            self.ridges[ix] *= unit;
            self.rows
                .col_mut(ix)
                .iter_mut()
                .chain(self.traces.row_mut(ix).iter_mut())
                .for_each(|it| *it *= unit);
        }
        units
    }
}

/// From R^-1 c and R^-1 V, the stretch along each of V, and what no x meets of the right sides.
fn reductions(
    [particular, directions]: [MatRef<f64>; 2],
    stretches: &[f64],
    unmet: MatRef<f64>,
    each: usize,
) -> Vec<Reduction> {
    let weights: Vec<f64> = stretches.iter().map(|it| it.hypot(1.0).recip()).collect();
    let basis =
        Mat::from_fn(directions.nrows(), weights.len(), |i, j| directions[(i, j)] * weights[j]);
    let shared = Arc::new(Shared { basis, weights });
    let reduction = |first: usize| Reduction {
        shared: shared.clone(),
        particular: particular.subcols(first, each).to_owned(),
        unmet: triangular(unmet.subcols(first, each)),
    };
    (0..particular.ncols()).step_by(each).map(reduction).collect()
}

/// The R of QR.
pub fn triangular(matrix: MatRef<f64>) -> Mat<f64> {
    let mut factor = Mat::zeros(matrix.ncols(), matrix.ncols());
    absorb(factor.as_mut(), matrix.to_owned().as_mut(), Par::Seq);
    factor
}

/// An orthonormal basis that leaves at most `rest` of the columns, in the Frobenius norm, and the
/// size of the columns along each of its vectors. It is Gram-Schmidt with pivoting.
fn leading_directions(mut columns: Mat<f64>, rest: f64) -> (Mat<f64>, Vec<f64>) {
    let (length, count) = columns.shape();
    let (mut basis, mut sizes) = (Vec::<Vec<f64>>::new(), Vec::new());
    vectorised(
        #[inline(always)]
        || {
            let mut squares: Vec<f64> =
                (0..count).map(|ix| columns.col(ix).squared_norm_l2()).collect();
            while basis.len() < length.min(count) && squares.iter().sum::<f64>() > rest * rest {
                let largest = (0..count).max_by(|&a, &b| squares[a].total_cmp(&squares[b]));
                let mut vector = columns.col_as_slice(largest.unwrap_or(0)).to_vec();
                // The columns shrink by ten digits, and lose as many of their orthogonality.
                for earlier in &basis {
                    let share = dot(earlier, &vector);
                    add_multiple(&mut vector, -share, earlier);
                }
                let scale = dot(&vector, &vector).sqrt().recip();
                vector.iter_mut().for_each(|entry| *entry *= scale);
                let mut size = 0.0;
                for (ix, square) in squares.iter_mut().enumerate() {
                    let column = columns.col_as_slice_mut(ix);
                    let share = dot(&vector, column);
                    add_multiple(column, -share, &vector);
                    (*square, size) = (dot(column, column), size + share * share);
                }
                basis.push(vector);
                sizes.push(size.sqrt());
            }
        },
    );
    (Mat::from_fn(length, basis.len(), |row, ix| basis[ix][row]), sizes)
}
