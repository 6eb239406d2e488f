//! The units in which a network sees inputs and outputs of size 1.

use std::sync::Arc;

use glam::DVec3;

use super::{Waves, contrast};
use crate::geometry::Region;
use crate::network::{Activation, Architecture, Constant, Frame, Network, Order, Patch, Solution};
use crate::rows::{Balance, Gauge, Role, Samples, System};
use crate::scenario::{Problem, Unknown};

/// The frequency of the gentlest field that is zero on the outline of [-1, 1]^2.
const LOWEST_FREQUENCY: f64 = 2.2;
/// The frequency at which rows are balanced, where the equation has no shorter waves.
const USUAL_FREQUENCY: f64 = 3.3;
/// A source that seems to vary faster than this is singular, and says nothing of the rest.
const HIGHEST_FREQUENCY: f64 = 30.0;
/// A domain up to this many times as long as it is wide keeps its proportions.
const KEPT_ASPECT: f64 = 4.0;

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

fn frame_of(region: &Region) -> Frame {
    let (bounds, size) = (region.bounds, DVec3::splat(region.bounds.size()));
    let half = DVec3::select(
        bounds.extent().cmpgt(DVec3::ZERO),
        (KEPT_ASPECT * bounds.extent()).min(size),
        size,
    ) / 2.0;
    Frame { center: bounds.center(), half, ..Frame::IDENTITY }
}

