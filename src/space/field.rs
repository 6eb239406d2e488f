//! A trained field, in the user's units.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use glam::DVec3;
use num_complex::Complex64 as C;
use rayon::prelude::*;

use super::evaluate::BLOCK;
use super::{Blur, MAX_OUTPUTS, Solution, Taylor};
use crate::formula::Part;
use crate::geometry::Sides;

/// Points that are evaluated at a time, which bounds the memory of a large evaluation.
const CHUNK: usize = 1 << 14;

/// A `field` argument is 0 for u, and counts the unknown fields from 1. A point that lies on no
/// side gets NaN.
#[derive(Clone, Debug)]
pub struct Field {
    pub sides: Sides,
    pub solution: Solution,
    /// Changes of the parameters that the problem cannot tell from none, a column each. The sum
    /// of the squares of their first-order effects is the variance of the field.
    pub spread: Option<Mat<f64>>,
    pub blurs: Vec<Blur>,
}

impl Field {
    pub fn is_complex(&self, field: usize) -> bool {
        self.solution.patches[self.unknown_patch(field).unwrap_or(0)].is_complex()
    }

    /// The one patch of an unknown field. `None` for u, which has one on each side.
    fn unknown_patch(&self, field: usize) -> Option<usize> {
        field.checked_sub(1).map(|unknown| self.solution.sides + unknown)
    }

    pub fn values(&self, field: usize, points: &[DVec3]) -> Vec<C> {
        let value = |[re, im]: [Taylor; MAX_OUTPUTS]| C::new(re.value, im.value);
        self.by_patch(field, points, C::new(f64::NAN, f64::NAN), |patch, points| {
            self.solution.patches[patch].taylors(points, &[]).into_iter().map(value).collect()
        })
    }

    /// Of u's real and imaginary parts.
    pub fn gradients(&self, points: &[DVec3]) -> Vec<[DVec3; MAX_OUTPUTS]> {
        self.by_patch(0, points, [DVec3::NAN; MAX_OUTPUTS], |patch, points| {
            let taylors = self.solution.patches[patch].taylors(points, &[Part::First(0)]);
            taylors.into_iter().map(|parts| parts.map(|part| part.gradient)).collect()
        })
    }

    /// One standard deviation of the error at each point, where it is known.
    pub fn uncertainties(&self, field: usize, points: &[DVec3]) -> Option<Vec<f64>> {
        let spread = self.spread.as_ref()?;
        let block = |ix: usize, points: &[DVec3]| {
            let patch = &self.solution.patches[ix];
            let spread = spread.subrows(self.solution.start(ix), patch.parameters());
            let (outputs, draws) = (patch.network.architecture.outputs, spread.ncols());
            let mut effects = Mat::zeros(points.len(), outputs * draws);
            for output in 0..outputs {
                let (effects, slopes) =
                    (effects.subcols_mut(output * draws, draws), patch.slopes(points, output));
                matmul(effects, Accum::Replace, slopes, spread, patch.frame.scale, Par::Seq);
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
        let patch = |&point: &DVec3| self.unknown_patch(field).or_else(|| self.sides.of(point));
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
