//! The two kinds of number in which a term is computed, so that its formula is written once.

use std::ops::Mul;

use glam::{DMat3, DVec3};
use num_complex::Complex64 as C;

use crate::space::taylor::Taylor;

/// A complex function at a point: its value alone, or with its derivatives.
pub(in crate::space) trait Number: Copy + Mul<Output = Self> {
    type Real;
    fn linear(value: C, axes: [C; 2]) -> Self;
    fn value(self) -> C;
    /// f of it, given f, f' and f'' at its value.
    fn compose(self, f: [C; 3]) -> Self;
    fn each(self, change: impl Fn(C) -> C) -> Self;
    fn real(self, pick: impl Fn(C) -> f64) -> Self::Real;
    /// To and from a real function in space.
    fn widened(real: Self::Real) -> Taylor;
    fn narrowed(function: Taylor) -> Self::Real;

    fn log(self) -> Self {
        let (z, inverse) = (self.value(), self.value().inv());
        // Twice as fast as the library's ln, which guards against overflow.
        let log = C::new(z.norm_sqr().ln() / 2.0, z.arg());
        self.compose([log, inverse, -inverse * inverse])
    }

    /// It times conj(`of`)^`count`.
    fn times_conjugates(self, of: Self, count: u8) -> Self {
        (0..count).fold(self, |product, _| product * of.each(|part| part.conj()))
    }
}

impl Number for C {
    type Real = f64;

    fn linear(value: C, _: [C; 2]) -> Self {
        value
    }

    fn value(self) -> C {
        self
    }

    fn compose(self, f: [C; 3]) -> Self {
        f[0]
    }

    fn each(self, change: impl Fn(C) -> C) -> Self {
        change(self)
    }

    fn real(self, pick: impl Fn(C) -> f64) -> f64 {
        pick(self)
    }

    fn widened(value: f64) -> Taylor {
        Taylor { value, ..Taylor::ZERO }
    }

    fn narrowed(function: Taylor) -> f64 {
        function.value
    }
}

/// The value, and the derivatives by x, y, xx, xy and yy.
#[derive(Clone, Copy)]
pub(in crate::space) struct Expansion([C; 6]);

impl Mul for Expansion {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let ([a, ax, ay, axx, axy, ayy], [b, bx, by, bxx, bxy, byy]) = (self.0, other.0);
        Self([
            a * b,
            ax * b + a * bx,
            ay * b + a * by,
            axx * b + 2.0 * ax * bx + a * bxx,
            axy * b + ax * by + ay * bx + a * bxy,
            ayy * b + 2.0 * ay * by + a * byy,
        ])
    }
}

impl Number for Expansion {
    type Real = Taylor;

    fn linear(value: C, [x, y]: [C; 2]) -> Self {
        Self([value, x, y, C::ZERO, C::ZERO, C::ZERO])
    }

    fn value(self) -> C {
        self.0[0]
    }

    fn compose(self, [f, slope, bend]: [C; 3]) -> Self {
        let [_, x, y, xx, xy, yy] = self.0;
        let second = |both: C, first: C, last: C| slope * both + bend * first * last;
        Self([f, slope * x, slope * y, second(xx, x, x), second(xy, x, y), second(yy, y, y)])
    }

    fn each(self, change: impl Fn(C) -> C) -> Self {
        Self(self.0.map(change))
    }

    fn real(self, pick: impl Fn(C) -> f64) -> Taylor {
        let [value, x, y, xx, xy, yy] = self.0.map(pick);
        let hessian = DMat3::from_cols_array(&[xx, xy, 0.0, xy, yy, 0.0, 0.0, 0.0, 0.0]);
        Taylor { value, gradient: DVec3::new(x, y, 0.0), hessian }
    }

    fn widened(real: Taylor) -> Taylor {
        real
    }

    fn narrowed(function: Taylor) -> Taylor {
        function
    }
}
