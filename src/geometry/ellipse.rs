//! Ellipses, and so discs.

use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::{Bounds, Mark};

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

    pub(super) fn bounds(&self) -> Bounds {
        let (first, second) = (self.axis * self.radii.x, self.axis.perp() * self.radii.y);
        let reach = DVec2::new(first.x.hypot(second.x), first.y.hypot(second.y));
        Bounds { min: (self.center - reach).extend(0.0), max: (self.center + reach).extend(0.0) }
    }

    /// The outline after this share of a full turn.
    pub fn at(&self, share: f64) -> Mark {
        let unit = DVec2::from_angle(share * std::f64::consts::TAU);
        Mark::plane(
            self.center + self.axis.rotate(unit * self.radii),
            self.axis.rotate(unit / self.radii).normalize(),
        )
    }
}
