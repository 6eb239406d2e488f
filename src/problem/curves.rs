//! `Curve`, `Polyline` and `Polygon` as plane curves with a parameter.

use glam::{DVec2, DVec3};

use super::reader::Reader;
use super::spec::{Expression, Spanned, Vertices};
use super::table::Content;
use crate::error::{Checked, Fault, Span};
use crate::formula::{Context, Program};
use crate::geometry::{Bounds, Ellipse, Polygon, Shape, Track};
use crate::limits;
use crate::site::Site;

/// A plane curve. Its normal points to the right as it runs.
pub(super) enum Curve {
    Formula {
        position: Program,
        velocity: Program,
        range: [f64; 2],
        span: Span,
    },
    /// The parameter counts the edges.
    Polyline(Vec<DVec2>),
    /// The parameter counts the turns.
    Ellipse(Ellipse),
}

/// A curve, and whether it ends where it starts.
pub(super) struct Contour {
    pub curve: Curve,
    pub closed: bool,
}

/// What to say of a shape or a curve whose lengths cannot be computed with.
pub(super) fn out_of_range() -> String {
    let limit = limits::LENGTH;
    format!(
        "has a coordinate past the limit of {limit:e}, or a size below its inverse or lost in rounding"
    )
}

/// The vertices of a polygon or a polyline, which needs `least` of them.
pub(super) fn read_vertices(
    reader: &mut Reader,
    stated: &Spanned<Vertices>,
    least: usize,
) -> Checked<Vec<DVec2>> {
    let points: Vec<DVec3> = match &stated.value {
        Vertices::List(list) => list.iter().map(|it| reader.point(it)).collect::<Checked<_>>()?,
        Vertices::File(table) => reader.table(table, Content::Points)?.points,
    };
    let (count, limit) = (points.len(), limits::POLYGON_VERTICES);
    if !(least..=limit).contains(&count) {
        let message =
            format!("this has {count} vertices; it needs {least}, and the limit is {limit}");
        return Err(stated.fault(message));
    } else if !Bounds::around(points.iter().copied()).is_in_range() {
        return Err(stated.fault(format!("this {}", out_of_range())));
    }
    let mut vertices: Vec<DVec2> = points.into_iter().map(DVec3::truncate).collect();
    vertices.dedup();
    Ok(vertices)
}

impl Curve {
    pub fn read(
        reader: &mut Reader,
        x: &Expression,
        y: &Expression,
        t: &[Expression; 2],
    ) -> Checked<Self> {
        let (span, range) = (t[0].span.to(t[1].span), reader.pair(t)?.to_array());
        let position = [reader.real(x, Context::Curve)?, reader.real(y, Context::Curve)?];
        let graph = &mut reader.scope.graph;
        let velocity = [graph.velocity(position[0])?, graph.velocity(position[1])?];
        let (position, velocity) = (graph.program(&position), graph.program(&velocity));
        Ok(Curve::Formula { position, velocity, range, span })
    }

    /// The outline of an ellipse or a polygon.
    pub fn around(shape: &Shape) -> Option<Self> {
        match shape {
            Shape::Ellipse(ellipse) => Some(Curve::Ellipse(*ellipse)),
            Shape::Polygon(polygon) => {
                let mut vertices = Vec::from(polygon.clone());
                vertices.extend(vertices.first().copied());
                Some(Curve::Polyline(vertices))
            }
            _ => None,
        }
    }

    /// The values of the parameter between which it is smooth.
    pub fn knots(&self) -> Vec<f64> {
        match self {
            Curve::Formula { range, .. } => range.to_vec(),
            Curve::Polyline(vertices) => (0..vertices.len()).map(|ix| ix as f64).collect(),
            Curve::Ellipse(_) => vec![0.0, 1.0],
        }
    }

    /// The point and the velocity.
    fn motion(&self, parameter: f64) -> Checked<(DVec2, DVec2)> {
        match self {
            Curve::Formula { position, velocity, span, .. } => {
                let site = Site { parameter, ..Site::default() };
                let point = position.finite_values(site, &()).map_err(|fault| Fault {
                    message: format!("the curve is not finite at t = {parameter}"),
                    ..fault
                })?;
                if point.iter().any(|coordinate| coordinate.abs() > limits::LENGTH) {
                    return Err(Fault::new(*span, format!("the curve {}", out_of_range())));
                }
                Ok((DVec2::from_slice(&point), DVec2::from_slice(&velocity.values(site, &()))))
            }
            Curve::Polyline(vertices) => {
                let ix = (parameter as usize).min(vertices.len() - 2);
                let edge = vertices[ix + 1] - vertices[ix];
                Ok((vertices[ix] + (parameter - ix as f64) * edge, edge))
            }
            Curve::Ellipse(ellipse) => {
                let [here, ahead] =
                    [0.0, 0.25].map(|turn| ellipse.at(parameter + turn).point.truncate());
                Ok((here, std::f64::consts::TAU * (ahead - ellipse.center)))
            }
        }
    }

    /// The point with its normal, and the speed: the length per unit of the parameter.
    pub fn at(&self, parameter: f64) -> Checked<(Site, f64)> {
        let (point, velocity) = self.motion(parameter)?;
        let backwards = matches!(self, Curve::Formula { range, .. } if range[1] < range[0]);
        let normal = velocity.perp().normalize_or_zero() * if backwards { 1.0 } else { -1.0 };
        Ok((Site { parameter, ..Site::plane(point, normal) }, velocity.length()))
    }

    /// The straight pieces that follow it.
    pub fn track(&self) -> Checked<Track> {
        let (range, span) = match self {
            Curve::Polyline(vertices) => return Ok(Track::through(vertices.clone())),
            Curve::Formula { range, span, .. } => (*range, *span),
            Curve::Ellipse(_) => ([0.0, 1.0], Span::default()),
        };
        let limit = limits::CURVE_PIECES;
        let message = format!("the curve winds too much: it passes the limit of {limit} pieces");
        Track::along(range, |parameter| self.motion(parameter))?.ok_or(Fault::new(span, message))
    }

    /// The polygon that it encloses. If it is not closed, the fault points at `span`.
    pub fn polygon(&self, span: Span) -> Checked<Polygon> {
        let track = self.track()?;
        let [start, end] = track.ends();
        let message =
            format!("the curve is not closed: it starts at {start:.6} and ends at {end:.6}");
        let help = "a full turn is t: (0, \"2*pi\"); only the `shape` of an interface may be open";
        track.closed().ok_or(Fault::new(span, message).help(help))
    }
}
