//! The normal equations of a linearised solution, formed on the host or on the device.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, Mat, MatRef};

use super::jacobian::Jacobian;
use super::normal::{Normal, Space, add_square, mirror};
use super::sessions::Sessions;
use crate::error::Result;
use crate::gpu::{Gram, Place};
use crate::network::Solution;
use crate::rows::System;

/// Summed in f32, J'J serves only dampings above this share of its trace.
const ONE_PASS_DAMPING: f64 = 1e-7;
/// The shift, as a share of the trace, that makes the first pass safe to factor.
const BASIS_SHIFT: f64 = 1e-8;

pub enum Algebra<'a> {
    Host(Jacobian<'a>),
    /// On the host, in [`Space::Rows`].
    Rows(Jacobian<'a>),
    Device(Box<Gram<'a>>),
}

impl<'a> Algebra<'a> {
    /// The device takes the weights of one network, if their matrix fits its buffers. Otherwise
    /// the host stands in.
    pub(super) fn new(
        sessions: &'a Sessions,
        system: &System,
        solution: &Solution,
        place: Place,
    ) -> Result<Self> {
        let on_device = place == Place::Device && system.is_one_network(solution);
        // With several sides, most of J is zeros, which only J'J skips.
        let has_few_rows = system.count_rows() * solution.sides.min(2) < solution.count();
        Ok(match on_device.then(|| Gram::new(&sessions.all[0])).transpose()?.flatten() {
            Some(gram) => Algebra::Device(Box::new(gram)),
            None if has_few_rows => Algebra::Rows(Jacobian::new(sessions, solution)),
            None => Algebra::Host(Jacobian::new(sessions, solution)),
        })
    }

    pub fn place(&self) -> Place {
        match self {
            Algebra::Host(_) | Algebra::Rows(_) => Place::Host,
            Algebra::Device(_) => Place::Device,
        }
    }

    /// Linearises at the sessions' weights, precisely enough for this much damping.
    pub fn linearise(&mut self, system: &System, damping: f64) -> Result<Normal> {
        match self {
            Algebra::Host(jacobian) => Ok(Normal::new(jacobian.square(system)?, Space::Parameters)),
            Algebra::Rows(jacobian) => {
                let slopes = jacobian.whole(system)?;
                let mut square = Mat::zeros(slopes.ncols(), slopes.ncols());
                add_square(&mut square, &vec![(0, slopes.transpose())]);
                mirror(&mut square);
                Ok(Normal::new(square, Space::Rows(slopes)))
            }
            Algebra::Device(gram) => on_device(gram, damping),
        }
    }

    /// The projections of some columns of residuals, for the last linearisation. The sessions and
    /// the system must be as they were then.
    pub fn project(&self, system: &System, residuals: MatRef<f64>) -> Result<Mat<f64>> {
        match self {
            Algebra::Host(jacobian) => jacobian.project(system, residuals),
            Algebra::Rows(_) => Ok(residuals.to_owned()),
            Algebra::Device(gram) => gram.project(residuals),
        }
    }
}

/// The f32 sums lose J's small directions. A second pass finds them again, in a basis that the
/// first makes nearly orthonormal.
fn on_device(gram: &mut Gram, damping: f64) -> Result<Normal> {
    let normal = Normal::new(gram.square(None)?, Space::Parameters);
    if damping < ONE_PASS_DAMPING * normal.trace
        && let Some(basis) = whitening(&normal)
    {
        let (square, metric) = (gram.square(Some(basis.as_ref()))?, metric(&basis));
        return Ok(Normal { square, space: Space::Basis(basis, metric), ..normal });
    }
    Ok(normal)
}

/// T with T'(J'J + shift I) T = I, rounded to f32 as the device will see it.
fn whitening(normal: &Normal) -> Option<Mat<f64>> {
    let factor = normal.damped_at_least(BASIS_SHIFT * normal.trace)?.factor;
    let count = normal.square.nrows();
    let mut inverse = Mat::zeros(count, count);
    invert_lower_triangular(inverse.as_mut(), factor.L(), faer::get_global_parallelism());
    Some(Mat::from_fn(count, count, |row, column| f64::from(inverse[(column, row)] as f32)))
}

/// The lower half of T'T. T is upper triangular, so that is a sixth of a full product's work.
fn metric(basis: &Mat<f64>) -> Mat<f64> {
    use BlockStructure::{TriangularLower, TriangularUpper};
    let mut metric = Mat::zeros(basis.nrows(), basis.ncols());
    triangular::matmul(
        &mut metric,
        TriangularLower,
        Accum::Replace,
        basis.transpose(),
        TriangularLower,
        basis,
        TriangularUpper,
        1.0,
        faer::get_global_parallelism(),
    );
    metric
}
