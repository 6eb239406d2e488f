//! BFGS and L-BFGS with a line search for the strong Wolfe conditions (Nocedal and Wright, Numerical
//! Optimization, 2006, algorithms 6.1, 7.4, 3.5 and 3.6). Where losses differ by less than their
//! rounding it goes by the slopes alone, as Hager and Zhang's approximate conditions do.

use std::collections::VecDeque;

use faer::linalg::matmul::matmul;
use faer::{Accum, Col, Mat, Par};

use crate::error::Result;

/// The line search's length is SciPy's and DeepXDE's.
const MOST_TRIALS: usize = 50;
const DECREASE: f64 = 1e-4;
const CURVATURE: f64 = 0.9;
/// Losses from f32 residuals that differ by less than this share cannot be ordered.
const ROUNDING: f64 = 1e-4;
/// Iterations without a new least loss after which there will be none.
const PATIENCE: usize = 50;

/// The loss and its gradient at some weights.
pub trait Objective: Fn(&[f64]) -> Result<(f64, Vec<f64>)> {}
impl<F: Fn(&[f64]) -> Result<(f64, Vec<f64>)>> Objective for F {}

#[derive(Clone)]
struct Point {
    weights: Col<f64>,
    loss: f64,
    gradient: Col<f64>,
}

/// A point of a line search: how far along the direction it is, and the loss's slope there.
#[derive(Clone)]
struct Trial {
    length: f64,
    slope: f64,
    point: Point,
}

pub struct QuasiNewton<F> {
    objective: F,
    point: Point,
    best: Point,
    since_best: usize,
    curvature: Curvature,
}

/// What the steps so far have shown of the inverse Hessian.
pub enum Curvature {
    /// The last `memory` changes of the weights and of the gradient, newest last.
    Limited {
        memory: usize,
        pairs: VecDeque<(Col<f64>, Col<f64>)>,
    },
    Dense(Option<Mat<f64>>),
}

impl Curvature {
    pub fn limited(memory: usize) -> Self {
        Curvature::Limited { memory, pairs: VecDeque::new() }
    }

    /// Returns whether it knew anything.
    fn forget(&mut self) -> bool {
        match self {
            Curvature::Limited { pairs, .. } => !std::mem::take(pairs).is_empty(),
            Curvature::Dense(inverse) => inverse.take().is_some(),
        }
    }

    fn learn(&mut self, step: Col<f64>, change: Col<f64>) {
        let product = dot(&step, &change);
        match self {
            _ if product <= 0.0 || product.is_nan() => {}
            Curvature::Limited { memory, pairs } => {
                pairs.push_back((step, change));
                pairs.drain(..pairs.len().saturating_sub(*memory));
            }
            Curvature::Dense(inverse) => {
                let inverse =
                    inverse.get_or_insert_with(|| Mat::identity(step.nrows(), step.nrows()));
                // H += (s v' + v s') / s.y, with v = (1 + y.Hy / s.y) s / 2 - Hy.
                let pushed = &*inverse * &change;
                let other = (0.5 + 0.5 * dot(&change, &pushed) / product) * &step - pushed;
                let pair = |columns: [&Col<f64>; 2]| {
                    Mat::from_fn(step.nrows(), 2, |row, ix| columns[ix][row])
                };
                let (left, right) = (pair([&step, &other]), pair([&other, &step]));
                matmul(inverse, Accum::Add, left, right.transpose(), product.recip(), Par::Seq);
            }
        }
    }

    fn direction(&self, gradient: &Col<f64>) -> Col<f64> {
        let pairs = match self {
            Curvature::Dense(Some(inverse)) => return -(inverse * gradient),
            Curvature::Limited { pairs, .. } if !pairs.is_empty() => pairs,
            _ => return -gradient * gradient.norm_l2().recip().min(1.0),
        };
        let (mut direction, mut shares) = (-gradient, Vec::new());
        for (step, change) in pairs.iter().rev() {
            let share = dot(step, &direction) / dot(step, change);
            direction -= share * change;
            shares.push(share);
        }
        let (step, change) = &pairs[pairs.len() - 1];
        direction *= dot(step, change) / dot(change, change);
        for ((step, change), share) in pairs.iter().zip(shares.into_iter().rev()) {
            direction += (share - dot(change, &direction) / dot(step, change)) * step;
        }
        direction
    }
}

fn dot(a: &Col<f64>, b: &Col<f64>) -> f64 {
    a.transpose() * b
}

fn evaluate(objective: &impl Objective, weights: Col<f64>) -> Result<Point> {
    let (loss, gradient) = objective(&weights.iter().copied().collect::<Vec<_>>())?;
    let gradient: Col<f64> = gradient.into_iter().collect();
    let finite =
        loss.is_finite() && gradient.is_all_finite() && (weights.norm_max() as f32).is_finite();
    Ok(Point { weights, loss: if finite { loss } else { f64::INFINITY }, gradient })
}

impl<F: Objective> QuasiNewton<F> {
    pub fn new(objective: F, weights: &[f64], curvature: Curvature) -> Result<Self> {
        let point = evaluate(&objective, weights.iter().copied().collect())?;
        Ok(Self { objective, best: point.clone(), since_best: 0, point, curvature })
    }

