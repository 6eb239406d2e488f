//! Adds what a fit lacks: poles, and points where residuals are large. A network that fits its own
//! points far better than fresh ones has features between them, such as a peak or a thin layer.

use std::sync::Arc;

use rand::seq::index::sample_weighted;

use super::judge::{Fit, Residual};
use super::task::Task;
use crate::collocation::{Counts, Role, System};
use crate::error::Result;
use crate::seed::{self, Purpose};
use crate::space::{Patch, Solution, Terms};
use crate::{analysis, limits};

/// Points are added once fresh residuals are this many times those that training sees.
const GAP: f64 = 2.0;
/// A block grows by this share at a time.
const GROWTH: f64 = 0.15;
/// A role's rows for each parameter, past which none are added.
const MOST_PER_PARAMETER: usize = 5;

/// Gives the solution and all later ones the terms of poles, once. Returns whether it added any.
/// Only conditions all round, with points of their own, pin them down. Listed stages keep their
/// parameters.
pub(super) fn add_poles(task: &mut Task, solution: &mut Solution) -> Result<bool> {
    let problem = task.problem;
    let is_wanted = !problem.is_continuation()
        && problem.training.stages.is_none()
        && problem.borders.iter().all(|border| border.points.is_none());
    if !is_wanted || std::mem::replace(&mut task.sought_poles, true) {
        return Ok(false);
    }
    let poles = analysis::poles_beside(problem, &task.terms);
    let count = solution.largest().outputs * Terms::count_all(&poles);
    if count == 0 || solution.count() + count > limits::LM_PARAMETERS {
        return Ok(false);
    }
    for ((patch, terms), poles) in solution.patches.iter_mut().zip(&mut task.terms).zip(poles) {
        patch.add_terms(&poles);
        *terms = [&poles[..], terms].concat().into();
    }
    task.sample_for(solution, Patch::parameters)?;
    Ok(true)
}

/// Returns whether it added any. `round` picks the candidates.
pub(super) fn add_points(task: &mut Task, fit: &Fit, round: usize) -> Result<bool> {
    let (solution, count) = (&fit.field.solution, |role| task.samples.count(role));
    let lacking = |role: Role, residual: Residual| {
        task.samples.with_role(role).any(|block| !block.fixed)
            && residual.root_mean_square > GAP * residual.trained
            && count(role) < MOST_PER_PARAMETER * solution.count()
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
    let inside = |side: usize| task.samples.equation(side).map_or(0, |block| block.points.len());
    let counts = Counts {
        interior: (0..solution.sides).map(|side| 8 * inside(side).max(64)).collect(),
        outline: 3,
        terms: Vec::new(),
    };
    let mut candidates =
        task.samples.elsewhere(task.problem, &counts, Purpose::Refinement(round))?;
    candidates
        .blocks
        .retain(|block| if block.role == Role::Equation { equation } else { boundary });
    let candidates = candidates.spread(task.problem, task.gpu)?;
    let system = System::new(&candidates, solution, Some(&task.balance()));
    let residuals = system.residuals(solution);
    let rng = &mut seed::stream(task.seed, Purpose::Refinement(round));
    let mut added = false;
    for block in task.samples.blocks.iter_mut().filter(|block| !block.fixed) {
        let Some(pool) = system.blocks.iter().find(|pool| pool.block.is_like(block)) else {
            continue;
        };
        let wanted = ((GROWTH * block.points.len() as f64).ceil() as usize).min(pool.rows.len());
        let weight = |ix: usize| residuals[pool.rows.start + ix].powi(2);
        // It fails only on residuals that are not finite, which no points would mend.
        let Ok(chosen) = sample_weighted(rng, pool.rows.len(), weight, wanted) else { continue };
        Arc::make_mut(block).add_rows(&pool.block, &chosen.into_vec());
        added = true;
    }
    Ok(added)
}
