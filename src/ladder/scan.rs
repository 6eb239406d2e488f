//! A wide search for each unknown constant. Descent alone would end in a false valley of a
//! wavenumber, and crawl towards a value that is decades from its guess. Each candidate is judged
//! by the evidence of a linear solve with fixed waves.

use std::f64::consts::PI;
use std::sync::Arc;

use super::linear::Design;
use super::{plane_waves, wave_layers};
use crate::collocation::{Collocation, Role};
use crate::error::Result;
use crate::minimum;
use crate::progress::Monitor;
use crate::space::Constant;
use crate::stages::Trainer;

/// A wavenumber is sought up to this factor from its guess, unless it has a `range`.
const WAVE_FACTOR: f64 = 12.0;
/// The step in the wavenumber, in the networks' coordinates. A valley is about 1 wide.
const WAVE_STEP: f64 = 0.3;
/// Other constants are sought over this many decades either way, two steps to each.
const DECADES: i32 = 12;
const MOST_CANDIDATES: usize = 400;
/// Rows of each block that the search looks at.
const MOST_ROWS: usize = 1500;
/// The ridges of the scan, as shares of the trace: for noisy data, and for clean.
const RIDGES: [f64; 2] = [1e-5, 1e-10];
/// A candidate must beat the guess by this much cost.
const DECISIVE: f64 = 10.0;

/// Moves the trainer's constants to their best values. If there is just one, and rings of waves
/// settle it, returns its standard deviation.
pub(super) fn constants(trainer: &mut Trainer, monitor: &mut Monitor) -> Result<Vec<f64>> {
    let (all, mut deviations) = (trainer.rows.collocation.clone(), Vec::new());
    let real_parts =
        trainer.problem.unknowns.numbers().enumerate().filter(|(_, (_, part))| *part == 0);
    for ix in real_parts.map(|(ix, _)| ix).collect::<Vec<_>>() {
        let mut search = Search { ix, exact: false, trainer };
        let guess = search.value();
        let candidates = search.candidates(guess);
        monitor.begin("search", &search.trainer.initialiser.guess.space, candidates.len());
        search.thin();
        let deviation = search.run(guess, &candidates, &all, monitor)?;
        deviations
            .extend(deviation.filter(|_| trainer.initialiser.guess.space.constants.len() == 1));
        trainer.rows.collocation = all.clone();
    }
    Ok(deviations)
}

struct Search<'a, 'b> {
    trainer: &'a mut Trainer<'b>,
    ix: usize,
    /// Whether rings of waves serve, and not lattices.
    exact: bool,
}

impl Search<'_, '_> {
    fn value(&self) -> f64 {
        self.trainer.initialiser.guess.constant(self.ix)
    }

    /// Gives the constant this value, and returns the wavenumber that follows.
    fn assume(&mut self, value: f64) -> f64 {
        let mut blank = self.trainer.initialiser.guess.clone();
        blank.set_constant(self.ix, value, blank.space.constants[self.ix].scale);
        self.trainer.adopt_constants(&blank);
        self.trainer.rows.scales.wavenumber()
    }

    /// The values to try, rising. It also settles whether rings serve.
    fn candidates(&mut self, guess: f64) -> Vec<f64> {
        let Constant { scale, range, .. } = self.trainer.initialiser.guess.space.constants[self.ix];
        // Zero has no size to scan round, and shows no waves. Values to either side stand in.
        let stand_ins = [scale, -scale].map(|value| value.clamp(range[0], range[1]));
        for &value in if guess == 0.0 { &stand_ins[..] } else { std::slice::from_ref(&guess) } {
            let [here, beside] = [value * 1.1, value].map(|value| self.assume(value));
            if here != beside {
                self.exact = plane_waves::exact_rings(self.trainer).is_some();
                let mut values = self.wavenumbers((here / beside).ln() / 1.1f64.ln(), guess);
                if guess == 0.0 && self.assume(-value) == 0.0 {
                    self.assume(guess);
                    self.exact = false;
                    values.extend(self.decades());
                    values.sort_by(f64::total_cmp);
                }
                self.assume(guess);
                return values;
            }
        }
        self.assume(guess);
        self.decades()
    }

    /// Keeps a spread of each block's rows. Rings need the equation's only to find their waves.
    fn thin(&mut self) {
        for block in &mut self.trainer.rows.collocation.blocks {
            let most = if self.exact && block.role == Role::Equation { 16 } else { MOST_ROWS };
            if block.points.len() > most {
                *block = Arc::new(block.thinned(most));
            }
        }
    }

    fn decades(&self) -> Vec<f64> {
        let constant = self.trainer.initialiser.guess.space.constants[self.ix];
        let start = if self.value() == 0.0 { constant.scale } else { self.value() };
        let mut values: Vec<f64> = (-2 * DECADES..=2 * DECADES)
            .map(|step| start * 10f64.powf(f64::from(step) / 2.0))
            .collect();
        if self.value() == 0.0 {
            values.extend(values.clone().iter().map(|value| -value));
        }
        values
            .iter_mut()
            .for_each(|value| *value = value.clamp(constant.range[0], constant.range[1]));
        values.sort_by(f64::total_cmp);
        values.dedup();
        values
    }

