//! What makes a result unreliable: one cause, and a change that would mend it.

use std::fmt;

use glam::DVec3;

use super::judge::{Fit, UNEXPLAINED};
use super::task::Task;
use super::verdict::Stop;
use crate::collocation::{Role, System};
use crate::error::shown;
use crate::problem::Smeared;

/// Mean residuals at fresh points past this share of the field are large. On the boundary,
/// where a residual is an error of u itself, half of it is.
const LARGE_RESIDUAL: f64 = 0.1;
/// Real measurements leave a few percent that no field explains.
const LARGE_MISFIT: f64 = 0.1;
/// The same for all of the misfit, where the data are too sparse to tell noise from the rest.
const LARGE_SPARSE_MISFIT: f64 = 0.25;
/// A boundary value problem's error is too large above the first share of u less its mean, and
/// the second of u.
const LARGE_ERROR: (f64, f64) = (1e-2, 1e-6);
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

pub(super) struct Trouble {
    pub cause: String,
    advice: String,
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}. To mend it, {}", self.cause, self.advice)
    }
}

impl Trouble {
    fn new(cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { cause: cause.into(), advice: advice.into() }
    }

    pub fn find(task: &Task, fit: &Fit, stop: Stop) -> Option<Self> {
        coarse_smearing(task, fit)
            .or_else(|| poor_fit(task, fit, stop))
            .or_else(|| loose_unknown(task, fit))
            .or_else(|| undetermined(task, fit))
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// The field misses its statements, or a boundary value problem's error is large.
fn poor_fit(task: &Task, fit: &Fit, stop: Stop) -> Option<Trouble> {
    let (problem, residuals) = (task.problem, large_residuals(task, fit));
    let is_resonant = !problem.is_continuation()
        && task.scales.wavenumber() > 0.0
        && fit.deviation.is_some()
        && fit.error() > RESONANT.0.max(RESONANT.1 * fit.relative_score());
    let large_error = fit.deviation.filter(|&deviation| {
        let limit = (LARGE_ERROR.0 * fit.fluctuation).max(LARGE_ERROR.1 * fit.size);
        !problem.is_continuation() && fit.size > 0.0 && (deviation > limit || is_resonant)
    });
    let symptom = residuals.or_else(|| {
        let share = large_error? / fit.fluctuation;
        Some(format!("the estimated error is {} of the field's variation", percent(share)))
    })?;

    let (worst, is_listed) = (&fit.worst, problem.training.stages.is_some());
    let place = shown(worst.point, problem.dims);
    let larger = match problem.network.size {
        Some(_) => "make `network` larger, or leave it out",
        None => "set `network: (depth: 4, width: 32)`",
    };
    let (cause, advice): (String, String) = match stop {
        Stop::Time => ("`training.max_seconds` ran out before the field fitted".into(), "allow more time".into()),
        Stop::Diverged => ("training diverged".into(), "lower the `rate`".into()),
        _ if worst.is_in_spot || problem.spots.iter().any(|it| it.bounds.reaches(worst.point, 0.0) && it.cell < 1e-3 * problem.domain.measure) => (
            format!("`{}` has a feature at {place} that is too small for the network to follow", worst.name),
            "widen it, or state it sharply: a small source in `point_sources`, and a step or a region's outline in `interfaces`".into(),
        ),
        Stop::Steps if is_listed => (
            "the steps ran out before the field fitted".into(),
            "allow more `steps`, or leave out `training.stages`".into(),
        ),
        _ if is_resonant => (
            "the field is undetermined, as the problem is at or near a resonance".into(),
            "change the wavenumber, or add damping".into(),
        ),
        _ if !problem.data.is_empty() => (
            "no field was found that fits both the equation and the data".into(),
            "check the equation's constants, such as the wavenumber, and the data's units and columns".into(),
        ),
        _ => (
            format!("no field was found that meets `{}` near {place}", worst.name),
            format!("see that the statements agree there; if they do, {larger}"),
        ),
    };
    Some(Trouble::new(format!("{cause}: {symptom}"), advice))
}

/// The residuals in words, if they are large.
fn large_residuals(task: &Task, fit: &Fit) -> Option<String> {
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
    Some(found.join(", "))
}

/// Data that do not hold the field. Noise alone is no cause: the estimate says what it costs.
fn undetermined(task: &Task, fit: &Fit) -> Option<Trouble> {
    let advice = "add `data` or `boundary` conditions where uncertainty.png is largest";
    let cause = |why: String| format!("the problem leaves the field undetermined: {why}");
    // A network fits a few values with so plain a field that it cannot sense the alternatives.
    for body in task.problem.bodies() {
        let own =
            |role| task.samples.with_role(role).filter(|block| body.contains(&block.sides[0]));
        let values: usize =
            own(Role::Data).filter(|it| it.part == 0).map(|it| it.points.len()).sum();
        if (1..LEAST_DATA).contains(&values) && own(Role::Boundary).all(|it| it.is_interface()) {
            let part = task.problem.name_of(&body);
            let why = format!("{part} has only {values} values and no boundary condition");
            return Some(Trouble::new(cause(why), advice));
        }
    }
    (task.problem.is_continuation()
        && fit.deviation.is_some()
        && fit.error() > 1.0
        && !fit.is_noisy())
    .then(|| {
        Trouble::new(cause(format!("its estimated error is {}", percent(fit.error()))), advice)
    })
}

/// A smeared source that its markers or the points miss.
fn coarse_smearing(task: &Task, fit: &Fit) -> Option<Trouble> {
    let real_parts = || fit.samples.with_role(Role::Equation).filter(|block| block.part == 0);
    task.problem.sources.smeared.iter().find_map(|Smeared { name, smear, gap, .. }| {
        let (h, markers) =
            (smear.h, smear.markers.iter().step_by(smear.markers.len().div_ceil(64)));
        let near = |(marker, _): &(DVec3, _)| {
            let points = real_parts().flat_map(|block| &block.points);
            points.filter(|point| point.abs_diff_eq(*marker, 2.0 * h)).count()
        };
        let points = markers.clone().map(near).sum::<usize>() as f64 / markers.count() as f64;
        let (what, setting) = if *gap > RESOLVED.0 * h {
            (format!("its markers, which are up to {gap:.3e} apart"), "`markers`")
        } else if points < RESOLVED.1 {
            let what =
                format!("the equation's points, of which {points:.1} lie within reach of a marker");
            (what, "`training.points`")
        } else {
            return None;
        };
        Some(Trouble::new(
            format!("the h of {name}, {h:.3e}, is too small for {what}"),
            format!("raise `h` or {setting}, or leave out `method`"),
        ))
    })
}

fn loose_unknown(task: &Task, fit: &Fit) -> Option<Trouble> {
    let (unknowns, solution) = (&task.problem.unknowns, &fit.field.solution);
    let numbers = || unknowns.numbers().map(|number| number.0).zip(&solution.constants);
    if let Some((unknown, constant)) = numbers().find(|(_, it)| it.range.contains(&it.value)) {
        return Some(Trouble::new(
            format!("`{}` is held at {}, the end of its `range`", unknown.name, constant.value),
            "widen the range, or move the constant to `define`",
        ));
    }
    let constants = numbers().zip(&fit.constant_deviations).enumerate();
    let constants = constants.filter_map(|(ix, ((unknown, _), &deviation))| {
        let parts = numbers().filter(|(other, _)| other.name == unknown.name);
        let size = parts.fold(0.0, |size, (_, part)| part.value.hypot(size));
        (deviation > LOOSE * size && matters(task, fit, ix, deviation))
            .then_some((unknown, deviation / size))
    });
    let fields = unknowns
        .fields
        .iter()
        .zip(1..)
        .filter_map(|(unknown, field)| Some((unknown, fit.field_deviation(task, field)?)));
    let (unknown, share) = constants.chain(fields).find(|&(_, share)| share > LOOSE)?;
    Some(Trouble::new(
        format!(
            "the data cannot determine `{}`: its standard deviation is {} of its size",
            unknown.name,
            percent(share)
        ),
        "add data that depend on it, state its value on the boundary, or fix one of two unknowns that only appear together",
    ))
}

/// False for a constant that is known to be about zero: its deviation is small beside its guess,
/// and beside the other terms of each statement.
fn matters(task: &Task, fit: &Fit, ix: usize, deviation: f64) -> bool {
    let guess = task.problem.unknowns.numbers().nth(ix).map_or(0.0, |(unknown, _)| unknown.size());
    let solution = &fit.field.solution;
    let mut moved = solution.clone();
    moved.constants[ix].value += deviation;
    let system = System::new(&task.fresh, solution, Some(&task.balance()));
    let changes: Vec<f64> = system
        .residuals(&moved)
        .iter()
        .zip(system.residuals(solution))
        .map(|(a, b)| a - b)
        .collect();
    let mut sizes =
        [Role::Equation, Role::Boundary].map(|role| system.sizes(role, &changes)).into_iter();
    deviation > LOOSE * guess || sizes.any(|sizes| sizes.root_mean_square > LARGE_RESIDUAL / 2.0)
}
