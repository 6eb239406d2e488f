//! What makes a result unreliable: one cause, and a change that would mend it.

use std::fmt;

use glam::DVec3;

use super::assessment::Assessment;
use super::assessor::{Assessor, Fit};
use super::misfits::Outlier;
use super::policy::{POLICY, Stop};
use crate::analysis::Scales;
use crate::backend::host::root_mean_square;
use crate::collocation::{Role, System};
use crate::error::shown;
use crate::problem::{Problem, Smeared};

/// The cosine delta needs markers at most this many h apart, and this many of the equation's points
/// within reach of each. Itzá Balam et al. (2021) succeed at pi/2 and 3.7, and fail at pi.
const MOST_GAP: f64 = 2.0;
const LEAST_NEAR_MARKER: f64 = 2.5;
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

    fn resonance() -> Self {
        let cause = "the problem is at a resonance, so it has no solution, or many";
        Self::new(cause, "change the wavenumber, or add damping")
    }
}

/// Whether the points lie on one line, or in space on one plane, to the digits of a typed table.
fn is_flat(points: &[DVec3], dims: usize) -> bool {
    let offsets = faer::Mat::from_fn(points.len(), dims, |ix, axis| (points[ix] - points[0])[axis]);
    offsets.singular_values().is_ok_and(|sizes| sizes[dims - 1] <= 1e-5 * sizes[0])
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// A finished fit.
pub(super) struct Case<'a> {
    pub problem: &'a Problem,
    pub assessor: &'a Assessor<'a>,
    pub scales: &'a Scales,
    pub fit: &'a Fit,
    pub assessment: &'a Assessment,
    /// Those that still steer it.
    pub outliers: &'a [Outlier],
}

