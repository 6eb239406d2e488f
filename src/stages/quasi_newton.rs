//! BFGS and L-BFGS (Nocedal and Wright, Numerical Optimization, 2006, algorithms 6.1 and 7.4) from
//! `basin`, one step at a time.
//!
//! The line search is Hager and Zhang's, which goes by derivatives alone where losses differ by
//! less than their rounding. On `ib1_paper`, Moré and Thuente's stopped at four times the loss.

use basin::solver::bfgs::InitialInverseHessian;
use basin::{
    Bfgs, CostFunction, FirstOrderState, Gradient, HagerZhang, Lbfgs, Problem, Solver, State,
};
use faer::{Col, Mat};

use crate::error::{Error, Result};

/// The line search's length is SciPy's and DeepXDE's.
const MOST_TRIALS: u32 = 50;
/// Losses from f32 residuals that differ by less than this share cannot be ordered.
const ROUNDING: f64 = 1e-4;
/// Iterations without a new least loss after which there will be none.
const PATIENCE: usize = 50;

/// The loss and its gradient at some weights.
pub trait Objective: Fn(&[f64]) -> Result<(f64, Vec<f64>)> {}
impl<F: Fn(&[f64]) -> Result<(f64, Vec<f64>)>> Objective for F {}

/// How the inverse Hessian is kept: as the last `memory` steps, or as a matrix.
pub enum Curvature {
    Limited { memory: usize },
    Dense,
}

type Iterate = FirstOrderState<Col<f64>>;

pub struct QuasiNewton<F> {
    problem: Problem<Loss<F>>,
    solver: Box<dyn Solver<Loss<F>, Iterate, Error = Error>>,
    iterate: Iterate,
    /// The weights of the least loss so far, and that loss.
    best: Col<f64>,
    least: f64,
    since_best: usize,
}

impl<F: Objective> QuasiNewton<F> {
    pub fn new(objective: F, weights: &[f64], curvature: Curvature) -> Result<Self> {
        let search = HagerZhang::new().with_relative_cost_relaxation_tolerance(ROUNDING);
        let search = search.maxfev(MOST_TRIALS).bounds(0.0, f64::MAX);
        let mut solver: Box<dyn Solver<_, _, Error = Error>> = match curvature {
            Curvature::Limited { memory } => {
                Box::new(Lbfgs::with_line_search(search).with_m_capacity(memory))
            }
            Curvature::Dense => Box::new(
                Bfgs::with_line_search(search).with_initial_inverse_hessian_initializer(Identity),
            ),
        };
        let best: Col<f64> = weights.iter().copied().collect();
        let (mut problem, mut iterate) =
            (Problem::new(Loss(objective)), Iterate::new(best.clone()));
        let _ = solver.init(&mut problem, &mut iterate)?;
        Ok(Self { least: loss_at(&iterate), problem, solver, iterate, best, since_best: 0 })
    }

    pub fn loss(&self) -> f64 {
        loss_at(&self.iterate)
    }

    /// Those of the least loss so far.
    pub fn weights(&self) -> Vec<f64> {
        self.best.iter().copied().collect()
    }

    /// One iteration. Returns false once the loss no longer falls.
    pub fn step(&mut self) -> Result<bool> {
        let Self { solver, problem, iterate, .. } = self;
        if !solver.next_iter(problem, iterate)?.completed {
            // Noise may have spoilt the inverse Hessian. Forget it, and try along the gradient.
            let _ = solver.init(problem, iterate)?;
            if !solver.next_iter(problem, iterate)?.completed {
                return Ok(false);
            }
        }
        self.since_best += 1;
        if self.loss() < self.least {
            (self.best, self.least, self.since_best) =
                (self.iterate.param().clone(), self.loss(), 0);
        }
        Ok(self.since_best < PATIENCE)
    }
}

fn loss_at(iterate: &Iterate) -> f64 {
    iterate.current().map_or(f64::INFINITY, |(_, loss, _)| loss)
}

/// BFGS starts from H = I. With basin's rescaling by s.y / y.y, its final losses were twice as high.
struct Identity;

