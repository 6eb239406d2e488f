//! The single- and double-layer potential that has the jumps of an open curve.

use glam::DVec3;
use num_complex::Complex64 as C;

use super::jumps::Jumps;
use crate::error::{Checked, Fault, Span};
use crate::formula::Interval;
use crate::geometry::{Atlas, Chart};
use crate::limits;
use crate::problem::Problem;
use crate::problem::curves::Curve;
use crate::site::Site;
use crate::space::{Charge, Charges, Green, Panel, Potential};

/// How far a panel's interpolation may be off, as a share of the whole curve's size or charge.
const TOLERANCE: f64 = 1e-10;
/// Bisection of a panel stops here, which is where a density is singular or jumps.
const MOST_BISECTIONS: u32 = 36;

/// `None` if the equation's anisotropy changes along the curve, or it has no Green's function.
/// `inside` are points of the curve within the domain.
pub(super) fn potential(
    problem: &Problem,
    curve: &Curve,
    jumps: &Jumps,
    inside: &[Site],
    span: Span,
) -> Checked<Option<Potential>> {
    let Some((_, green)) = problem.green(inside[inside.len() / 2].point)? else { return Ok(None) };
    let layer = Layer { problem, curve, jumps, green };
    for site in inside {
        if layer.factor_at(site.point)?.is_none() {
            return Ok(None);
        }
    }
    Ok(Some(Potential::new(green, Charges::Curve(layer.panels(span)?))))
}

struct Layer<'a> {
    problem: &'a Problem,
    curve: &'a Curve,
    jumps: &'a Jumps,
    green: Green,
}

/// A panel that may still need to be bisected.
struct Candidate {
    range: [f64; 2],
    panel: Panel,
    bisections: u32,
}

impl Layer<'_> {
    /// The factor of the equation's second-order part, if that has the layer's anisotropy.
    fn factor_at(&self, point: DVec3) -> Checked<Option<C>> {
        let is_alike = |(_, green): &(C, Green)| green.metric.abs_diff_eq(self.green.metric, 1e-9);
        Ok(self.problem.green(point)?.filter(is_alike).map(|(factor, _)| factor))
    }

    /// The densities of both layers, per unit of the curve's parameter.
    fn charge(&self, parameter: f64) -> Checked<Charge> {
        let (site @ Site { point, .. }, speed) = self.curve.at(parameter)?;
        let densities = self.jumps.at(self.problem, site).and_then(|[force, jump]| {
            Ok(self.factor_at(point)?.map_or([C::ZERO; 2], |factor| [force / factor, jump]))
        });
        // Formulas need have no value outside the domain, where any charge is harmless.
        let [single, double] = match densities {
            Err(_) if !self.problem.domain.shape.contains(point) => [C::ZERO; 2],
            densities => densities?,
        };
        let moment = self.green.metric.inverse() * site.normal;
        Ok(Charge { point, single: speed * single, double: speed * double, moment })
    }

    /// The curve's knots, and more round each feature of the jumps that a panel would miss.
    fn knots(&self) -> Vec<f64> {
        let mut knots = self.curve.knots();
        let (first, range) = (knots[0], knots[knots.len() - 1] - knots[0]);
        let at = |shares: DVec3| {
            self.curve.at(first + shares.x * range).map_or(DVec3::NAN.into(), |it| it.0)
        };
        let chart = Chart { dims: 1, measure: 1.0, pieces: knots.len().max(64), at: Box::new(at) };
        for spot in self.jumps.spots(self.problem, &Atlas::curve(chart, &self.problem.domain)) {
            let hull = Interval::hull(spot.sites.iter().map(|site| site.parameter));
            knots.extend([hull.low, hull.high].into_iter().filter(|end| end.is_finite()));
        }
        knots.sort_by(|a, b| (a * range).total_cmp(&(b * range)));
        knots.dedup();
        knots
    }

    fn candidate(&self, range: [f64; 2], bisections: u32) -> Checked<Candidate> {
        Ok(Candidate { range, panel: Panel::new(range, |at| self.charge(at))?, bisections })
    }

    /// Adaptive quadrature: bisects each panel until it interpolates its own halves.
    fn panels(&self, span: Span) -> Checked<Vec<Panel>> {
        let (Green { length, decay, .. }, knots) = (self.green, self.knots());
        let open = knots.windows(2).map(|ends| self.candidate([ends[0], ends[1]], 0));
        let (mut open, mut panels) = (open.collect::<Checked<Vec<_>>>()?, Vec::new());
        let size = |single: C, double: C| single.norm() * length + double.norm();
        let charges = open.iter().flat_map(|candidate| &candidate.panel.0);
        let largest = charges.map(|it| size(it.single, it.double)).fold(0.0, f64::max);
        let is_close = |(a, b): (&Charge, &Charge)| {
            size(a.single - b.single, a.double - b.double) <= TOLERANCE * largest
                && a.point.distance(b.point) <= TOLERANCE * length
        };
        while let Some(Candidate { range: [from, to], panel, bisections }) = open.pop() {
            let half = |range| self.candidate(range, bisections + 1);
            let halves = [half([from, from.midpoint(to)])?, half([from.midpoint(to), to])?];
            let fits = |(a, b): (&Panel, &Candidate)| a.0.iter().zip(&b.panel.0).all(is_close);
            let is_resolved =
                panel.halves().iter().zip(&halves).all(fits) && panel.span() * decay.norm() < 4.0;
            if is_resolved || bisections == MOST_BISECTIONS {
                panels.push(panel);
            } else {
                open.extend(halves);
            }
            if panels.len() + open.len() > limits::PANELS {
                let message = format!(
                    "this curve or its force varies too fast: it passes the limit of {} panels",
                    limits::PANELS
                );
                return Err(Fault::new(span, message).help("`method: Smeared` has no such limit"));
            }
        }
        Ok(panels)
    }
}
