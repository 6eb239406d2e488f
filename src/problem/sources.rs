//! Deltas that do not cut the domain: point sources, open curves, and whatever is smeared. Where
//! the equation's second-order part allows it, their singular field is known and subtracted.

mod layers;

use std::collections::BTreeSet;

use glam::DVec3;
use num_complex::Complex64 as C;

use super::checked::Problem;
use super::curves::Path;
use super::form::Elliptic;
use super::interfaces::{self, Interface};
use super::markers::{self, Marker};
use super::reader::{Reader, check_entries};
use super::syntax::{self, Method};
use crate::error::{Fault, Result};
use crate::formula::Context;
use crate::geometry::{Mark, Region, Shape};
use crate::limits;
use crate::space::{Blur, Charge, Charges, Green, Potential, Smear};
use layers::Jumps;

/// The h of a delta that has to be smeared, as a share of the domain's size.
const USUAL_H: f64 = 1.0 / 50.0;
/// The kink whose blur is as large as that of a smeared unit source, times h (in space, h^2).
const POINT_KINK: f64 = 0.4;

#[derive(Default)]
pub struct Sources {
    /// The known singular fields, each with its side.
    pub known: Vec<(usize, Potential)>,
    pub smeared: Vec<Smeared>,
    /// Marks along each of these curves and points, for pictures.
    pub marks: Vec<(String, Vec<Mark>)>,
}

pub struct Smeared {
    pub name: String,
    pub smear: Smear,
    pub blur: Blur,
    /// The longest step from a marker to the next.
    pub gap: f64,
}

