//! Adam's state on the host, and its steps there.

use std::ops::ControlFlow;

use super::{BETA_1, BETA_2, Step};
use crate::error::Result;

/// All that Adam needs to go on.
#[derive(Clone, Debug, PartialEq)]
pub struct AdamState {
    pub steps: usize,
    /// The weights of the least loss so far, and that loss.
    pub best: Vec<f64>,
    pub(super) least: f64,
    /// The weights, and their two moments.
    pub(super) current: [Vec<f64>; 3],
}

impl AdamState {
    pub fn new(weights: Vec<f64>) -> Self {
        let zeros = vec![0.0; weights.len()];
        Self {
            steps: 0,
            best: weights.clone(),
            least: f64::INFINITY,
            current: [weights, zeros.clone(), zeros],
        }
    }

    /// All but the steps and the best weights.
    pub fn numbers(&self) -> Vec<f64> {
        [self.current.concat(), vec![self.least]].concat()
    }

    pub fn from_numbers(steps: usize, best: &[f64], numbers: &[f64]) -> Option<Self> {
        let (&least, rest) =
            numbers.split_last().filter(|(_, rest)| rest.len() == 3 * best.len())?;
        let current = std::array::from_fn(|ix| rest[ix * best.len()..][..best.len()].to_vec());
        Some(Self { steps, best: best.to_vec(), least, current })
    }

    /// [`super::Adam::run`] for a loss that needs the host at every step. `objective` gives that loss and
    /// its gradient.
    pub fn run(
        &mut self,
        objective: impl Fn(&[f64]) -> Result<(f64, Vec<f64>)>,
        steps: usize,
        rate: impl Fn(usize) -> f64,
        mut observe: impl FnMut(f64) -> ControlFlow<()>,
    ) -> Result<()> {
        while self.steps < steps {
            let ([weights, first, second], Step { rate, epsilon, .. }) =
                (&mut self.current, Step::new(self.steps + 1, rate(self.steps)));
            let (loss, gradient) = objective(weights)?;
            if loss < self.least {
                (self.least, self.best) = (loss, weights.clone());
            }
            for (((weight, m), v), g) in weights.iter_mut().zip(first).zip(second).zip(gradient) {
                (*m, *v) = (BETA_1 * *m + (1.0 - BETA_1) * g, BETA_2 * *v + (1.0 - BETA_2) * g * g);
                *weight -= f64::from(rate) * *m / (v.sqrt() + f64::from(epsilon));
            }
            self.steps += 1;
            if observe(loss).is_break() {
                break;
            }
        }
        Ok(())
    }
}
