//! The error of a solve, from its own equation L e = f - L u.
//!
//! Narrow layers on the same tree give the smooth part of e, which reaches far from its cause. What
//! they cannot form stays within its piece, and goes with the residual there. The rows lie at more
//! nodes than the solve's, and at other ones, so what its quadrature missed counts too.

use faer::ColRef;
use rayon::prelude::*;

use super::assess::Solved;
use super::discretisation::Discretisation;
use super::evaluate;
use super::local::Builder;
use super::many::{Doubt, Many};
use super::newton::Linear;
use super::rows::{Around, Emphasis, Sought, Weights};
use crate::adapt::POLICY;
use crate::collocation::Role;
use crate::error::Result;

/// Root mean squares on each piece, in the units of u.
pub struct Checked {
    pub errors: Vec<f64>,
    /// The part of those that stays within the piece.
    pub local: Vec<f64>,
}

/// `None` if it is too large, or not finite.
pub fn run(
    builder: Builder,
    solved: &Solved,
    linear: Many,
    emphasis: Emphasis,
) -> Result<Option<Checked>> {
    let (setting, solution) = (builder.setting, &solved.step.solution);
    setting.gpu.deadline.check()?;
    let narrow = Discretisation::new(builder, solved.discretisation.partition.clone(), None)?;
    let values = evaluate::values(setting, solution, &narrow.groups())?;
    let around = |emphasis| Around { setting, emphasis, solution, sought: Sought::Error };
    let local = local_errors(around(Emphasis { mean: 0.0, ..emphasis }), solved, &narrow, &values);

    let around = around(Emphasis { equation: POLICY.cells.check_equation, ..emphasis });
    let Some(step) = Many { doubt: Doubt::None, ..linear }.solve(&narrow, around, &values)? else {
        return Ok(None);
    };
    let smooth = narrow.sizes(ColRef::from_slice(&step.solution.parameters).as_mat());
    let errors =
        Vec::from_iter(smooth.iter().zip(&local).map(|(smooth, local)| smooth.hypot(*local)));
    Ok(errors.iter().all(|it| it.is_finite()).then_some(Checked { errors, local }))
}

/// The size of the waves that would cause the residuals at the nodes of the `narrow` groups, if they
/// are just too short for the solve's layers.
fn local_errors(
    around: Around,
    solved: &Solved,
    narrow: &Discretisation,
    values: &[Vec<f64>],
) -> Vec<f64> {
    let (interiors, groups) = (solved.discretisation.interiors(), narrow.groups());
    let thinness = |patch: usize| {
        let half = interiors[patch].patch.frame.half.to_array();
        let sides = half[..around.setting.problem.dims].iter().copied();
        sides.clone().fold(0.0, f64::max) / sides.fold(f64::INFINITY, f64::min)
    };
    let each = groups.par_iter().zip(values).filter(|it| it.0.1.block.role != Role::Data);
    let each = each.map(|(&(patches, group), values)| {
        let rates = patches.map(|it| interiors[it].rates.unresolved());
        let square =
            Weights::of(around, group, rates, values).loss(&group.block.residuals_at(values));
        let filled = match group.block.role {
            Role::Equation => 1.0,
            Role::Boundary => (POLICY.cells.skin * thinness(patches[0])).min(1.0),
            _ => POLICY.cells.skin,
        };
        (patches, filled * square)
    });
    let (mut squares, own) = (vec![0.0; interiors.len()], &solved.step.squares);
    for ([behind, ahead], square) in each.collect::<Vec<_>>() {
        let share = super::many::blame(own[behind], own[ahead]);
        // A jump disturbs the piece that did not cause it too, as far as the smaller of the two reaches.
        for (patch, other, share) in [(behind, ahead, share), (ahead, behind, 1.0 - share)] {
            let reached = (interiors[other].measure / interiors[patch].measure).min(1.0);
            squares[patch] += square * share.max(reached / 2.0);
        }
    }
    squares.iter().map(|square| around.setting.scales.unit * square.sqrt()).collect()
}
