//! A residual row: all that the kernels of a network know of a problem.

use glam::{DMat3, DVec3};

use crate::space::frame::Frame;
use crate::space::taylor::{MAX_OUTPUTS, Order, Outputs};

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
    /// The row that applies an operator to each output. One of them at most has a second order.
    pub fn new(frame: &Frame, point: DVec3, operators: &Outputs, order: Order) -> Self {
        let inverse = DMat3::from_diagonal(frame.half.recip());
        let metrics = operators.map(|operator| inverse * operator.hessian * inverse);
        let sizes = metrics.map(|metric| {
            (metric.to_cols_array().iter().map(|entry| entry * entry).sum::<f64>() / 2.0).sqrt()
        });
        let jet = |ix: usize| Jet {
            value: operators[ix].value,
            first: operators[ix].gradient / frame.half,
            second: sizes[ix],
        };
        let size = sizes[0] + sizes[1];
        let metric = if size > 0.0 { (metrics[0] + metrics[1]) / size } else { DMat3::ZERO };
        let (point, factors) = (frame.to_local(point), std::array::from_fn(jet));
        Self { order, point, metric, factors, target: 0.0 }.times(frame.scale)
    }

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
