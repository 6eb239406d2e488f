//! A trained field, in the user's units.

use std::sync::Arc;

use faer::Mat;
use glam::DVec3;
use num_complex::Complex64 as C;
use rayon::prelude::*;

use super::singular::Blur;
use super::solution::Solution;
use super::taylor::{MAX_OUTPUTS, Outputs};
use crate::formula::Part;
use crate::geometry::Sides;

/// Points that are evaluated at a time, which bounds the memory of a large evaluation.
const CHUNK: usize = 1 << 14;
/// Points whose sensitivities one thread holds at a time.
const BLOCK: usize = 32;

/// A `field` argument is 0 for u, and counts the unknown fields from 1. A point that lies on no
/// side gets NaN.
#[derive(Clone, Debug)]
pub struct Field {
    pub sides: Sides,
    pub solution: Solution,
    /// Samples of the posterior: changes of the parameters, a column each. The sum of the squares of
    /// their first-order effects is the variance of the field.
    pub posterior: Option<Mat<f64>>,
    /// For each patch, the root mean square of the error beyond that. Empty where it is not known.
    pub deviations: Vec<f64>,
    /// For trained networks: a better solution on cells, which shows their error.
    pub reference: Option<Arc<Field>>,
    pub blurs: Vec<Blur>,
}

impl Field {
    /// A field whose uncertainty is not known.
    pub fn new(sides: Sides, solution: Solution) -> Self {
        Self {
            sides,
            solution,
            posterior: None,
            deviations: Vec::new(),
            reference: None,
            blurs: Vec::new(),
        }
    }

    pub fn has_uncertainty(&self) -> bool {
        self.posterior.is_some() || !self.deviations.is_empty() || self.reference.is_some()
    }

    pub fn is_complex(&self, field: usize) -> bool {
        let space = &self.solution.space;
        space.patches()[space.patch_of(field, 0)].outputs() == 2
    }

    pub fn values(&self, field: usize, points: &[DVec3]) -> Vec<C> {
        let value = |[re, im]: Outputs| C::new(re.value, im.value);
        self.by_patch(field, points, C::new(f64::NAN, f64::NAN), |patch, points| {
            self.solution.taylors(patch, points, &[]).into_iter().map(value).collect()
        })
    }

    /// Of u's real and imaginary parts.
    pub fn gradients(&self, points: &[DVec3]) -> Vec<[DVec3; MAX_OUTPUTS]> {
        self.by_patch(0, points, [DVec3::NAN; MAX_OUTPUTS], |patch, points| {
            let taylors = self.solution.taylors(patch, points, &[Part::First(0)]);
            taylors.into_iter().map(|parts| parts.map(|part| part.gradient)).collect()
        })
    }

    /// One standard deviation of the error at each point, where it is known.
    pub fn uncertainties(&self, field: usize, points: &[DVec3]) -> Option<Vec<f64>> {
        let block = |patch: usize, points: &[DVec3]| {
            let deviation = self.deviations.get(patch).copied().unwrap_or(0.0);
            let blur = |point: DVec3| if field == 0 { self.blur(point) } else { 0.0 };
            let each = self.posterior_deviations(patch, points).into_iter().zip(points);
            each.map(|(own, &point)| own.hypot(deviation).hypot(blur(point))).collect::<Vec<_>>()
        };
        let mut own = self.has_uncertainty().then(|| {
            self.by_patch(field, points, f64::NAN, |patch, points| {
                points.par_chunks(BLOCK).flat_map_iter(|points| block(patch, points)).collect()
            })
        })?;
        if let Some(reference) = &self.reference {
            let differences =
                self.values(field, points).into_iter().zip(reference.values(field, points));
            let each = differences.zip(reference.uncertainties(field, points)?).zip(&mut own);
            each.for_each(|(((a, b), theirs), own)| *own = own.hypot(theirs).hypot((a - b).norm()));
        }
        Some(own)
    }

    fn posterior_deviations(&self, patch: usize, points: &[DVec3]) -> Vec<f64> {
        let deviations = |it: &Mat<f64>| self.solution.deviations(patch, it.as_ref(), points);
        self.posterior.as_ref().map_or_else(|| vec![0.0; points.len()], deviations)
    }

    /// The error that smearing adds to u at a point.
    fn blur(&self, point: DVec3) -> f64 {
        self.blurs.iter().map(|blur| blur.at(point)).sum()
    }

    /// `evaluate` of each patch, at the points that belong to it.
    fn by_patch<T: Copy + Send + Sync>(
        &self,
        field: usize,
        points: &[DVec3],
        missing: T,
        evaluate: impl Fn(usize, &[DVec3]) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let side = |point: DVec3| if field == 0 { self.sides.of(point) } else { Some(0) };
        let chunk = |points| self.solution.space.by_patch(field, points, side, &evaluate);
        points.chunks(CHUNK).flat_map(chunk).map(|found| found.unwrap_or(missing)).collect()
    }
}
