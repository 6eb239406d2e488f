//! The units in which a network sees inputs and outputs of size 1.

use glam::DVec3;
use rayon::prelude::*;

use super::size::Clues;
use super::{Waves, contrast};
use crate::collocation::{Collocation, PatchScaling, RowScaling};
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
    pub patches: Vec<PatchScaling>,
    /// For each side.
    pub waves: Vec<Option<Waves>>,
    /// How fast each side's source varies, in radians per unit of the network's coordinates.
    pub source_frequencies: Vec<f64>,
}

impl Scales {
    /// A guess from the problem's statements alone; training corrects the size of u.
    pub fn guess(problem: &Problem, collocation: &Collocation, initial: &Solution) -> Self {
        let scaling = |patch: &Patch| PatchScaling {
            frame: patch.frame,
            frequency: LOWEST_FREQUENCY,
            conductance: 1.0,
            path_conductance: 1.0,
        };
        let frequency = |side: usize| {
            source_frequency(problem, collocation, side, &initial.space.patches()[side].frame)
        };
        let mut scales = Self {
            unit: 1.0,
            patches: initial.space.patches().iter().map(scaling).collect(),
            waves: vec![None; initial.space.sides],
            source_frequencies: (0..initial.space.sides).map(frequency).collect(),
        };
        contrast::measure(collocation, initial, &mut scales.patches);
        let damping = |frequency: &f64| (LOWEST_FREQUENCY / frequency).min(1.0).powi(2);
        let dampings = scales.source_frequencies.iter().map(damping).collect();
        let clues = Clues { problem, collocation, row_scaling: scales.row_scaling(1.0), dampings };
        let (offset, unit) = clues.offset_and_unit(initial);
        for scaling in &mut scales.patches[..initial.space.sides] {
            (scaling.frame.offset, scaling.frame.scale) = (offset, scaling.stiffness().recip());
        }
        scales.rescale(unit);
        scales.find_waves(collocation, initial);
        scales
    }

    /// Multiplies the expected size of u.
    pub fn rescale(&mut self, factor: f64) {
        self.unit *= factor;
        self.patches[..self.waves.len()]
            .iter_mut()
            .for_each(|scaling| scaling.frame.scale *= factor);
    }

    /// Finds the waves for the values that the unknowns have in `solution`.
    pub fn find_waves(&mut self, collocation: &Collocation, solution: &Solution) {
        for (side, scaling) in self.patches.iter_mut().enumerate() {
            let waves = collocation
                .equation(side)
                .and_then(|block| Waves::find(block, solution, &scaling.frame));
            scaling.frequency = waves.map_or(0.0, Waves::wavenumber).max(USUAL_FREQUENCY);
            if let Some(slot) = self.waves.get_mut(side) {
                *slot = waves;
            }
        }
    }

    /// The length of the shortest waves' vector on any side, in that side's frame, or 0.
    pub fn wavenumber(&self) -> f64 {
        self.waves.iter().flatten().map(|waves| waves.wavenumber()).fold(0.0, f64::max)
    }

    pub fn row_scaling(&self, equation: f64) -> RowScaling {
        RowScaling { patches: self.patches.clone(), unit: self.unit, equation }
    }
}

/// The size of the source's gradient over the size of the source.
fn source_frequency(
    problem: &Problem,
    collocation: &Collocation,
    side: usize,
    frame: &Frame,
) -> f64 {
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
    let points = collocation
        .equation(side)
        .map_or(&[][..], |block| &block.points[..block.points.len().min(4096)]);
    let found: Vec<[f64; 2]> = points.par_iter().filter_map(sizes).collect();
    let [size, slope] =
        [0, 1].map(|ix| faer::Col::from_fn(found.len(), |row| found[row][ix]).norm_l2());
    if size > 0.0 { (slope / size).min(HIGHEST_FREQUENCY) } else { 0.0 }
}
