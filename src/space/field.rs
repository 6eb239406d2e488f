//! A trained field, in the user's units.

use std::sync::Arc;

use faer::{ColRef, Mat, MatRef};
use glam::DVec3;
use num_complex::Complex64 as C;
use rayon::prelude::*;

use super::layer::Accelerator;
use super::patch::{Body, Patch};
use super::singular::{Blur, TermBasis};
use super::solution::Solution;
use super::taylor::{MAX_OUTPUTS, Order, Outputs};
use crate::formula::Part;
use crate::geometry::Sides;

/// Points that are evaluated at a time, which bounds the memory of a large evaluation.
const CHUNK: usize = 1 << 14;
/// Points whose sensitivities one thread holds at a time.
const BLOCK: usize = 64;

/// A `field` argument is 0 for u, and counts the unknown fields from 1. A point that lies on no
/// side gets NaN.
#[derive(Clone)]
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
    pub accelerator: Option<Arc<dyn Accelerator>>,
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
            accelerator: None,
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
            let Some(sums) = self.accelerated(
                patch,
                ColRef::from_slice(&self.solution.parameters).as_mat(),
                points,
            ) else {
                return self.solution.taylors(patch, points, &[]).into_iter().map(value).collect();
            };
            let whole = |(row, &point): (usize, &DVec3)| {
                let fixed = self.solution.space.patches()[patch].fixed_part(point, Order::Value);
                value(fixed)
                    + C::new(sums[(row, 0)], if sums.ncols() > 1 { sums[(row, 1)] } else { 0.0 })
            };
            points.par_iter().enumerate().map(whole).collect()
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
        let of_patch = |patch: usize, points: &[DVec3]| {
            let deviation = self.deviations.get(patch).copied().unwrap_or(0.0);
            let blur = |point: DVec3| if field == 0 { self.blur(point) } else { 0.0 };
            let each = self.posterior_deviations(patch, points).into_par_iter().zip(points);
            each.with_min_len(BLOCK)
                .map(|(own, &point)| own.hypot(deviation).hypot(blur(point)))
                .collect()
        };
        let mut own =
            self.has_uncertainty().then(|| self.by_patch(field, points, f64::NAN, of_patch))?;
        if let Some(reference) = &self.reference {
            let differences =
                self.values(field, points).into_iter().zip(reference.values(field, points));
            let each = differences.zip(reference.uncertainties(field, points)?).zip(&mut own);
            each.for_each(|(((a, b), theirs), own)| *own = own.hypot(theirs).hypot((a - b).norm()));
        }
        Some(own)
    }

    fn posterior_deviations(&self, patch: usize, points: &[DVec3]) -> Vec<f64> {
        let Some(samples) = self.posterior.as_ref().map(Mat::as_ref) else {
            return vec![0.0; points.len()];
        };
        match self.accelerated(patch, samples, points) {
            Some(effects) => effects.par_row_iter().map(|it| it.norm_l2()).collect(),
            None => (points.par_chunks(BLOCK))
                .flat_map_iter(|points| self.solution.deviations(patch, samples, points))
                .collect(),
        }
    }

    /// What a patch that is one frozen layer makes of some columns of parameters, for one output after
    /// another, if the accelerator takes the work.
    fn accelerated(
        &self,
        ix: usize,
        parameters: MatRef<f64>,
        points: &[DVec3],
    ) -> Option<Mat<f64>> {
        let (accelerator, space) = (self.accelerator.as_ref()?, &self.solution.space);
        let Patch { body: Body::Layer(layer), frame, terms: TermBasis { count: 0, .. }, .. } =
            &space.patches()[ix]
        else {
            return None;
        };
        let (own, neurons, count) =
            (parameters.get(space.weights(ix), ..), layer.neurons(), parameters.ncols());
        let entry = |i: usize, j: usize| frame.scale * own[(j / count * neurons + i, j % count)];
        let local = Vec::from_iter(points.iter().map(|&it| frame.to_local(it)));
        accelerator.sums(
            layer,
            &local,
            Mat::from_fn(neurons, layer.outputs * count, entry).as_ref(),
        )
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
