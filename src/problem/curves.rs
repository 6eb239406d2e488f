//! `Curve`, `Polyline` and `Polygon` as paths with a parameter.

use glam::{DVec2, DVec3};

use super::reader::Reader;
use super::syntax::{self, Pair, Raw};
use crate::error::{Fault, Span};
use crate::formula::{Context, Program, Site};
use crate::geometry::{Bounds, Ellipse, Mark, Track};
use crate::limits;

/// A plane path. Its normal points to the right.
pub(super) enum Path {
    Formula {
        position: Program,
        velocity: Program,
        range: [f64; 2],
        span: Span,
    },
    /// The parameter counts the edges.
    Vertices(Vec<DVec2>),
    /// The parameter counts the turns.
    Ellipse(Ellipse),
}

/// What to say of a shape or a path whose lengths cannot be computed with.
pub(super) fn out_of_range() -> String {
    format!(
        "has a coordinate past the limit of {:e}, or a size below its inverse or lost in rounding",
        limits::LENGTH
    )
}

impl Path {
    pub fn curve(reader: &mut Reader, x: Raw, y: Raw, t: Pair) -> Result<Self, Fault> {
        let (span, range) = (reader.span(t.0).to(reader.span(t.1)), reader.pair(t)?.to_array());
        let position = [reader.real(x, Context::Curve)?, reader.real(y, Context::Curve)?];
        let graph = &mut reader.scope.graph;
        let velocity = [graph.velocity(position[0])?, graph.velocity(position[1])?];
        Ok(Path::Formula {
            position: graph.program(&position),
            velocity: graph.program(&velocity),
            range,
            span,
        })
    }

    /// From a list of points, or from a `File` of them. It needs `least`.
    pub fn vertices(reader: &mut Reader, raw: Raw, least: usize) -> Result<Vec<DVec2>, Fault> {
        let points: Vec<DVec3> = if syntax::starts_with(raw, "[") {
            let list = reader.parse::<Vec<Raw>>(raw)?.into_iter();
            list.map(|raw| reader.point(raw)).collect::<Result<_, _>>()?
        } else {
            let syntax::File::File { path, columns } = reader.parse(raw)?;
            reader.table(path, columns, None)?.points
        };
        if !(least..=limits::POLYGON_VERTICES).contains(&points.len()) {
            let message = format!(
                "this has {} vertices; it needs {least}, and the limit is {}",
                points.len(),
                limits::POLYGON_VERTICES
            );
            return Err(Fault::new(reader.span(raw), message));
        }
        if !Bounds::around(points.iter().copied()).is_in_range() {
            return Err(Fault::new(reader.span(raw), format!("this {}", out_of_range())));
        }
        let mut vertices: Vec<DVec2> = points.into_iter().map(DVec3::truncate).collect();
        vertices.dedup();
        Ok(vertices)
    }

    /// The values of the parameter between which it is smooth.
    pub fn knots(&self) -> Vec<f64> {
        match self {
            Path::Formula { range, .. } => range.to_vec(),
            Path::Vertices(vertices) => (0..vertices.len()).map(|ix| ix as f64).collect(),
            Path::Ellipse(_) => vec![0.0, 1.0],
        }
    }

    /// The point and the velocity.
    fn motion(&self, parameter: f64) -> Result<(DVec2, DVec2), Fault> {
        match self {
            Path::Formula { position, velocity, span, .. } => {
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
            Path::Vertices(vertices) => {
                let ix = (parameter as usize).min(vertices.len() - 2);
                let edge = vertices[ix + 1] - vertices[ix];
                Ok((vertices[ix] + (parameter - ix as f64) * edge, edge))
            }
            Path::Ellipse(ellipse) => {
                let [here, ahead] =
                    [0.0, 0.25].map(|turn| ellipse.at(parameter + turn).point.truncate());
                Ok((here, std::f64::consts::TAU * (ahead - ellipse.center)))
            }
        }
    }

    /// The mark, and the length per unit of the parameter.
    pub fn at(&self, parameter: f64) -> Result<(Mark, f64), Fault> {
        let (point, velocity) = self.motion(parameter)?;
        let backwards = matches!(self, Path::Formula { range, .. } if range[1] < range[0]);
        let normal = velocity.perp().normalize_or_zero() * if backwards { 1.0 } else { -1.0 };
        Ok((Mark { parameter, ..Mark::plane(point, normal) }, velocity.length()))
    }

    pub fn track(&self) -> Result<Track, Fault> {
        let (range, span) = match self {
            Path::Vertices(vertices) => return Ok(Track::through(vertices.clone())),
            Path::Formula { range, span, .. } => (*range, *span),
            Path::Ellipse(_) => ([0.0, 1.0], Span::default()),
        };
        Track::along(range, |parameter| self.motion(parameter))?.ok_or_else(|| {
            let message = format!(
                "the curve winds too much: it passes the limit of {} pieces",
                limits::CURVE_PIECES
            );
            Fault::new(span, message)
        })
    }
}
