//! A wide search for each unknown constant. Descent alone would end in a false valley of a
//! wavenumber, and crawl towards a value that is decades from its guess. Each candidate is judged
//! by the evidence of a linear solve on one cell.

use std::f64::consts::PI;
use std::sync::Arc;

use super::layers::Layering;
use super::one::One;
use super::partition::Partition;
use super::setting::Setting;
use crate::adapt::Assessor;
use crate::collocation::{Collocation, Role};
use crate::deadline::unless_overdue;
use crate::error::Result;
use crate::line;
use crate::lsq::ridge::DECISIVE;
use crate::progress::Monitor;
use crate::space::Constant;

/// A wavenumber is sought up to this factor from its guess, unless it has a `range`.
const WAVE_FACTOR: f64 = 12.0;
/// The step in the wavenumber, in the frame. A valley is about 1 wide.
const WAVE_STEP: f64 = 0.3;
/// Other constants are sought over this many decades either way, two steps to each.
const DECADES: i32 = 12;
const MOST_CANDIDATES: usize = 400;
/// Rows of each block that the search looks at.
const MOST_ROWS: usize = 1500;

/// Moves the setting's constants to their best values. If there is just one, and plane waves settle
/// it, returns its standard deviation.
pub fn constants(
    setting: &mut Setting,
    assessor: &Assessor,
    root: &Partition,
    monitor: &mut Monitor,
) -> Result<Vec<f64>> {
    let (problem, all, mut deviations) = (setting.problem, setting.collocation.clone(), Vec::new());
    let is_linear = !all.blocks.iter().any(|block| block.statement.nonlinear);
    let real_parts =
        problem.unknowns.numbers().enumerate().filter(|(_, (_, part))| is_linear && *part == 0);
    for (ix, _) in real_parts {
        let mut search =
            Search { setting, root, spacing: assessor.neighbours.spacing, ix, exact: false };
        let guess = search.value();
        let candidates = search.candidates(guess);
        monitor.begin("search", &search.setting.guess.space, candidates.len());
        search.thin(&all, MOST_ROWS);
        let deviation = search.run(guess, &candidates, &all, monitor)?;
        deviations.extend(deviation.filter(|_| setting.guess.space.constants.len() == 1));
        setting.collocation = all.clone();
        setting.adopt_constants(&setting.guess.clone());
        setting.set_data(all.clone());
    }
    Ok(deviations)
}

struct Search<'a, 'b> {
    setting: &'a mut Setting<'b>,
    root: &'a Partition,
    /// That of the data, in the frame.
    spacing: f64,
    ix: usize,
    /// Whether plane waves serve, and not lattices.
    exact: bool,
}

impl Search<'_, '_> {
    fn value(&self) -> f64 {
        self.setting.guess.constant(self.ix)
    }

    /// Gives the constant this value, and returns the wavenumber that follows.
    fn assume(&mut self, value: f64) -> f64 {
        let mut guess = self.setting.guess.clone();
        guess.set_constant(self.ix, value, guess.space.constants[self.ix].scale);
        self.setting.adopt_constants(&guess);
        self.setting.scales.wavenumber()
    }

    /// The values to try, rising. It also settles whether plane waves serve.
    fn candidates(&mut self, guess: f64) -> Vec<f64> {
        let Constant { scale, range, .. } = self.setting.guess.space.constants[self.ix];
        // Zero has no size to scan round, and shows no waves. Values to either side stand in.
        let stand_ins = [scale, -scale].map(|value| value.clamp(range[0], range[1]));
        for &value in if guess == 0.0 { &stand_ins[..] } else { std::slice::from_ref(&guess) } {
            let [here, beside] = [value * 1.1, value].map(|value| self.assume(value));
            if here != beside {
                self.exact = self.setting.has_exact_waves();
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

    /// Keeps at most so many rows of each block of data. The equation's only show its waves.
    fn thin(&mut self, all: &Collocation, data: usize) {
        let mut few = all.clone();
        for block in &mut few.blocks {
            let most = if block.role == Role::Data { data } else { 64 };
            if block.points.len() > most {
                *block = Arc::new(block.thinned(most));
            }
        }
        self.setting.set_data(few);
    }

    fn decades(&self) -> Vec<f64> {
        let constant = self.setting.guess.space.constants[self.ix];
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
        let (constant, wavenumber) =
            (self.setting.guess.space.constants[self.ix], self.setting.scales.wavenumber());
        let at = |value: f64| wavenumber * (value / self.value()).powf(power);
        let stated = constant.range.map(at);
        let [low, high] = match stated.iter().all(|end| end.is_finite())
            && constant.range.iter().all(|end| end.is_finite())
        {
            true => [stated[0].min(stated[1]), stated[0].max(stated[1])],
            // Data cannot show waves shorter than twice their spacing.
            false if guess == 0.0 => [0.0, PI / self.spacing.min(1.0)],
            false => [
                wavenumber / WAVE_FACTOR,
                (WAVE_FACTOR * wavenumber).min(PI / self.spacing).max(1.5 * wavenumber),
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

    /// -2 ln(evidence) for this value.
    fn cost(&mut self, value: f64) -> Result<f64> {
        self.assume(value);
        let setting = &*self.setting;
        let layering = if self.exact {
            Layering::Waves(0.0)
        } else {
            Layering::Lattice(1.3 * setting.first_radius())
        };
        let Some(discretisation) = setting.discretise(self.root, layering)? else {
            return Ok(f64::INFINITY);
        };
        let linear = One { moves_constants: false, is_final: false };
        let step = unless_overdue(
            setting.newton(&discretisation, &linear, 10.0).step_from(&setting.guess),
        )?;
        let cost = step.flatten().and_then(|step| Some(step.evidence?.cost));
        Ok(cost.filter(|cost| !cost.is_nan()).unwrap_or(f64::INFINITY))
    }

    fn run(
        &mut self,
        guess: f64,
        candidates: &[f64],
        all: &Collocation,
        monitor: &mut Monitor,
    ) -> Result<Option<f64>> {
        let mut best = (None, self.cost(guess)? - DECISIVE);
        for (ix, &value) in candidates.iter().enumerate() {
            let cost = self.cost(value)?;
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
        // What plane waves give is final, so it has to rest on all the data.
        self.thin(all, if self.exact { usize::MAX } else { MOST_ROWS });
        let (value, deviation) = self.narrow(range)?;
        self.settle(value);
        Ok(deviation)
    }

    /// The best value in a range. Plane waves give it to all the digits that the rows hold, with its
    /// standard deviation; otherwise later stages finish the work.
    fn narrow(&mut self, mut range: [f64; 2]) -> Result<(f64, Option<f64>)> {
        const STEPS: usize = 6;
        const ROUNDS: usize = 7;
        let exact = self.exact;
        for round in 1.. {
            let (value, least) = line::minimum(range, STEPS, |value| self.cost(value))?;
            let width = (range[1] - range[0]) * 0.618f64.powi(STEPS as i32 + 1);
            if !exact {
                return Ok((value, None));
            }
            // The cost rises by 1 at one standard deviation, and as the square from there.
            range = [value - width, value + width];
            let [below, above] = [self.cost(range[0])? - least, self.cost(range[1])? - least];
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
        let constant = self.setting.guess.space.constants[self.ix];
        let value = value.clamp(constant.range[0], constant.range[1]);
        let scale = if value.is_normal() && self.value() != 0.0 {
            value.abs()
        } else {
            constant.scale.max(value.abs())
        };
        self.setting.guess.set_constant(self.ix, value, scale);
        self.assume(value);
    }
}
