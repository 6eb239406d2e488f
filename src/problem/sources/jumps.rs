//! What an open or a smeared curve prescribes across itself: a force, and perhaps a jump of u.

use num_complex::Complex64 as C;

use crate::error::{Checked, Fault, Span};
use crate::formula::{Complex, Face, Program};
use crate::geometry::{Atlas, Spot};
use crate::problem::Elliptic;
use crate::problem::Problem;
use crate::problem::interfaces::Interface;
use crate::problem::reader::Reader;
use crate::problem::statement::{self, Condition};
use crate::site::Site;
use crate::survey;

pub(super) enum Jumps {
    /// Gives its real and its imaginary part.
    Force(Program),
    Holds([Condition; 2], Span),
}

impl Jumps {
    pub fn force(reader: &mut Reader, force: Complex, span: Span) -> Checked<Self> {
        if reader.varies(force) {
            let message =
                "only the force on a sharp closed interface may depend on u or on an unknown";
            return Err(Fault::new(span, message));
        }
        let parts = reader.scope.graph.both(force);
        Ok(Jumps::Force(reader.scope.graph.program(&parts)))
    }

    pub fn read(reader: &mut Reader, interface: &Interface) -> Checked<Self> {
        let Some(holds) = interface.holds(reader)? else {
            let force = interface.force(reader)?;
            return Self::force(reader, force, interface.span);
        };
        let known = holds.iter().flatten().all(|statement| !statement.varies());
        let holds = holds.try_into().ok().filter(|_| known);
        Ok(Jumps::Holds(holds.ok_or_else(|| unsupported(interface.span))?, interface.span))
    }

    /// Where they have features that evenly spread points of the atlas would miss.
    pub fn spots(&self, problem: &Problem, atlas: &Atlas) -> Vec<Spot> {
        match self {
            Jumps::Force(force) => survey::spots(force, &problem.scene, atlas),
            Jumps::Holds(holds, _) => statement::spots(holds, &problem.scene, atlas),
        }
    }

    /// The delta's density in the equation, and the jump of u.
    pub fn at(&self, problem: &Problem, site: Site) -> Checked<[C; 2]> {
        let (holds, span) = match self {
            Jumps::Holds(holds, span) => (holds, *span),
            Jumps::Force(force) => {
                let parts = force.finite_values(site, &problem.scene)?;
                return Ok([C::new(parts[0], parts[1]), C::ZERO]);
            }
        };
        let line = |condition| as_line(problem, condition, site)?.ok_or_else(|| unsupported(span));
        let ([a, b, c], [d, e, f]) = (line(&holds[0])?, line(&holds[1])?);
        // Cramer's rule gives jump(u), and the kink jump(dn(u)).
        let (jump, kink) = ((c * e - b * f) / (a * e - b * d), (a * f - c * d) / (a * e - b * d));
        let Elliptic { factor, shape, .. } =
            problem.equation_at(site.point)?.elliptic(2).ok_or_else(|| unsupported(span))?;
        let conormal = shape * site.normal;
        // Under a slanted conormal, a jump of u that varies would add to the flux.
        let slanted = conormal.reject_from(site.normal).length() > 1e-9 && jump != C::ZERO;
        if slanted || !(jump + kink).is_finite() {
            return Err(unsupported(span));
        }
        Ok([factor * conormal.dot(site.normal) * kink, jump])
    }

    /// The density of a delta that is to be smeared.
    pub fn force_at(&self, problem: &Problem, site: Site) -> Checked<C> {
        match (self.at(problem, site)?, self) {
            ([_, jump], Jumps::Holds(_, span)) if jump != C::ZERO => {
                Err(Fault::new(*span, "a jump of u itself cannot be smeared"))
            }
            ([force, _], _) => Ok(force),
        }
    }
}

/// The [a, b, c] that make a condition a jump(u) + b jump(dn(u)) = c, if it has that form.
fn as_line(problem: &Problem, condition: &Condition, site: Site) -> Checked<Option<[C; 3]>> {
    let ([ahead, behind], residual) =
        problem.forms_at(condition, site, [Face::Ahead, Face::Behind])?;
    let (a, b) = (ahead.value(), ahead.along(site.normal));
    let other_terms = (a + behind.value()).norm()
        + (b + behind.along(site.normal)).norm()
        + (ahead.drift() - b.norm()).abs();
    let has_form = other_terms <= 1e-9 * (a.norm() + b.norm()) && !ahead.has_second_order();
    Ok(has_form.then_some([a, b, -residual]))
}

fn unsupported(span: Span) -> Fault {
    Fault::new(span, "on an open or a smeared curve, `holds` must give jump(u) and jump(dn(u)) as formulas of position")
        .help("for other conditions, close the curve or let it run right across the domain")
}
