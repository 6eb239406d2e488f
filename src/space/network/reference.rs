//! The oracle of the tests and of a device's self-test: a residual and its derivatives by the
//! weights, straight from the maths.
//!
//! It shares no method with the kernels or with `evaluate`. It carries whole Hessians where they
//! carry one contraction, and differentiates forwards with complex steps where they go backwards.

use faer::c64;
use glam::{DMat3, DVec3};
use rand::{Rng, RngExt};

use super::{Activation, Architecture, Jet, Network, Row};
use crate::space::taylor::Order;

/// A derivative is Im f(w + ih) / h, which is exact as h goes to 0.
const STEP: f64 = 1e-40;

#[derive(Clone, Copy, Default)]
struct Taylor {
    value: c64,
    gradient: [c64; 3],
    hessian: [[c64; 3]; 3],
}

fn outputs(architecture: Architecture, weights: &[c64], point: DVec3) -> Vec<Taylor> {
    let coordinate = |axis: usize| Taylor {
        value: point[axis].into(),
        gradient: std::array::from_fn(|other| f64::from(other == axis).into()),
        ..Taylor::default()
    };
    let mut below: Vec<Taylor> = (0..architecture.dims).map(coordinate).collect();
    for (ix, layer) in architecture.layers().enumerate() {
        let neuron = |neuron: usize| {
            let mut z = Taylor { value: weights[layer.bias(neuron)], ..Taylor::default() };
            for (input, h) in below.iter().enumerate() {
                let weight = weights[layer.weight(neuron, input)];
                z.value += weight * h.value;
                for a in 0..3 {
                    z.gradient[a] += weight * h.gradient[a];
                    (0..3).for_each(|b| z.hessian[a][b] += weight * h.hessian[a][b]);
                }
            }
            if ix == architecture.depth { z } else { activate(architecture.activation, z) }
        };
        below = (0..layer.neurons).map(neuron).collect();
    }
    below
}

fn activate(activation: Activation, z: Taylor) -> Taylor {
    let (value, derivative, curvature) = match activation {
        Activation::Sin => (z.value.sin(), z.value.cos(), -z.value.sin()),
        Activation::Tanh => {
            let (sinh, cosh) = (z.value.sinh(), z.value.cosh());
            (sinh / cosh, cosh.powi(-2), -2.0 * sinh / cosh.powi(3))
        }
    };
    let second = |a: usize, b: usize| {
        derivative * z.hessian[a][b] + curvature * z.gradient[a] * z.gradient[b]
    };
    Taylor {
        value,
        gradient: z.gradient.map(|component| derivative * component),
        hessian: std::array::from_fn(|a| std::array::from_fn(|b| second(a, b))),
    }
}

fn complex_residual(architecture: Architecture, weights: &[c64], row: &Row) -> c64 {
    let mut sum = c64::from(-row.target);
    for (u, factors) in outputs(architecture, weights, row.point).iter().zip(row.factors) {
        sum += factors.value * u.value;
        for a in 0..3 {
            sum += factors.first[a] * u.gradient[a];
            (0..3).for_each(|b| sum += factors.second * row.metric.col(a)[b] * u.hessian[a][b]);
        }
    }
    sum
}

/// The residual, and its derivative along a direction in the weights.
pub fn along(network: &Network, row: &Row, direction: &[f64]) -> (f64, f64) {
    let weights =
        network.weights.iter().zip(direction).map(|(&weight, part)| c64::new(weight, STEP * part));
    let residual = complex_residual(network.architecture, &weights.collect::<Vec<_>>(), row);
    (residual.re, residual.im / STEP)
}

#[cfg(test)]
pub fn residual(network: &Network, row: &Row) -> f64 {
    along(network, row, &vec![0.0; network.weights.len()]).0
}

/// The residual's derivative by the weight number `ix`.
#[cfg(test)]
pub fn derivative(network: &Network, row: &Row, ix: usize) -> f64 {
    let mut direction = vec![0.0; network.weights.len()];
    direction[ix] = 1.0;
    along(network, row, &direction).1
}

/// A network with no weight at zero, and every weight exact in f32.
pub fn random_network(architecture: Architecture, rng: &mut impl Rng) -> Network {
    let mut network = Network::uniform(architecture, DVec3::splat(2.0), rng);
    network.scale_output(10.0);
    let reach = 0.05_f32.min(1.0 / architecture.width as f32);
    for weight in &mut network.weights {
        *weight = f64::from(*weight as f32 + rng.random_range(-reach..reach));
    }
    network
}

/// A row in which every entry that the architecture and the order allow is in use.
pub fn random_row(architecture: Architecture, order: Order, rng: &mut impl Rng) -> Row {
    let used = DVec3::new(1.0, 1.0, f64::from(architecture.dims == 3));
    let mut vector =
        || used * DVec3::from_array(std::array::from_fn(|_| rng.random_range(-1.0..1.0)));
    let full = f64::from(order == Order::Full);
    let square = DMat3::from_cols(vector(), vector(), used.z * vector());
    let factors = std::array::from_fn(|output| match output < architecture.outputs {
        true => Jet { value: vector().x, first: full * vector(), second: full * vector().x },
        false => Jet::default(),
    });
    Row {
        order,
        point: vector(),
        metric: full * (square + square.transpose()),
        factors,
        target: vector().x,
    }
}
