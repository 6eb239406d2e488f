//! Fixed functions that are added to a network, each with an amplitude that is trained. They
//! carry what a network learns badly: the field at corners, at edges, round holes and at point
//! sources.

mod number;
mod spherical;

use std::fmt;

use glam::{DMat3, DVec3};
use num_complex::Complex64 as C;
use serde::{Deserialize, Deserializer, Serialize};

pub(super) use number::Expansion;
use number::Number;

use crate::space::taylor::Taylor;

/// Functions of the complex number z = `axes[0]` dx + `axes[1]` dy, for the offset from `center`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    #[serde(deserialize_with = "point")]
    pub center: DVec3,
    pub axes: [C; 2],
    pub family: Family,
}

/// Model format 2 has no z.
fn point<'de, D: Deserializer<'de>>(from: D) -> Result<DVec3, D::Error> {
    Vec::deserialize(from)
        .map(|all| [0, 1, 2].map(|axis| all.get(axis).copied().unwrap_or(0.0)).into())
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
    /// Y_n(`wavenumber` |z|) (z / |z|)^n / `sizes[n]`, from n = 0 up. The first is real.
    Waves { wavenumber: f64, sizes: Vec<f64> },
    /// z^a conj(z)^b ln |z| for 1 <= a + b <= `degree` and b <= a. With a = b it is real.
    Source { degree: u8 },
    /// In space, with z across this `axis`: the `powers` of a corner, each times (s / `length`)^j for
    /// the offset s along the axis and j up to `degree`.
    Edge { axis: usize, length: f64, powers: Vec<f64>, degree: u8 },
    /// In space: the real multipoles of a ball of radius 1 / |`axes[0]`|, which is the unit of length.
    Ball { wavenumber: f64, orders: u8 },
}

impl Family {
    /// Waves up to this order. Where |z| = 1, those that radiate have about size 1, and each
    /// higher order less, as in the field of sources within |z| = `FADE`.
    pub fn waves(wavenumber: f64, orders: usize) -> Self {
        const FADE: f64 = 0.6;
        let size = |order: i32| {
            let size = libm::jn(order, wavenumber).hypot(libm::yn(order, wavenumber));
            (size / FADE.powf((f64::from(order) - wavenumber).max(0.0))).min(f64::MAX)
        };
        Self::Waves { wavenumber, sizes: (0..=orders as i32).map(size).collect() }
    }
}

impl Terms {
    /// The terms of a pole shape the field out to this |z|.
    pub const REACH: f64 = 1.5;

    pub fn constant(value: f64) -> Self {
        Self { center: DVec3::ZERO, axes: [C::ZERO; 2], family: Family::Constant(value) }
    }

    /// Whether it has no more functions than a run could give it, beside the length of its lists.
    pub fn is_sound(&self) -> bool {
        const MOST: u8 = 16;
        match self.family {
            Family::Corner { ref powers, .. } => powers.iter().all(|it| it.1 <= MOST),
            Family::Source { degree: most }
            | Family::Edge { degree: most, .. }
            | Family::Ball { orders: most, .. } => most <= MOST,
            _ => true,
        }
    }

    pub fn count(&self) -> usize {
        let mut count = 0;
        self.each::<C>(DVec3::ONE, |_| count += 1);
        count
    }

    /// The same, but that a hole has this many orders beyond those that radiate.
    pub fn with_orders(&self, orders: usize) -> Self {
        let family = match self.family {
            Family::Hole { .. } => Family::Hole { orders: orders as u8 },
            Family::Waves { wavenumber, .. } => {
                Family::waves(wavenumber, orders + (wavenumber as usize).min(orders))
            }
            Family::Ball { wavenumber, .. } => {
                Family::Ball { wavenumber, orders: orders.div_ceil(2).min(8) as u8 }
            }
            _ => return self.clone(),
        };
        Self { family, ..*self }
    }

    /// The least distance at which |z| is 1. For a hole that is its radius.
    pub fn unit(&self) -> f64 {
        self.axes[0].norm().max(self.axes[1].norm()).recip()
    }

    pub fn is_pole(&self) -> bool {
        matches!(self.family, Family::Hole { .. } | Family::Waves { .. } | Family::Ball { .. })
    }

    /// Whether they solve an equation that has waves.
    pub fn are_waves(&self) -> bool {
        matches!(self.family, Family::Waves { wavenumber, .. } | Family::Ball { wavenumber, .. } if wavenumber > 0.0)
    }

    /// Whether the point is within [`Terms::REACH`].
    pub fn reaches(&self, point: DVec3) -> bool {
        self.z(point).norm_sqr() < Self::REACH * Self::REACH
    }

    /// Brings the axes across an edge into the places of x and y.
    fn turn(&self) -> DMat3 {
        let Family::Edge { axis, .. } = self.family else { return DMat3::IDENTITY };
        let [x, y, z] = [5, 3, 4].map(|it| DVec3::AXES[(it - axis % 3) % 3]);
        DMat3::from_cols(x, y, z)
    }

    /// The point as the complex number z. At the centre itself, the terms get their limits along
    /// the positive axis.
    fn z(&self, point: DVec3) -> C {
        let offset = self.turn() * (point - self.center);
        let z = self.axes[0] * offset.x + self.axes[1] * offset.y;
        if z == C::ZERO { 1e-60.into() } else { z }
    }

