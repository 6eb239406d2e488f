//! Adds points where residuals are large. A network that fits its own points far better than fresh
//! ones has features between them, such as a peak or a thin layer.

use std::sync::Arc;

use rand::seq::index::sample_weighted;

use super::rows::Rows;
use crate::adapt::{Fit, POLICY, Residual};
use crate::collocation::{Counts, Role, System};
use crate::error::Result;
use crate::seed::{self, Purpose};

/// Returns whether it added any. The seed and the `round` pick the candidates.
pub(super) fn add_points(rows: &mut Rows, fit: &Fit, (seed, round): (u64, usize)) -> Result<bool> {
    let (solution, fit, count) =
        (&fit.field.solution, &fit.assessment, |role| rows.collocation.count(role));
    let lacking = |role: Role, residual: Residual| {
        rows.collocation.with_role(role).any(|block| !block.fixed)
            && residual.root_mean_square > POLICY.fresh_gap * residual.trained
            && count(role) < POLICY.most_rows * solution.space.count()
    };
    let (equation, boundary) =
        (lacking(Role::Equation, fit.equation), lacking(Role::Boundary, fit.boundary));
    if !(equation || boundary)
        || (fit.is_noisy()
            && fit.equation.root_mean_square.hypot(fit.boundary.root_mean_square)
                < fit.misfit.white)
    {
        return Ok(false);
    }
    let inside =
        |side: usize| rows.collocation.equation(side).map_or(0, |block| block.points.len());
    let counts = Counts {
        interior: (0..solution.space.sides).map(|side| 8 * inside(side).max(64)).collect(),
        outline: 3,
        terms: Vec::new(),
    };
    let mut candidates =
        rows.collocation.elsewhere(rows.problem, &counts, Purpose::Refinement(round))?;
    candidates
        .blocks
        .retain(|block| if block.role == Role::Equation { equation } else { boundary });
    let candidates = candidates.smeared(rows.problem, rows.gpu)?;
    let system = System::new(&candidates, solution, Some(&rows.scaling()));
    let residuals = system.residuals(solution);
    let rng = &mut seed::stream(seed, Purpose::Refinement(round));
    let mut added = false;
    for block in rows.collocation.blocks.iter_mut().filter(|block| !block.fixed) {
        let Some(pool) = system.blocks.iter().find(|pool| pool.block.is_like(block)) else {
            continue;
        };
        let wanted =
            ((POLICY.growth * block.points.len() as f64).ceil() as usize).min(pool.rows.len());
        let weight = |ix: usize| residuals[pool.rows.start + ix].powi(2);
        // It fails only on residuals that are not finite, which no points would mend.
        let Ok(chosen) = sample_weighted(rng, pool.rows.len(), weight, wanted) else { continue };
        Arc::make_mut(block).add_rows(&pool.block, &chosen.into_vec());
        added = true;
    }
    Ok(added)
}
