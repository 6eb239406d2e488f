//! The damped normal equations (J'J + damping I) d = J'r + g, and their factor.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use crate::backend::host::{self, Band};
use crate::deadline::Deadline;
use crate::error::Result;

/// A factor of more rows may take so long that the deadline has to be watched meanwhile.
const LARGE: usize = 1500;

pub struct Normal {
    /// J'J, or in the dual form J J'. Only its lower half is read.
    pub gram: Mat<f64>,
    /// In the dual form, which is smaller if rows are fewer than parameters: J'.
    dual: Option<Mat<f64>>,
    pub trace: f64,
    pub deadline: Deadline,
}

/// The Cholesky factor of a [`Normal`] with one damping.
pub struct Factor<'a> {
    normal: &'a Normal,
    lower: MatRef<'a, f64>,
    pub damping: f64,
}

/// Solutions d, a column each.
pub struct Steps {
    pub changes: Mat<f64>,
    /// The right sides for the residuals J d.
    pub effects: Mat<f64>,
}

impl Normal {
    pub fn new(gram: Mat<f64>, deadline: &Deadline) -> Self {
        Self {
            trace: gram.diagonal().column_vector().sum(),
            gram,
            dual: None,
            deadline: deadline.clone(),
        }
    }

    /// The dual form, from J'.
    pub fn dual(transposed: Mat<f64>, deadline: &Deadline) -> Self {
        let mut gram = Mat::zeros(transposed.ncols(), transposed.ncols());
        host::add_gram(&mut gram, &[Band { first: 0, entries: transposed.transpose() }]);
        Self { dual: Some(transposed), ..Self::new(gram, deadline) }
    }

    pub fn parameters(&self) -> usize {
        self.dual.as_ref().unwrap_or(&self.gram).nrows()
    }

    /// With the first of the `dampings` that leaves it positive definite in spite of rounding.
    /// `lower` is room for the factor; a new one each time would cost a fifth more.
    pub fn factor<'a>(
        &'a self,
        dampings: impl IntoIterator<Item = f64>,
        lower: &'a mut Mat<f64>,
    ) -> Result<Option<Factor<'a>>> {
        let count = self.gram.nrows();
        for damping in dampings {
            let mut matrix = std::mem::replace(lower, Mat::new());
            matrix.resize_with(count, count, |_, _| 0.0);
            let columns = matrix.par_col_iter_mut().with_min_len(host::SMALL / 2);
            columns.enumerate().for_each(|(ix, mut column)| {
                column.as_mut().get_mut(ix..).copy_from(self.gram.get(ix.., ix));
                column[ix] += damping;
            });
            let work = move || (host::cholesky(&mut matrix), matrix);
            let is_definite;
            (is_definite, *lower) =
                if count < LARGE { work() } else { self.deadline.wait_for(work)? };
            if is_definite {
                return Ok(Some(Factor { normal: self, lower: Mat::as_ref(lower), damping }));
            }
        }
        Ok(None)
    }
}

impl Factor<'_> {
    /// Solves for the right sides of some residuals r, and as many further gradients g.
    pub fn solve(&self, right_sides: MatRef<f64>, gradients: MatRef<f64>) -> Steps {
        let Some(transposed) = &self.normal.dual else {
            let changes = self.solve_gram(right_sides + gradients);
            return Steps { effects: right_sides + gradients - self.damping * &changes, changes };
        };
        // d = g / damping + J'y, where (J J' + damping I) y = r - J g / damping.
        let drift = gradients / self.damping;
        let y = self.solve_gram(right_sides - transposed.transpose() * &drift);
        Steps { effects: right_sides - self.damping * &y, changes: drift + transposed * y }
    }

    /// The x with (gram + damping I) x = `right`.
    pub fn solve_gram(&self, right: Mat<f64>) -> Mat<f64> {
        host::cholesky_solve(self.lower, right)
    }
}
