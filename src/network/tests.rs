//! Finite differences check the reference, and the reference checks the host's evaluation.

mod added;

use glam::DVec3;

use super::{Activation, Architecture, Network, Order, Row, reference};
use crate::seed;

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
            let terms = values
                .iter()
                .enumerate()
                .map(|(input, value)| network.weights[layer.weight(neuron, input)] * value);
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
    const H: f64 = 1e-4;
    for (network, rows) in cases() {
        for row in &rows {
            let mut expected = -row.target;
            for (output, factors) in
                row.factors.iter().enumerate().take(network.architecture.outputs)
            {
                let u = |shift: DVec3| plain_value(&network, row.point + H * shift, output);
                expected += factors.value * u(DVec3::ZERO);
                for (i, a) in DVec3::AXES.into_iter().enumerate() {
                    expected += factors.first[i] * (u(a) - u(-a)) / (2.0 * H);
                    for (j, b) in DVec3::AXES.into_iter().enumerate() {
                        let mixed = (u(a + b) - u(a - b) - u(b - a) + u(-a - b)) / (4.0 * H * H);
                        expected += factors.second * row.metric.col(i)[j] * mixed;
                    }
                }
            }
            let found = reference::residual(&network, row);
            assert!((found - expected).abs() < 1e-5, "{found} against {expected}");
        }
    }
}

#[test]
fn the_reference_slopes_match_differences_in_the_weights() {
    const H: f64 = 1e-6;
    for (network, rows) in cases() {
        for (row, ix) in rows
            .iter()
            .step_by(20)
            .flat_map(|row| (0..network.weights.len()).map(move |ix| (row, ix)))
        {
            let shifted = |by: f64| {
                let mut network = network.clone();
                network.weights[ix] += by;
                reference::residual(&network, row)
            };
            let expected = (shifted(H) - shifted(-H)) / (2.0 * H);
            assert!((reference::slope(&network, row, ix) - expected).abs() < 1e-7);
        }
    }
}

#[test]
fn the_host_matches_the_reference() {
    for (network, rows) in cases() {
        let (residuals, features) = (network.residuals(&rows), network.features(&rows, 0));
        let last = network.architecture.layer(network.architecture.depth);
        for (ix, row) in rows.iter().enumerate() {
            assert!((residuals[ix] - reference::residual(&network, row)).abs() < 1e-13);
            assert!(
                (features[(2, ix)] - reference::slope(&network, row, last.weight(0, 2))).abs()
                    < 1e-13
            );
        }
    }
}

#[test]
fn the_hosts_slopes_match_the_reference() {
    for (network, rows) in cases() {
        let rows: Vec<Row> = rows[..5].iter().map(|row| Row::value_at(row.point)).collect();
        let slopes = network.slopes(&rows.iter().map(|row| row.point).collect::<Vec<_>>(), 0);
        for (ix, weight) in (0..rows.len())
            .flat_map(|ix| (0..network.weights.len()).map(move |weight| (ix, weight)))
        {
            assert!(
                (slopes[(ix, weight)] - reference::slope(&network, &rows[ix], weight)).abs()
                    < 1e-13
            );
        }
    }
}

#[test]
fn widening_keeps_the_function() {
    for (network, rows) in cases() {
        let wider = Architecture { width: 9, ..network.architecture };
        let wider = network.widened(reference::random_network(
            wider,
            &mut seed::stream(9, seed::Purpose::Weights),
        ));
        for (before, after) in network.residuals(&rows).into_iter().zip(wider.residuals(&rows)) {
            assert!((before - after).abs() < 1e-13);
        }
    }
}

#[test]
fn the_papers_network_has_1897_parameters() {
    let architecture =
        Architecture { dims: 2, outputs: 1, depth: 4, width: 24, activation: Activation::Sin };
    assert_eq!(architecture.parameters(), 1897);
}
