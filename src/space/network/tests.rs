//! Finite differences check the reference, and the reference checks the host's evaluation.

use glam::DVec3;

use super::{Activation, Architecture, Network, Row, reference};
use crate::seed;
use crate::space::tests::{assert_near, differences};
use crate::space::{Order, Taylor};

fn cases() -> impl Iterator<Item = (Network, Vec<Row>)> {
    let shapes = [
        (2, 1, 1, 3, Activation::Sin),
        (2, 1, 3, 5, Activation::Tanh),
        (3, 2, 2, 4, Activation::Sin),
    ];
    shapes.into_iter().map(|(dims, outputs, depth, width, activation)| {
        let architecture = Architecture { dims, outputs, depth, width, activation };
        let rng = &mut seed::stream(depth as u64, seed::Purpose::Weights);
        let order = |ix| if ix < 40 { Order::Full } else { Order::Value };
        let rows = (0..100).map(|ix| reference::random_row(architecture, order(ix), rng)).collect();
        (reference::random_network(architecture, rng), rows)
    })
}

/// An output, from nothing but the definition of a network.
fn plain_value(network: &Network, point: DVec3, output: usize) -> f64 {
    let Architecture { dims, depth, activation, .. } = network.architecture;
    let mut values = point.to_array()[..dims].to_vec();
    for (ix, layer) in network.architecture.layers().enumerate() {
        let neuron = |neuron: usize| {
            let weights = &network.weights[layer.weight(neuron, 0)..];
            let terms = weights.iter().zip(&values).map(|(weight, value)| weight * value);
            let sum = terms.sum::<f64>() + network.weights[layer.bias(neuron)];
            match activation {
                _ if ix == depth => sum,
                Activation::Sin => sum.sin(),
                Activation::Tanh => sum.tanh(),
            }
        };
        values = (0..layer.neurons).map(neuron).collect();
    }
    values[output]
}

#[test]
fn the_reference_residual_matches_differences_in_space() {
    for (network, rows) in cases() {
        for row in &rows {
            let mut expected = -row.target;
            for (output, jet) in row.factors[..network.architecture.outputs].iter().enumerate() {
                let hessian = jet.second * row.metric;
                let operator = Taylor { value: jet.value, gradient: jet.first, hessian };
                let u = differences(|point| plain_value(&network, point, output), row.point);
                expected += operator.apply(&u);
            }
            assert_near(reference::residual(&network, row), expected, 1e-5);
        }
    }
}

#[test]
fn the_reference_slopes_match_differences_in_the_weights() {
    const H: f64 = 1e-6;
    for (network, rows) in cases() {
        for row in rows.iter().step_by(20) {
            for ix in 0..network.weights.len() {
                let shifted = |by: f64| {
                    let mut network = network.clone();
                    network.weights[ix] += by;
                    reference::residual(&network, row)
                };
                let expected = (shifted(H) - shifted(-H)) / (2.0 * H);
                assert_near(reference::derivative(&network, row, ix), expected, 1e-7);
            }
        }
    }
}

#[test]
fn the_host_matches_the_reference() {
    for (network, rows) in cases() {
        let residuals = network.residuals(&rows);
        for (ix, row) in rows.iter().enumerate() {
            assert_near(residuals[ix], reference::residual(&network, row), 1e-13);
        }
    }
}

#[test]
fn the_hosts_slopes_match_the_reference() {
    for (network, rows) in cases() {
        let points: Vec<DVec3> = rows[..5].iter().map(|row| row.point).collect();
        let derivatives = network.value_jacobian(&points, 0);
        for (ix, &point) in points.iter().enumerate() {
            for weight in 0..network.weights.len() {
                let expected = reference::derivative(&network, &Row::value_at(point), weight);
                assert_near(derivatives[(ix, weight)], expected, 1e-13);
            }
        }
    }
}

#[test]
fn the_papers_network_has_1897_parameters() {
    let architecture =
        Architecture { dims: 2, outputs: 1, depth: 4, width: 24, activation: Activation::Sin };
    assert_eq!(architecture.parameters(), 1897);
}
