//! Shapes as sets of points.

use std::sync::Arc;

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};

use super::{Bounds, Components, Ellipse, Polygon, Solid};

/// A set of points in the plane or in space. Model files hold this type as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Ellipse(Ellipse),
    Polygon(Polygon),
    Solid(Solid),
    Union(Vec<Shape>),
    Intersection(Vec<Shape>),
    /// The first shape without the others.
    Difference(Vec<Shape>),
    /// The connected component of this number.
    #[serde(skip)]
    Component(Arc<Components>, usize),
}

impl Shape {
    /// A box with its sides along the axes.
    pub fn block(min: DVec3, max: DVec3, dims: usize) -> Self {
        match dims {
            2 => Shape::Polygon(Polygon::rectangle(min.truncate(), max.truncate())),
            _ => Shape::Solid(Solid::Box { min, max }),
        }
    }

    /// The shapes that it combines. A primitive has none.
    pub(super) fn operands(&self) -> &[Shape] {
        match self {
            Shape::Ellipse(_) | Shape::Polygon(_) | Shape::Solid(_) => &[],
            Shape::Union(parts) | Shape::Intersection(parts) | Shape::Difference(parts) => parts,
            Shape::Component(components, _) => std::slice::from_ref(&components.shape),
        }
    }

    pub fn dims(&self) -> usize {
        match self {
            Shape::Solid(_) => 3,
            _ => self.operands().first().map_or(2, Shape::dims),
        }
    }

    /// Points on the outline may go either way; see [`Shape::covers`].
    pub fn contains(&self, point: DVec3) -> bool {
        let holds = |shape: &Shape| shape.contains(point);
        match self {
            Shape::Ellipse(ellipse) => ellipse.contains(point.truncate()),
            Shape::Polygon(polygon) => polygon.contains(point.truncate()),
            Shape::Solid(solid) => solid.distance(point) < 0.0,
            Shape::Union(parts) => parts.iter().any(holds),
            Shape::Intersection(parts) => parts.iter().all(holds),
            Shape::Difference(parts) => {
                parts.first().is_some_and(holds) && !parts[1..].iter().any(holds)
            }
            Shape::Component(components, number) => {
                holds(&components.shape) && components.at(point) == *number
            }
        }
    }

    /// Whether the point is inside, or on the outline to within `rounding`.
    pub fn covers(&self, point: DVec3, rounding: f64) -> bool {
        self.contains(point) || self.borders(point, rounding)
    }

    /// Whether the point is on the outline to within `rounding`: it is that near a primitive's
    /// outline, and has both inside and outside around it.
    pub fn borders(&self, point: DVec3, rounding: f64) -> bool {
        match self {
            Shape::Ellipse(ellipse) => ellipse.borders(point.truncate(), rounding),
            Shape::Polygon(polygon) => polygon.borders(point.truncate(), rounding),
            Shape::Solid(solid) => solid.distance(point).abs() <= rounding,
            _ => {
                self.operands().iter().any(|part| part.borders(point, rounding)) && {
                    let mut around = directions(self.dims())
                        .map(|direction| self.contains(point + 2.0 * rounding * direction));
                    let first = around.next();
                    around.any(|inside| Some(inside) != first)
                }
            }
        }
    }

    /// The normal of the solid whose surface is nearest to a point, in either direction.
    pub(super) fn normal_near(&self, point: DVec3) -> DVec3 {
        let distance = |solid: &&Solid| solid.distance(point).abs();
        let nearest = self.solids().into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        nearest.map_or(DVec3::ZERO, |solid| solid.normal(point))
    }

    pub fn solids(&self) -> Vec<&Solid> {
        match self {
            Shape::Solid(solid) => vec![solid],
            _ => self.operands().iter().flat_map(Shape::solids).collect(),
        }
    }

    /// A box that holds the shape, perhaps with room to spare.
    pub fn rough_bounds(&self) -> Bounds {
        let fold = |parts: &[Shape], join: fn(Bounds, Bounds) -> Bounds| {
            parts.iter().map(Shape::rough_bounds).reduce(join).unwrap_or(Bounds::EMPTY)
        };
        match self {
            Shape::Ellipse(ellipse) => ellipse.bounds(),
            Shape::Polygon(polygon) => polygon.bounds(),
            Shape::Solid(solid) => solid.bounds(),
            Shape::Union(parts) => {
                fold(parts, |a, b| Bounds { min: a.min.min(b.min), max: a.max.max(b.max) })
            }
            Shape::Intersection(parts) => fold(parts, Bounds::intersection),
            Shape::Difference(_) | Shape::Component(..) => {
                self.operands().first().map_or(Bounds::EMPTY, Shape::rough_bounds)
            }
        }
    }

    /// The ellipses, polygons and solids that the shape is made of.
    pub fn primitives(&self) -> Vec<&Shape> {
        match self {
            Shape::Ellipse(_) | Shape::Polygon(_) | Shape::Solid(_) => vec![self],
            _ => self.operands().iter().flat_map(Shape::primitives).collect(),
        }
    }

    pub fn is_in_range(&self) -> bool {
        self.primitives().into_iter().map(Shape::rough_bounds).all(Bounds::is_in_range)
    }

    /// The levels of shapes within shapes.
    pub fn depth(&self) -> usize {
        self.operands().iter().map(|operand| 1 + operand.depth()).max().unwrap_or(0)
    }
}

/// Unit vectors, enough to find the inside of a plane corner of one degree. The first few
/// already spread all round.
pub(super) fn directions(dims: usize) -> impl Iterator<Item = DVec3> {
    const COUNT: usize = 720;
    // The step is prime to the count.
    (0..COUNT).map(|ix| ix * 277 % COUNT).map(move |ix| match dims {
        2 => {
            DVec2::from_angle((ix as f64 + 0.5) * std::f64::consts::TAU / COUNT as f64).extend(0.0)
        }
        _ => super::sample::sphere_point(ix, COUNT),
    })
}
