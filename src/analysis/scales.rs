//! The units in which a network sees inputs and outputs of size 1.

use glam::DVec3;
use rayon::prelude::*;

use super::size::Clues;
use super::{Waves, contrast};
use crate::collocation::{Block, Collocation, PatchScaling, RowScaling};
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
    /// The wavenumbers of each side's source along the axes, if it fills the side. Otherwise zeros.
    source_waves: Vec<DVec3>,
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
        let source = |side: usize| {
            Source::of(problem, collocation, side, &initial.space.patches()[side].frame)
        };
        let sources: Vec<Source> = (0..initial.space.sides).map(source).collect();
        let mut scales = Self {
            unit: 1.0,
            patches: initial.space.patches().iter().map(scaling).collect(),
            waves: vec![None; initial.space.sides],
            source_frequencies: sources.iter().map(|it| it.frequency).collect(),
            source_waves: sources.iter().map(|it| it.waves).collect(),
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

    /// The longest wave vector of a side's equation or source along each axis, in the user's units.
    pub fn wavenumbers(&self, side: usize) -> DVec3 {
        let own = self.waves[side].map_or(DVec3::ZERO, |waves| waves.reach);
        own.max(self.source_waves[side]) / self.patches[side].frame.half
    }

    pub fn boost(&self, block: &Block) -> f64 {
        RowScaling::boost(&self.patches, block)
    }

    pub fn row_scaling(&self, equation: f64) -> RowScaling {
        RowScaling { patches: self.patches.clone(), unit: self.unit, equation }
    }
}

/// How fast a side's source varies, in its frame: the size of its gradient over its own size.
struct Source {
    frequency: f64,
    /// Along each axis, if it fills the side. That of a peak or a front says nothing of the rest.
    waves: DVec3,
}

impl Source {
    fn of(problem: &Problem, collocation: &Collocation, side: usize, frame: &Frame) -> Self {
        const STEP: f64 = 1e-6;
        /// The least share of the points that carry a gradient which fills its side.
        const FILLING: f64 = 0.1;
        let source = |point: DVec3| {
            problem.forms_at(problem.sole_equation(), point.into(), []).ok().map(|found| found.1)
        };
        let sizes = |&point: &DVec3| {
            let here = source(point).filter(|here| here.is_finite())?;
            let slope = |axis: usize| {
                let moved = (axis < problem.dims)
                    .then(|| source(point + STEP * frame.half * DVec3::AXES[axis]));
                moved.flatten().map_or(0.0, |moved| (moved - here).norm() / STEP)
            };
            Some((here.norm(), DVec3::from([0, 1, 2].map(slope))))
        };
        let points = collocation
            .equation(side)
            .map_or(&[][..], |block| &block.points[..block.points.len().min(1024)]);
        let found: Vec<(f64, DVec3)> = points.par_iter().filter_map(sizes).collect();
        let norm = |of: &dyn Fn(&(f64, DVec3)) -> f64| found.iter().map(of).fold(0.0, f64::hypot);
        let (size, slope) = (norm(&|it| it.0), norm(&|it| it.1.length()));
        if !(size > 0.0 && slope > 0.0) {
            return Self { frequency: 0.0, waves: DVec3::ZERO };
        }
        let carrying = norm(&|it| (it.1 / slope).length_squared()).powi(-2);
        let waves = DVec3::from([0, 1, 2].map(|axis| norm(&|it| it.1[axis]) / size));
        let fills = carrying > FILLING * found.len() as f64;
        Self {
            frequency: (slope / size).min(HIGHEST_FREQUENCY),
            waves: if fills { waves } else { DVec3::ZERO },
        }
    }
}
