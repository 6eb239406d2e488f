//! The jumps across an open curve, and the layer potential that has them.

use glam::DVec3;
use num_complex::Complex64 as C;

use crate::error::{Fault, Span};
use crate::formula::{Complex, Face, Interval, Program};
use crate::geometry::{Atlas, Chart, Mark};
use crate::problem::checked::Problem;
use crate::problem::curves::Path;
use crate::problem::interfaces::Interface;
use crate::problem::reader::Reader;
use crate::problem::statement::Condition;
use crate::space::{Charge, Charges, Green, Panel, Potential};
use crate::{limits, survey};

/// How far a panel's interpolation may be off, as a share of the whole curve's size or charge.
const TOLERANCE: f64 = 1e-10;
/// Halving stops here, which is where a density is singular or jumps.
const MOST_HALVINGS: u32 = 36;

pub(super) enum Jumps {
    /// Gives its real and its imaginary part.
    Force(Program),
    Holds([Condition; 2], Span),
}

impl Jumps {
    pub fn force(reader: &mut Reader, force: Complex, span: Span) -> Result<Self, Fault> {
        let graph = &mut reader.scope.graph;
        if force.parts().any(|id| graph.uses(id).varies()) {
            return Err(Fault::new(
                span,
                "only the force on a sharp closed interface may depend on u or on an unknown",
            ));
        }
        let parts = graph.both(force);
        Ok(Jumps::Force(graph.program(&parts)))
    }

    pub fn read(reader: &mut Reader, interface: &Interface) -> Result<Self, Fault> {
        let Some(holds) = interface.holds(reader)? else {
            let force = interface.force(reader)?;
            return Self::force(reader, force, interface.span);
        };
        let known = holds.iter().flatten().all(|statement| !statement.varies());
        let holds = holds.try_into().ok().filter(|_| known);
        Ok(Jumps::Holds(holds.ok_or_else(|| unsupported(interface.span))?, interface.span))
    }

    /// The knots of a path, and more round each feature of the jumps that a panel would miss.
    fn knots(&self, problem: &Problem, path: &Path) -> Vec<f64> {
        let mut knots = path.knots();
        let (first, last) = (knots[0], knots[knots.len() - 1]);
        let at = |shares: DVec3| {
            path.at(first + shares.x * (last - first)).map_or(DVec3::NAN.into(), |it| it.0)
        };
        let chart = Chart { dims: 1, measure: 1.0, pieces: knots.len().max(64), at: Box::new(at) };
        let (atlas, scene) = (Atlas::curve(chart, &problem.domain), &problem.scene);
        let spots = match self {
            Jumps::Force(force) => survey::spots(force, scene, &atlas),
            Jumps::Holds(holds, _) => {
                holds.iter().flatten().flat_map(|it| it.spots(scene, &atlas)).collect()
            }
        };
        for spot in spots {
            let range = Interval::hull(spot.marks.iter().map(|mark| mark.parameter));
            knots.extend([range.low, range.high].into_iter().filter(|end| end.is_finite()));
        }
        knots.sort_by(|a, b| (a * (last - first)).total_cmp(&(b * (last - first))));
        knots.dedup();
        knots
    }

    /// The delta's density in the equation, and the jump of u.
    fn at(&self, problem: &Problem, mark: Mark) -> Result<[C; 2], Fault> {
        let (holds, span) = match self {
            Jumps::Holds(holds, span) => (holds, *span),
            Jumps::Force(force) => {
                let parts = force.finite_values(mark.into(), &problem.scene)?;
                return Ok([C::new(parts[0], parts[1]), C::ZERO]);
            }
        };
        // Each condition as: a jump(u) + b jump(dn(u)) = c.
        let line = |condition: &Condition| {
            let ([ahead, behind], residual) =
                problem.forms_at(condition, mark.into(), [Face::Ahead, Face::Behind])?;
            let (a, b) = (ahead.value(), ahead.along(mark.normal));
            let stray = (a + behind.value()).norm()
                + (b + behind.along(mark.normal)).norm()
                + (ahead.drift() - b.norm()).abs();
            match stray <= 1e-9 * (a.norm() + b.norm()) && !ahead.has_second_order() {
                true => Ok([a, b, -residual]),
                false => Err(unsupported(span)),
            }
        };
        let ([a, b, c], [d, e, f]) = (line(&holds[0])?, line(&holds[1])?);
        let (jump, kink) = ((c * e - b * f) / (a * e - b * d), (a * f - c * d) / (a * e - b * d));
        let crate::problem::form::Elliptic { factor, shape, .. } =
            problem.equation_at(mark.point)?.elliptic(2).ok_or_else(|| unsupported(span))?;
        let conormal = shape * mark.normal;
        // Under a slanted conormal, a jump of u that varies would add to the flux.
        let slanted = conormal.reject_from(mark.normal).length() > 1e-9 && jump != C::ZERO;
        if slanted || !(jump + kink).is_finite() {
            return Err(unsupported(span));
        }
        Ok([factor * conormal.dot(mark.normal) * kink, jump])
    }

