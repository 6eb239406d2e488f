//! Least squares: Levenberg-Marquardt, the ridge, and samples of the posterior. Nothing here knows
//! a PDE.

mod dense;
mod fronts;
mod lm;
mod normal;
mod ordering;
mod posterior;
mod qr;
mod reduction;
pub mod ridge;
mod sparse;

use faer::{Mat, MatRef};

use crate::error::Result;
pub use dense::{Dense, Modes};
pub use fronts::{Fronts, Link, Sparse};
pub use lm::{Lm, Pace};
pub use normal::Normal;
pub use ordering::{Cost, Dissection};
pub use posterior::{Posterior, Samples, normal_draws};
pub use qr::absorb;
pub use reduction::{Blocks, Reduction, Shape};
pub use sparse::RowValues;

/// The problem of minimising |r(w)|^2 + ridge |w|^2 over the parameters w. Its Jacobian is J.
pub trait LeastSquares {
    /// r(w), or numbers that are not finite.
    fn residuals(&mut self, parameters: &[f64]) -> Result<Vec<f64>>;

    /// The normal equations at w.
    fn linearise(&mut self, parameters: &[f64]) -> Result<Normal>;

    /// The right sides that the last [`Normal`] takes for some columns of residuals R: J'R, or in
    /// its dual form R itself.
    fn right_sides(&self, residuals: MatRef<f64>) -> Result<Mat<f64>>;

    /// The ridge that these residuals call for.
    fn ridge(&self, _residuals: &[f64]) -> f64 {
        0.0
    }

    /// How many of the last parameters the ridge does not pull on.
    fn unpenalised(&self) -> usize {
        0
    }

    /// Brings parameters within their bounds.
    fn clamp(&self, _parameters: &mut [f64]) {}
}

#[cfg(test)]
mod tests;
