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
    pub blurs: Vec<Blur>,
}

impl Field {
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
        let (posterior, Solution { space, parameters }) =
            (self.posterior.as_ref()?, &self.solution);
        let block = |ix: usize, points: &[DVec3]| {
            let (patch, samples) = (&space.patches()[ix], posterior.get(space.range(ix), ..));
            let mut effects = Mat::zeros(points.len(), patch.outputs() * samples.ncols());
            for output in 0..patch.outputs() {
                let effects = effects.subcols_mut(output * samples.ncols(), samples.ncols());
                let sensitivities =
                    patch.sensitivities(&parameters[space.range(ix)], points, output);
                matmul(
                    effects,
                    Accum::Replace,
                    sensitivities,
                    samples,
                    patch.frame.scale,
                    Par::Seq,
                );
            }
            let blur = |point: DVec3| if field == 0 { self.blur(point) } else { 0.0 };
            let rows = effects.row_iter().zip(points);
            rows.map(|(effects, &point)| effects.norm_l2().hypot(blur(point))).collect::<Vec<_>>()
        };
        Some(self.by_patch(field, points, f64::NAN, |patch, points| {
            points.par_chunks(BLOCK).flat_map_iter(|points| block(patch, points)).collect()
        }))
    }

    /// The error that smearing adds to u at a point.
    fn blur(&self, point: DVec3) -> f64 {
        self.blurs.iter().map(|blur| blur.at(point)).sum()
    }

    /// `evaluate` of each patch, at the points that belong to it.
    fn by_patch<T: Copy>(
        &self,
        field: usize,
        points: &[DVec3],
        missing: T,
        evaluate: impl Fn(usize, &[DVec3]) -> Vec<T>,
    ) -> Vec<T> {
        let patch = |&point: &DVec3| {
            let side = if field == 0 { self.sides.of(point)? } else { 0 };
            Some(self.solution.space.patch_of(field, side))
        };
        let mut found = vec![missing; points.len()];
        for (points, found) in points.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
            let mut numbered: Vec<_> = points.par_iter().map(patch).zip(0..points.len()).collect();
            numbered.sort();
            for run in numbered.chunk_by(|a, b| a.0 == b.0) {
                let Some(patch) = run[0].0 else { continue };
                let values =
                    evaluate(patch, &run.iter().map(|&(_, ix)| points[ix]).collect::<Vec<_>>());
                run.iter().zip(values).for_each(|(&(_, ix), value)| found[ix] = value);
            }
        }
        found
    }
}
