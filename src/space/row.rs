//! A residual row: all that optimisers and kernels know of a problem.

use glam::{DMat3, DVec3};

/// Two outputs can hold a complex field.
pub const MAX_OUTPUTS: usize = 2;

/// A function at a point: its value, its gradient, and A : Hessian for the row's metric A.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Jet {
    pub value: f64,
    pub first: DVec3,
    pub second: f64,
}

impl Jet {
    pub fn dot(&self, other: &Jet) -> f64 {
        self.value * other.value + self.first.dot(other.first) + self.second * other.second
    }
}

/// How much of the jet a row needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Value,
    Full,
}

/// The residual (sum over outputs of `factors` . jet) - `target`, in the network's units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub order: Order,
    pub point: DVec3,
    /// Symmetric. With the identity, a jet's `second` is the Laplacian.
    pub metric: DMat3,
    pub factors: [Jet; MAX_OUTPUTS],
    pub target: f64,
}

impl Row {
    /// The row whose residual is the first output itself.
    pub fn value_at(point: DVec3) -> Self {
        let factors = [Jet { value: 1.0, ..Jet::default() }, Jet::default()];
        Self { order: Order::Value, point, metric: DMat3::ZERO, factors, target: 0.0 }
    }

    /// The row with its residual multiplied by `weight`.
    pub fn times(self, weight: f64) -> Self {
        let scale = |jet: Jet| Jet {
            value: weight * jet.value,
            first: weight * jet.first,
            second: weight * jet.second,
        };
        Self { factors: self.factors.map(scale), target: weight * self.target, ..self }
    }
}