    /// Hands each term at the point to `emit`.
    pub(super) fn each<N: Number>(&self, point: DVec3, mut emit: impl FnMut(N::Real)) {
        let z = N::linear(self.z(point), self.axes);
        if let Family::Ball { wavenumber, orders } = self.family {
            return spherical::multipoles(
                point - self.center,
                self.unit(),
                wavenumber,
                orders,
                |it| emit(N::narrowed(it)),
            );
        } else if let Family::Edge { axis, length, ref powers, degree } = self.family {
            let (turn, gradient, log) =
                (self.turn(), DVec3::AXES[axis % 3] / length, z.log().value());
            let along =
                Taylor { value: gradient.dot(point - self.center), gradient, ..Taylor::ZERO };
            for term in powers.iter().map(|&exponent| z.compose(power(z.value(), log, exponent))) {
                for Taylor { value, gradient, hessian } in
                    [term.real(|it| it.re), term.real(|it| it.im)].map(N::widened)
                {
                    let term = Taylor {
                        value,
                        gradient: turn.transpose() * gradient,
                        hessian: turn.transpose() * hessian * turn,
                    };
                    let all = std::iter::successors(Some(term), |&term| Some(term * along));
                    all.take(1 + usize::from(degree)).for_each(|it| emit(N::narrowed(it)));
                }
            }
            return;
        }
        let mut parts = |term: N, [re, im]: [bool; 2]| {
            if re {
                emit(term.real(|part| part.re));
            }
            if im {
                emit(term.real(|part| part.im));
            }
        };
        match self.family {
            Family::Edge { .. } | Family::Ball { .. } => {}
            Family::Constant(value) => parts(N::linear(value.into(), [C::ZERO; 2]), [true, false]),
            Family::Corner { bend, ref powers } => {
                let damp = (1.0 + bend * z.value()).inv();
                let w =
                    z.compose([z.value() * damp, damp * damp, -2.0 * bend * damp * damp * damp]);
                let log = w.log();
                for same in powers.chunk_by(|a, b| a.0 == b.0) {
                    let exponent = same[0].0;
                    let term = if exponent == 0.0 {
                        log
                    } else {
                        w.compose(power(w.value(), log.value(), exponent))
                    };
                    for &(_, count) in same {
                        parts(term.times_conjugates(w, count), [exponent != 0.0, true]);
                    }
                }
            }
            Family::Hole { orders } => {
                parts(z.log(), [true, false]);
                let inverse = z.value().inv();
                let mut term = C::ONE;
                for order in (1..=orders).map(f64::from) {
                    term *= inverse;
                    let slope = -order * term * inverse;
                    parts(z.compose([term, slope, -(order + 1.0) * slope * inverse]), [true; 2]);
                }
            }
            Family::Waves { wavenumber, ref sizes } => {
                for (order, (wave, size)) in cylindrical(z, wavenumber).zip(sizes).enumerate() {
                    parts(wave.each(|part| part / size), [true, order > 0]);
                }
            }
            Family::Source { degree } => {
                let mut term = z.log().each(|part| part.re.into());
                for a in 1..=degree {
                    term = term * z;
                    for b in 0..=a.min(degree - a) {
                        parts(term.times_conjugates(z, b), [true, b < a]);
                    }
                }
            }
        }
    }
}

impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let dims =
            2 + usize::from(matches!(self.family, Family::Edge { .. } | Family::Ball { .. }));
        write!(f, "{} at {}, ", self.count(), crate::error::shown(self.center, dims))?;
        match &self.family {
            Family::Constant(_) => f.write_str("a level"),
            Family::Corner { powers, .. } => {
                let lowest = powers.first().map_or(0.0, |first| first.0);
                write!(f, "a corner with powers from {lowest:.4}")
            }
            Family::Edge { .. } => f.write_str("an edge"),
            Family::Hole { .. } | Family::Waves { .. } | Family::Ball { .. } => {
                f.write_str("a hole")
            }
            Family::Source { .. } => f.write_str("a point source"),
        }
    }
}

/// Y_n(k |z|) (z / |z|)^n from n = 0 up, by the recurrence, which is stable for Y.
fn cylindrical<N: Number>(z: N, k: f64) -> impl Iterator<Item = N> {
    let square = z.times_conjugates(z, 1);
    let r = square.value().re.sqrt();
    let radius = square.compose([r, 0.5 / r, -0.25 / r.powi(3)].map(C::from));
    let turn = z * radius.compose([r.recip(), -r.powi(-2), 2.0 / r.powi(3)].map(C::from));
    let (mut last, mut bessel) = (-libm::y1(k * r), libm::y0(k * r));
    let mut turned = N::linear(C::ONE, [C::ZERO; 2]);
    (0..).map(move |order| {
        let rate = f64::from(order) / r;
        let slope = k * last - rate * bessel;
        let bend = (rate * rate - k * k) * bessel - slope / r;
        let wave = radius.compose([bessel, slope, bend].map(C::from)) * turned;
        (last, bessel, turned) = (bessel, 2.0 * rate / k * bessel - last, turned * turn);
        wave
    })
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
