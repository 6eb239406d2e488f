//! Normal equations: their sums, their damped factors, and a few helpers on columns.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::Llt;
use faer::{Accum, Mat, MatRef, Side};

/// Q'Q for Q = J T. A step y in this basis changes the weights by T y.
pub struct Normal {
    /// Symmetric, with both halves filled.
    pub square: Mat<f64>,
    /// T and T'T. `None` is the identity.
    pub basis: Option<(Mat<f64>, Mat<f64>)>,
    /// The trace of J'J.
    pub trace: f64,
}

impl Normal {
    /// The factors of J'J + `damping` I in this basis, if rounding leaves it positive definite.
    pub fn damped(&self, damping: f64) -> Option<Llt<f64>> {
        let mut damped = self.square.clone();
        match &self.basis {
            Some((_, metric)) => damped += damping * metric,
            None => (0..damped.nrows()).for_each(|ix| damped[(ix, ix)] += damping),
        }
        damped.llt(Side::Lower).ok()
    }

    /// [`Normal::damped`], with the damping raised until it works, and that damping.
    pub fn damped_at_least(&self, damping: f64) -> Option<(Llt<f64>, f64)> {
        (0..16)
            .map(|tries| damping * 4f64.powi(tries))
            .find_map(|damping| Some((self.damped(damping)?, damping)))
    }

    /// Gradients by the weights as gradients in this basis.
    pub fn pull(&self, gradients: MatRef<f64>) -> Mat<f64> {
        self.basis
            .as_ref()
            .map_or_else(|| gradients.to_owned(), |(basis, _)| basis.transpose() * gradients)
    }

    /// Steps in this basis as changes of the weights.
    pub fn push(&self, steps: MatRef<f64>) -> Mat<f64> {
        self.basis.as_ref().map_or_else(|| steps.to_owned(), |(basis, _)| basis * steps)
    }
}

/// The Jacobian of some rows, a column a row, as runs of parameters: the number of each run's
/// first, and its matrix. The runs do not overlap, and all other derivatives are zero.
pub type Parts<'a> = Vec<(usize, MatRef<'a, f64>)>;

/// Adds the rows' share of J'J to the lower half of `square`.
pub fn add_square(square: &mut Mat<f64>, parts: &Parts) {
    use BlockStructure::{Rectangular, TriangularLower};
    for &(down, left) in parts {
        for &(across, right) in parts.iter().filter(|part| part.0 <= down) {
            triangular::matmul(
                square.submatrix_mut(down, across, left.nrows(), right.nrows()),
                if across == down { TriangularLower } else { Rectangular },
                Accum::Add,
                left,
                Rectangular,
                right.transpose(),
                Rectangular,
                1.0,
                faer::get_global_parallelism(),
            );
        }
    }
}

/// Adds the rows' share of J'R to `sum`.
pub fn add_projection(sum: &mut Mat<f64>, parts: &Parts, residuals: MatRef<f64>) {
    for &(start, part) in parts {
        let par = faer::get_global_parallelism();
        matmul(sum.subrows_mut(start, part.nrows()), Accum::Add, part, residuals, 1.0, par);
    }
}

pub fn mirror(square: &mut Mat<f64>) {
    for column in 1..square.ncols() {
        (0..column).for_each(|row| square[(row, column)] = square[(column, row)]);
    }
}

/// Numbers as a matrix of one column.
pub fn column(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

pub fn root_mean_square(values: &[f64]) -> f64 {
    column(values).norm_l2() / (values.len().max(1) as f64).sqrt()
}
