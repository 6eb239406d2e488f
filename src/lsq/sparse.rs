//! Sparse least squares by conjugate gradients on the normal equations, with their factor as the
//! preconditioner. The residuals come from the rows themselves, so the digits that the normal
//! equations lose are regained.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::fronts::{Fronts, Sparse};
use crate::backend::host::product;
use crate::error::Result;

const MOST_ITERATIONS: usize = 30;
/// Iterations end once a step would change the residual by less than this share.
const SETTLED: f64 = 1e-4;

/// Numbers for each row of a [`Sparse`]: the diagonals' in the order of the unknowns, and each
/// link's.
#[derive(Clone)]
pub struct RowValues {
    pub diagonal: Mat<f64>,
    pub links: Vec<Mat<f64>>,
}

impl RowValues {
    fn parts(&self) -> impl Iterator<Item = &Mat<f64>> {
        [&self.diagonal].into_iter().chain(&self.links)
    }

    fn squares(&self) -> Vec<f64> {
        let square = |ix: usize| self.parts().map(|part| part.col(ix).squared_norm_l2()).sum();
        (0..self.diagonal.ncols()).map(square).collect()
    }
}

/// Adds `factors` times the columns of `added`, one factor a column.
fn add_scaled(sum: &mut Mat<f64>, factors: &[f64], added: &Mat<f64>) {
    for (ix, factor) in factors.iter().enumerate() {
        let pairs = sum.col_as_slice_mut(ix).iter_mut().zip(added.col_as_slice(ix));
        pairs.for_each(|(sum, entry)| *sum += factor * entry);
    }
}

impl Sparse<'_> {
    fn times_diagonal(&self, columns: MatRef<f64>) -> Mat<f64> {
        let diagonal = self.diagonals.concat();
        Mat::from_fn(columns.nrows(), columns.ncols(), |i, j| diagonal[i] * columns[(i, j)])
    }

    fn times(&self, fronts: &Fronts, unknowns: MatRef<f64>) -> RowValues {
        let links = self.links.par_iter().with_min_len(16);
        let links =
            links.map(|it| product(it.matrix, fronts.rows_of(it.blocks, unknowns).as_ref()));
        RowValues { diagonal: self.times_diagonal(unknowns), links: links.collect() }
    }

    fn transposed_times(&self, fronts: &Fronts, values: &RowValues) -> Mat<f64> {
        let each = self.links.par_iter().zip(&values.links).with_min_len(16);
        let each: Vec<_> =
            each.map(|(link, it)| product(link.matrix.transpose(), it.as_ref())).collect();
        let mut sums = self.times_diagonal(values.diagonal.as_ref());
        for (link, added) in self.links.iter().zip(each) {
            let rows = link.blocks.iter().flat_map(|&block| fronts.range(block));
            for (from, row) in rows.enumerate() {
                (0..sums.ncols()).for_each(|ix| sums[(row, ix)] += added[(from, ix)]);
            }
        }
        sums
    }

    /// Roughly the y that the rows hold least, with |J y| = 1, by inverse iteration from a `start`.
    pub fn loosest(&self, fronts: &Fronts, mut start: Mat<f64>) -> Result<Mat<f64>> {
        for _ in 0..2 {
            fronts.forward(start.as_mut())?;
            fronts.backward(start.as_mut())?;
        }
        let size = self.times(fronts, start.as_ref()).squares()[0].sqrt();
        Ok(start / size.max(f64::MIN_POSITIVE))
    }

    /// The y of least |J y - b| for each column of b, and b - J y.
    pub fn solve(
        &self,
        fronts: &Fronts,
        mut residuals: RowValues,
    ) -> Result<(Mat<f64>, RowValues)> {
        let count = residuals.diagonal.ncols();
        let mut unknowns = Mat::zeros(fronts.unknowns(), count);
        let (mut direction, mut last) = (unknowns.clone(), vec![f64::INFINITY; count]);
        let rounding: Vec<f64> = residuals.squares().iter().map(|it| 1e-30 * it).collect();
        let ratio = |a: f64, b: f64| if b > 0.0 { a / b } else { 0.0 };
        for _ in 0..MOST_ITERATIONS {
            let mut step = self.transposed_times(fronts, &residuals);
            fronts.forward(step.as_mut())?;
            let gains: Vec<f64> = step.col_iter().map(|it| it.squared_norm_l2()).collect();
            let squares = residuals.squares();
            if (0..count).all(|ix| gains[ix] <= SETTLED * SETTLED * squares[ix] + rounding[ix]) {
                break;
            }
            fronts.backward(step.as_mut())?;
            let kept: Vec<f64> = (0..count).map(|ix| ratio(gains[ix], last[ix])).collect();
            add_scaled(&mut step, &kept, &direction);
            let effect = self.times(fronts, step.as_ref());
            let lengths: Vec<f64> =
                gains.iter().zip(effect.squares()).map(|(&a, b)| ratio(a, b)).collect();
            add_scaled(&mut unknowns, &lengths, &step);
            let back: Vec<f64> = lengths.iter().map(|length| -length).collect();
            let parts = [&mut residuals.diagonal].into_iter().chain(&mut residuals.links);
            parts.zip(effect.parts()).for_each(|(part, effect)| add_scaled(part, &back, effect));
            (direction, last) = (step, gains);
        }
        Ok((unknowns, residuals))
    }
}
