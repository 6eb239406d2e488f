//! The stages that a scenario lists, one after another on one network.

use std::f64::consts::PI;
use std::ops::ControlFlow;

use super::judge::Fit;
use super::lm::Descent;
use super::monitor::Monitor;
use super::objective::Objective;
use super::quasi_newton::{Curvature, QuasiNewton};
use super::sessions::Sessions;
use super::task::Task;
use super::verdict::Stop;
use super::{rounds, schedule, start};
use crate::error::Result;
use crate::gpu::{Adam, AdamState, Place, Purpose};
use crate::limits;
use crate::network::Solution;
use crate::scenario::{Decay, Stage};

pub(super) fn run(task: &mut Task, stages: &[Stage], monitor: &mut Monitor) -> Result<(Fit, Stop)> {
    let (solution, judged, stop) = descend(task, stages, monitor)?;
    Ok((judged.map_or_else(|| Fit::with_uncertainty(task, &solution), Ok)?, stop))
}

/// The last solution, and its fit if the last stage has judged it.
pub(super) fn descend(
    task: &mut Task,
    stages: &[Stage],
    monitor: &mut Monitor,
) -> Result<(Solution, Option<Fit>, Stop)> {
    let mut solution = task.start(start::first_size(task.problem))?;
    if solution.count() > limits::LM_PARAMETERS && stages.iter().any(Stage::is_dense) {
        return Err(start::too_large(task.problem, &solution));
    }
    let (mut stop, mut judged) = (Stop::Steps, None);
    for &stage in stages.iter().filter(|stage| stage.steps() > 0) {
        let steps = stage.steps();
        (stop, judged) = if let Stage::Lm { .. } = stage {
            monitor.begin("LM", &solution, steps);
            let (mut descent, tolerance) =
                (Descent { solution, damping: None }, schedule::tolerance(task));
            let (fit, stop) =
                rounds::descend(task, &mut descent, steps, tolerance, &|_, _| false, monitor)?;
            solution = fit.field.solution.clone();
            task.align(&mut solution);
            (stop, Some(fit))
        } else {
            (by_gradient(task, &mut solution, stage, monitor)?, None)
        };
        let satisfied =
            matches!(stop, Stop::Tolerance(_)) && task.problem.training.tolerance.is_some();
        if satisfied || matches!(stop, Stop::Time | Stop::Diverged) {
            break;
        }
    }
    Ok((solution, judged, stop))
}

impl Decay {
    /// The rate of step number `step` of `steps`, counted from 0.
    pub(super) fn rate(self, first: f64, step: usize, steps: usize) -> f64 {
        let share = step as f64 / (steps - 1).max(1) as f64;
        match self {
            Decay::None => first,
            Decay::Cosine(last) => last + (first - last) * (1.0 + (PI * share).cos()) / 2.0,
            Decay::Exponential(last) => first * (last / first).powf(share),
        }
    }
}

/// A stage of Adam, L-BFGS or BFGS.
fn by_gradient(
    task: &Task,
    solution: &mut Solution,
    stage: Stage,
    monitor: &mut Monitor,
) -> Result<Stop> {
    let name = match stage {
        Stage::Lbfgs { .. } => "L-BFGS",
        Stage::Bfgs { .. } => "BFGS",
        _ => "Adam",
    };
    monitor.begin(name, solution, stage.steps());
    let system = task.system(solution);
    let sessions = Sessions::new(task, &system, solution, Purpose::Gradient)?;
    let objective = Objective::new(&sessions, system, solution, task.problem.training.loss);
    let on_device = matches!(stage, Stage::Adam { .. }) && objective.is_plain();
    monitor.on_device(sessions.schedule(), if on_device { Place::Device } else { Place::Host });

    let (piece, steps) = (monitor.recall(solution.count()), stage.steps());
    let mut parameters =
        piece.as_ref().map_or_else(|| solution.parameters(), |piece| piece.parameters.numbers());
    let (mut done, ended) = piece.as_ref().map_or((0, false), |piece| (piece.steps, piece.ended));
    let mut stop = None;
    if let Stage::Adam { rate, decay, .. } = stage {
        let kept = piece
            .and_then(|piece| AdamState::from_numbers(done, &parameters, &piece.state.numbers()));
        let mut state = kept.unwrap_or_else(|| AdamState::new(parameters));
        let mut device =
            on_device.then(|| Adam::new(&sessions.all[0], std::slice::from_ref(&state)));
        stop = ended.then_some(Stop::Diverged);
        while state.steps < steps && stop.is_none() {
            let mut observe = |loss: f64| {
                stop = stop.or(observed(monitor, loss));
                if stop.is_some() || monitor.wants_checkpoint() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            let rate = |step| decay.rate(rate, step, steps);
            match &mut device {
                Some(adam) => state = adam.run(steps, rate, |losses| observe(losses[0]))?.remove(0),
                None => state.run(|parameters| objective.at(parameters), steps, rate, observe)?,
            }
            monitor.keep(&state.best, &state.numbers(), stop == Some(Stop::Diverged))?;
        }
        parameters = state.best;
    } else if ended {
        stop = Some(Stop::Stalled);
    } else {
        let curvature = if let Stage::Lbfgs { memory, .. } = stage {
            Curvature::limited(memory)
        } else {
            Curvature::Dense(None)
        };
        let mut optimiser = QuasiNewton::new(
            |parameters: &[f64]| objective.at(parameters),
            &parameters,
            curvature,
        )?;
        while done < steps && stop.is_none() {
            let moved = optimiser.step()?;
            (done, stop) = (done + 1, observed(monitor, optimiser.loss()));
            stop = if moved { stop } else { Some(Stop::Stalled) };
            if done == steps || stop.is_some() || monitor.wants_checkpoint() {
                monitor.keep(&optimiser.weights(), &[], !moved)?;
            }
        }
        parameters = optimiser.weights();
    }
    *solution = solution.with(&parameters);
    Ok(stop.unwrap_or(Stop::Steps))
}

/// Notes a step, and says whether it must be the last.
fn observed(monitor: &mut Monitor, loss: f64) -> Option<Stop> {
    monitor.step(loss);
    if loss.is_finite() {
        monitor.out_of_time().then_some(Stop::Time)
    } else {
        Some(Stop::Diverged)
    }
}

#[test]
fn rates_run_from_the_first_to_the_last() {
    let rates = |decay: Decay| [0, 50, 100].map(|step| decay.rate(1e-2, step, 101) as f32);
    assert_eq!(rates(Decay::None), [1e-2; 3]);
    assert_eq!(rates(Decay::Cosine(1e-4)), [1e-2, 5.05e-3, 1e-4]);
    assert_eq!(rates(Decay::Exponential(1e-4)), [1e-2, 1e-3, 1e-4]);
}
