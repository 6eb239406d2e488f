//! The default schedule. It starts small, judges each fit at fresh points, and spends more only
//! where that says it must: on more points, then on a wider network.

use super::{plane_waves, scan};
use crate::adapt::{Assessment, Fit, POLICY, Stop};
use crate::error::Result;
use crate::limits;
use crate::progress::Monitor;
use crate::space::Network;
use crate::stages::{Descent, FIRST_SIZE, Plan, Size, Trainer, too_large};

const MOST_ROUNDS: usize = 20;

/// A size of network. An iteration's cost grows with the sixth power of the width.
#[derive(Clone, Copy)]
struct Rung {
    size: Size,
    /// With no `tolerance`, it is tried only while the estimated error is above this.
    worth: f64,
    /// With no `tolerance`, it is trained until the estimated error is below this.
    aim: f64,
    rounds: usize,
}

/// Two layers continue a smooth field best. For peaks, layers and holes, four give a tenth of
/// the error of two or three with as many parameters.
const LADDER: [Rung; 5] = [
    Rung { size: FIRST_SIZE, worth: 2.0 * GOOD, aim: POLICY.aim, rounds: MOST_ROUNDS },
    Rung { size: (4, 10), worth: 1e-5, aim: POLICY.aim, rounds: 8 },
    Rung { size: (4, 16), worth: 1e-5, aim: POLICY.aim, rounds: 10 },
    Rung { size: (4, 24), worth: GOOD, aim: 1e-5, rounds: 8 },
    Rung { size: (4, 32), worth: f64::INFINITY, aim: 1e-5, rounds: 8 },
];
/// An estimated error that is not worth a minute's more work unasked.
const GOOD: f64 = 5e-5;

/// A wider network that improves the score by less than this factor is the last.
const GAIN: f64 = 0.7;
/// Damping carries over to a wider network, times this, since its new neurons are untried.
const CARRIED: f64 = 10.0;
/// A network whose relative residuals are above this has not found the field, so the next
/// starts afresh.
const LOST: f64 = 0.1;

impl Rung {
    /// Whether dense algebra can take its parameters.
    fn fits(&self, trainer: &Trainer) -> bool {
        trainer.initialiser.space(&trainer.rows.scales, self.size).count() <= limits::LM_PARAMETERS
    }

    fn is_worth(&self, trainer: &Trainer, fit: &Assessment) -> bool {
        // An error that is large beside small residuals comes from the problem, not the network.
        let (error, score) = (fit.error(), fit.relative_score());
        trainer.problem.training.tolerance.is_some()
            || (error > self.worth && (!fit.is_unstable() || score > GOOD))
    }
}

pub fn run(trainer: &mut Trainer, monitor: &mut Monitor) -> Result<(Fit, Stop)> {
    let settings = &trainer.problem.network;
    let is_free = settings.size.is_none() && settings.activation.is_none();
    let is_linear = !trainer.rows.collocation.blocks.iter().any(|block| block.statement.nonlinear)
        && trainer.problem.unknowns.fields.is_empty();
    let mut waves = None;
    if is_linear && trainer.rows.are_scaled() {
        let deviations = scan::constants(trainer, monitor)?;
        waves = if is_free { plane_waves::fit(trainer, deviations, monitor)? } else { None };
    }
    match waves.as_ref().and_then(|fit| stop_after_waves(trainer, fit, monitor)).zip(waves.clone())
    {
        Some((stop, fit)) => Ok((fit, stop)),
        None => climb(trainer, waves, monitor),
    }
}

fn stop_after_waves(trainer: &Trainer, fit: &Fit, monitor: &Monitor) -> Option<Stop> {
    if let Some(stop) = POLICY
        .is_good_enough(&fit.assessment, trainer.problem.training.tolerance.unwrap_or(POLICY.aim))
    {
        Some(stop)
    } else if fit.assessment.is_noisy() {
        Some(Stop::Noise)
    } else if !LADDER[0].is_worth(trainer, &fit.assessment) {
        Some(if fit.assessment.error() < LADDER[0].worth { Stop::Enough } else { Stop::Unstable })
    } else {
        monitor.out_of_time().then_some(Stop::Time)
    }
}

/// The rungs that the scenario allows.
fn rungs(trainer: &Trainer) -> Vec<Rung> {
    trainer.problem.network.size.map_or(LADDER.to_vec(), |size| vec![Rung { size, ..LADDER[0] }])
}

