//! The field of a unit source in free space.

use std::f64::consts::PI;

use glam::DMat3;
use num_complex::Complex64 as C;
use serde::{Deserialize, Serialize};

/// The G with A : Hessian G - `decay`^2 G = delta, for a positive definite A of determinant 1.
/// It is a function of q = d . A^-1 d, for the offset d from the source.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Green {
    pub dims: usize,
    /// A^-1.
    pub metric: DMat3,
    /// -ik for waves. Its real part is not negative.
    pub decay: C,
    /// The distance at which the plane Laplacian's G is zero.
    pub length: f64,
}

impl Green {
    #[inline]
    pub(super) fn value(&self, q: f64) -> C {
        if self.dims == 3 {
            -(-self.decay * q.sqrt()).exp() / (4.0 * PI * q.sqrt())
        } else if self.decay == C::ZERO {
            ((q / (self.length * self.length)).ln() / (4.0 * PI)).into()
        } else {
            -bessel_k(0, self.decay * q.sqrt()) / (2.0 * PI)
        }
    }

    /// G and its first three derivatives by q.
    #[inline]
    pub(super) fn at(&self, q: f64) -> [C; 4] {
        let (distance, decay, value) = (q.sqrt(), self.decay, self.value(q));
        let slope = if self.dims == 3 {
            -value * (1.0 + decay * distance) / (2.0 * q)
        } else if decay == C::ZERO {
            (q.recip() / (4.0 * PI)).into()
        } else {
            decay * bessel_k(1, decay * distance) / (4.0 * PI * distance)
        };
        // The equation itself gives the higher ones: 4 q G'' + 2 dims G' = decay^2 G.
        let twice = 2.0 * self.dims as f64;
        let second = (decay * decay * value - twice * slope) / (4.0 * q);
        [value, slope, second, (decay * decay * slope - (twice + 4.0) * second) / (4.0 * q)]
    }
}

/// K of order 0 or 1. On the imaginary axis the real Bessel functions are several times faster.
fn bessel_k(order: i32, z: C) -> C {
    if z.re == 0.0 && z.im < 0.0 {
        let hankel = C::new(libm::jn(order, -z.im), libm::yn(order, -z.im));
        return PI / 2.0 * C::I.powi(order + 1) * hankel;
    }
    // It fails at zero, where K is infinite, and for arguments so large that K is zero.
    let beyond = if z.norm() < 1.0 { f64::INFINITY } else { 0.0 };
    complex_bessel::besselk(order.into(), z).unwrap_or(beyond.into())
}
