//! Levenberg-Marquardt with corrected steps. `docs/networks.md` derives it.

use faer::Mat;

use super::LeastSquares;
use super::normal::Factor;
use crate::backend::device::{Gpu, Rows, Stepper};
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

impl Iterate {
    fn new(parameters: Vec<f64>, residuals: Vec<f64>) -> Self {
        Self { loss: column(&residuals).squared_norm_l2(), parameters, residuals }
    }
}

pub struct Lm<'a, P> {
    pub problem: P,
    /// `None` before the first step.
    pub damping: Option<f64>,
    pace: Pace,
    current: Iterate,
    ridge: f64,
    /// Room for the factor.
    lower: Mat<f64>,
    /// What takes the tries in the place of the host.
    stepper: Option<Stepper<'a>>,
}

impl<'a, P: LeastSquares> Lm<'a, P> {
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
            stepper: None,
        })
    }

    /// Has the device take whole tries, if it can, and returns whether it does. The `rows` are the problem's.
    pub fn move_to_device(
        &mut self,
        gpu: &'a Gpu,
        rows: impl FnOnce(&P) -> Rows<'a, '_>,
    ) -> Result<bool> {
        let Iterate { parameters, residuals, .. } = &self.current;
        self.stepper =
            Stepper::new(gpu, &rows(&self.problem), 1 + MOST_CORRECTIONS, [parameters, residuals])?;
        Ok(self.stepper.is_some())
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
        let Some(mut stepper) = self.stepper.take() else {
            let normal = self.problem.linearise(&self.current.parameters)?;
            let right_side = self.problem.right_sides(column(&self.current.residuals))?;
            let mut lower = std::mem::replace(&mut self.lower, Mat::new());
            let has_moved = self.retry(normal.trace, |lm, damping| {
                let factor = normal.factor([damping], &mut lower)?;
                factor.map_or(Ok(None), |factor| lm.try_on_host(&factor, &right_side))
            });
            self.lower = lower;
            return has_moved;
        };
        let has_moved = self.retry(stepper.trace, |lm, damping| {
            let (Iterate { parameters, residuals, .. }, pull) = (&lm.current, lm.pull());
            let found =
                stepper.try_steps([parameters, residuals, pull.col_as_slice(0)], damping)?;
            let mut found = found.into_iter().flatten();
            lm.best_correction(|_, _| {
                Ok(found.next().map(|[at, residuals]| Iterate::new(at, residuals)))
            })
        })?;
        stepper.move_to(&self.current.parameters);
        self.stepper = Some(stepper);
        Ok(has_moved)
    }

    /// Raises the damping until a try is good enough. `attempt` gets it with the ridge.
    fn retry(
        &mut self,
        trace: f64,
        mut attempt: impl FnMut(&mut Self, f64) -> Result<Option<Iterate>>,
    ) -> Result<bool> {
        let first = self.damping.unwrap_or(self.pace.first_damping * trace);
        let mut damping = first.max(LEAST_DAMPING * trace);
        for retry in 0..MOST_RETRIES {
            let tried = attempt(self, damping + self.ridge)?;
            if let Some(next) =
                tried.filter(|next| self.objective_of(next) < UPHILL * self.objective())
            {
                let change = match self.objective_of(&next) / self.objective() {
                    gain if retry == 0 && gain < self.pace.good_gain => 1.0 / 30.0,
                    ..1.0 => 0.25,
                    _ => 2.0,
                };
                self.ridge = self.problem.ridge(&next.residuals);
                (self.damping, self.current) = (Some(damping * change), next);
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

    /// The ridge's share of the gradient.
    fn pull(&self) -> Mat<f64> {
        self.ridge * column(&self.penalised(&self.current))
    }

    /// Takes steps from `next`, which gets the last, as long as each gains enough.
    fn best_correction(
        &mut self,
        mut next: impl FnMut(&mut Self, Option<&Iterate>) -> Result<Option<Iterate>>,
    ) -> Result<Option<Iterate>> {
        let Some(mut best) = next(self, None)? else { return Ok(None) };
        for _ in 0..MOST_CORRECTIONS {
            let corrected = if best.loss.is_finite() { next(self, Some(&best))? } else { None };
            let Some(corrected) = corrected else { break };
            let gain = self.objective_of(&corrected) / self.objective_of(&best);
            if gain < 1.0 {
                best = corrected;
            }
            if gain.is_nan() || gain > CORRECTION_GAIN {
                break;
            }
        }
        Ok(Some(best))
    }

    /// The damped step d, solved for again with r(w - d) + J d in the place of r. That follows a
    /// curved valley with no new Jacobian.
    fn try_on_host(&mut self, factor: &Factor, right_side: &Mat<f64>) -> Result<Option<Iterate>> {
        let (pull, mut effects) = (self.pull(), Mat::new());
        self.best_correction(|lm, last| {
            let needed = match last {
                Some(last) => lm.problem.right_sides(column(&last.residuals))? + &effects,
                None => right_side.clone(),
            };
            let step = factor.solve(needed.as_ref(), pull.as_ref());
            let moved = column(&lm.current.parameters) - &step.changes;
            effects = step.effects;
            evaluate(&mut lm.problem, moved.col_as_slice(0).to_vec()).map(Some)
        })
    }
}

fn evaluate(problem: &mut impl LeastSquares, mut parameters: Vec<f64>) -> Result<Iterate> {
    problem.clamp(&mut parameters);
    let residuals = problem.residuals(&parameters)?;
    Ok(Iterate::new(parameters, residuals))
}
