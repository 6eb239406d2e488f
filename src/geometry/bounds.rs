//! Boxes with their sides along the axes.

use glam::{BVec3, DVec2, DVec3};
use serde::{Deserialize, Serialize};

use super::Segment;
use crate::limits;

/// In the plane, it has no extent along z.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub min: DVec3,
    pub max: DVec3,
}

impl Bounds {
    pub(super) const EMPTY: Self = Self { min: DVec3::INFINITY, max: DVec3::NEG_INFINITY };

    /// The unit interval, square or cube.
    pub fn unit(dims: usize) -> Self {
        Self { min: DVec3::ZERO, max: DVec3::AXES[..dims].iter().sum() }
    }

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

    /// A distance far below that, which the coordinates still resolve.
    pub fn resolution(self) -> f64 {
        1e-12 * self.size() + 16.0 * f64::EPSILON * self.min.abs().max(self.max.abs()).max_element()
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

    pub fn widened(self, margin: f64) -> Self {
        Self { min: self.min - margin, max: self.max + margin }
    }

    /// [`Bounds::widened`] along only the axes that it extends along. The margin may be negative.
    pub fn grown(self, margin: f64) -> Self {
        let margins = DVec3::select(self.max.cmpgt(self.min), DVec3::splat(margin), DVec3::ZERO);
        Self { min: self.min - margins, max: self.max + margins }
    }

    /// Its point that is nearest to another.
    pub fn nearest(self, point: DVec3) -> DVec3 {
        point.max(self.min).min(self.max)
    }

    pub fn distance(self, point: DVec3) -> f64 {
        self.nearest(point).distance(point)
    }

    pub fn intersection(self, other: Bounds) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    /// All eight; in the plane, each comes twice.
    pub fn corners(self) -> [DVec3; 8] {
        let corner = |ix: usize| BVec3::new(ix & 1 > 0, ix & 2 > 0, ix & 4 > 0);
        std::array::from_fn(|ix| DVec3::select(corner(ix), self.max, self.min))
    }

    /// The parts below and above a plane across this axis.
    pub fn split(self, axis: usize, at: f64) -> [Self; 2] {
        let (mut below, mut above) = (self, self);
        (below.max[axis], above.min[axis]) = (at, at);
        [below, above]
    }

    /// Equal boxes, `count` along each axis that it extends along.
    pub fn pieces(self, count: usize) -> impl Iterator<Item = Self> {
        let counts = self.extent().to_array().map(|side| if side > 0.0 { count } else { 1 });
        (0..counts.iter().product()).map(move |ix: usize| {
            let place = [ix % counts[0], ix / counts[0] % counts[1], ix / (counts[0] * counts[1])];
            let at =
                |end: f64| self.at((DVec3::from(place.map(|it| it as f64)) + end) / count as f64);
            Self { min: at(0.0), max: at(1.0) }
        })
    }

    /// The range of t in which the segment's line is in the box, if it meets the box.
    pub fn clip(self, segment: Segment) -> Option<[f64; 2]> {
        let (mut enter, mut leave) = (f64::NEG_INFINITY, f64::INFINITY);
        for axis in 0..3 {
            let (start, step) = (segment.from[axis], segment.step()[axis]);
            if step != 0.0 {
                let [a, b] = [self.min[axis], self.max[axis]].map(|wall| (wall - start) / step);
                (enter, leave) = (enter.max(a.min(b)), leave.min(a.max(b)));
            } else if !(self.min[axis]..=self.max[axis]).contains(&start) {
                return None;
            }
        }
        (enter <= leave).then_some([enter, leave])
    }

    pub fn reaches(self, point: DVec3, margin: f64) -> bool {
        point.cmpge(self.min - margin).all() && point.cmple(self.max + margin).all()
    }

    pub fn meets(self, other: Bounds, margin: f64) -> bool {
        self.min.cmple(other.max + margin).all() && other.min.cmple(self.max + margin).all()
    }
}