/// Trains one rung after another, while the next is worth its time. `best` is the fit to beat.
fn climb(
    trainer: &mut Trainer,
    mut best: Option<Fit>,
    monitor: &mut Monitor,
) -> Result<(Fit, Stop)> {
    let (rungs, mut last) = (rungs(trainer), None::<Climbed>);
    for (ix, rung) in rungs.iter().enumerate() {
        let mut descent = rung.start(trainer, last.as_ref())?;
        monitor.begin("LM", &descent.solution.space, rung.rounds * POLICY.round);
        let next = |trainer: &Trainer| rungs.get(ix + 1).filter(|next| next.fits(trainer));
        let has_next = |trainer: &Trainer, fit: &Assessment| {
            next(trainer).is_some_and(|next| next.is_worth(trainer, fit))
        };
        let tolerance = trainer.problem.training.tolerance.unwrap_or(rung.aim);
        let plan = Plan { steps: rung.rounds * POLICY.round, tolerance, has_larger: &has_next };
        let (fit, stop) = trainer.descend(&mut descent, plan, monitor)?;
        let leader = best
            .filter(|best| {
                beats(&best.assessment, &fit.assessment) && !matches!(stop, Stop::Tolerance(_))
            })
            .unwrap_or_else(|| fit.clone());
        if !matches!(stop, Stop::Stalled | Stop::Steps) {
            return Ok((leader, stop));
        } else if !(has_next(trainer, &leader.assessment)
            && rung.gives_hope(&fit, &leader, last.as_ref()))
        {
            let stop = match leader.assessment.error() {
                error
                    if error < GOOD
                        && next(trainer).is_some()
                        && trainer.problem.training.tolerance.is_none() =>
                {
                    Stop::Enough
                }
                error if error > GOOD && leader.assessment.is_unstable() => Stop::Unstable,
                _ => stop,
            };
            return Ok((leader, stop));
        }
        (best, last) = (Some(leader), Some(Climbed { rung: *rung, fit, damping: descent.damping }));
    }
    unreachable!("the last rung has no next")
}

/// Residuals decide if they differ much. Otherwise the estimates do, which also see how well the
/// field is determined.
fn beats(one: &Assessment, other: &Assessment) -> bool {
    let ratio = one.score() / other.score();
    if (1.0 / 3.0..3.0).contains(&ratio) { one.error() < other.error() } else { ratio < 1.0 }
}

/// What a rung hands to the next.
struct Climbed {
    rung: Rung,
    fit: Fit,
    damping: Option<f64>,
}

impl Rung {
    /// A wider network of the same depth starts as the last one's function.
    fn start(&self, trainer: &mut Trainer, last: Option<&Climbed>) -> Result<Descent> {
        let mut solution = trainer.start(self.size)?;
        if solution.space.count() > limits::LM_PARAMETERS {
            return Err(too_large(trainer.problem, &solution.space));
        }
        let Some(last) = last.filter(|last| {
            last.rung.size.0 == self.size.0 && last.fit.assessment.relative_score() < LOST
        }) else {
            return Ok(Descent { solution, damping: None });
        };
        let mut old = last.fit.field.solution.clone();
        trainer.initialiser.align(&trainer.rows.scales, &mut old);
        for (ix, patch) in solution.space.clone().patches().iter().enumerate() {
            let start = Network {
                architecture: patch.network,
                weights: solution.network(ix).weights.to_vec(),
            };
            let amplitudes = &old.parameters[old.space.weights(ix).end..old.space.range(ix).end];
            let wider = [&old.network(ix).widened(start).weights, amplitudes].concat();
            solution.parameters[solution.space.range(ix)].copy_from_slice(&wider);
        }
        solution.adopt_constants(&old);
        Ok(Descent { solution, damping: last.damping.map(|damping| CARRIED * damping) })
    }

    /// Whether a larger network might beat the leader, after this one has reached `fit`.
    fn gives_hope(&self, fit: &Fit, leader: &Fit, last: Option<&Climbed>) -> bool {
        let gained = last.is_none_or(|last| {
            fit.assessment.score() < GAIN * last.fit.assessment.score()
                || last.rung.size.0 != self.size.0
        });
        // Each rung gains a factor of ten or so, which may never catch up with the plane waves.
        let reach = if self.size == FIRST_SIZE { 1000.0 } else { 10.0 };
        gained
            && fit.assessment.score() < reach * leader.assessment.score()
            && (fit.assessment.relative_score() < 5.0 * LOST
                || leader.assessment.score() == fit.assessment.score())
    }
}
