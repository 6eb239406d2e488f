//! The stages that a scenario lists, one after another on one network.

use std::f64::consts::PI;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::initial::{first_size, too_large};
use super::objective::Objective;
use super::quasi_newton::{Curvature, QuasiNewton};
use super::rounds::{Descent, Plan};
use super::rows::Rows;
use super::squares::{Backend, Sessions};
use super::trainer::Trainer;
use super::uncertainty::Trained;
use crate::adapt::{Fit, POLICY, Stop};
use crate::backend::device::{Adam, AdamState, Purpose, Session};
use crate::collocation::Block;
use crate::deadline::unless_overdue;
use crate::error::Result;
use crate::limits;
use crate::placement::Place;
use crate::problem::{Decay, Stage};
use crate::progress::{Monitor, Piece};
use crate::solver::Solver;
use crate::space::Solution;

/// Where the stages have got to.
pub(super) struct Reached {
    pub solution: Solution,
    /// If the last stage has assessed it.
    fit: Option<Fit>,
    stop: Stop,
}

impl Solver for Trainer<'_> {
    /// The listed stages, or else Levenberg-Marquardt until it stalls.
    fn solve(&mut self, monitor: &mut Monitor) -> Result<(Fit, Stop)> {
        let (training, deadline) = (&self.problem.training, monitor.deadline());
        let usual = [Stage::Lm { steps: POLICY.rounds * POLICY.round }];
        let reserved = training.max_seconds.map(|seconds| POLICY.reference_time * seconds);
        deadline.reserve(
            reserved.and_then(|it| Duration::try_from_secs_f64(it).ok()).unwrap_or_default(),
        );
        let reached = self.train_stages(training.stages.as_deref().unwrap_or(&usual), monitor);
        deadline.reserve(Duration::ZERO);
        let Reached { solution, fit, stop } = reached?;
        let mut fit = fit.map_or_else(|| self.assess(&solution, Trained::OnAll), Ok)?;
        self.check(&mut fit)?;
        if fit.assessment.deviation.is_none()
            && self.reference.take().is_none_or(|_| !deadline.is_due())
        {
            fit = self.assess(&fit.field.solution, Trained::OnAll)?;
        }
        let has_ended = training.stages.is_none() && matches!(stop, Stop::Stalled | Stop::Steps);
        let is_limited = fit.assessment.error() > POLICY.accepted && fit.assessment.is_unstable();
        Ok((fit, if has_ended && is_limited { Stop::Unstable } else { stop }))
    }

    fn set_data(&mut self, data: Vec<Arc<Block>>) {
        self.rows.collocation = self.rows.collocation.with_data(data);
    }
}

