//! Deltas that do not cut the domain: point sources, open curves, and whatever is smeared. Where
//! the equation's second-order part allows it, their singular field is known and subtracted.

mod jumps;
mod layers;

use std::collections::BTreeSet;

use glam::DVec3;
use num_complex::Complex64 as C;

use super::Problem;
use super::curves::Contour;
use super::form::Elliptic;
use super::interfaces::Interface;
use super::markers::Marker;
use super::reader::{Reader, check_length};
use super::spec::{Expression, Method, PointSource};
use crate::error::{Checked, Fault};
use crate::formula::Context;
use crate::geometry::Region;
use crate::limits;
use crate::site::Site;
use crate::space::{Blur, Charge, Charges, Green, Potential, Smear};
use jumps::Jumps;

/// The h of a smeared delta, as a share of the domain's size.
const DEFAULT_H: f64 = 1.0 / 50.0;
/// The kink whose blur is as large as that of a smeared unit source, times h (in space, h^2).
const POINT_KINK: f64 = 0.4;
/// Points along a curve that give its length, and show where it runs through the domain.
const CURVE_PROBES: usize = 256;

#[derive(Default)]
pub struct Sources {
    /// The known singular fields, each with its side.
    pub known: Vec<(usize, Potential)>,
    pub smeared: Vec<Smeared>,
    /// Points along each of these curves, and each point source, for pictures.
    pub sites: Vec<(String, Vec<Site>)>,
    /// The sum of all their strengths. That of a sharp curve is not known.
    pub total: Option<C>,
}

pub struct Smeared {
    pub name: String,
    pub smear: Smear,
    /// For an equation whose second-order part has the size 1.
    pub blur: Blur,
    /// The longest distance from a marker to the next.
    pub gap: f64,
}

impl Problem {
    /// The factor of the second-order part at a point, and the field of a unit source under the
    /// equation as it is there. `None` if that is not elliptic, or changes in training.
    pub(super) fn green(&self, point: DVec3) -> Result<Option<(C, Green)>, Fault> {
        let form = self.equation_at(point)?;
        let operator =
            form.elliptic(self.dims).filter(|_| !self.sole_equation()[0].principal_varies);
        Ok(operator.map(|Elliptic { factor, shape, square, .. }| {
            let square = -square;
            let (length, root) =
                (self.domain.bounds.size(), C::new(square.re, square.im + 0.0).sqrt());
            // A weak or changing term is left to the network, and so are real waves' signs.
            let decay = match root {
                _ if self.is_nonlinear() || root.is_nan() || root.norm() * length < 1e-3 => C::ZERO,
                _ if square.im == 0.0 && square.re < 0.0 => C::new(0.0, -root.norm()),
                _ => root,
            };
            (factor, Green { dims: self.dims, metric: shape.inverse(), decay, length })
        }))
    }

    /// The equation's operator, if it is the same throughout a region and all of training.
    pub(crate) fn uniform_operator(&self, region: &Region) -> Option<Elliptic> {
        let forms =
            region.cell_centers(64.0).into_iter().filter_map(|point| self.equation_at(point).ok());
        Elliptic::uniform(forms, self.dims).filter(|_| !self.operator_varies())
    }

    fn default_h(&self) -> f64 {
        DEFAULT_H * self.domain.bounds.size()
    }

    /// The h of a delta that is smeared only because it has no known field. Cells shrink with it, so
    /// for them it is small enough to leave the tolerance: the error goes as h^`power`.
    fn forced_h(&self, power: f64) -> f64 {
        let tolerance = self.training.tolerance.unwrap_or(1e-6).max(1e-6);
        let fine = 30.0 * tolerance.powf(power.recip()) * self.domain.bounds.size();
        if self.network.is_trained { self.default_h() } else { fine.min(self.default_h()) }
    }
}

impl Sources {
    pub fn smears(&self) -> impl Iterator<Item = &Smear> {
        self.smeared.iter().map(|smeared| &smeared.smear)
    }

    pub(super) fn read(
        reader: &mut Reader,
        problem: &Problem,
        interfaces: &[Interface],
    ) -> Checked<Self> {
        let (mut sources, points) =
            (Self { total: Some(C::ZERO), ..Self::default() }, &reader.spec.point_sources);
        for interface in interfaces.iter().filter(|interface| interface.cutting().is_none()) {
            sources.add_curve(reader, problem, interface)?;
        }
        check_length("point_sources", points.iter().map(|source| source.at.span))?;
        for (ix, source) in points.iter().enumerate() {
            sources.add_point(reader, problem, format!("point_sources.{ix}"), source)?;
        }
        Ok(sources)
    }

