//! Four complex numbers at a time.

use std::ops::{Add, Mul};

use num_complex::Complex64 as C;
use wide::f64x4;

#[derive(Clone, Copy)]
pub struct Lanes {
    pub re: f64x4,
    pub im: f64x4,
}

impl Lanes {
    pub const ZERO: Self = Self { re: f64x4::ZERO, im: f64x4::ZERO };

    /// exp(i angle).
    #[inline]
    pub fn cis(angle: f64x4) -> Self {
        let (im, re) = angle.sin_cos();
        Self { re, im }
    }
}

impl From<C> for Lanes {
    #[inline]
    fn from(C { re, im }: C) -> Self {
        Self { re: f64x4::splat(re), im: f64x4::splat(im) }
    }
}

impl Add for Lanes {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Mul for Lanes {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re * other.re - self.im * other.im,
            im: self.re * other.im + self.im * other.re,
        }
    }
}
