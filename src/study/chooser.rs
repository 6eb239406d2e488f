//! Picks a search's next trial: where a Gaussian process of the scores' logarithms expects the
//! greatest improvement.

use egobox_gp::correlation_models::Matern52Corr;
use egobox_gp::mean_models::ConstantMean;
use egobox_gp::{GpParams, ParamTuning};
use linfa::prelude::{Dataset, Fit};
use ndarray::{Array1, Array2};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::space::{Choice, Space};
use crate::geometry::sobol_4d;
use crate::seed::{self, Purpose};

/// Trials that are spread evenly before the process takes over.
const FIRST_TRIALS: usize = 4;
const CANDIDATES: usize = 2000;
/// Bounds on the inverse length scales, for inputs of unit variance. So few trials would
/// otherwise pass for noise, or for a plane.
const INVERSE_LENGTHS: (f64, f64) = (0.1, 1.0);
/// The variance of one trial's luck, as a share of the process's.
const NOISE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Method {
    Bayesian,
    Random,
}

/// A trial that failed has no score.
pub(super) fn next(
    space: &Space,
    method: Method,
    seed: u64,
    past: &[(Choice, Option<f64>)],
) -> Choice {
    let rng = &mut seed::stream(seed, Purpose::Trial(past.len()));
    if method == Method::Random {
        return space.choice(rng.random());
    }
    let untried = (0..CANDIDATES)
        .map(|_| space.choice(rng.random()))
        .filter(|choice| past.iter().all(|trial| trial.0 != *choice));
    most_promising(space, past, &untried.collect::<Vec<_>>())
        .unwrap_or_else(|| space.choice(sobol_4d(past.len() as u64, seed as u32)))
}

/// `None` while there are too few scores, or if no process fits them.
fn most_promising(
    space: &Space,
    past: &[(Choice, Option<f64>)],
    candidates: &[Choice],
) -> Option<Choice> {
    let scores = || past.iter().filter_map(|trial| trial.1);
    if scores().count() < FIRST_TRIALS || candidates.is_empty() {
        return None;
    }
    // A trial that failed counts as the worst so far.
    let worst = scores().fold(0.0, f64::max);
    let outputs: Array1<f64> =
        past.iter().map(|trial| trial.1.unwrap_or(worst).max(f64::MIN_POSITIVE).ln()).collect();
    let least = outputs.iter().copied().fold(f64::MAX, f64::min);
    let inputs = Array2::from(past.iter().map(|trial| space.shares(trial.0)).collect::<Vec<_>>());
    let settings = GpParams::new(ConstantMean(), Matern52Corr())
        .theta_init(Array1::from_elem(4, 0.3))
        .theta_bounds(Array1::from_elem(4, INVERSE_LENGTHS))
        .noise_ratio(ParamTuning::Fixed(NOISE));
    let process = settings.fit(&Dataset::new(inputs, outputs)).ok()?;
    let (means, variances) = process
        .predict_valvar(&Array2::from(
            candidates.iter().map(|&choice| space.shares(choice)).collect::<Vec<_>>(),
        ))
        .ok()?;
    let gains = means
        .iter()
        .zip(&variances)
        .map(|(mean, variance)| expected_improvement(least - mean, variance.max(1e-12).sqrt()));
    candidates
        .iter()
        .zip(gains)
        .filter(|(_, gain)| gain.is_finite())
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|best| *best.0)
}

/// The mean of max(0, X) for a normal X.
fn expected_improvement(mean: f64, deviation: f64) -> f64 {
    let z = mean / deviation;
    mean * libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0
        + deviation * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt()
}

#[test]
fn the_process_finds_a_smooth_minimum_that_random_trials_miss() {
    use crate::space::Activation::{Sin, Tanh};
    let space =
        Space { depth: [4, 8], width: [20, 48], rate: [1e-4, 1e-2], activations: vec![Sin, Tanh] };
    let excess = |method: Method, seed: u64| {
        let mut past = Vec::new();
        for _ in 0..16 {
            let choice = next(&space, method, seed, &past);
            let [depth, width, activation, rate] = space.shares(choice);
            let excess = 4.0 * (depth - 0.3).powi(2)
                + (width - 0.8).powi(2)
                + 2.0 * (activation - 0.25)
                + 9.0 * (rate - 0.7).powi(2);
            past.push((choice, Some(excess.exp())));
        }
        past.iter().filter_map(|trial| trial.1).fold(f64::MAX, f64::min).ln()
    };
    let [bayesian, random] = [Method::Bayesian, Method::Random]
        .map(|method| (0..6).map(|seed| excess(method, seed)).sum::<f64>());
    assert!(bayesian < random / 2.0, "{bayesian} and {random}");
}
