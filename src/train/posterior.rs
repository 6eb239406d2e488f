//! The uncertainty of a fit: how far its weights would move if the problem were a little other.
//!
//! Each draw gives every row a random error of the size that its residual shows, and the weights
//! a random start, and solves the linearised problem for the change. `docs/trust.md` says how
//! the factors here were set and how well the result holds.

use faer::{Mat, MatRef};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::algebra::Algebra;
use super::judge::{Fit, Residual};
use super::lm;
use super::normal::{Normal, column, root_mean_square};
use super::sessions::Sessions;
use super::task::Task;
use crate::backend::device;
use crate::collocation::{Role, System};
use crate::error::Result;
use crate::limits;
use crate::seed::{self, Purpose};
use crate::space::Field;

/// Gives a standard deviation to about an eighth.
const DRAWS: usize = 32;
/// Below this share of the trace, damping is too weak to hide the rounding of an f32 Jacobian.
const LEAST_DAMPING: f64 = 1e-14;
/// The two dampings from which a weaker one is extrapolated differ by this factor.
const LEVER: f64 = 100.0;

/// Residuals that are not noise vary smoothly, so they do not average out as the draws do. These
/// factors make up for it, and are largest where points are densest.
const EQUATION_FACTOR: f64 = 1.5;
const BOUNDARY_FACTOR: f64 = 2.0;
const DATA_FACTOR: f64 = 6.0;

/// A least-squares problem around a fit.
pub(super) struct Linearised<'a> {
    pub system: &'a System,
    pub residuals: &'a [f64],
    pub normal: &'a Normal,
    /// The projections of some columns of residuals.
    pub project: &'a dyn Fn(MatRef<f64>) -> Result<Mat<f64>>,
    /// Changes of its unknowns as changes of the fit's weights.
    pub to_weights: &'a dyn Fn(Mat<f64>) -> Mat<f64>,
    /// The standard deviation of each unknown before any row is seen.
    pub prior: f64,
    /// The weight decay that the fit was made with.
    pub decay: f64,
    /// How much larger than their residuals to take the errors of the data's rows.
    pub data_factor: f64,
    /// The share of the trace below which damping no longer hides the rounding of `normal`.
    pub least_damping: f64,
    /// Whether more training could only fit noise.
    pub is_at_minimum: bool,
}

/// Gives its uncertainty to a fit whose weights were all trained. One that is too large for dense
/// algebra gets none. `system` is balanced.
pub(super) fn of_networks(
    task: &Task,
    fit: &mut Fit,
    system: &System,
    residuals: &[f64],
    is_early: bool,
) -> Result<()> {
    let solution = &fit.field.solution;
    if solution.count() > limits::LM_PARAMETERS {
        return Ok(());
    }
    let sessions = Sessions::new(task, system, solution, device::Purpose::Jacobian)?;
    let mut algebra = Algebra::new(task, &sessions, system, solution, DRAWS)?;
    let normal = algebra.linearise(system, &task.gpu.deadline)?;
    let linearised = Linearised {
        decay: if fit.is_noisy() { lm::decay(system, residuals) } else { 0.0 },
        data_factor: if fit.is_noisy() { 1.0 } else { DATA_FACTOR },
        least_damping: LEAST_DAMPING,
        is_at_minimum: fit.is_noisy() && !is_early,
        system,
        residuals,
        normal: &normal,
        project: &|columns| algebra.project(system, columns),
        to_weights: &|changes| changes,
        prior: if task.is_balanced() { (fit.variation / fit.unit).max(1.0) } else { 1.0 },
    };
    linearised.set_uncertainty(task, fit)
}

impl Linearised<'_> {
    pub fn set_uncertainty(&self, task: &Task, fit: &mut Fit) -> Result<()> {
        let errors = self.row_errors(task, fit);
        let projected = (self.project)(errors.as_ref())?;
        let wanted =
            errors.squared_norm_l2() / (DRAWS * errors.nrows()) as f64 / self.prior.powi(2);
        // The fit was held back by its decay, however wide the prior.
        let wanted = wanted.max(self.decay);
        let rng = &mut seed::stream(task.seed, Purpose::PriorDraws);
        let starts = Mat::from_fn(self.normal.unknowns(), DRAWS, |_, _| {
            self.prior * rng.sample::<f64, _>(StandardNormal)
        });

        // The spread if the rows' errors were large enough to call for `damping`, and its size.
        let mut factor = Mat::new();
        let mut spread_at = |damping: f64| -> Result<_> {
            let Some(damped) = self.normal.damped_at_least(damping, &mut factor)? else {
                return Ok(None);
            };
            let damping = damped.damping;
            let inflation = if wanted > 0.0 { (damping / wanted).sqrt() } else { 0.0 };
            let changes = damped
                .solve((inflation * &projected).as_ref(), (damping * &starts).as_ref())
                .changes;
            let field = Field {
                spread: Some((self.to_weights)(changes / (DRAWS as f64).sqrt())),
                ..fit.field.clone()
            };
            let size = field.uncertainties(0, &task.probes).map(|all| root_mean_square(&all));
            Ok(field
                .spread
                .zip(size)
                .filter(|it| it.1.is_finite())
                .map(|(spread, size)| (spread, size, damping)))
        };
        let Some((spread, size, damping)) =
            spread_at(wanted.max(self.least_damping * self.normal.trace))?
        else {
            return Ok(());
        };
        // The error goes as a power of the rows' errors: 1 if the problem is well posed, and 0
        // where nothing constrains the field. That power carries the estimate below rounding.
        let mut shrink = 1.0;
        if damping > wanted
            && let Some((_, coarse_size, coarse)) = spread_at(LEVER * damping)?
        {
            let power = (coarse_size / size).ln() / (coarse / damping).sqrt().ln();
            let power = if power > 0.0 { power.min(1.0) } else { 0.0 };
            shrink = (wanted / damping).sqrt().powf(power);
        }
        let constants = fit.field.solution.constant_range().zip(&fit.field.solution.constants);
        fit.constant_deviations = constants
            .map(|(ix, constant)| shrink * constant.scale * spread.row(ix).norm_l2())
            .collect();
        (fit.field.spread, fit.deviation) = (Some(shrink * spread), Some(shrink * size));
        Ok(())
    }

    /// Random errors of the rows, a column a draw.
    fn row_errors(&self, task: &Task, fit: &Fit) -> Mat<f64> {
        let rng = &mut seed::stream(task.seed, Purpose::RowErrors);
        let unseen = |residual: Residual| (residual.root_mean_square / residual.trained).max(1.0);
        let mut errors = Mat::zeros(self.residuals.len(), DRAWS);
        for block in &self.system.blocks {
            let factor = match block.block.role {
                Role::Equation => EQUATION_FACTOR * unseen(fit.equation),
                Role::Boundary => BOUNDARY_FACTOR * unseen(fit.boundary),
                Role::Data => self.data_factor,
            };
            for row in block.rows.clone().filter(|&row| self.residuals[row] != 0.0) {
                let size = factor * self.residuals[row];
                errors
                    .row_mut(row)
                    .iter_mut()
                    .for_each(|error| *error = if rng.random() { size } else { -size });
            }
        }
        // A fit that is not yet at its minimum is also off by the step that would take it there.
        if !self.is_at_minimum {
            for (ix, mut draw) in errors.col_iter_mut().enumerate() {
                draw += if ix % 2 == 0 { 1.0 } else { -1.0 } * column(self.residuals).col(0);
            }
        }
        errors
    }
}
