//! Where a formula is evaluated.

use glam::{DVec2, DVec3};

/// A point. On an outline it has the unit normal that points out of the shape.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Site {
    pub point: DVec3,
    pub normal: DVec3,
    /// The `t` of a curve; otherwise 0.
    pub parameter: f64,
}

impl Site {
    pub fn plane(point: DVec2, normal: DVec2) -> Self {
        Self { point: point.extend(0.0), normal: normal.extend(0.0), parameter: 0.0 }
    }
}

impl From<DVec3> for Site {
    /// A point that lies on no outline.
    fn from(point: DVec3) -> Self {
        Self { point, ..Self::default() }
    }
}
