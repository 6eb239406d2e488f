//! Levenberg-Marquardt with corrected steps. `docs/networks.md` derives it.

use faer::Mat;

use super::LeastSquares;
use super::normal::{Factor, Steps};
use crate::backend::host::column;
use crate::error::Result;

/// Below this share of the trace of J'J, damping is lost in the rounding of f64.
const LEAST_DAMPING: f64 = 1e-19;
/// Rejected steps in a row after which no step will do.
const MOST_RETRIES: usize = 16;
/// A step that raises the objective by less than this factor is taken all the same.
const UPHILL: f64 = 1.05;
const MOST_CORRECTIONS: usize = 4;
/// Corrections go on while each multiplies the objective by less than this.
const CORRECTION_GAIN: f64 = 0.97;

/// How fast the damping falls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    /// The first damping, as a share of the trace of J'J.
    pub first_damping: f64,
    /// A first try that multiplies the objective by less than this divides the damping by 30, not 4.
    pub good_gain: f64,
}

/// Parameters with their residuals.
struct Iterate {
    parameters: Vec<f64>,
    residuals: Vec<f64>,
    /// |r|^2.
    loss: f64,
}

pub struct Lm<P> {
    pub problem: P,
    /// `None` before the first step.
    pub damping: Option<f64>,
    pace: Pace,
    current: Iterate,
    ridge: f64,
    /// Room for the factor.
    lower: Mat<f64>,
}

impl<P: LeastSquares> Lm<P> {
    pub fn new(
        mut problem: P,
        parameters: Vec<f64>,
        damping: Option<f64>,
        pace: Pace,
    ) -> Result<Self> {
        let current = evaluate(&mut problem, parameters)?;
        Ok(Self {
            ridge: problem.ridge(&current.residuals),
            problem,
            damping,
            pace,
            current,
            lower: Mat::new(),
        })
    }

    pub fn parameters(&self) -> &[f64] {
        &self.current.parameters
    }

    pub fn loss(&self) -> f64 {
        self.current.loss
    }

    /// The loss with the ridge's penalty.
    pub fn objective(&self) -> f64 {
        self.objective_of(&self.current)
    }

    /// One iteration. Returns false if no step, however short, would do.
    pub fn step(&mut self) -> Result<bool> {
        let normal = self.problem.linearise(&self.current.parameters)?;
        let right_side = self.problem.right_sides(column(&self.current.residuals))?;
        let first = self.damping.unwrap_or(self.pace.first_damping * normal.trace);
        let (mut damping, mut lower) = (
            first.max(LEAST_DAMPING * normal.trace),
            std::mem::replace(&mut self.lower, Mat::new()),
        );
        for retry in 0..MOST_RETRIES {
            let factor = normal.factor([damping + self.ridge], &mut lower)?;
            let tried = factor.map(|factor| self.try_step(&factor, &right_side)).transpose()?;
            if let Some(next) =
                tried.filter(|next| self.objective_of(next) < UPHILL * self.objective())
            {
                let change = match self.objective_of(&next) / self.objective() {
                    gain if retry == 0 && gain < self.pace.good_gain => 1.0 / 30.0,
                    ..1.0 => 0.25,
                    _ => 2.0,
                };
                self.ridge = self.problem.ridge(&next.residuals);
                (self.damping, self.current, self.lower) = (Some(damping * change), next, lower);
                return Ok(true);
            }
            damping *= 4.0;
        }
        Ok(false)
    }

    fn objective_of(&self, iterate: &Iterate) -> f64 {
        iterate.loss + self.ridge * column(&self.penalised(iterate)).squared_norm_l2()
    }

    /// The parameters, with zeros for those that the ridge does not pull on.
    fn penalised(&self, iterate: &Iterate) -> Vec<f64> {
        let mut parameters = iterate.parameters.clone();
        parameters[iterate.parameters.len() - self.problem.unpenalised()..].fill(0.0);
        parameters
    }

    /// The damped step d, solved for again with r(w - d) + J d in the place of r. That follows a
    /// curved valley with no new Jacobian.
    fn try_step(&mut self, factor: &Factor, right_side: &Mat<f64>) -> Result<Iterate> {
        let penalty = self.ridge * column(&self.penalised(&self.current));
        let mut step = factor.solve(right_side.as_ref(), penalty.as_ref());
        let mut best = self.after(&step)?;
        for _ in 0..MOST_CORRECTIONS {
            if !best.loss.is_finite() {
                break;
            }
            let needed = self.problem.right_sides(column(&best.residuals))? + &step.effects;
            step = factor.solve(needed.as_ref(), penalty.as_ref());
            let corrected = self.after(&step)?;
            let gain = self.objective_of(&corrected) / self.objective_of(&best);
            if gain < 1.0 {
                best = corrected;
            }
            if gain.is_nan() || gain > CORRECTION_GAIN {
                break;
            }
        }
        Ok(best)
    }

    fn after(&mut self, step: &Steps) -> Result<Iterate> {
        let moved = column(&self.current.parameters) - &step.changes;
        evaluate(&mut self.problem, moved.col_as_slice(0).to_vec())
    }
}

fn evaluate(problem: &mut impl LeastSquares, mut parameters: Vec<f64>) -> Result<Iterate> {
    problem.clamp(&mut parameters);
    let residuals = problem.residuals(&parameters)?;
    Ok(Iterate { loss: column(&residuals).squared_norm_l2(), parameters, residuals })
}
