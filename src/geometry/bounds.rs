//! Boxes with their sides along the axes.

use glam::{DVec2, DVec3};

use crate::limits;

/// In the plane, it has no extent along z.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub min: DVec3,
    pub max: DVec3,
}

impl Bounds {
    pub(super) const EMPTY: Self = Self { min: DVec3::INFINITY, max: DVec3::NEG_INFINITY };

    pub fn around(points: impl IntoIterator<Item = DVec3>) -> Self {
        points.into_iter().fold(Self::EMPTY, |bounds, point| Self {
            min: bounds.min.min(point),
            max: bounds.max.max(point),
        })
    }

    pub(super) fn around_plane(points: impl IntoIterator<Item = DVec2>) -> Self {
        Self::around(points.into_iter().map(|point| point.extend(0.0)))
    }

    pub fn dims(self) -> usize {
        if self.max.z > self.min.z { 3 } else { 2 }
    }

    pub fn center(self) -> DVec3 {
        self.min.midpoint(self.max)
    }

    pub fn extent(self) -> DVec3 {
        (self.max - self.min).max(DVec3::ZERO)
    }

    /// The longest side.
    pub fn size(self) -> f64 {
        self.extent().max_element()
    }

    /// Whether its coordinates and its size are within the limit, so that their powers are numbers.
    pub fn is_in_range(self) -> bool {
        let far = DVec3::splat(limits::LENGTH);
        self.min.cmpge(-far).all()
            && self.max.cmple(far).all()
            && self.size() * limits::LENGTH >= 1.0
    }

    /// The area, or in space the volume.
    pub fn measure(self) -> f64 {
        self.extent().to_array()[..self.dims()].iter().product()
    }

    /// The distance within which two points count as one: what seven typed digits resolve.
    pub fn rounding(self) -> f64 {
        1e-6 * self.size()
    }

    /// The point at these shares of the sides.
    pub fn at(self, shares: DVec3) -> DVec3 {
        self.min + shares * self.extent()
    }

    /// The flat box in which a plane across this axis cuts it.
    pub fn slice(mut self, axis: usize, at: f64) -> Self {
        (self.min[axis], self.max[axis]) = (at, at);
        self
    }

    pub fn reaches(self, point: DVec3, margin: f64) -> bool {
        point.cmpge(self.min - margin).all() && point.cmple(self.max + margin).all()
    }

    pub fn meets(self, other: Bounds, margin: f64) -> bool {
        self.min.cmple(other.max + margin).all() && other.min.cmple(self.max + margin).all()
    }
}
