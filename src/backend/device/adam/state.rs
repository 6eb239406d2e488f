//! Adam's state on the host, and its steps there. `shaders/adam.wgsl` gives the formulas.

use std::ops::ControlFlow;

use bytemuck::{Pod, Zeroable};

use crate::error::Result;

pub(super) const BETA_1: f64 = 0.9;
pub(super) const BETA_2: f64 = 0.999;
const EPSILON: f64 = 1e-8;

/// Mirrors `Step` in `shaders/adam.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    pub rate: f32,
    pub epsilon: f32,
    pub number: u32,
    pub unused: u32,
}

impl Step {
    /// Folds the moments' bias corrections 1 - beta^number into the rate and epsilon.
    pub fn new(number: usize, rate: f64) -> Self {
        let first = 1.0 - BETA_1.powf(number as f64);
        let second = (1.0 - BETA_2.powf(number as f64)).sqrt();
        let (rate, epsilon) = ((rate * second / first) as f32, (EPSILON * second) as f32);
        Self { rate, epsilon, number: number as u32, unused: 0 }
    }
}

/// All that Adam needs to go on.
#[derive(Clone, Debug, PartialEq)]
pub struct AdamState {
    pub steps: usize,
    /// The weights of the least loss so far, and that loss.
    pub best: Vec<f64>,
    pub(super) least: f64,
    pub(super) weights: Vec<f64>,
    /// The running means of the gradient and of its square.
    pub(super) m: Vec<f64>,
    pub(super) v: Vec<f64>,
}

impl AdamState {
    pub fn new(weights: Vec<f64>) -> Self {
        let (best, zeros) = (weights.clone(), vec![0.0; weights.len()]);
        Self { steps: 0, best, least: f64::INFINITY, weights, m: zeros.clone(), v: zeros }
    }

    /// All but the steps and the best weights.
    pub fn numbers(&self) -> Vec<f64> {
        [&self.weights[..], &self.m, &self.v, &[self.least]].concat()
    }

    pub fn from_numbers(steps: usize, best: &[f64], numbers: &[f64]) -> Option<Self> {
        let len = best.len();
        let (&least, rest) = numbers.split_last().filter(|(_, rest)| rest.len() == 3 * len)?;
        let [weights, m, v] = [0, 1, 2].map(|ix| rest[ix * len..][..len].to_vec());
        Some(Self { steps, best: best.to_vec(), least, weights, m, v })
    }

    /// [`super::Adam::run`] for a loss that needs the host at every step. `objective` gives that
    /// loss and its gradient.
    pub fn run(
        &mut self,
        objective: impl Fn(&[f64]) -> Result<(f64, Vec<f64>)>,
        steps: usize,
        rate: impl Fn(usize) -> f64,
        mut observe: impl FnMut(f64) -> ControlFlow<()>,
    ) -> Result<()> {
        while self.steps < steps {
            let Step { rate, epsilon, .. } = Step::new(self.steps + 1, rate(self.steps));
            let (loss, gradient) = objective(&self.weights)?;
            if loss < self.least {
                (self.least, self.best) = (loss, self.weights.clone());
            }
            let moments = self.m.iter_mut().zip(&mut self.v);
            for ((weight, (m, v)), g) in self.weights.iter_mut().zip(moments).zip(gradient) {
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
