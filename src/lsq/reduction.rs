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
use faer::{Mat, MatRef, Par};

use super::qr::absorb;
use crate::backend::host::{add_multiple, dot, vectorised};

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
pub struct Blocks<'a> {
    /// [A F]. F has `right_sides` columns for one block after another.
    pub rows: Mat<f64>,
    pub right_sides: usize,
    /// The ridge's entry for each unknown.
    pub ridges: &'a [f64],
    /// B'.
    pub traces: Mat<f64>,
    /// The directions that are not shared have, all together, traces of at most this size for each
    /// unit of their own rows.
    pub unshared: f64,
}

impl Blocks<'_> {
    pub fn reduce(mut self) -> Vec<Reduction> {
        let (count, each) = (self.ridges.len(), self.right_sides);
        let mut factor = Mat::zeros(count, self.rows.ncols());
        self.ridges.iter().enumerate().for_each(|(ix, &ridge)| factor[(ix, ix)] = ridge);
        absorb(factor.as_mut(), self.rows.as_mut(), Par::Seq);
        let (upper, met) = factor.split_at_col(count);

        solve_lower_triangular_in_place(upper.transpose(), self.traces.as_mut(), Par::Seq);
        let (directions, stretches) = leading_directions(self.traces, self.unshared);
        let weights: Vec<f64> = stretches.iter().map(|it| it.hypot(1.0).recip()).collect();
        let mut particular = met.to_owned();
        let mut basis = Mat::from_fn(count, weights.len(), |i, j| directions[(i, j)] * weights[j]);
        for columns in [&mut particular, &mut basis] {
            solve_upper_triangular_in_place(upper, columns.as_mut(), Par::Seq);
        }

        let shared = Arc::new(Shared { basis, weights });
        let reduction = |first: usize| Reduction {
            shared: shared.clone(),
            particular: particular.subcols(first, each).to_owned(),
            unmet: triangular(self.rows.subcols(count + first, each)),
        };
        (0..met.ncols()).step_by(each).map(reduction).collect()
    }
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
