//! The coordinates and the units in which a patch's bases work.

use glam::{DMat3, DVec3};
use serde::{Deserialize, Serialize};

use super::taylor::Taylor;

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

    /// The chain rule. It takes a function from the frame's units to the user's, but for the offset,
    /// and an operator the other way.
    pub fn stretched(&self, taylor: &Taylor) -> Taylor {
        let shrink = self.half.recip();
        let column = |axis: usize| self.scale * shrink[axis] * shrink * taylor.hessian.col(axis);
        Taylor {
            value: self.scale * taylor.value,
            gradient: self.scale * shrink * taylor.gradient,
            hessian: DMat3::from_cols(column(0), column(1), column(2)),
        }
    }
}