impl Case<'_> {
    pub fn trouble(&self, stop: Stop) -> Option<Trouble> {
        let poor_fit = || {
            let symptom = self.large_residuals().or_else(|| self.large_error())?;
            let Trouble { cause, advice } = self.why_poor(stop);
            Some(Trouble::new(format!("{cause}: {symptom}"), advice))
        };
        self.coarse_smearing()
            .or_else(|| self.steered(stop))
            // Constants that the data cannot tell apart send Gauss-Newton astray.
            .or_else(|| self.assessment.solvability.has_diverged.then(|| self.loose_unknown())?)
            .or_else(poor_fit)
            .or_else(|| self.silent_resonance())
            .or_else(|| self.unknown_error(stop))
            .or_else(|| self.loose_unknown())
            .or_else(|| self.undetermined())
    }

    fn steered(&self, stop: Stop) -> Option<Trouble> {
        let (file, line) = self.outliers.first()?.place(self.problem);
        let more = if stop == Stop::Time { ", or allow the time to leave them out" } else { "" };
        Some(Trouble::new(
            format!("rows that the others contradict steer the field, such as {file}:{line}"),
            format!("correct or remove them{more}"),
        ))
    }

    /// With no source there is no residual that a mode could hide in.
    fn silent_resonance(&self) -> Option<Trouble> {
        let Assessment { size, solvability, .. } = *self.assessment;
        let is_loose = solvability.amplification > POLICY.singular[0];
        (size == 0.0 && is_loose && self.scales.wavenumber() > 0.0).then(Trouble::resonance)
    }

    fn unknown_error(&self, stop: Stop) -> Option<Trouble> {
        let advice = match stop {
            Stop::Time => "allow more time",
            _ if self.problem.network.is_trained => "make `network` smaller",
            _ => "see that the problem has one solution",
        };
        let is_unknown = self.assessment.estimate().is_none() && stop != Stop::Zero;
        is_unknown.then(|| Trouble::new("its error could not be estimated", advice))
    }

    fn large_residuals(&self) -> Option<String> {
        let Assessment { equation, boundary, misfit, variation, unit, .. } = *self.assessment;
        let has_data = !self.problem.data.is_empty();
        // With data, their own size is the yardstick: the field may be huge far from them.
        let size = if has_data { 1.0 } else { (variation / unit).max(1e-3) };
        let worst = self.assessment.worst_boundary.as_ref();
        let residuals = [equation.mean, boundary.mean, worst.map_or(0.0, |worst| worst.1)];
        let is_decisive = self.assessor.neighbours.are_decisive(self.scales);
        if residuals
            .iter()
            .zip(POLICY.large_residual)
            .all(|(residual, most)| residual / size <= most)
            && misfit.shared <= POLICY.large_misfit[0]
            && misfit.total < if is_decisive { POLICY.unexplained } else { POLICY.large_misfit[1] }
        {
            return None;
        }
        let mut found = vec![format!(
            "the equation's residual is {} of the field",
            percent(equation.mean / size)
        )];
        found.extend(
            worst.map(|(name, mean)| format!("that of {name} is {}", percent(mean / size))),
        );
        found.extend(
            has_data.then(|| format!("the misfit to the data is {}", percent(misfit.total))),
        );
        Some(found.join(", "))
    }

    /// Of a boundary value problem. A smeared one is exempt, since its source is no truer than that; on
    /// cells, only while smearing makes most of the error.
    fn large_error(&self) -> Option<String> {
        let Assessment { deviation, size, blur, spot_error, .. } = *self.assessment;
        let error = deviation?.max(spot_error);
        let variation = self.assessment.yardstick();
        let tolerance = self.problem.training.tolerance.unwrap_or(0.0);
        let limit =
            (POLICY.large_error[0].max(tolerance) * variation).max(POLICY.large_error[1] * size);
        let is_exempt = blur > 0.0 && (self.problem.network.is_trained || deviation? < blur);
        let is_large = error > limit && !is_exempt;
        let share = percent(error / variation);
        (is_large && size > 0.0 && !self.problem.is_continuation())
            .then(|| format!("the estimated error is {share} of the field's variation"))
    }

    fn why_poor(&self, stop: Stop) -> Trouble {
        let (problem, worst) = (self.problem, &self.assessment.worst);
        let (name, place) = (&worst.name, shown(worst.point, problem.dims));
        let mut small =
            problem.spots.iter().filter(|spot| spot.cell < 1e-3 * problem.domain.measure);
        let is_singular = self.assessment.solvability.is_singular(POLICY.singular[0]);
        match stop {
            Stop::Time => Trouble::new(
                "`training.max_seconds` ran out before the field fitted",
                "allow more time",
            ),
            _ if self.assessment.solvability.has_diverged && problem.data.is_empty() => {
                Trouble::new(
                    "no solution was found, and there may be none, as past a fold where a source grows faster with u than it can be carried off",
                    "make the nonlinear terms weaker, to see where the solutions end",
                )
            }
            _ if is_singular && self.scales.wavenumber() > 0.0 => Trouble::resonance(),
            _ if is_singular => Trouble::new(
                "some field meets the statements without any source, so the problem has no solution, or many",
                "see that the conditions hold u itself in each part, and that the fluxes can balance the sources",
            ),
            Stop::Diverged => Trouble::new("training diverged", "lower the `rate`"),
            Stop::Memory => Trouble::new(
                "the cells reached their limit of memory before the field fitted",
                "make the domain smaller beside its waves and details, as by a symmetry",
            ),
            Stop::Enough if problem.data.is_empty() => Trouble::new(
                "more cells would take far longer than a run does unasked",
                "set `training.tolerance`",
            ),
            _ if problem.network.is_trained
                && (worst.is_in_spot
                    || small.any(|spot| spot.bounds.reaches(worst.point, 0.0))) =>
            {
                Trouble::new(
                    format!(
                        "`{name}` has a feature at {place} that is too small for the network to follow"
                    ),
                    "leave out `network` and the other settings of a trained one, so that cells solve it",
                )
            }
            Stop::Steps if problem.training.stages.is_some() => Trouble::new(
                "the steps ran out before the field fitted",
                "allow more `steps`, or leave out `training.stages`",
            ),
            _ if !problem.data.is_empty()
                && problem.borders.iter().any(|it| !it.is_interface()) =>
            {
                Trouble::new(
                    "no field was found that fits the equation, the conditions and the data",
                    "see that the fluxes can balance the sources, and check the equation's constants and the data's units",
                )
            }
            _ if !problem.data.is_empty() => Trouble::new(
                "no field was found that fits both the equation and the data",
                match self.assessor.neighbours.are_decisive(self.scales) {
                    true => {
                        "check the equation's constants, such as the wavenumber, and the data's units and columns"
                    }
                    false => {
                        "add data, since these may be too few to show the field, and check the equation's constants, such as the wavenumber, and the data's units and columns"
                    }
                },
            ),
            _ => Trouble::new(
                format!("no field was found that meets `{name}` near {place}"),
                match problem.network.is_trained {
                    true => {
                        "see that the statements agree there; if they do, make `network` larger, or leave it out"
                    }
                    false => {
                        "see that the statements agree there, and that the problem has a solution"
                    }
                },
            ),
        }
    }

    /// Data that do not hold the field. Noise alone is no cause: the estimate says what it costs.
    fn undetermined(&self) -> Option<Trouble> {
        // A network fits a few values with so plain a field that it cannot sense the alternatives.
        let too_few = |body: Vec<usize>| {
            let own = self
                .fit
                .collocation
                .only(|block| body.contains(&block.sides[0]) && block.part == 0);
            let (values, part) = (own.count(Role::Data), self.problem.name_of(&body));
            let data = || own.with_role(Role::Data);
            let points = Vec::from_iter(data().flat_map(|it| &it.points).copied());
            if values == 0 || own.with_role(Role::Boundary).any(|it| !it.is_interface()) {
                None
            } else if values < LEAST_DATA {
                Some(format!("{part} has only {values} values and no boundary condition"))
            } else {
                let (dims, flat) = (self.problem.dims, ["line", "plane"][self.problem.dims - 2]);
                (data().all(|it| !it.statement.has_derivatives()) && is_flat(&points, dims))
                    .then(|| format!("values on one {flat} cannot show a field that is zero on it"))
            }
        };
        let error = self.assessment.deviation.map(|_| self.assessment.error());
        let error = error.filter(|&error| {
            error > 1.0 && self.problem.is_continuation() && !self.assessment.is_noisy()
        });
        let why = self.problem.bodies().into_iter().find_map(too_few);
        let why = why.or(error.map(|error| format!("its estimated error is {}", percent(error))))?;
        Some(Trouble::new(
            format!("the problem leaves the field undetermined: {why}"),
            "add `data` or `boundary` conditions where uncertainty.png is largest",
        ))
    }

    /// A smeared source that its markers or the points miss.
    fn coarse_smearing(&self) -> Option<Trouble> {
        let real_parts =
            || self.fit.collocation.with_role(Role::Equation).filter(|block| block.part == 0);
        self.problem.sources.smeared.iter().find_map(|Smeared { name, smear, gap, .. }| {
            let (h, markers) =
                (smear.h, smear.markers.iter().step_by(smear.markers.len().div_ceil(64)));
            let near = |(marker, _): &(DVec3, _)| {
                let points = real_parts().flat_map(|block| &block.points);
                points.filter(|point| point.abs_diff_eq(*marker, 2.0 * h)).count()
            };
            let points = markers.clone().map(near).sum::<usize>() as f64 / markers.count() as f64;
            let (what, setting) = if *gap > MOST_GAP * h {
                (format!("its markers, which are up to {gap:.3e} apart"), "`markers`")
            } else if points < LEAST_NEAR_MARKER {
                let what = format!(
                    "the equation's points, of which {points:.1} lie within reach of a marker"
                );
                (
                    what,
                    if self.problem.network.is_trained {
                        "`training.points`"
                    } else {
                        "`training.max_seconds`"
                    },
                )
            } else {
                return None;
            };
            Some(Trouble::new(
                format!("the h of {name}, {h:.3e}, is too small for {what}"),
                format!("raise `h` or {setting}, or leave out `method`"),
            ))
        })
    }

    fn loose_unknown(&self) -> Option<Trouble> {
        let (unknowns, field) = (&self.problem.unknowns, &self.fit.field);
        let numbers = || unknowns.numbers().map(|number| number.0).enumerate();
        if let Some((ix, unknown)) = numbers().find(|&(ix, _)| field.solution.is_held(ix)) {
            return Some(Trouble::new(
                format!(
                    "`{}` is held at {}, the end of its `range`",
                    unknown.name,
                    field.solution.constant(ix) as f32
                ),
                "widen the range, or move the constant to `define`",
            ));
        }
        let constants = numbers().zip(&self.assessment.constant_deviations).map(
            |((ix, unknown), &deviation)| {
                let parts = numbers().filter(|(_, other)| other.name == unknown.name);
                let size = parts.fold(0.0, |size, (ix, _)| field.solution.constant(ix).hypot(size));
                // A constant may be known to be about zero.
                let is_small = deviation <= POLICY.loose * unknown.size()
                    && !self.changes_a_statement(ix, deviation);
                (unknown, if is_small { 0.0 } else { deviation / size })
            },
        );
        let fields = unknowns.fields.iter().zip(1..).filter_map(|(unknown, number)| {
            let sizes: Vec<f64> =
                field.values(number, &self.assessor.probes).iter().map(|it| it.norm()).collect();
            Some((unknown, self.assessor.deviation(field, number)? / root_mean_square(&sizes)))
        });
        let (unknown, share) = constants.chain(fields).find(|&(_, share)| share > POLICY.loose)?;
        Some(Trouble::new(
            format!(
                "the data cannot determine `{}`: its standard deviation is {} of its size",
                unknown.name,
                percent(share)
            ),
            "add data that depend on it, state its value on the boundary, or fix one of two unknowns that only appear together",
        ))
    }

    /// Whether this change of a constant is large beside the other terms of some statement.
    fn changes_a_statement(&self, ix: usize, change: f64) -> bool {
        let solution = &self.fit.field.solution;
        let mut moved = solution.clone();
        moved.set_constant(ix, solution.constant(ix) + change, solution.space.constants[ix].scale);
        let system =
            System::new(&self.assessor.fresh, solution, Some(&self.scales.row_scaling(1.0)));
        let changes: Vec<f64> = system
            .residuals(&moved)
            .iter()
            .zip(system.residuals(solution))
            .map(|(a, b)| a - b)
            .collect();
        let is_large =
            |role| system.sizes(role, &changes).root_mean_square > POLICY.large_residual[1];
        is_large(Role::Equation) || is_large(Role::Boundary)
    }
}
