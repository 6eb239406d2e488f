//! The default method: a frozen sine layer on each cell of an adaptive tree, and one direct
//! least-squares solve a round. `docs/method.md` derives it.

mod assess;
mod balance;
mod cell;
mod continuation;
mod discretisation;
mod edges;
mod elements;
mod evaluate;
mod first_tree;
mod layers;
mod local;
mod many;
mod marking;
mod newton;
mod one;
mod partition;
mod rates;
mod rounds;
mod rows;
mod scan;
mod setting;

use continuation::Continuation;
use rounds::Rounds;
pub use setting::Setting;

use crate::adapt::{Assessor, Fit, POLICY, Stop};
use crate::error::Result;
use crate::progress::Monitor;

/// Moves the setting's unknown constants near their best values.
pub fn scan(setting: &mut Setting, assessor: &Assessor, monitor: &mut Monitor) -> Result<()> {
    if !setting.guess.space.constants.is_empty() {
        let root = rounds::root(setting);
        scan::constants(setting, assessor, &root, monitor)?;
    }
    Ok(())
}

pub fn solve(
    setting: &mut Setting,
    assessor: &Assessor,
    monitor: &mut Monitor,
) -> Result<(Fit, Stop)> {
    let (problem, root) = (setting.problem, rounds::root(setting));
    setting.start()?;
    let mut lone = None;
    if problem.is_continuation() {
        let deviations = scan::constants(setting, assessor, &root, monitor)?;
        lone = Continuation { setting, assessor, root: &root, deviations }.run(monitor)?;
    }
    if let Some(fit) = lone.take_if(|fit| {
        POLICY.after_one_cell(&fit.assessment, problem.training.tolerance).is_some()
            || monitor.out_of_time()
    }) {
        let stop = POLICY.after_one_cell(&fit.assessment, problem.training.tolerance);
        return Ok((fit, stop.unwrap_or(Stop::Time)));
    }
    let start = lone.as_ref().map_or(&setting.guess, |fit| &fit.field.solution).clone();
    let (many, stop) = Rounds { setting, assessor, noise: 0.0 }.run(root, start, monitor)?;
    // Where the rounds gave no better fit, only what cut them short holds for the one that is kept.
    let ended = if matches!(stop, Stop::Time | Stop::Memory) { stop } else { Stop::Stalled };
    Ok(match (lone, many) {
        (Some(lone), Some(fit)) if POLICY.prefers(&lone.assessment, &fit.assessment) => {
            (lone, ended)
        }
        (_, Some(fit)) => (fit, stop),
        (Some(lone), None) => (lone, ended),
        (None, None) => {
            (assessor.unsolved(&setting.guess, &setting.collocation, &setting.scales), ended)
        }
    })
}
