//! Starting values.

use std::f64::consts::PI;

use glam::DVec3;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use serde::Deserialize;

use super::{Activation, Architecture, Network};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Init {
    /// See [`Network::uniform`].
    #[default]
    Auto,
    /// Normal weights of variance 2 / (inputs + neurons), and zero biases.
    Glorot,
    /// The same, with weights beyond two deviations drawn again.
    TruncatedGlorot,
}

impl Network {
    /// No weight is more than `cut` deviations from zero.
    pub fn glorot(architecture: Architecture, cut: f64, rng: &mut impl Rng) -> Self {
        let mut network = Self::zeros(architecture);
        for layer in architecture.layers() {
            let deviation = (2.0 / (layer.inputs + layer.neurons) as f64).sqrt();
            let matrix = &mut network.weights[layer.start..layer.bias(0)];
            let draws = std::iter::repeat_with(|| rng.sample::<f64, _>(StandardNormal));
            let kept = draws.filter(|draw| draw.abs() <= cut);
            matrix.iter_mut().zip(kept).for_each(|(weight, draw)| *weight = deviation * draw);
        }
        network
    }

    /// A start for inputs in [-1, 1]. The first layer's weights are uniform within `reach` on
    /// each axis, later layers nearly keep the variance, and the output starts small.
    pub fn uniform(architecture: Architecture, reach: DVec3, rng: &mut impl Rng) -> Self {
        let mut network = Self::zeros(architecture);
        let mut uniform = |limit: f64| limit * rng.random_range(-1.0..1.0);
        for (ix, layer) in architecture.layers().enumerate() {
            for neuron in 0..layer.neurons {
                for input in 0..layer.inputs {
                    let limit =
                        if ix == 0 { reach[input] } else { (2.0 / layer.inputs as f64).sqrt() };
                    network.weights[layer.weight(neuron, input)] = uniform(limit);
                }
                network.weights[layer.bias(neuron)] = uniform(match architecture.activation {
                    _ if ix == architecture.depth => 0.0,
                    Activation::Sin if ix == 0 => PI,
                    Activation::Tanh if ix == 0 => reach.max_element(),
                    _ => 1.0,
                });
            }
        }
        network.scale_output(0.1);
        network
    }
}
