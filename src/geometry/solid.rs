//! The primitives of space: boxes, balls and cylinders.

use std::f64::consts::{PI, TAU};

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};

use super::{Bounds, Mark};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Solid {
    Box { min: DVec3, max: DVec3 },
    Ball { center: DVec3, radius: f64 },
    Cylinder { from: DVec3, to: DVec3, radius: f64 },
}

/// A smooth part of a solid's surface.
pub(super) struct Face {
    pub area: f64,
    /// Spreads the unit square over it, and keeps areas in proportion.
    pub at: Box<dyn Fn(DVec2) -> Mark + Sync>,
}

impl Solid {
    /// The distance from the surface, which is negative inside.
    pub(super) fn distance(&self, point: DVec3) -> f64 {
        let beyond = match *self {
            Solid::Ball { center, radius } => return point.distance(center) - radius,
            Solid::Box { min, max } => (min - point).max(point - max),
            Solid::Cylinder { from, to, radius } => {
                let (axis, offset) = ((to - from).normalize(), point - from.midpoint(to));
                let along = offset.dot(axis).abs() - from.distance(to) / 2.0;
                DVec3::new(along, offset.reject_from_normalized(axis).length() - radius, f64::MIN)
            }
        };
        beyond.max(DVec3::ZERO).length() + beyond.max_element().min(0.0)
    }

    pub(super) fn bounds(&self) -> Bounds {
        match *self {
            Solid::Box { min, max } => Bounds { min, max },
            Solid::Ball { center, radius } => Bounds { min: center - radius, max: center + radius },
            Solid::Cylinder { from, to, radius } => {
                let axis = (to - from).normalize();
                let reach = radius * (1.0 - axis * axis).max(DVec3::ZERO).map(f64::sqrt);
                Bounds { min: from.min(to) - reach, max: from.max(to) + reach }
            }
        }
    }

    /// A box's faces are cut down to `window`, so that a huge one can stand for a half space.
    pub(super) fn faces(&self, window: Bounds) -> Vec<Face> {
        let mark = |point, normal| Mark { point, normal, parameter: 0.0 };
        match *self {
            Solid::Box { min, max } => {
                let (low, high) = (min.max(window.min), max.min(window.max));
                let face = |ix: usize| {
                    let (axis, sign) = (ix / 2, [-1.0, 1.0][ix % 2]);
                    let [across, up] = [1, 2]
                        .map(|turn| DVec3::AXES[(axis + turn) % 3] * (high - low).max(DVec3::ZERO));
                    let mut corner = low;
                    corner[axis] = [min, max][ix % 2][axis];
                    let at = move |shares: DVec2| {
                        mark(corner + shares.x * across + shares.y * up, sign * DVec3::AXES[axis])
                    };
                    Face { area: across.length() * up.length(), at: Box::new(at) }
                };
                (0..6).map(face).collect()
            }
            Solid::Ball { center, radius } => {
                let at = move |shares: DVec2| {
                    let z = 2.0 * shares.x - 1.0;
                    let unit = ((1.0 - z * z).sqrt() * DVec2::from_angle(TAU * shares.y)).extend(z);
                    mark(center + radius * unit, unit)
                };
                vec![Face { area: 4.0 * PI * radius * radius, at: Box::new(at) }]
            }
            Solid::Cylinder { from, to, radius } => {
                let axis = (to - from).normalize();
                let (first, second) = axis.any_orthonormal_pair();
                let out =
                    move |share: f64| (TAU * share).cos() * first + (TAU * share).sin() * second;
                let wall = move |shares: DVec2| {
                    mark(from.lerp(to, shares.x) + radius * out(shares.y), out(shares.y))
                };
                let lid = |center: DVec3, normal: DVec3| Face {
                    area: PI * radius * radius,
                    at: Box::new(move |shares| {
                        mark(center + radius * shares.x.sqrt() * out(shares.y), normal)
                    }),
                };
                let wall = Face { area: TAU * radius * from.distance(to), at: Box::new(wall) };
                vec![wall, lid(from, -axis), lid(to, axis)]
            }
        }
    }
}
