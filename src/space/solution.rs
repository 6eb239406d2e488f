//! All that training seeks, and its parameters as one vector.

use std::ops::Range;

use super::{Architecture, Patch};

/// An unknown real number. Its parameter is `value` / `scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Constant {
    pub value: f64,
    pub scale: f64,
    pub range: [f64; 2],
}

/// The parameters are each patch's weights and amplitudes, and then the constants.
#[derive(Clone, Debug, PartialEq)]
pub struct Solution {
    /// u on each side, then each unknown field.
    pub patches: Vec<Patch>,
    pub sides: usize,
    pub constants: Vec<Constant>,
}

impl Solution {
    /// Where a patch's parameters start. One past the last patch, the constants do.
    pub fn start(&self, patch: usize) -> usize {
        self.patches[..patch].iter().map(Patch::parameters).sum()
    }

    pub fn constant_range(&self) -> Range<usize> {
        let start = self.start(self.patches.len());
        start..start + self.constants.len()
    }

    pub fn count(&self) -> usize {
        self.constant_range().end
    }

    /// The network with the most weights.
    pub fn largest(&self) -> Architecture {
        let all = self.patches[..self.sides].iter().map(|patch| patch.network.architecture);
        all.max_by_key(Architecture::parameters).expect("there is a side")
    }

    pub fn is_complex(&self) -> bool {
        self.patches[0].is_complex()
    }

    pub fn parameters(&self) -> Vec<f64> {
        let constants = self.constants.iter().map(|constant| constant.value / constant.scale);
        let patches = self.patches.iter();
        let trained =
            patches.flat_map(|patch| patch.network.weights.iter().chain(&patch.amplitudes));
        trained.copied().chain(constants).collect()
    }

    /// The solution with other parameters. Constants stay within their ranges.
    pub fn with(&self, parameters: &[f64]) -> Self {
        let (mut solution, mut parameters) = (self.clone(), parameters.iter());
        for patch in &mut solution.patches {
            let slots = patch.network.weights.iter_mut().chain(&mut patch.amplitudes);
            slots.zip(&mut parameters).for_each(|(slot, parameter)| *slot = *parameter);
        }
        for (constant, parameter) in solution.constants.iter_mut().zip(parameters) {
            constant.value =
                (constant.scale * parameter).clamp(constant.range[0], constant.range[1]);
        }
        solution
    }
}
