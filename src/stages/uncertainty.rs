//! The uncertainty of networks that cells cannot check: how far their weights would move if each row had
//! a random error of the size of its residual.

use faer::Mat;
use rand::RngExt;

use super::squares::{Backend, NetworkSquares, Sessions};
use crate::adapt::{Assessment, Assessor, Fit, POLICY, Residual};
use crate::backend::device::Purpose;
use crate::backend::host::column;
use crate::collocation::{Role, System};
use crate::error::Result;
use crate::lsq::{LeastSquares, Posterior, Samples};
use crate::space::Field;
use crate::{limits, seed};

/// Below this share of the trace, damping is too weak to hide the rounding of an f32 Jacobian.
const LEAST_DAMPING: f64 = 1e-14;

/// The rows that a solution was trained on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trained {
    OnAll,
    OnSome,
}

/// How a fit whose weights were all trained gets its uncertainty.
pub(super) struct Networks<'a> {
    pub backend: Backend<'a>,
    pub prior: f64,
    pub rows: Trained,
}

impl Networks<'_> {
    /// A fit that is too large for dense algebra gets none.
    pub fn add_to(
        &self,
        fit: &mut Fit,
        system: System,
        residuals: &[f64],
        (assessor, seed): (&Assessor, u64),
    ) -> Result<()> {
        let (solution, is_noisy) = (fit.field.solution.clone(), fit.assessment.is_noisy());
        if solution.parameters.len() > limits::LM_PARAMETERS {
            return Ok(());
        }
        let sessions = Sessions::new(self.backend, &system, &solution, Purpose::Jacobian)?;
        let mut squares =
            NetworkSquares::new(self.backend, &sessions, system, &solution, POLICY.samples)?;
        let normal = squares.linearise(&solution.parameters)?;
        // More training could then only fit noise.
        let is_at_minimum = is_noisy && self.rows == Trained::OnAll;
        let errors = row_errors(&squares.system, residuals, &fit.assessment, is_at_minimum, seed);
        let posterior = Posterior {
            normal: &normal,
            right_sides: squares.right_sides(errors.as_ref())?,
            variance: errors.squared_norm_l2() / (POLICY.samples * errors.nrows()) as f64,
            prior: self.prior,
            ridge: if is_noisy { squares.ridge(residuals) } else { 0.0 },
            least_damping: LEAST_DAMPING,
        };
        let finish = |changes: Mat<f64>| {
            let field = Field { posterior: Some(changes), ..fit.field.clone() };
            Some(Samples { size: assessor.deviation(&field, 0)?, changes: field.posterior? })
        };
        let rng = &mut seed::stream(seed, seed::Purpose::PriorDraws);
        let Some(Samples { changes, size }) = posterior.samples(rng, finish)? else {
            return Ok(());
        };
        let space = &fit.field.solution.space;
        let constants = space.constant_range().zip(&space.constants);
        fit.assessment.constant_deviations =
            constants.map(|(ix, it)| it.scale * changes.row(ix).norm_l2()).collect();
        (fit.field.posterior, fit.assessment.deviation) = (Some(changes), Some(size));
        Ok(())
    }
}

/// Random errors of the rows, a column a sample.
fn row_errors(
    system: &System,
    residuals: &[f64],
    assessment: &Assessment,
    is_at_minimum: bool,
    seed: u64,
) -> Mat<f64> {
    let rng = &mut seed::stream(seed, seed::Purpose::RowErrors);
    let unseen = |residual: Residual| (residual.root_mean_square / residual.trained).max(1.0);
    let mut errors = Mat::zeros(residuals.len(), POLICY.samples);
    for block in &system.blocks {
        let factor = match block.block.role {
            Role::Equation => unseen(assessment.equation),
            Role::Boundary | Role::Continuity => unseen(assessment.boundary),
            Role::Data => 1.0,
        };
        for row in block.rows.clone().filter(|&row| residuals[row] != 0.0) {
            let size = factor * residuals[row];
            errors
                .row_mut(row)
                .iter_mut()
                .for_each(|error| *error = if rng.random() { size } else { -size });
        }
    }
    // A fit that is not yet at its minimum is also off by the step that would take it there.
    if !is_at_minimum {
        for (ix, mut sample) in errors.col_iter_mut().enumerate() {
            sample += if ix % 2 == 0 { 1.0 } else { -1.0 } * column(residuals).col(0);
        }
    }
    errors
}
