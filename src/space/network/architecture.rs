//! The shape of a network, and where each weight sits.

use std::ops::DerefMut;

use serde::{Deserialize, Serialize};

use super::Activation;

/// A fully connected network with `depth` hidden layers of `width` neurons and a linear output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Architecture {
    pub dims: usize,
    pub outputs: usize,
    pub depth: usize,
    pub width: usize,
    pub activation: Activation,
}

/// One affine map within a network's weights: a matrix, a row a neuron, then the biases.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub inputs: usize,
    pub neurons: usize,
    pub start: usize,
}

impl Layer {
    pub fn weight(&self, neuron: usize, input: usize) -> usize {
        self.start + neuron * self.inputs + input
    }

    pub fn bias(&self, neuron: usize) -> usize {
        self.start + self.neurons * self.inputs + neuron
    }

    pub fn end(&self) -> usize {
        self.bias(self.neurons)
    }
}

impl Architecture {
    /// The hidden layers are 0 to `depth` - 1, and the output layer is number `depth`.
    pub fn layer(&self, ix: usize) -> Layer {
        let first = (self.dims + 1) * self.width;
        Layer {
            inputs: if ix == 0 { self.dims } else { self.width },
            neurons: if ix == self.depth { self.outputs } else { self.width },
            start: if ix == 0 { 0 } else { first + (ix - 1) * (self.width + 1) * self.width },
        }
    }

    pub fn layers(self) -> impl Iterator<Item = Layer> {
        (0..=self.depth).map(move |ix| self.layer(ix))
    }

    pub fn parameters(&self) -> usize {
        self.layer(self.depth).end()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Network<W = Vec<f64>> {
    pub architecture: Architecture,
    pub weights: W,
}

impl Network {
    pub fn zeros(architecture: Architecture) -> Self {
        Self { architecture, weights: vec![0.0; architecture.parameters()] }
    }
}

impl<W: DerefMut<Target = [f64]>> Network<W> {
    pub fn scale_output(&mut self, factor: f64) {
        let start = self.architecture.layer(self.architecture.depth).start;
        self.weights[start..].iter_mut().for_each(|weight| *weight *= factor);
    }
}
