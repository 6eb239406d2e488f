//! What a result may be called.

use serde::Serialize;

use super::assessor::{Assessor, Fit};
use super::misfits::Outlier;
use super::policy::{POLICY, Stop};
use super::trouble::Case;
use crate::analysis::Scales;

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

pub struct Verdict {
    pub status: Status,
    /// Why training stopped, or why the result is unreliable.
    pub reason: String,
    /// For an unreliable one: that, and what to try.
    pub trouble: Option<String>,
}

impl Verdict {
    /// The `outliers` are those that could not be left out.
    pub fn of(
        assessor: &Assessor,
        scales: &Scales,
        fit: &Fit,
        stop: Stop,
        outliers: &[Outlier],
    ) -> Self {
        let (problem, assessment) = (assessor.problem, &fit.assessment);
        let case = Case { problem, assessor, scales, fit, assessment, outliers };
        if let Some(trouble) = case.trouble(stop).filter(|_| stop != Stop::Interrupted) {
            return Self {
                status: Status::Unreliable,
                trouble: Some(trouble.to_string()),
                reason: trouble.cause,
            };
        }
        let tolerance = problem.training.tolerance.unwrap_or(POLICY.accepted);
        let status = match stop {
            Stop::Interrupted => Status::Interrupted,
            Stop::Diverged => Status::Budget,
            _ if assessment.estimate().is_some_and(|estimate| estimate <= tolerance) => {
                Status::Converged
            }
            Stop::Zero | Stop::Noise => Status::Converged,
            Stop::Steps | Stop::Time | Stop::Memory | Stop::Enough => Status::Budget,
            _ if problem.is_continuation() && assessment.is_unstable() => Status::Converged,
            _ => Status::Stalled,
        };
        Self { status, reason: stop.to_string(), trouble: None }
    }
}
