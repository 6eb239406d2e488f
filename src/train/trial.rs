//! A trial of a search: the scenario's stages, scored on what they were not trained on.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::judge::Fit;
use super::monitor::{Control, Monitor};
use super::noise::Neighbours;
use super::stages;
use super::task::{Prepared, Task};
use crate::backend::device::Gpu;
use crate::collocation::{Role, Samples};
use crate::error::Result;
use crate::problem::Problem;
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
    let mut task = Task::new(Prepared::new(problem, seed)?, gpu)?;
    task.kernels = task.kernels.or(gpu.schedule_for_many_shapes());
    let (all, unit) = (task.samples.clone(), task.scales.unit);
    keep(&mut task, &all, false);
    let mut monitor = Monitor::new(
        problem.training.max_seconds,
        Control { interrupt: Some(interrupt), ..Control::default() },
    );
    let (solution, ..) = stages::descend(
        &mut task,
        problem.training.stages.as_deref().unwrap_or_default(),
        &mut monitor,
    )?;
    keep(&mut task, &all, true);
    Ok(Fit::of(&task, &solution).score() / unit)
}

/// Gives the task either the held-out data or the rest. A block of one row is in both.
fn keep(task: &mut Task, all: &Samples, held_out: bool) {
    task.samples.blocks.retain(|block| block.role != Role::Data);
    for block in all.with_role(Role::Data) {
        let is_held = |row: usize| golden(row) * (HELD_OUT as f64) < 1.0;
        let rows: Vec<usize> = (0..block.points.len())
            .filter(|&row| is_held(row) == held_out || block.points.len() == 1)
            .collect();
        task.samples.blocks.push(Arc::new(block.picked(&rows)));
    }
    task.neighbours = Neighbours::new(&task.samples, &task.scales);
}
