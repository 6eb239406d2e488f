//! Fixed functions that are added to a network, each with an amplitude that is trained. They
//! carry what a network learns badly: the field at corners, round holes and at point sources.

use std::fmt;
use std::ops::Mul;

use glam::{DMat3, DVec2, DVec3};
use num_complex::Complex64 as C;
use serde::{Deserialize, Serialize};

use super::Taylor;

/// Functions of the complex number z = `axes[0]` dx + `axes[1]` dy, for the offset from `center`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub center: DVec2,
    pub axes: [C; 2],
    pub family: Family,
}

/// Each complex function gives two terms: its real part, then its imaginary one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// This number.
    Constant(f64),
    /// w^p conj(w)^b for each (p, b), where w = z / (1 + `bend` z) ends the branch cut at
    /// z = -1 / `bend`. A p of 0 gives the angle of w alone. Within 0.2 of a whole n, w^p is
    /// replaced by (w^p - w^n) / (p - n), which tends to w^n ln w.
    Corner { bend: f64, powers: Vec<(f64, u8)> },
    /// ln |z|, then z^-n from n = 1 up.
    Hole { orders: u8 },
    /// z^a conj(z)^b ln |z| for 1 <= a + b <= `degree` and b <= a. With a = b it is real.
    Source { degree: u8 },
}

/// A complex function at a point: its value alone, or with its derivatives.
pub(super) trait Number: Copy + Mul<Output = Self> {
    type Real;
    fn linear(value: C, axes: [C; 2]) -> Self;
    fn value(self) -> C;
    /// f of it, given f, f' and f'' at its value.
    fn compose(self, f: [C; 3]) -> Self;
    fn each(self, change: impl Fn(C) -> C) -> Self;
    fn real(self, pick: impl Fn(C) -> f64) -> Self::Real;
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
}

/// The value, and the derivatives by x, y, xx, xy and yy.
#[derive(Clone, Copy)]
pub(super) struct Expansion([C; 6]);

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
}

impl Terms {
    pub fn constant(value: f64) -> Self {
        Self { center: DVec2::ZERO, axes: [C::ZERO; 2], family: Family::Constant(value) }
    }

    pub fn count(&self) -> usize {
        let mut count = 0;
        self.each::<C>(DVec3::ZERO, |_| count += 1);
        count
    }

    /// The point as the complex number z.
    pub fn z(&self, point: DVec3) -> C {
        let offset = point.truncate() - self.center;
        self.axes[0] * offset.x + self.axes[1] * offset.y
    }

    /// Hands each term at the point to `emit`.
    pub(super) fn each<N: Number>(&self, point: DVec3, mut emit: impl FnMut(N::Real)) {
        // At the centre itself, the values are their limits along the positive axis.
        let z = N::linear(
            Some(self.z(point)).filter(|&z| z != C::ZERO).unwrap_or(1e-60.into()),
            self.axes,
        );
        let mut parts = |term: N, [re, im]: [bool; 2]| {
            re.then(|| emit(term.real(|part| part.re)));
            im.then(|| emit(term.real(|part| part.im)));
        };
        let log = |of: N| {
            let inverse = of.value().inv();
            of.compose([ln(of.value()), inverse, -inverse * inverse])
        };
        let times_conjugates = |term: N, of: N, count: u8| {
            (0..count).fold(term, |term, _| term * of.each(|part| part.conj()))
        };
        match self.family {
            Family::Constant(value) => parts(N::linear(value.into(), [C::ZERO; 2]), [true, false]),
            Family::Corner { bend, ref powers } => {
                let damp = (1.0 + bend * z.value()).inv();
                let w =
                    z.compose([z.value() * damp, damp * damp, -2.0 * bend * damp * damp * damp]);
                let log = log(w);
                for same in powers.chunk_by(|a, b| a.0 == b.0) {
                    let exponent = same[0].0;
                    let term = if exponent == 0.0 {
                        log
                    } else {
                        w.compose(power(w.value(), log.value(), exponent))
                    };
                    for &(_, count) in same {
                        parts(times_conjugates(term, w, count), [exponent != 0.0, true]);
                    }
                }
            }
            Family::Hole { orders } => {
                parts(log(z), [true, false]);
                let inverse = z.value().inv();
                let mut term = C::ONE;
                for order in (1..=orders).map(f64::from) {
                    term *= inverse;
                    let slope = -order * term * inverse;
                    parts(z.compose([term, slope, -(order + 1.0) * slope * inverse]), [true; 2]);
                }
            }
            Family::Source { degree } => {
                let mut term = log(z).each(|part| part.re.into());
                for a in 1..=degree {
                    term = term * z;
                    for b in 0..=a.min(degree - a) {
                        parts(times_conjugates(term, z, b), [true, b < a]);
                    }
                }
            }
        }
    }
}

impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} at {}, ", self.count(), crate::error::shown(self.center.extend(0.0), 2))?;
        match &self.family {
            Family::Constant(_) => f.write_str("a level"),
            Family::Corner { powers, .. } => write!(
                f,
                "a corner with powers from {:.4}",
                powers.first().map_or(0.0, |first| first.0)
            ),
            Family::Hole { .. } => f.write_str("a hole"),
            Family::Source { .. } => f.write_str("a point source"),
        }
    }
}

/// Twice as fast as the library's, which guards against overflow.
fn ln(z: C) -> C {
    C::new(z.norm_sqr().ln() / 2.0, z.arg())
}

/// The power that [`Family::Corner`] describes, and its two derivatives.
#[inline(always)]
fn power(w: C, log: C, exponent: f64) -> [C; 3] {
    let (whole, inverse) = (exponent.round(), w.inv());
    let excess = exponent - whole;
    if whole == 0.0 || excess.abs() >= 0.2 {
        let value = (exponent * log).exp();
        let slope = exponent * value * inverse;
        return [value, slope, (exponent - 1.0) * slope * inverse];
    }
    let rise = match excess.abs() < 1e-5 {
        true => log * (1.0 + excess * log / 2.0),
        false => ((excess * log).exp() - 1.0) / excess,
    };
    let base = w.powi(whole as i32);
    let (value, plain) = (base * rise, base * (1.0 + excess * rise));
    let bend = whole * (whole - 1.0) * value + (whole + exponent - 1.0) * plain;
    [value, (whole * value + plain) * inverse, bend * inverse * inverse]
}