impl InitialInverseHessian<Col<f64>, Mat<f64>> for Identity {
    fn initialize(&self, weights: &Col<f64>, _: &Col<f64>) -> Mat<f64> {
        Mat::identity(weights.nrows(), weights.nrows())
    }
}

/// An objective as basin takes it. The loss is infinite wherever f32 cannot follow.
struct Loss<F>(F);

impl<F: Objective> CostFunction for Loss<F> {
    type Param = Col<f64>;
    type Output = f64;
    type Error = Error;

    fn cost(&self, weights: &Col<f64>) -> Result<f64> {
        Ok(self.cost_and_gradient(weights)?.0)
    }
}

impl<F: Objective> Gradient for Loss<F> {
    type Gradient = Col<f64>;

    fn gradient(&self, weights: &Col<f64>) -> Result<Col<f64>> {
        Ok(self.cost_and_gradient(weights)?.1)
    }

    fn cost_and_gradient(&self, weights: &Col<f64>) -> Result<(f64, Col<f64>)> {
        let (loss, gradient) = self.0(&weights.iter().copied().collect::<Vec<_>>())?;
        let gradient: Col<f64> = gradient.into_iter().collect();
        let finite =
            loss.is_finite() && gradient.is_all_finite() && (weights.norm_max() as f32).is_finite();
        Ok((if finite { loss } else { f64::INFINITY }, gradient))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rosenbrock(w: &[f64]) -> (f64, Vec<f64>) {
        let valley = w[1] - w[0] * w[0];
        (
            (1.0 - w[0]).powi(2) + 100.0 * valley * valley,
            vec![2.0 * (w[0] - 1.0) - 400.0 * w[0] * valley, 200.0 * valley],
        )
    }

    #[test]
    fn it_finds_rosenbrocks_minimum_in_few_steps_and_then_stops() {
        for curvature in [Curvature::Limited { memory: 5 }, Curvature::Dense] {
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
        let mut lbfgs =
            QuasiNewton::new(coarse, &[-1.2, 1.0], Curvature::Limited { memory: 100 }).unwrap();
        assert!((0..500).any(|_| !lbfgs.step().unwrap()));
        assert!(rosenbrock(&Vec::from_iter(lbfgs.iterate.param().iter().copied())).0 < 1e-10);
    }

    #[test]
    fn the_scale_of_the_loss_does_not_matter() {
        for scale in [1e-12, 1e12] {
            let scaled = |w: &[f64]| {
                let (loss, gradient) = rosenbrock(w);
                Ok((scale * loss, gradient.iter().map(|part| scale * part).collect()))
            };
            let mut lbfgs =
                QuasiNewton::new(scaled, &[-1.2, 1.0], Curvature::Limited { memory: 5 }).unwrap();
            assert!((0..200).any(|_| !lbfgs.step().unwrap()));
            assert!(rosenbrock(&lbfgs.weights()).0 < 1e-16, "{scale}");
        }
    }

    #[test]
    fn an_objective_that_fails_leaves_the_best_weights() {
        let calls = std::cell::Cell::new(0);
        let failing = |w: &[f64]| match calls.replace(calls.get() + 1) {
            ..30 => Ok(rosenbrock(w)),
            _ => Err(Error::Interrupted("overdue".into())),
        };
        let mut lbfgs =
            QuasiNewton::new(failing, &[-1.2, 1.0], Curvature::Limited { memory: 5 }).unwrap();
        let start = lbfgs.loss();
        assert!((0..30).any(|_| matches!(lbfgs.step(), Err(Error::Interrupted(_)))));
        assert!(rosenbrock(&lbfgs.weights()).0 < start / 2.0);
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
        let mut lbfgs =
            QuasiNewton::new(walled, &[0.0], Curvature::Limited { memory: 100 }).unwrap();
        assert!((0..20).any(|_| !lbfgs.step().unwrap()));
        assert!((lbfgs.weights()[0] - 0.2).abs() < 1e-12);
    }
}
