//! The units in which a network sees inputs and outputs of size 1.

use glam::DVec3;
use rayon::prelude::*;

use super::size::Clues;
use super::{Waves, contrast};
use crate::collocation::{Balance, Gauge, Samples};
use crate::problem::Problem;
use crate::space::{Frame, Patch, Solution};

/// The frequency of the gentlest field that is zero on the outline of [-1, 1]^2.
const LOWEST_FREQUENCY: f64 = 2.2;
/// The frequency at which rows are balanced, where the equation has no shorter waves.
const USUAL_FREQUENCY: f64 = 3.3;
/// A source that seems to vary faster than this is singular, and says nothing of the rest.
const HIGHEST_FREQUENCY: f64 = 30.0;

#[derive(Clone, Debug)]
pub struct Scales {
    /// The expected size of u, less its offset.
    pub unit: f64,
    /// For each patch.
    pub gauges: Vec<Gauge>,
    /// For each side.
    pub waves: Vec<Option<Waves>>,
    /// How fast each side's source varies, in radians per unit of the network's coordinates.
    pub source_frequencies: Vec<f64>,
}

impl Scales {
    /// A guess from the problem's statements alone; training corrects the size of u.
    pub fn guess(problem: &Problem, samples: &Samples, blank: &Solution) -> Self {
        let gauge = |patch: &Patch| Gauge {
            frame: patch.frame,
            frequency: LOWEST_FREQUENCY,
            conductance: 1.0,
            grounding: 1.0,
        };
        let frequency =
            |side: usize| source_frequency(problem, samples, side, &blank.patches[side].frame);
        let mut scales = Self {
            unit: 1.0,
            gauges: blank.patches.iter().map(gauge).collect(),
            waves: vec![None; blank.sides],
            source_frequencies: (0..blank.sides).map(frequency).collect(),
        };
        contrast::measure(samples, blank, &mut scales.gauges);
        let damping = |frequency: &f64| (LOWEST_FREQUENCY / frequency).min(1.0).powi(2);
        let dampings = scales.source_frequencies.iter().map(damping).collect();
        let clues = Clues { problem, samples, balance: scales.balance(1.0), dampings };
        let (offset, unit) = clues.offset_and_unit(blank);
        for gauge in &mut scales.gauges[..blank.sides] {
            (gauge.frame.offset, gauge.frame.scale) = (offset, gauge.stiffness().recip());
        }
        scales.rescale(unit);
        scales.find_waves(samples, blank);
        scales
    }

    pub fn offset(&self) -> f64 {
        self.gauges[0].frame.offset
    }

    /// Multiplies the expected size of u.
    pub fn rescale(&mut self, factor: f64) {
        self.unit *= factor;
        self.gauges[..self.waves.len()].iter_mut().for_each(|gauge| gauge.frame.scale *= factor);
    }

    /// Finds the waves for the values that the unknowns have in `solution`.
    pub fn find_waves(&mut self, samples: &Samples, solution: &Solution) {
        for (side, gauge) in self.gauges.iter_mut().enumerate() {
            let waves =
                samples.equation(side).and_then(|block| Waves::find(block, solution, &gauge.frame));
            gauge.frequency = waves.map_or(0.0, Waves::wavenumber).max(USUAL_FREQUENCY);
            if let Some(slot) = self.waves.get_mut(side) {
                *slot = waves;
            }
        }
    }

    /// The length of the shortest waves' vector on any side, in that side's frame, or 0.
    pub fn wavenumber(&self) -> f64 {
        self.waves.iter().flatten().map(|waves| waves.wavenumber()).fold(0.0, f64::max)
    }

    pub fn balance(&self, equation: f64) -> Balance {
        Balance { gauges: self.gauges.clone(), unit: self.unit, equation }
    }
}

/// The size of the source's gradient over the size of the source.
fn source_frequency(problem: &Problem, samples: &Samples, side: usize, frame: &Frame) -> f64 {
    const STEP: f64 = 1e-6;
    let source = |point: DVec3| {
        problem.forms_at(problem.sole_equation(), point.into(), []).ok().map(|found| found.1)
    };
    let sizes = |&point: &DVec3| {
        let here = source(point).filter(|here| here.is_finite())?;
        let moved = DVec3::AXES[..problem.dims]
            .iter()
            .filter_map(|axis| source(point + STEP * frame.half * axis));
        Some([here.norm(), moved.map(|moved| (moved - here).norm() / STEP).fold(0.0, f64::hypot)])
    };
    let points = samples
        .equation(side)
        .map_or(&[][..], |block| &block.points[..block.points.len().min(4096)]);
    let found: Vec<[f64; 2]> = points.par_iter().filter_map(sizes).collect();
    let [size, slope] =
        [0, 1].map(|ix| faer::Col::from_fn(found.len(), |row| found[row][ix]).norm_l2());
    if size > 0.0 { (slope / size).min(HIGHEST_FREQUENCY) } else { 0.0 }
}