impl Trainer<'_> {
    pub(super) fn train_stages(
        &mut self,
        stages: &[Stage],
        monitor: &mut Monitor,
    ) -> Result<Reached> {
        let (mut solution, asked) =
            (self.start(first_size(self.problem))?, self.problem.training.tolerance);
        if solution.space.count() > limits::LM_PARAMETERS && stages.iter().any(Stage::is_dense) {
            return Err(too_large(self.problem, &solution.space));
        }
        let (mut stop, mut fit) = (Stop::Steps, None);
        for &stage in stages.iter().filter(|stage| stage.steps() > 0) {
            (fit, stop) = if let Stage::Lm { steps } = stage {
                monitor.begin("LM", &solution.space, steps);
                let plan = Plan { steps, tolerance: asked.unwrap_or(POLICY.aim) };
                let (fit, stop) =
                    self.descend(&mut Descent { solution, damping: None }, plan, monitor)?;
                solution = fit.field.solution.clone();
                self.initialiser.align(&self.rows.scales, &mut solution);
                (Some(fit), stop)
            } else {
                let stop = by_gradient(self.backend, &self.rows, &mut solution, stage, monitor);
                (None, unless_overdue(stop)?.unwrap_or(Stop::Time))
            };
            if matches!(
                (stop, asked),
                (Stop::Time | Stop::Diverged, _) | (Stop::Tolerance(_), Some(_))
            ) {
                break;
            }
        }
        Ok(Reached { solution, fit, stop })
    }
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
    backend: Backend,
    rows: &Rows,
    solution: &mut Solution,
    stage: Stage,
    monitor: &mut Monitor,
) -> Result<Stop> {
    let name = match stage {
        Stage::Lbfgs { .. } => "L-BFGS",
        Stage::Bfgs { .. } => "BFGS",
        _ => "Adam",
    };
    monitor.begin(name, &solution.space, stage.steps());
    let system = rows.system(&rows.collocation, solution);
    let first = solution.clone();
    let start =
        monitor.recall(solution.space.count()).unwrap_or_else(|| Piece::at(&solution.parameters));
    // What a checkpoint has is kept even if there is no time to go on.
    *solution = first.with(&start.parameters.numbers());
    let sessions = Sessions::new(backend, &system, &first, Purpose::Gradient)?;
    let objective = Objective::new(&sessions, system, &first, rows.problem.training.loss);
    let on_device = matches!(stage, Stage::Adam { .. }) && objective.is_plain();
    monitor.on_device(sessions.schedule(), if on_device { Place::Device } else { Place::Host });

    let (parameters, stop) = match stage {
        Stage::Adam { steps, rate, decay } => {
            let session = on_device.then_some(&sessions.all[0]);
            let rate = |step| decay.rate(rate, step, steps);
            adam(&objective, session, start, steps, rate, monitor)?
        }
        Stage::Lbfgs { steps, memory } => {
            quasi_newton(&objective, Curvature::Limited { memory }, start, steps, monitor)?
        }
        _ => quasi_newton(&objective, Curvature::Dense, start, stage.steps(), monitor)?,
    };
    *solution = solution.with(&parameters);
    Ok(stop.unwrap_or(Stop::Steps))
}

/// The best parameters, and why the steps ended early. With a `session`, all is done on the device.
fn adam(
    objective: &Objective,
    session: Option<&Session>,
    start: Piece,
    steps: usize,
    rate: impl Fn(usize) -> f64 + Copy,
    monitor: &mut Monitor,
) -> Result<(Vec<f64>, Option<Stop>)> {
    let parameters = start.parameters.numbers();
    let mut state = AdamState::from_numbers(start.steps, &parameters, &start.state.numbers())
        .unwrap_or_else(|| AdamState::new(parameters));
    let mut device = session.map(|session| Adam::new(session, std::slice::from_ref(&state)));
    let mut stop = start.ended.then_some(Stop::Diverged);
    while state.steps < steps && stop.is_none() {
        let mut observe = |loss: f64| {
            stop = stop.or(observed(monitor, loss));
            if stop.is_some() || monitor.wants_checkpoint() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let ran = match &mut device {
            Some(adam) => adam
                .run(steps, rate, |losses| observe(losses[0]))
                .map(|mut all| state = all.remove(0)),
            None => state.run(|parameters| objective.at(parameters), steps, rate, observe),
        };
        if unless_overdue(ran)?.is_none() {
            return Ok((state.best, Some(Stop::Time)));
        }
        monitor.keep(&state.best, &state.numbers(), stop == Some(Stop::Diverged));
    }
    Ok((state.best, stop))
}

/// The best parameters, and why the steps ended early.
fn quasi_newton(
    objective: &Objective,
    curvature: Curvature,
    start: Piece,
    steps: usize,
    monitor: &mut Monitor,
) -> Result<(Vec<f64>, Option<Stop>)> {
    let parameters = start.parameters.numbers();
    if start.ended {
        return Ok((parameters, Some(Stop::Stalled)));
    }
    let mut optimiser =
        QuasiNewton::new(|parameters: &[f64]| objective.at(parameters), &parameters, curvature)?;
    let (mut done, mut stop) = (start.steps, None);
    while done < steps && stop.is_none() {
        let Some(moved) = unless_overdue(optimiser.step())? else {
            return Ok((optimiser.weights(), Some(Stop::Time)));
        };
        (done, stop) = (done + 1, observed(monitor, optimiser.loss()));
        stop = if moved { stop } else { Some(Stop::Stalled) };
        if done == steps || stop.is_some() || monitor.wants_checkpoint() {
            monitor.keep(&optimiser.weights(), &[], !moved);
        }
    }
    Ok((optimiser.weights(), stop))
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
