//! The primitives of space: boxes, balls and cylinders.

use std::f64::consts::{PI, TAU};

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};

use super::chords::unit_crossings;
use super::{Bounds, Chart, Overlap, Segment};
use crate::site::Site;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Solid {
    Box { min: DVec3, max: DVec3 },
    Ball { center: DVec3, radius: f64 },
    Cylinder { from: DVec3, to: DVec3, radius: f64 },
}

/// Pieces along each axis of a curved face that are nearly flat.
const CURVED: usize = 8;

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

    /// The normal at a point of its surface.
    pub(super) fn normal(&self, point: DVec3) -> DVec3 {
        match *self {
            Solid::Ball { center, .. } => (point - center).normalize_or_zero(),
            Solid::Box { min, max } => {
                let axis = (min - point).max(point - max).max_position();
                DVec3::AXES[axis] * (point - min.midpoint(max))[axis].signum()
            }
            Solid::Cylinder { from, to, radius } => {
                let (axis, offset) = ((to - from).normalize(), point - from.midpoint(to));
                let (along, across) = (offset.dot(axis), offset.reject_from_normalized(axis));
                match along.abs() - from.distance(to) / 2.0 > across.length() - radius {
                    true => along.signum() * axis,
                    false => across.normalize_or_zero(),
                }
            }
        }
    }

    /// The box round each flat face.
    pub fn flat_faces(&self) -> Vec<Bounds> {
        match *self {
            Solid::Ball { .. } => Vec::new(),
            Solid::Box { min, max } => {
                let face = |ix: usize| self.bounds().slice(ix / 2, [min, max][ix % 2][ix / 2]);
                (0..6).map(face).collect()
            }
            Solid::Cylinder { from, to, .. } => {
                let reach = self.bounds().max - from.max(to);
                [from, to].map(|at| Bounds { min: at - reach, max: at + reach }).into()
            }
        }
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

    /// The t at which a line enters and leaves, if it does.
    pub(super) fn crossings(&self, segment: Segment) -> Option<[f64; 2]> {
        match *self {
            Solid::Box { min, max } => Bounds { min, max }.clip(segment),
            Solid::Ball { center, radius } => {
                unit_crossings((segment.from - center) / radius, segment.step() / radius)
            }
            Solid::Cylinder { from, to, radius } => {
                let (axis, start, step) = (to - from, segment.from - from, segment.step());
                let [across, aside] = [start, step].map(|it| it.reject_from(axis) / radius);
                let wall = match aside.length_squared() > 0.0 {
                    true => unit_crossings(across, aside),
                    false => (across.length() < 1.0).then_some([f64::MIN, f64::MAX]),
                }?;
                let along = |point: DVec3| DVec3::X * (point - from).dot(axis);
                let lids = Bounds { min: DVec3::ZERO, max: along(to) }
                    .clip(Segment { from: along(segment.from), to: along(segment.to) })?;
                Some([wall[0].max(lids[0]), wall[1].min(lids[1])])
            }
        }
    }

    pub(super) fn overlap(&self, bounds: Bounds) -> Overlap {
        let is_apart = match *self {
            Solid::Ball { center, .. } => self.distance(center.clamp(bounds.min, bounds.max)) > 0.0,
            Solid::Box { .. } => !self.bounds().meets(bounds, 0.0),
            Solid::Cylinder { from, to, radius } => {
                // Projections onto the box and the axis in turn approach a separating plane.
                let (axis, corners) = ((to - from).normalize(), bounds.corners());
                let across = |point: DVec3| (point - from).reject_from_normalized(axis);
                let near = (0..4).fold(bounds.center(), |at, _| bounds.nearest(at - across(at)));
                let is_beyond = |origin: DVec3, normal: DVec3, distance: f64| {
                    corners.iter().all(|&corner| (corner - origin).dot(normal) > distance)
                };
                !self.bounds().meets(bounds, 0.0)
                    || is_beyond(from, across(near).normalize_or_zero(), radius)
                    || is_beyond(from, -axis, 0.0)
                    || is_beyond(to, axis, 0.0)
            }
        };
        Overlap::convex(is_apart, bounds.corners().iter().all(|&at| self.distance(at) < 0.0))
    }

    /// The smooth parts of its surface. A box's are cut down to `window`, so that a huge one can
    /// stand for a half space.
    pub(super) fn faces(&self, window: Bounds) -> Vec<Chart<'static>> {
        let site = |point, normal| Site { point, normal, parameter: 0.0 };
        let curved = |measure, at| Chart { dims: 2, measure, pieces: CURVED, at };
        match *self {
            Solid::Box { min, max } => {
                let (low, high) = (min.max(window.min), max.min(window.max));
                let face = |ix: usize| {
                    let (axis, sign) = (ix / 2, [-1.0, 1.0][ix % 2]);
                    let [across, up] = [1, 2]
                        .map(|turn| DVec3::AXES[(axis + turn) % 3] * (high - low).max(DVec3::ZERO));
                    let mut corner = low;
                    corner[axis] = [min, max][ix % 2][axis];
                    let at = Box::new(move |shares: DVec3| {
                        site(corner + shares.x * across + shares.y * up, sign * DVec3::AXES[axis])
                    });
                    Chart { dims: 2, measure: across.length() * up.length(), pieces: 1, at }
                };
                (0..6).map(face).collect()
            }
            Solid::Ball { center, radius } => {
                let at = move |shares: DVec3| {
                    let z = 2.0 * shares.x - 1.0;
                    let unit = ((1.0 - z * z).sqrt() * DVec2::from_angle(TAU * shares.y)).extend(z);
                    site(center + radius * unit, unit)
                };
                vec![curved(4.0 * PI * radius * radius, Box::new(at))]
            }
            Solid::Cylinder { from, to, radius } => {
                let axis = (to - from).normalize();
                let (first, second) = axis.any_orthonormal_pair();
                let out =
                    move |share: f64| (TAU * share).cos() * first + (TAU * share).sin() * second;
                let wall = move |shares: DVec3| {
                    site(from.lerp(to, shares.x) + radius * out(shares.y), out(shares.y))
                };
                let lid = |center: DVec3, normal: DVec3| {
                    let at = move |shares: DVec3| {
                        site(center + radius * shares.x.sqrt() * out(shares.y), normal)
                    };
                    curved(PI * radius * radius, Box::new(at))
                };
                let wall = curved(TAU * radius * from.distance(to), Box::new(wall));
                vec![wall, lid(from, -axis), lid(to, axis)]
            }
        }
    }
}
