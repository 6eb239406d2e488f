//! Why training stopped, and what its result may be called.

use std::fmt;

use serde::Serialize;

use super::judge::Fit;
use super::task::Task;
use super::trouble::Trouble;

/// With no `tolerance`, an estimated error below this is `Converged`.
const ACCEPTED: f64 = 1e-4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The estimated error meets the tolerance, or the data's noise or coverage limits it.
    Converged,
    /// The steps or the time ran out first, or Adam diverged.
    Budget,
    /// Training made no more progress, short of the tolerance.
    Stalled,
    Unreliable,
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stop {
    Tolerance(f64),
    /// The error is small, and more digits would cost far more time.
    Enough,
    /// The residuals are small, and the problem makes a large error of them.
    Unstable,
    Noise,
    /// What is left to gain is small beside the error of smearing.
    Smearing,
    /// Nothing in the problem differs from zero.
    Zero,
    Stalled,
    Steps,
    Time,
    Diverged,
    Interrupted,
}

pub(super) struct Verdict {
    pub status: Status,
    pub reason: String,
    pub trouble: Option<Trouble>,
}

impl Verdict {
    pub fn of(task: &Task, fit: &Fit, stop: Stop) -> Self {
        if stop == Stop::Interrupted {
            return Self { status: Status::Interrupted, reason: stop.to_string(), trouble: None };
        }
        if let Some(trouble) = Trouble::find(task, fit, stop) {
            let reason = trouble.cause.clone();
            return Self { status: Status::Unreliable, reason, trouble: Some(trouble) };
        }
        let tolerance = task.problem.training.tolerance.unwrap_or(ACCEPTED);
        let is_met = fit.estimate(task.blur).is_some_and(|estimate| estimate <= tolerance);
        let status = match stop {
            Stop::Diverged => Status::Budget,
            _ if is_met => Status::Converged,
            Stop::Zero | Stop::Noise => Status::Converged,
            Stop::Steps | Stop::Time => Status::Budget,
            _ if task.problem.is_continuation() && fit.is_unstable() => Status::Converged,
            _ => Status::Stalled,
        };
        Self { status, reason: stop.to_string(), trouble: None }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Stop::Tolerance(tolerance) => write!(f, "the estimated error is within the tolerance of {tolerance:e}"),
            Stop::Enough => f.write_str("more digits would take a wider network; `training.tolerance` asks for them"),
            Stop::Unstable => f.write_str("the residuals are small, and what limits the error is how little the problem determines"),
            Stop::Noise => f.write_str("what is left of the misfit is the data's own error"),
            Stop::Smearing => f.write_str("what limits the error is the smearing, and a smaller `h` lowers it"),
            Stop::Zero => f.write_str("u = 0 satisfies every statement; at a resonance, or if the equation is nonlinear, it is no unique solution"),
            Stop::Stalled => f.write_str("the loss stopped falling"),
            Stop::Interrupted => f.write_str("it was stopped, and --resume goes on from here"),
            Stop::Steps => f.write_str("the steps ran out"),
            Stop::Time => f.write_str("the time in `training.max_seconds` ran out"),
            Stop::Diverged => f.write_str("the loss stopped being finite, so the best weights before that were kept; try a lower `rate`"),
        }
    }
}