    /// The density of a delta that is to be smeared.
    pub fn force_at(&self, problem: &Problem, mark: Mark) -> Result<C, Fault> {
        match (self.at(problem, mark)?, self) {
            ([_, jump], Jumps::Holds(_, span)) if jump != C::ZERO => {
                Err(Fault::new(*span, "a jump of u itself cannot be smeared"))
            }
            ([force, _], _) => Ok(force),
        }
    }
}

fn unsupported(span: Span) -> Fault {
    Fault::new(span, "on an open or a smeared curve, `holds` must give jump(u) and jump(dn(u)) as formulas of position")
        .help("for other conditions, close the curve or let it run right across the domain")
}

/// `None` if the equation's anisotropy changes along the curve, or it has no known field.
/// `inside` are marks of the curve within the domain.
pub(super) fn potential(
    problem: &Problem,
    path: &Path,
    jumps: &Jumps,
    inside: &[Mark],
    span: Span,
) -> Result<Option<Potential>, Fault> {
    let Some((_, green)) = problem.green(inside[inside.len() / 2].point)? else { return Ok(None) };
    let alike = |other: Option<(C, Green)>| {
        other.filter(|(_, other)| other.metric.abs_diff_eq(green.metric, 1e-9)).map(|found| found.0)
    };
    for mark in inside {
        if alike(problem.green(mark.point)?).is_none() {
            return Ok(None);
        }
    }
    let charge = |parameter: f64| {
        let (mark, speed) = path.at(parameter)?;
        let moment = green.metric.inverse() * mark.normal;
        let charge = jumps.at(problem, mark).and_then(|[force, jump]| {
            let factor = alike(problem.green(mark.point)?);
            Ok(factor.map_or([C::ZERO; 2], |factor| [force / factor, jump]))
        });
        // Formulas need have no value outside the domain, where any charge is harmless.
        let [single, double] = match charge {
            Err(_) if !problem.domain.shape.contains(mark.point) => [C::ZERO; 2],
            charge => charge?,
        };
        Ok::<_, Fault>(Charge {
            point: mark.point,
            single: speed * single,
            double: speed * double,
            moment,
        })
    };

    let knots = jumps.knots(problem, path);
    let whole =
        |range: &[f64]| Ok(([range[0], range[1]], Panel::new([range[0], range[1]], charge)?, 0));
    let mut open = knots.windows(2).map(whole).collect::<Result<Vec<_>, Fault>>()?;
    let size = |charge: &Charge| charge.single.norm() * green.length + charge.double.norm();
    let largest = open.iter().flat_map(|(_, panel, _)| &panel.0).map(size).fold(0.0, f64::max);
    let mut panels = Vec::new();
    while let Some(([from, to], panel, halvings)) = open.pop() {
        let ranges = [[from, from.midpoint(to)], [from.midpoint(to), to]];
        let halves = [Panel::new(ranges[0], charge)?, Panel::new(ranges[1], charge)?];
        let is_close = |(a, b): (&Charge, &Charge)| {
            let difference = Charge {
                single: a.single - b.single,
                double: a.double - b.double,
                point: DVec3::ZERO,
                ..*a
            };
            size(&difference) <= TOLERANCE * largest
                && a.point.distance(b.point) <= TOLERANCE * green.length
        };
        let fits =
            panel.halves().iter().zip(&halves).all(|(a, b)| a.0.iter().zip(&b.0).all(is_close));
        if halvings == MOST_HALVINGS || (fits && panel.span() * green.decay.norm() < 4.0) {
            panels.push(panel);
        } else {
            open.extend(
                ranges.into_iter().zip(halves).map(|(range, half)| (range, half, halvings + 1)),
            );
        }
        if panels.len() + open.len() > limits::PANELS {
            let message = format!(
                "this curve or its force varies too fast: it passes the limit of {} panels",
                limits::PANELS
            );
            return Err(Fault::new(span, message).help("`method: Smeared` has no such limit"));
        }
    }
    Ok(Some(Potential::new(green, Charges::Curve(panels))))
}
