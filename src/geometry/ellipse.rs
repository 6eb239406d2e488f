//! Ellipses, and so discs.

use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::chords::unit_crossings;
use super::{Bounds, Overlap, Segment, distance_to_edge};
use crate::site::Site;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ellipse {
    pub center: DVec2,
    pub radii: DVec2,
    /// The unit vector along the first radius.
    pub axis: DVec2,
}

impl Ellipse {
    pub fn disc(center: DVec2, radius: f64) -> Self {
        Self { center, radii: DVec2::splat(radius), axis: DVec2::X }
    }

    /// The point in the frame where the ellipse is the unit disc.
    fn unit(&self, point: DVec2) -> DVec2 {
        let offset = point - self.center;
        DVec2::new(offset.dot(self.axis), offset.dot(self.axis.perp())) / self.radii
    }

    pub(super) fn contains(&self, point: DVec2) -> bool {
        self.unit(point).length_squared() < 1.0
    }

    /// The distance is taken to first order, which is exact enough this near the outline.
    pub(super) fn borders(&self, point: DVec2, rounding: f64) -> bool {
        let unit = self.unit(point);
        (unit.length_squared() - 1.0).abs() <= 2.0 * rounding * (unit / self.radii).length()
    }

    pub(super) fn crossings(&self, segment: Segment) -> Option<[f64; 2]> {
        let [from, to] =
            [segment.from, segment.to].map(|end| self.unit(end.truncate()).extend(0.0));
        unit_crossings(from, to - from)
    }

    pub(super) fn overlap(&self, bounds: Bounds) -> Overlap {
        let corners = [0, 1, 3, 2].map(|ix| self.unit(bounds.corners()[ix].truncate()));
        let mut edges = (0..4).map(|ix| (corners[ix], corners[(ix + 1) % 4]));
        let is_apart = !bounds.reaches(self.center.extend(0.0), 0.0)
            && edges.all(|edge| distance_to_edge(DVec2::ZERO, edge) > 1.0);
        Overlap::convex(is_apart, corners.iter().all(|corner| corner.length_squared() < 1.0))
    }

    pub(super) fn bounds(&self) -> Bounds {
        let (first, second) = (self.axis * self.radii.x, self.axis.perp() * self.radii.y);
        let reach = DVec2::new(first.x.hypot(second.x), first.y.hypot(second.y));
        Bounds { min: (self.center - reach).extend(0.0), max: (self.center + reach).extend(0.0) }
    }

    /// The outline after this share of a full turn.
    pub fn at(&self, share: f64) -> Site {
        let unit = DVec2::from_angle(share * std::f64::consts::TAU);
        Site::plane(
            self.center + self.axis.rotate(unit * self.radii),
            self.axis.rotate(unit / self.radii).normalize(),
        )
    }
}