    /// Values at equal steps of the wavenumber, which goes as this `power` of the constant.
    fn wavenumbers(&self, power: f64, guess: f64) -> Vec<f64> {
        let (constant, wavenumber) = (
            self.trainer.initialiser.guess.space.constants[self.ix],
            self.trainer.rows.scales.wavenumber(),
        );
        let at = |value: f64| wavenumber * (value / self.value()).powf(power);
        let stated = constant.range.map(at);
        let [low, high] = match stated.iter().all(|end| end.is_finite())
            && constant.range.iter().all(|end| end.is_finite())
        {
            true => [stated[0].min(stated[1]), stated[0].max(stated[1])],
            // Data cannot show waves shorter than twice their spacing.
            false if guess == 0.0 => [0.0, PI / self.trainer.assessor.neighbours.spacing.min(1.0)],
            false => [
                wavenumber / WAVE_FACTOR,
                (WAVE_FACTOR * wavenumber)
                    .min(PI / self.trainer.assessor.neighbours.spacing)
                    .max(1.5 * wavenumber),
            ],
        };
        let count = (((high - low) / WAVE_STEP) as usize).clamp(24, MOST_CANDIDATES);
        let value = |step: usize| {
            self.value()
                * ((low + (high - low) * step as f64 / count as f64) / wavenumber)
                    .powf(power.recip())
        };
        let within = |value: &f64| {
            value.is_normal() && (constant.range[0]..=constant.range[1]).contains(value)
        };
        (0..=count).map(value).filter(within).collect()
    }

    /// `fine` lets the evidence choose the ridge, at ten times the cost.
    fn cost(&mut self, value: f64, fine: bool) -> f64 {
        if self.trainer.backend.gpu.deadline.check().is_err() {
            return f64::INFINITY;
        }
        self.assume(value);
        let layers = if self.exact {
            wave_layers::rings(self.trainer, &[])
        } else {
            wave_layers::lattices(self.trainer, true)
        };
        let Some(layers) = layers else { return f64::INFINITY };
        let system = plane_waves::rows(self.trainer, &layers, self.exact);
        let Ok(design) =
            Design::new(&system, &layers, !self.exact, false, &self.trainer.backend.gpu.deadline)
        else {
            return f64::INFINITY;
        };
        let cost = match fine {
            true => design.solve().map_or(f64::NAN, |solved| solved.cost),
            false => RIDGES.map(|ridge| design.cost(ridge)).into_iter().fold(f64::NAN, f64::min),
        };
        if cost.is_nan() { f64::INFINITY } else { cost }
    }

    fn run(
        &mut self,
        guess: f64,
        candidates: &[f64],
        all: &Collocation,
        monitor: &mut Monitor,
    ) -> Result<Option<f64>> {
        let mut best = (None, self.cost(guess, false) - DECISIVE);
        for (ix, &value) in candidates.iter().enumerate() {
            let cost = self.cost(value, false);
            best = if cost < best.1 { (Some(ix), cost) } else { best };
            monitor.step(f64::NAN);
            if monitor.out_of_time() {
                break;
            }
        }
        let distance = |ix: &usize| (candidates[*ix] - guess).abs();
        let nearest = || (0..candidates.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let Some(ix) = best.0.or_else(|| nearest().filter(|_| self.exact)) else {
            self.settle(guess);
            return Ok(None);
        };
        let range =
            [ix.saturating_sub(1), (ix + 1).min(candidates.len() - 1)].map(|ix| candidates[ix]);
        // What rings give is final, so it has to rest on all the data.
        let blocks = self.trainer.rows.collocation.blocks.iter_mut().zip(&all.blocks);
        blocks
            .filter(|(block, _)| self.exact && block.role == Role::Data)
            .for_each(|(block, whole)| *block = whole.clone());
        let (value, deviation) = self.narrow(range)?;
        self.settle(value);
        Ok(deviation)
    }

    /// The best value in a range. Rings give it to all the digits that the rows hold, with its
    /// standard deviation; otherwise later stages finish the work.
    fn narrow(&mut self, mut range: [f64; 2]) -> Result<(f64, Option<f64>)> {
        const STEPS: usize = 6;
        const ROUNDS: usize = 7;
        let exact = self.exact;
        for round in 1.. {
            let (value, least) =
                minimum::within(range, STEPS, |value| Ok(self.cost(value, exact)))?;
            let width = (range[1] - range[0]) * 0.618f64.powi(STEPS as i32 + 1);
            if !exact {
                return Ok((value, None));
            }
            // The cost rises by 1 at one standard deviation, and as the square from there.
            range = [value - width, value + width];
            let [below, above] = range.map(|value| self.cost(value, true) - least);
            let rise = below.midpoint(above);
            if rise < 25.0 || round == ROUNDS {
                let shift = if rise > 0.0 {
                    ((below - above) / (4.0 * rise)).clamp(-1.0, 1.0)
                } else {
                    0.0
                };
                return Ok((value + shift * width, Some(width.abs() / rise.max(1e-12).sqrt())));
            }
        }
        unreachable!("the last round returns")
    }

    fn settle(&mut self, value: f64) {
        let constant = self.trainer.initialiser.guess.space.constants[self.ix];
        let value = value.clamp(constant.range[0], constant.range[1]);
        let scale = if value.is_normal() && self.value() != 0.0 {
            value.abs()
        } else {
            constant.scale.max(value.abs())
        };
        self.trainer.initialiser.guess.set_constant(self.ix, value, scale);
        self.assume(value);
    }
}
