//! Interval arithmetic (Moore, 1966): bounds on each operation's value, from bounds on its
//! arguments. Rounding is to nearest, so a bound may be off by a rounding error.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::op::Op;

/// All numbers from `low` to `high`. Either may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl From<f64> for Interval {
    fn from(value: f64) -> Self {
        Self::hull([value])
    }
}

impl Interval {
    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };
    /// A condition that may be true or false.
    pub const MAYBE: Self = Self { low: 0.0, high: 1.0 };

    /// The least that holds these numbers. A NaN, or no number at all, leaves it unbounded.
    pub fn hull(values: impl IntoIterator<Item = f64>) -> Self {
        let each = values.into_iter().map(|value| match value.is_nan() {
            true => Self::ALL,
            false => Self { low: value, high: value },
        });
        each.reduce(Self::union).unwrap_or(Self::ALL)
    }

    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn width(self) -> f64 {
        if self.low == self.high { 0.0 } else { self.high - self.low }
    }

    fn holds(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Whether it holds `start` + n `period` for some whole n.
    fn holds_one_of(self, start: f64, period: f64) -> bool {
        !self.width().is_finite()
            || ((self.low - start) / period).ceil() <= ((self.high - start) / period).floor()
    }

    /// The image under a function that only rises or only falls.
    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self::hull([self.low, self.high].map(function))
    }

    /// The part on which roots and logarithms have values.
    fn not_negative(self) -> Self {
        self.map(|value| value.max(0.0))
    }

    fn abs(self) -> Self {
        let ends = self.map(f64::abs);
        if self.holds(0.0) { ends.union(0.0.into()) } else { ends }
    }

    /// The image under a function of two numbers that is monotone in each.
    fn corners(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        self.map(|a| function(a, other.low)).union(self.map(|a| function(a, other.high)))
    }

    fn times(self, other: Self) -> Self {
        self.corners(other, |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b })
    }

    fn recip(self) -> Self {
        match (self.low, self.high) {
            (0.0, high) => Self { low: high.recip(), high: f64::INFINITY },
            _ if self.holds(0.0) => Self::ALL,
            _ => self.map(f64::recip),
        }
    }

    fn cos(self) -> Self {
        let ends = self.map(f64::cos);
        Self {
            low: if self.holds_one_of(PI, TAU) { -1.0 } else { ends.low },
            high: if self.holds_one_of(0.0, TAU) { 1.0 } else { ends.high },
        }
    }

    fn pow(self, exponent: Self) -> Self {
        let power = exponent.low;
        if exponent.width() > 0.0 || power.fract() != 0.0 {
            self.not_negative().corners(exponent, f64::powf)
        } else if power < 0.0 {
            self.pow((-power).into()).recip()
        } else {
            let base = if power % 2.0 == 0.0 { self.abs() } else { self };
            base.map(|value| Op::Pow.apply([value, power, 0.0]))
        }
    }

    /// The angle of the points (x, `self`). It jumps on the negative x axis.
    fn atan2(self, x: Self) -> Self {
        match self.low < 0.0 && self.high >= 0.0 && x.low <= 0.0 {
            true => Self { low: -PI, high: PI },
            false => self.corners(x, |y, x| Op::Atan2.apply([y, x, 0.0])),
        }
    }

    /// The image under a function whose slope is at most this large.
    fn by_slope(self, slope: f64, function: impl Fn(f64) -> f64) -> Self {
        let (middle, reach) = (function(self.low.midpoint(self.high)), slope * self.width() / 2.0);
        Self::hull([middle - reach, middle + reach])
    }
}

impl Op {
    /// Bounds on [`Op::apply`].
    pub(super) fn enclose(self, [a, b, c]: [Interval; 3]) -> Interval {
        let unary = |value: f64| self.apply([value, 0.0, 0.0]);
        let binary = |a: f64, b: f64| self.apply([a, b, 0.0]);
        match self {
            Op::Number(bits) => f64::from_bits(bits).into(),
            Op::Derivative(_) | Op::Neg | Op::Sinh | Op::Tanh | Op::Exp => a.map(unary),
            Op::Ln | Op::Log10 | Op::Sqrt => a.not_negative().map(unary),
            Op::Abs | Op::Cosh => a.abs().map(unary),
            Op::Sin => a.map(|angle| angle - FRAC_PI_2).cos(),
            Op::Cos => a.cos(),
            Op::Tan if a.holds_one_of(FRAC_PI_2, PI) => Interval::ALL,
            Op::Tan => a.map(unary),
            // |J_n| and |J_n'| are at most 1.
            Op::BesselJ(_) => a.by_slope(1.0, unary).map(|value| value.clamp(-1.0, 1.0)),
            // 2 Y_n' = Y_n-1 - Y_n+1, and |J_n + i Y_n| falls with x and rises with |n|.
            Op::BesselY(order) => {
                let next = order.abs() + 1;
                a.by_slope(libm::jn(next, a.low).hypot(libm::yn(next, a.low)), unary)
            }
            Op::Add | Op::Sub | Op::Min | Op::Max | Op::Less => a.corners(b, binary),
            Op::Mul => a.times(b),
            Op::Div => a.times(b.recip()),
            Op::Pow => a.pow(b),
            Op::Atan2 => a.atan2(b),
            Op::Within if a.abs().low > b.high => 0.0.into(),
            Op::Within => Interval::MAYBE,
            Op::If if !a.holds(0.0) => b,
            Op::If if a.width() == 0.0 => c,
            Op::If => b.union(c),
            _ => unreachable!("an extent gives the bounds of {self:?}"),
        }
    }
}
