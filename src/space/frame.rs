//! The coordinates and the units in which a patch's bases work.

use glam::DVec3;
use serde::{Deserialize, Serialize};

/// The field at x is `offset` + `scale` * f((x - `center`) / `half`).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub center: DVec3,
    pub half: DVec3,
    /// Of the real part.
    pub offset: f64,
    pub scale: f64,
}

impl Frame {
    pub const IDENTITY: Self =
        Self { center: DVec3::ZERO, half: DVec3::ONE, offset: 0.0, scale: 1.0 };

    pub fn to_local(self, point: DVec3) -> DVec3 {
        (point - self.center) / self.half
    }
}
