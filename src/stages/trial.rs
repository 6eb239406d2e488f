//! A trial of a search: the scenario's stages, scored on what they were not trained on.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::trainer::Trainer;
use crate::adapt::Neighbours;
use crate::analysis::Prepared;
use crate::backend::device::Gpu;
use crate::collocation::{Block, Collocation, Role};
use crate::error::Result;
use crate::problem::Problem;
use crate::progress::{Control, Monitor};
use crate::seed::golden;

/// One of this many rows of the data is held out.
const HELD_OUT: usize = 5;

/// The residuals at fresh points and the misfit to the held-out data, as a share of the size that
/// the problem's statements give to u.
pub fn trial(
    problem: &Problem,
    seed: u64,
    gpu: &Gpu,
    interrupt: &'static AtomicBool,
) -> Result<f64> {
    let mut trainer = Trainer::new(&Prepared::new(problem, seed)?, gpu)?;
    trainer.backend.kernels = trainer.backend.kernels.or(gpu.schedule_for_many_shapes());
    let (all, unit) = (trainer.rows.collocation.clone(), trainer.rows.scales.unit);
    let is_held_out = |row: usize| golden(row) * (HELD_OUT as f64) < 1.0;
    keep(&mut trainer, &all, |row| !is_held_out(row));
    let control = Control { interrupt: Some(interrupt), ..Control::default() };
    let mut monitor = Monitor::new(problem.training.max_seconds, control);
    let stages = problem.training.stages.as_deref().unwrap_or_default();
    let solution = trainer.train_stages(stages, &mut monitor)?.solution;
    keep(&mut trainer, &all, is_held_out);
    Ok(trainer.assess_rows(&solution).0.assessment.score() / unit)
}

/// Gives the trainer some rows of the data. A block of one row is always kept.
fn keep(trainer: &mut Trainer, all: &Collocation, is_kept: impl Fn(usize) -> bool) {
    let subset = |block: &Arc<Block>| {
        let rows = (0..block.points.len()).filter(|&row| is_kept(row) || block.points.len() == 1);
        Arc::new(block.subset(&rows.collect::<Vec<_>>()))
    };
    trainer.rows.collocation =
        trainer.rows.collocation.with_data(all.with_role(Role::Data).map(subset));
    trainer.assessor.neighbours = Neighbours::new(&trainer.rows.collocation, &trainer.rows.scales);
}
