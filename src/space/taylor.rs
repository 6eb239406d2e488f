//! A function at a point, to second order.

use glam::{DMat3, DVec3};

use crate::formula::Part;

/// Two outputs can hold a complex field.
pub const MAX_OUTPUTS: usize = 2;

/// A function, or an operator, for each output.
pub type Outputs = [Taylor; MAX_OUTPUTS];

/// Whether derivatives are needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Value,
    Full,
}

impl Order {
    pub fn of(parts: &[Part]) -> Self {
        if parts.iter().all(|&part| part == Part::Value) { Order::Value } else { Order::Full }
    }
}

/// It also serves as a linear operator: the factors of another's parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Taylor {
    pub value: f64,
    pub gradient: DVec3,
    /// Symmetric.
    pub hessian: DMat3,
}

impl Default for Taylor {
    fn default() -> Self {
        Self::ZERO
    }
}

impl Taylor {
    pub const ZERO: Self = Self { value: 0.0, gradient: DVec3::ZERO, hessian: DMat3::ZERO };

    /// The operator that picks one part.
    pub fn picking(part: Part) -> Self {
        let mut operator = Self::ZERO;
        operator.add_factor(part, 1.0);
        operator
    }

    pub fn add_factor(&mut self, part: Part, factor: f64) {
        match part {
            Part::Value => self.value += factor,
            Part::First(axis) => self.gradient[axis] += factor,
            Part::Second(a, b) => {
                self.hessian.col_mut(a)[b] += factor / 2.0;
                self.hessian.col_mut(b)[a] += factor / 2.0;
            }
        }
    }

    pub fn part(&self, part: Part) -> f64 {
        match part {
            Part::Value => self.value,
            Part::First(axis) => self.gradient[axis],
            Part::Second(a, b) => self.hessian.col(a)[b],
        }
    }

    /// This operator applied to a function. Derivatives that it does not use may be infinite.
    pub fn apply(&self, function: &Taylor) -> f64 {
        let mut sum = self.value * function.value;
        if self.gradient != DVec3::ZERO {
            sum += self.gradient.dot(function.gradient);
        }
        if self.hessian != DMat3::ZERO {
            sum += (0..3).map(|ix| self.hessian.col(ix).dot(function.hessian.col(ix))).sum::<f64>();
        }
        sum
    }

    pub fn times(self, factor: f64) -> Self {
        Self {
            value: factor * self.value,
            gradient: factor * self.gradient,
            hessian: factor * self.hessian,
        }
    }

    pub fn add_scaled(&mut self, factor: f64, other: &Taylor) {
        self.value += factor * other.value;
        self.gradient += factor * other.gradient;
        self.hessian += factor * other.hessian;
    }
}

impl std::ops::Add for Taylor {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.add_scaled(1.0, &other);
        self
    }
}

/// Leibniz's rule.
impl std::ops::Mul for Taylor {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let [x, y, z] = self.gradient.to_array().map(|slope| slope * other.gradient);
        let outer = DMat3::from_cols(x, y, z);
        Self {
            value: self.value * other.value,
            gradient: self.value * other.gradient + other.value * self.gradient,
            hessian: self.value * other.hessian
                + other.value * self.hessian
                + outer
                + outer.transpose(),
        }
    }
}