impl Problem {
    /// The factor of the second-order part at a point, and the field of a unit source under the
    /// equation as it is there. `None` if that is not elliptic, or changes in training.
    pub(super) fn green(&self, point: DVec3) -> Result<Option<(C, Green)>, Fault> {
        let form = self.equation_at(point)?;
        let operator = form.elliptic(self.dims).filter(|_| !self.equation[0].principal_varies);
        Ok(operator.map(|Elliptic { factor, shape, square, .. }| {
            let square = -square;
            let (length, root) =
                (self.domain.bounds.size(), C::new(square.re, square.im + 0.0).sqrt());
            // A weak or changing term is left to the network, and so are real waves' signs.
            let decay = match root {
                _ if self.equation[0].nonlinear || root.is_nan() || root.norm() * length < 1e-3 => {
                    C::ZERO
                }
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
        Elliptic::uniform(forms, self.dims).filter(|_| !self.equation[0].varies())
    }

    fn usual_h(&self) -> f64 {
        USUAL_H * self.domain.bounds.size()
    }

    /// The size of the second-order part, for judging what smearing costs.
    fn stiffness(&self, point: DVec3) -> f64 {
        let factor = self.equation_at(point).ok().and_then(|form| form.elliptic(self.dims));
        factor.map_or(1.0, |operator| operator.factor.norm())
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
        points: &[syntax::PointSource],
    ) -> Result<Self, Fault> {
        let mut sources = Self::default();
        for interface in interfaces.iter().filter(|interface| interface.cutting().is_none()) {
            sources.add_curve(reader, problem, interface)?;
        }
        check_entries("point_sources", points.iter().map(|source| reader.span(source.at)))?;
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
        source: &syntax::PointSource,
    ) -> Result<(), Fault> {
        let (point, span) = (reader.point(source.at)?, reader.span(source.at));
        let strength = reader.expression(source.strength, Context::Plain)?;
        let strength = Jumps::force(reader, strength, reader.span(source.strength))?;
        let mark = Mark::from(point);
        let (strength, domain) = (strength.force_at(problem, mark)?, &problem.domain);
        let is_inside =
            domain.shape.contains(point) && !domain.shape.borders(point, problem.sides.rounding);
        let Some(side) =
            problem.sides.of(point).filter(|_| is_inside && !problem.sides.is_doubtful(point))
        else {
            return Err(Fault::new(
                span,
                "a point source must lie inside the domain, and not on its outline or an interface",
            ));
        };
        self.marks.push((name.clone(), vec![mark]));
        let h = match (interfaces::method(reader, source.method)?, problem.green(point)?) {
            (Method::Sharp, Some((factor, green))) => {
                let charge = Charge { point, single: strength / factor, ..Charge::default() };
                self.known.push((side, Potential::new(green, Charges::Point(charge))));
                return Ok(());
            }
            (Method::Smeared { h: Some(h), .. }, _) => read_h(reader, problem, h)?,
            _ => problem.usual_h(),
        };
        let kink = POINT_KINK * strength.norm()
            / problem.stiffness(point)
            / h.powi(problem.dims as i32 - 1);
        self.smeared.push(Smeared {
            name,
            smear: Smear { dims: problem.dims, h, markers: vec![(point, strength)] },
            blur: Blur { h, kinks: vec![(point, kink)] },
            gap: 0.0,
        });
        Ok(())
    }

    fn add_curve(
        &mut self,
        reader: &mut Reader,
        problem: &Problem,
        interface: &Interface,
    ) -> Result<(), Fault> {
        let own = interface.shape.as_ref().and_then(outline_as_path);
        let (path, closed) = match (&interface.path, &own) {
            (Some((path, closed)), _) => (path, *closed),
            (None, Some(path)) => (path, true),
            (None, None) => {
                return Err(Fault::new(interface.span, "only one plane curve can be smeared: a ball, an ellipse, a box, a polygon, a polyline or a curve")
                    .help("give each curve an entry of its own"));
            }
        };
        let jumps = Jumps::read(reader, interface)?;
        let drawn = markers::along(path, closed, Some(256), None, 0)?;
        let mut inside: Vec<Mark> = drawn.iter().map(|marker| marker.mark).collect();
        inside.retain(|mark| problem.domain.shape.contains(mark.point));
        if inside.is_empty() {
            return Err(interface.outside());
        }
        if let Method::Sharp = interface.method
            && let Some(known) = layers::potential(problem, path, &jumps, &inside, interface.span)?
        {
            let sides: BTreeSet<usize> =
                inside.iter().filter_map(|mark| problem.sides.of(mark.point)).collect();
            self.known.extend(sides.into_iter().map(|side| (side, known.clone())));
            self.marks.push((interface.name.clone(), inside));
            return Ok(());
        }

        let (count, h, weights) = match interface.method {
            Method::Smeared { markers, h, weights } => (
                markers.map(|raw| reader.count(raw, "markers", 1, limits::MARKERS)).transpose()?,
                h.map(|raw| read_h(reader, problem, raw)).transpose()?,
                weights,
            ),
            Method::Sharp => (None, Some(problem.usual_h()), None),
        };
        let length: f64 = drawn.iter().map(|marker| marker.length).sum();
        let usual = (length / h.unwrap_or(problem.usual_h())).ceil() as usize;
        let markers =
            markers::along(path, closed, count, weights, usual.clamp(2, limits::MARKERS))?;
        let step = length / markers.len() as f64;
        let gap = markers::longest_step(&markers, closed).max(step / 2.0);
        let markers = placed(markers, problem, interface.shape.as_ref().filter(|_| closed));
        self.add_markers(problem, interface, &jumps, &markers, h.unwrap_or(step), gap)
    }

    fn add_markers(
        &mut self,
        problem: &Problem,
        interface: &Interface,
        jumps: &Jumps,
        markers: &[Marker],
        h: f64,
        gap: f64,
    ) -> Result<(), Fault> {
        if markers.is_empty() {
            return Err(interface.outside());
        }
        let (mut forces, mut kinks) = (Vec::new(), Vec::new());
        for &Marker { mark, length } in markers {
            let density = jumps.force_at(problem, mark)?;
            forces.push((mark.point, density * length));
            kinks.push((mark.point, density.norm() / problem.stiffness(mark.point)));
        }
        let name = interface.name.clone();
        self.marks.push((name.clone(), markers.iter().map(|marker| marker.mark).collect()));
        let (smear, blur) = (Smear { dims: 2, h, markers: forces }, Blur { h, kinks });
        self.smeared.push(Smeared { name, smear, blur, gap });
        Ok(())
    }
}

fn read_h(reader: &mut Reader, problem: &Problem, raw: syntax::Raw) -> Result<f64, Fault> {
    let (h, least) = (reader.positive(raw, "h")?, problem.sides.rounding);
    if h < least {
        let message =
            format!("`h` is below the limit of {least:.1e}, a millionth of the domain's size");
        return Err(Fault::new(reader.span(raw), message).help("raise it, or leave out `method`"));
    }
    Ok(h)
}

/// The markers in the domain, since a force outside is no part of the problem. Their normals point
/// out of the shape that they enclose, if there is one.
fn placed(mut markers: Vec<Marker>, problem: &Problem, enclosed: Option<&Shape>) -> Vec<Marker> {
    markers.retain(|marker| problem.domain.covers(marker.mark.point));
    for Marker { mark, .. } in &mut markers {
        if enclosed.is_some_and(|shape| shape.contains(problem.sides.beside(*mark, 1.0))) {
            mark.normal = -mark.normal;
        }
    }
    markers
}

fn outline_as_path(shape: &Shape) -> Option<Path> {
    match shape {
        Shape::Ellipse(ellipse) => Some(Path::Ellipse(*ellipse)),
        Shape::Polygon(polygon) => {
            let mut vertices = Vec::from(polygon.clone());
            vertices.extend(vertices.first().copied());
            Some(Path::Vertices(vertices))
        }
        _ => None,
    }
}