    pub fn loss(&self) -> f64 {
        self.point.loss
    }

    /// Those of the least loss so far.
    pub fn weights(&self) -> Vec<f64> {
        self.best.weights.iter().copied().collect()
    }

    /// One iteration. Returns false once the loss no longer falls.
    pub fn step(&mut self) -> Result<bool> {
        let Some(next) = self.search(&self.curvature.direction(&self.point.gradient))? else {
            return if self.curvature.forget() { self.step() } else { Ok(false) };
        };
        self.curvature
            .learn(&next.weights - &self.point.weights, &next.gradient - &self.point.gradient);
        self.since_best += 1;
        if next.loss < self.best.loss {
            (self.best, self.since_best) = (next.clone(), 0);
        }
        self.point = next;
        Ok(self.since_best < PATIENCE)
    }

    /// A point that meets both conditions, or failing that the lowest found, if it is lower.
    fn search(&self, direction: &Col<f64>) -> Result<Option<Point>> {
        let slope = dot(&self.point.gradient, direction);
        if slope.is_nan() || slope >= 0.0 {
            return Ok(None);
        }
        // `low` is the best trial so far. Once there is a `high`, a minimum lies between them.
        let mut low = Trial { length: 0.0, slope, point: self.point.clone() };
        let mut high: Option<Trial> = None;
        for _ in 0..MOST_TRIALS {
            let length =
                high.as_ref().map_or((3.0 * low.length).max(1.0), |high| between(&low, high));
            let point = evaluate(&self.objective, &self.point.weights + length * direction)?;
            let trial = Trial { length, slope: dot(&point.gradient, direction), point };
            let enough = (self.point.loss + DECREASE * length * slope).min(low.point.loss);
            if trial.point.loss > enough + ROUNDING * self.point.loss {
                high = Some(trial);
            } else if trial.slope.abs() <= -CURVATURE * slope {
                return Ok(Some(trial.point));
            } else {
                let passed_minimum = trial.slope * (length - low.length) >= 0.0;
                let former = std::mem::replace(&mut low, trial);
                if passed_minimum {
                    high = Some(former);
                }
            }
        }
        Ok((low.point.loss < self.point.loss).then_some(low.point))
    }
}

/// The minimum of the cubic through two trials, kept away from both.
fn between(a: &Trial, b: &Trial) -> f64 {
    let width = b.length - a.length;
    let mean = a.slope + b.slope - 3.0 * (b.point.loss - a.point.loss) / width;
    let root = (mean * mean - a.slope * b.slope).sqrt().copysign(width);
    let share = 1.0 - (b.slope + root - mean) / (b.slope - a.slope + 2.0 * root);
    a.length + width * if share.is_finite() { share.clamp(0.1, 0.9) } else { 0.5 }
}

#[cfg(test)]
mod tests {
    use super::{Curvature, QuasiNewton};

    fn rosenbrock(w: &[f64]) -> (f64, Vec<f64>) {
        let valley = w[1] - w[0] * w[0];
        (
            (1.0 - w[0]).powi(2) + 100.0 * valley * valley,
            vec![2.0 * (w[0] - 1.0) - 400.0 * w[0] * valley, 200.0 * valley],
        )
    }

    #[test]
    fn it_finds_rosenbrocks_minimum_in_few_steps_and_then_stops() {
        for curvature in [Curvature::limited(5), Curvature::Dense(None)] {
            let mut optimiser =
                QuasiNewton::new(|w: &[f64]| Ok(rosenbrock(w)), &[-1.2, 1.0], curvature).unwrap();
            let steps = (0..100).take_while(|_| optimiser.step().unwrap()).count();
            assert!(
                steps < 60 && optimiser.weights().iter().all(|w| (w - 1.0).abs() < 1e-8),
                "{steps} steps"
            );
        }
    }

    #[test]
    fn rounding_in_the_loss_does_not_end_it_early() {
        let coarse = |w: &[f64]| Ok((f64::from((1e6 + rosenbrock(w).0) as f32), rosenbrock(w).1));
        let mut lbfgs = QuasiNewton::new(coarse, &[-1.2, 1.0], Curvature::limited(100)).unwrap();
        assert!((0..500).any(|_| !lbfgs.step().unwrap()));
        assert!(rosenbrock(&[lbfgs.point.weights[0], lbfgs.point.weights[1]]).0 < 1e-10);
    }

    #[test]
    fn it_backs_away_from_nan() {
        let walled = |w: &[f64]| {
            Ok(if w[0] > 0.3 {
                (f64::NAN, vec![f64::NAN])
            } else {
                (50.0 * (w[0] - 0.2).powi(2), vec![100.0 * (w[0] - 0.2)])
            })
        };
        let mut lbfgs = QuasiNewton::new(walled, &[0.0], Curvature::limited(100)).unwrap();
        assert!((0..20).any(|_| !lbfgs.step().unwrap()));
        assert!((lbfgs.weights()[0] - 0.2).abs() < 1e-12);
    }
}
