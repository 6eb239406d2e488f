//! Why training stopped, and whether its result can be used.

use std::fmt;

use glam::DVec3;
use serde::Serialize;

use super::judge::{Fit, UNEXPLAINED};
use super::task::Task;
use crate::rows::Role;
use crate::scenario::Smeared;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// More training would not help, or the tolerance is met.
    Converged,
    /// The steps or the time ran out first, or Adam diverged.
    Budget,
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

impl Stop {
    pub fn status(self) -> Status {
        match self {
            Stop::Tolerance(_)
            | Stop::Enough
            | Stop::Unstable
            | Stop::Noise
            | Stop::Smearing
            | Stop::Zero
            | Stop::Stalled => Status::Converged,
            Stop::Steps | Stop::Time | Stop::Diverged => Status::Budget,
            Stop::Interrupted => Status::Interrupted,
        }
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

/// Mean residuals at fresh points past this share of the field are large. On the boundary,
/// where a residual is an error of u itself, half of it is.
const LARGE_RESIDUAL: f64 = 0.1;
/// Real measurements leave a few percent that no field explains.
const LARGE_MISFIT: f64 = 0.1;
/// The same for all of the misfit, where the data are too sparse to tell noise from the rest.
const LARGE_SPARSE_MISFIT: f64 = 0.25;
/// A boundary value problem has many solutions, or nearly, if its estimated error is above the
/// first figure and above its residuals times the second.
const RESONANT: (f64, f64) = (1e-3, 1e4);

/// An unknown whose standard deviation is this share of its size is not determined.
const LOOSE: f64 = 0.3;
/// The cosine delta needs markers at most this many h apart, and this many of the equation's points
/// within reach of each. Itzá Balam et al. (2021) succeed at pi/2 and 3.7, and fail at pi.
const RESOLVED: (f64, f64) = (2.0, 2.5);

/// Fewer values than this cannot determine a field by themselves.
const LEAST_DATA: usize = 8;

/// If the fit is unreliable: the cause, and what to try.
pub(super) fn trouble(task: &Task, fit: &Fit, stop: Stop) -> Option<String> {
    if let Some(trouble) = unresolved(task, fit) {
        return Some(trouble);
    }
    let cut_short = stop == Stop::Time
        || (stop.status() == Status::Budget && task.problem.training.stages.is_some());
    let (cause, advice) = large_residuals(task, fit, cut_short)
        .or_else(|| undetermined(task, fit))
        .or_else(|| loose_unknown(task, fit))?;
    let advice = if cut_short {
        "allow more steps or time, or leave out `training` and `network`"
    } else {
        advice
    };
    Some(format!("{cause}. To mend it, {advice}"))
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn large_residuals(task: &Task, fit: &Fit, cut_short: bool) -> Option<(String, &'static str)> {
    let has_data = !task.problem.data.is_empty();
    // With data, their own size is the yardstick: the field may be huge far from them.
    let size = if has_data { 1.0 } else { (fit.variation / fit.unit).max(1e-3) };
    let (equation, misfit) = (fit.equation.mean / size, fit.misfit);
    let boundary = fit.worst_boundary.as_ref().map(|(name, mean)| (name, mean / size));
    let most_misfit =
        if task.neighbours.are_decisive(&task.scales) { UNEXPLAINED } else { LARGE_SPARSE_MISFIT };
    if equation <= LARGE_RESIDUAL
        && fit.boundary.mean / size <= LARGE_RESIDUAL / 2.0
        && boundary.is_none_or(|(_, residual)| residual <= 2.0 * LARGE_RESIDUAL)
        && misfit.shared <= LARGE_MISFIT
        && misfit.total < most_misfit
    {
        return None;
    }
    let mut found = vec![format!(
        "the equation's residual at fresh points is {} of the field",
        percent(equation)
    )];
    found.extend(
        boundary.map(|(name, residual)| format!("that of {name} is {}", percent(residual))),
    );
    found.extend(has_data.then(|| format!("the misfit to the data is {}", percent(misfit.total))));
    let (cause, advice) = match has_data {
        true => (
            "no field was found that fits both the equation and the data",
            "check the equation's constants, such as the wavenumber, and the data's units and columns",
        ),
        false => (
            "the residuals stay large",
            "look for conditions that contradict each other, a singular source or corner, or a resonance; or set `training.tolerance` to allow a wider network",
        ),
    };
    Some((
        format!(
            "{}: {}",
            if cut_short { "training ended before the field fitted" } else { cause },
            found.join(", ")
        ),
        advice,
    ))
}

/// Noise alone is no cause: the estimate already says what it costs.
fn undetermined(task: &Task, fit: &Fit) -> Option<(String, &'static str)> {
    let advice = "add `data` or `boundary` conditions where uncertainty.png is largest, or move away from a resonance";
    // A network fits a few values with so plain a field that it cannot sense the alternatives.
    let values = task.samples.count(Role::Data) / task.blank.largest().outputs;
    if (1..LEAST_DATA).contains(&values)
        && task.samples.with_role(Role::Boundary).all(|block| block.is_interface())
    {
        return Some((
            format!(
                "the problem leaves the field undetermined: it has only {values} values and no boundary condition"
            ),
            advice,
        ));
    }
    let continues = task.problem.is_continuation();
    let limit =
        if continues { 1.0 } else { RESONANT.0.max(RESONANT.1 * fit.relative_score()).min(1.0) };
    (fit.deviation.is_some() && fit.error() > limit && !fit.is_noisy()).then(|| {
        let cause = format!(
            "the problem leaves the field undetermined{}: its estimated error is {}",
            if continues { "" } else { ", as at a resonance, where it has no unique solution" },
            percent(fit.error())
        );
        (cause, advice)
    })
}

/// A smeared source that its markers or the points miss.
fn unresolved(task: &Task, fit: &Fit) -> Option<String> {
    let real_parts = || fit.samples.with_role(Role::Equation).filter(|block| block.part == 0);
    task.problem.sources.smeared.iter().find_map(|Smeared { name, smear, gap, .. }| {
        let (h, markers) = (smear.h, smear.markers.iter().step_by(smear.markers.len().div_ceil(64)));
        let near = |(marker, _): &(DVec3, _)| {
            real_parts().flat_map(|block| &block.points).filter(|point| point.abs_diff_eq(*marker, 2.0 * h)).count()
        };
        let points = markers.clone().map(near).sum::<usize>() as f64 / markers.count() as f64;
        let (cause, advice) = if *gap > RESOLVED.0 * h {
            (format!("its markers, which are up to {gap:.3e} apart"), "`markers`")
        } else if points < RESOLVED.1 {
            (format!("the equation's points, of which {points:.1} lie within reach of a marker"), "`training.points`")
        } else {
            return None;
        };
        Some(format!("the h of {name}, {h:.3e}, is too small for {cause}. To mend it, raise `h` or {advice}, or leave out `method`"))
    })
}

fn loose_unknown(task: &Task, fit: &Fit) -> Option<(String, &'static str)> {
    let (unknowns, solution) = (&task.problem.unknowns, &fit.field.solution);
    let mut numbers = unknowns.numbers().zip(&solution.constants);
    if let Some(((unknown, _), constant)) =
        numbers.find(|(_, constant)| constant.range.contains(&constant.value))
    {
        let cause =
            format!("`{}` is held at {}, the end of its `range`", unknown.name, constant.value);
        return Some((cause, "widen the range, or move the constant to `define`"));
    }
    let constants = unknowns.numbers().zip(&solution.constants).zip(&fit.constant_deviations);
    let constants = constants.map(|(((unknown, _), constant), deviation)| {
        (unknown, deviation / unknown.size().min(constant.scale).max(constant.value.abs()))
    });
    let fields = unknowns
        .fields
        .iter()
        .zip(1..)
        .filter_map(|(unknown, field)| Some((unknown, fit.field_deviation(task, field)?)));
    let (unknown, share) = constants.chain(fields).find(|&(_, share)| share > LOOSE)?;
    Some((
        format!(
            "the data cannot determine `{}`: its standard deviation is {} of its size",
            unknown.name,
            percent(share)
        ),
        "add data that depend on it, state its value on the boundary, or fix one of two unknowns that only appear together",
    ))
}