    fn add_point(
        &mut self,
        reader: &mut Reader,
        problem: &Problem,
        name: String,
        source: &PointSource,
    ) -> Checked<()> {
        let Problem { domain, sides, dims, .. } = problem;
        let point = reader.point(&source.at)?;
        let strength = reader.expression(&source.strength, Context::Plain)?;
        let jumps = Jumps::force(reader, strength, source.strength.span)?;
        let strength = jumps.force_at(problem, point.into())?;
        let is_inside =
            domain.shape.contains(point) && !domain.shape.borders(point, sides.rounding);
        let Some(side) = sides.of(point).filter(|_| is_inside && !sides.is_doubtful(point)) else {
            let message =
                "a point source must lie inside the domain, and not on its outline or an interface";
            return Err(source.at.fault(message));
        };
        self.sites.push((name.clone(), vec![point.into()]));
        self.total = self.total.map(|total| total + strength);
        let h = match (&source.method, problem.green(point)?) {
            (None | Some(Method::Sharp), Some((factor, green))) => {
                let charge = Charge { point, single: strength / factor, ..Charge::default() };
                self.known.push((side, Potential::new(green, Charges::Point(charge))));
                return Ok(());
            }
            (Some(Method::Smeared { h: Some(h), .. }), _) => read_h(reader, problem, h)?,
            (Some(Method::Smeared { .. }), _) => problem.default_h(),
            _ => problem.forced_h(1.0),
        };
        let kink = POINT_KINK * strength.norm() / h.powi(*dims as i32 - 1);
        let smear = Smear { dims: *dims, h, markers: vec![(point, strength)] };
        let blur = Blur { h, kinks: vec![(point, kink)] };
        self.smeared.push(Smeared { name, smear, blur, gap: 0.0 });
        Ok(())
    }

    fn add_curve(
        &mut self,
        reader: &mut Reader,
        problem: &Problem,
        interface: &Interface,
    ) -> Checked<()> {
        let Some(contour) = &interface.contour else {
            let message = "only one plane curve can be smeared: a ball, an ellipse, a box, a polygon, a polyline or a curve";
            let help = "give each curve an entry of its own";
            return Err(Fault::new(interface.span, message).help(help));
        };
        let jumps = Jumps::read(reader, interface)?;
        let probes = contour.even_markers(CURVE_PROBES)?;
        let mut inside: Vec<Site> = probes.iter().map(|marker| marker.site).collect();
        inside.retain(|site| problem.domain.shape.contains(site.point));
        if inside.is_empty() {
            return Err(interface.outside());
        }
        if interface.is_sharp()
            && let Some(known) =
                layers::potential(problem, &contour.curve, &jumps, &inside, interface.span)?
        {
            let sides: BTreeSet<usize> =
                inside.iter().filter_map(|site| problem.sides.of(site.point)).collect();
            self.known.extend(sides.into_iter().map(|side| (side, known.clone())));
            self.sites.push((interface.name.clone(), inside));
            self.total = None;
            return Ok(());
        }
        let length = probes.iter().map(|marker| marker.length).sum();
        let Smearing { markers, h, gap } =
            Smearing::read(reader, problem, interface, contour, length)?;
        let (mut forces, mut kinks) = (Vec::new(), Vec::new());
        for &Marker { site, length } in &markers {
            let density = jumps.force_at(problem, site)?;
            forces.push((site.point, density * length));
            self.total = self.total.map(|total| total + density * length);
            kinks.push((site.point, density.norm()));
        }
        let name = interface.name.clone();
        self.sites.push((name.clone(), markers.iter().map(|marker| marker.site).collect()));
        let (smear, blur) = (Smear { dims: 2, h, markers: forces }, Blur { h, kinks });
        self.smeared.push(Smeared { name, smear, blur, gap });
        Ok(())
    }
}

/// Where a curve's force is smeared from, and how widely.
struct Smearing {
    /// Those in the domain, since a force outside is no part of the problem.
    markers: Vec<Marker>,
    h: f64,
    gap: f64,
}

impl Smearing {
    fn read(
        reader: &mut Reader,
        problem: &Problem,
        interface: &Interface,
        contour: &Contour,
        length: f64,
    ) -> Checked<Self> {
        let (count, h, weights) = match &interface.stated.method {
            Some(Method::Smeared { markers, h, weights }) => (
                reader.optional_count(markers, limits::MARKERS)?,
                reader.optional(h, |reader, h| read_h(reader, problem, h))?,
                *weights,
            ),
            _ => (None, Some(problem.forced_h(1.5)), None),
        };
        let one_for_each_h = (length / h.unwrap_or(problem.default_h())).ceil() as usize;
        let mut markers =
            contour.markers(count, one_for_each_h.clamp(2, limits::MARKERS), weights)?;
        let step = length / markers.len() as f64;
        let gap = contour.chords(&markers).into_iter().fold(step / 2.0, f64::max);
        markers.retain(|marker| problem.domain.covers(marker.site.point));
        // Normals point out of the shape that a closed curve encloses, whichever way it runs.
        let enclosed = interface.shape.as_ref().filter(|_| contour.closed);
        for Marker { site, .. } in &mut markers {
            if enclosed.is_some_and(|shape| shape.contains(problem.sides.beside(*site, 1.0))) {
                site.normal = -site.normal;
            }
        }
        if markers.is_empty() {
            return Err(interface.outside());
        }
        Ok(Self { markers, h: h.unwrap_or(step), gap })
    }
}

fn read_h(reader: &mut Reader, problem: &Problem, stated: &Expression) -> Checked<f64> {
    let (h, least) = (reader.positive(stated)?, problem.sides.rounding);
    if h < least {
        let message =
            format!("`h` is below the limit of {least:.1e}, a millionth of the domain's size");
        return Err(stated.fault(message).help("raise it, or leave out `method`"));
    }
    Ok(h)
}
