//! The hyperparameters that a search may choose.

use serde::{Deserialize, Serialize};

use crate::space::Activation;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    pub depth: [usize; 2],
    pub width: [usize; 2],
    pub rate: [f64; 2],
    pub activations: Vec<Activation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Choice {
    pub depth: usize,
    pub width: usize,
    pub activation: Activation,
    pub rate: f64,
}

/// A point of the unit cube: depth, width, activation, and the logarithm of the rate.
pub(super) type Shares = [f64; 4];

impl Space {
    pub(super) fn choice(&self, [depth, width, activation, rate]: Shares) -> Choice {
        let whole = |[low, high]: [usize; 2], share: f64| {
            (low + (share * (high - low + 1) as f64) as usize).min(high)
        };
        let [slowest, fastest] = self.rate;
        let rate = slowest * (fastest / slowest).powf(rate);
        let rounded = format!("{rate:.2e}").parse().unwrap_or(rate);
        Choice {
            depth: whole(self.depth, depth),
            width: whole(self.width, width),
            activation: self.activations[whole([0, self.activations.len() - 1], activation)],
            rate: rounded.clamp(slowest, fastest),
        }
    }

    pub(super) fn shares(&self, choice: Choice) -> Shares {
        let whole = |[low, high]: [usize; 2], value: usize| {
            (value as f64 + 0.5 - low as f64) / (high - low + 1) as f64
        };
        let activation =
            self.activations.iter().position(|&known| known == choice.activation).unwrap_or(0);
        let rate = (choice.rate / self.rate[0]).ln()
            / (self.rate[1] / self.rate[0]).ln().max(f64::EPSILON);
        [
            whole(self.depth, choice.depth),
            whole(self.width, choice.width),
            whole([0, self.activations.len() - 1], activation),
            rate,
        ]
    }
}

#[test]
fn rounding_keeps_a_rate_within_its_range() {
    let activations = vec![Activation::Sin];
    let space = Space { depth: [2, 2], width: [8, 8], rate: [3.125e-4; 2], activations };
    assert_eq!(space.choice([0.5; 4]).rate, 3.125e-4);
}
