//! The default schedule. It starts small, judges each fit at fresh points, and spends more only
//! where that says it must: on more points, then on a wider network.

use super::judge::Fit;
use super::lm::Descent;
use super::monitor::Monitor;
use super::rounds::{self, ROUND};
use super::start::{self, FIRST_SIZE};
use super::task::Task;
use super::verdict::Stop;
use super::{plane_waves, search};
use crate::error::Result;
use crate::limits;
use crate::space::Terms;

/// The estimated error to aim for if the scenario sets no `tolerance`.
const USUAL_TOLERANCE: f64 = 1e-6;
const MOST_ROUNDS: usize = 20;

/// A size of network. An iteration's cost grows with the sixth power of the width.
#[derive(Clone, Copy)]
struct Rung {
    size: (usize, usize),
    /// With no `tolerance`, it is tried only while the estimated error is above this.
    worth: f64,
    /// With no `tolerance`, it is trained until the estimated error is below this.
    aim: f64,
    rounds: usize,
}

/// Two layers continue a smooth field best. For peaks, layers and holes, four give a tenth of
/// the error of two or three with as many parameters.
const LADDER: [Rung; 5] = [
    Rung { size: FIRST_SIZE, worth: 2.0 * GOOD, aim: USUAL_TOLERANCE, rounds: MOST_ROUNDS },
    Rung { size: (4, 10), worth: 1e-5, aim: USUAL_TOLERANCE, rounds: 8 },
    Rung { size: (4, 16), worth: 1e-5, aim: USUAL_TOLERANCE, rounds: 10 },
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
    fn fits(&self, task: &Task) -> bool {
        let networks = start::architectures(task.problem, self.size);
        networks[0].outputs * Terms::count_all(&task.terms)
            + networks.iter().map(|network| network.parameters()).sum::<usize>()
            <= limits::LM_PARAMETERS
    }

    fn is_worth(&self, task: &Task, fit: &Fit) -> bool {
        // An error that is large beside small residuals comes from the problem, not the network.
        let (error, score) = (fit.error(), fit.relative_score());
        task.problem.training.tolerance.is_some()
            || (error > self.worth && (!fit.is_unstable() || score > GOOD))
    }
}

pub(super) fn tolerance(task: &Task) -> f64 {
    task.problem.training.tolerance.unwrap_or(USUAL_TOLERANCE)
}

pub(super) fn run(task: &mut Task, monitor: &mut Monitor) -> Result<(Fit, Stop)> {
    let settings = &task.problem.network;
    let is_free = settings.size.is_none() && settings.activation.is_none();
    let is_linear = !task.samples.blocks.iter().any(|block| block.statement.nonlinear)
        && task.problem.unknowns.fields.is_empty();
    let mut waves = None;
    if is_linear && task.is_balanced() {
        let deviations = search::constants(task, monitor)?;
        waves = if is_free { plane_waves::fit(task, deviations, monitor)? } else { None };
    }
    match waves.as_ref().and_then(|fit| stop_after_waves(task, fit, monitor)).zip(waves.clone()) {
        Some((stop, fit)) => Ok((fit, stop)),
        None => climb(task, waves, monitor),
    }
}

fn stop_after_waves(task: &Task, fit: &Fit, monitor: &Monitor) -> Option<Stop> {
    if let Some(stop) = fit.is_good_enough(task, tolerance(task)) {
        Some(stop)
    } else if fit.is_noisy() {
        Some(Stop::Noise)
    } else if !LADDER[0].is_worth(task, fit) {
        Some(if fit.error() < LADDER[0].worth { Stop::Enough } else { Stop::Unstable })
    } else {
        monitor.out_of_time().then_some(Stop::Time)
    }
}

/// The rungs that the scenario allows.
fn rungs(task: &Task) -> Vec<Rung> {
    task.problem.network.size.map_or(LADDER.to_vec(), |size| vec![Rung { size, ..LADDER[0] }])
}

/// Trains one rung after another, while the next is worth its time. `best` is the fit to beat.
fn climb(task: &mut Task, mut best: Option<Fit>, monitor: &mut Monitor) -> Result<(Fit, Stop)> {
    let (rungs, mut last) = (rungs(task), None::<Climbed>);
    for (ix, rung) in rungs.iter().enumerate() {
        let mut descent = rung.start(task, last.as_ref())?;
        monitor.begin("LM", &descent.solution, rung.rounds * ROUND);
        let next = |task: &Task| rungs.get(ix + 1).filter(|next| next.fits(task));
        let has_next =
            |task: &Task, fit: &Fit| next(task).is_some_and(|next| next.is_worth(task, fit));
        let tolerance = task.problem.training.tolerance.unwrap_or(rung.aim);
        let (fit, stop) = rounds::descend(
            task,
            &mut descent,
            rung.rounds * ROUND,
            tolerance,
            &has_next,
            monitor,
        )?;
        let leader = best
            .filter(|best| best.beats(&fit) && !matches!(stop, Stop::Tolerance(_)))
            .unwrap_or_else(|| fit.clone());
        if !matches!(stop, Stop::Stalled | Stop::Steps) {
            return Ok((leader, stop));
        } else if !(has_next(task, &leader) && rung.gives_hope(&fit, &leader, last.as_ref())) {
            let stop = match leader.error() {
                error
                    if error < GOOD
                        && next(task).is_some()
                        && task.problem.training.tolerance.is_none() =>
                {
                    Stop::Enough
                }
                error if error > GOOD && leader.is_unstable() => Stop::Unstable,
                _ => stop,
            };
            return Ok((leader, stop));
        }
        (best, last) = (Some(leader), Some(Climbed { rung: *rung, fit, damping: descent.damping }));
    }
    unreachable!("the last rung has no next")
}

/// What a rung hands to the next.
struct Climbed {
    rung: Rung,
    fit: Fit,
    damping: Option<f64>,
}

impl Rung {
    /// A wider network of the same depth starts as the last one's function.
    fn start(&self, task: &mut Task, last: Option<&Climbed>) -> Result<Descent> {
        let mut solution = task.start(self.size)?;
        if solution.count() > limits::LM_PARAMETERS {
            return Err(start::too_large(task.problem, &solution));
        }
        let Some(last) =
            last.filter(|last| last.rung.size.0 == self.size.0 && last.fit.relative_score() < LOST)
        else {
            return Ok(Descent { solution, damping: None });
        };
        let mut old = last.fit.field.solution.clone();
        task.align(&mut old);
        for (new, old) in solution.patches.iter_mut().zip(old.patches) {
            (new.network, new.amplitudes) =
                (old.network.widened(new.network.clone()), old.amplitudes);
        }
        solution.constants = old.constants;
        Ok(Descent { solution, damping: last.damping.map(|damping| CARRIED * damping) })
    }

    /// Whether a larger network might beat the leader, after this one has reached `fit`.
    fn gives_hope(&self, fit: &Fit, leader: &Fit, last: Option<&Climbed>) -> bool {
        let gained = last.is_none_or(|last| {
            fit.score() < GAIN * last.fit.score() || last.rung.size.0 != self.size.0
        });
        // Each rung gains a factor of ten or so, which may never catch up with the plane waves.
        let reach = if self.size == FIRST_SIZE { 1000.0 } else { 10.0 };
        gained
            && fit.score() < reach * leader.score()
            && (fit.relative_score() < 5.0 * LOST || leader.score() == fit.score())
    }
}
