//! A trained field, in the user's units.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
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
    /// For each patch, the root mean square of the error that a richer space would remove. Empty
    /// where it is not known.
    pub deviations: Vec<f64>,
    pub blurs: Vec<Blur>,
}

impl Field {
    /// A field whose uncertainty is not known.
    pub fn new(sides: Sides, solution: Solution) -> Self {
        Self { sides, solution, posterior: None, deviations: Vec::new(), blurs: Vec::new() }
    }

    pub fn has_uncertainty(&self) -> bool {
        self.posterior.is_some() || !self.deviations.is_empty()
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
        self.has_uncertainty().then(|| {
            self.by_patch(field, points, f64::NAN, |patch, points| {
                points.par_chunks(BLOCK).flat_map_iter(|points| block(patch, points)).collect()
            })
        })
    }

    fn posterior_deviations(&self, ix: usize, points: &[DVec3]) -> Vec<f64> {
        let Some(posterior) = &self.posterior else { return vec![0.0; points.len()] };
        let Solution { space, parameters } = &self.solution;
        let (patch, samples) = (&space.patches()[ix], posterior.get(space.range(ix), ..));
        let mut effects = Mat::zeros(points.len(), patch.outputs() * samples.ncols());
        for output in 0..patch.outputs() {
            let effects = effects.subcols_mut(output * samples.ncols(), samples.ncols());
            let sensitivities = patch.sensitivities(&parameters[space.range(ix)], points, output);
            matmul(effects, Accum::Replace, sensitivities, samples, patch.frame.scale, Par::Seq);
        }
        effects.row_iter().map(|effects| effects.norm_l2()).collect()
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