/// The solution before training: u is its known singular part, and the unknowns are their guesses.
pub fn blank(problem: &Problem) -> Solution {
    let patch = |frame: Frame, complex: bool, known| {
        let outputs = 1 + usize::from(complex);
        let architecture = Architecture {
            dims: problem.dims,
            outputs,
            depth: 1,
            width: 1,
            activation: Activation::Sin,
        };
        Patch::new(frame, Network::zeros(architecture), Arc::new([]), known)
    };
    let side = |(ix, part): (usize, &Region)| {
        let known = problem.sources.known.iter().filter(|known| known.0 == ix);
        patch(frame_of(part), problem.complex, known.map(|known| known.1.clone()).collect())
    };
    let field = |unknown: &Unknown| {
        let frame =
            Frame { offset: unknown.guess.re, scale: unknown.size(), ..frame_of(&problem.domain) };
        let mut patch = patch(frame, unknown.complex, Arc::new([]));
        let bias = patch.network.architecture.layer(1).bias(1);
        patch
            .network
            .weights
            .get_mut(bias)
            .into_iter()
            .for_each(|bias| *bias = unknown.guess.im / frame.scale);
        patch
    };
    let constant = |(unknown, part): (&Unknown, usize)| Constant {
        value: [unknown.guess.re, unknown.guess.im][part],
        scale: unknown.size(),
        range: [unknown.range, [f64::NEG_INFINITY, f64::INFINITY]][part],
    };
    Solution {
        patches: problem
            .parts
            .iter()
            .enumerate()
            .map(side)
            .chain(problem.unknowns.fields.iter().map(field))
            .collect(),
        sides: problem.parts.len(),
        constants: problem.unknowns.numbers().map(constant).collect(),
    }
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
        let (offset, unit) = scales.offset_and_unit(problem, samples, blank);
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
            self.waves.get_mut(side).into_iter().for_each(|slot| *slot = waves);
        }
    }

    /// The length of the shortest waves' vector on any side, in that side's frame, or 0.
    pub fn wavenumber(&self) -> f64 {
        self.waves.iter().flatten().map(|waves| waves.wavenumber()).fold(0.0, f64::max)
    }

    pub fn balance(&self, equation: f64) -> Balance {
        Balance { gauges: self.gauges.clone(), unit: self.unit, equation }
    }

    /// For each row that shows the size of u: its factor of a constant, and what it lacks when u
    /// is `blank`.
    fn demands(
        &self,
        samples: &Samples,
        blank: &Solution,
        keep: impl Fn(Role, bool) -> bool,
    ) -> Vec<(f64, f64)> {
        let mut samples = samples.clone();
        samples.blocks.retain(|block| {
            block.functions()[0].field == 0 && keep(block.role, block.statement.varies())
        });
        let system = System::new(&samples, blank, Some(&self.balance(1.0)));
        let (residuals, mut pairs) = (system.residuals(blank), Vec::new());
        for rows in &system.blocks {
            let frequency = self.source_frequencies[rows.block.sides[0]];
            let damping = if rows.block.role == Role::Equation {
                (LOWEST_FREQUENCY / frequency).min(1.0).powi(2)
            } else {
                1.0
            };
            let own = || rows.entries.iter().filter(|entry| entry.patch < blank.sides);
            let pair = |(ix, residual): (usize, &f64)| {
                (
                    damping * own().map(|entry| entry.rows[ix].factors[0].value).sum::<f64>(),
                    -damping * residual,
                )
            };
            pairs.extend(residuals[rows.rows.clone()].iter().enumerate().map(pair));
        }
        pairs.retain(|(factor, target)| factor.is_finite() && target.is_finite());
        pairs
    }

    /// The constant that fits the rows best, and the size of what it leaves.
    fn offset_and_unit(
        &self,
        problem: &Problem,
        samples: &Samples,
        blank: &Solution,
    ) -> (f64, f64) {
        let best = |pairs: &[(f64, f64)]| {
            let offset = pairs.iter().map(|(factor, target)| factor * target).sum::<f64>()
                / pairs.iter().map(|(factor, _)| factor * factor).sum::<f64>();
            if offset.is_finite() { offset } else { 0.0 }
        };
        let rest = |pairs: &[(f64, f64)], offset: f64| {
            faer::Col::from_fn(pairs.len(), |ix| pairs[ix].1 - pairs[ix].0 * offset).norm_l2()
        };
        // A guess at an unknown may be far off, and the data are not.
        let by_data = !problem.data.is_empty() && problem.equation[0].varies();
        let (offset, unit) = if problem.equation[0].nonlinear && problem.unknowns.fields.is_empty()
        {
            // The equation may have no value, or another meaning, far from the field's values.
            let (offset, mut shifted) =
                (best(&self.demands(samples, blank, |_, varies| !varies)), blank.clone());
            shifted.patches[..blank.sides].iter_mut().for_each(|patch| patch.frame.offset = offset);
            let held = rest(&self.demands(samples, &shifted, |_, varies| !varies), 0.0);
            let driven =
                rest(&self.demands(samples, &shifted, |_, varies| varies && !by_data), 0.0);
            (offset, held.hypot(driven))
        } else {
            let pairs = self.demands(samples, blank, |_, varies| !(varies && by_data));
            let offset = best(&pairs);
            // An offset that explains little would only turn into a source.
            let explains = rest(&pairs, offset) < 0.5 * rest(&pairs, 0.0);
            // Data that are all alike do not show that the field is, away from them.
            let hides = !problem.data.is_empty() && rest(&pairs, offset) < 1e-9 * offset.abs();
            let offset = if explains && !hides { offset } else { 0.0 };
            (offset, rest(&pairs, offset))
        };
        // A known singular field may leave the networks nothing but rounding to fit.
        let known = samples.with_role(Role::Equation).flat_map(|block| {
            let patch = &blank.patches[block.sides[0]];
            block
                .points
                .iter()
                .take(16)
                .map(|&point| patch.fixed_part(point, Order::Value)[0].value.abs())
        });
        let unit = unit.max(1e-9 * offset.abs()).max(1e-3 * known.fold(0.0, f64::max));
        (offset, if unit > 0.0 { unit } else { 1.0 })
    }
}

/// The size of the source's gradient over the size of the source.
fn source_frequency(problem: &Problem, samples: &Samples, side: usize, frame: &Frame) -> f64 {
    use rayon::prelude::*;
    const STEP: f64 = 1e-6;
    let source = |point: DVec3| {
        problem.forms_at(&problem.equation, point.into(), []).ok().map(|found| found.1)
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
