//! Optimisers, and the schedule that picks and stops them.

mod algebra;
mod early;
mod jacobian;
mod journal;
mod judge;
mod linear;
mod lm;
mod monitor;
mod noise;
mod normal;
mod objective;
mod plane_waves;
mod posterior;
mod refine;
mod rounds;
mod schedule;
mod search;
mod sessions;
mod stages;
mod start;
mod task;
mod thinning;
mod together;
mod trial;
mod trouble;
mod verdict;
mod wave_layers;

pub use journal::Journal;
pub use monitor::{Control, Progress, Record, StageReport};
pub use task::Prepared;
pub use together::adam_together;
pub use trial::trial;
pub use verdict::Status;

use crate::backend::device::Gpu;
use crate::collocation::Samples;
use crate::error::Result;
use crate::space::Field;
use judge::Fit;
use monitor::Monitor;
use task::Task;
use verdict::{Stop, Verdict};

/// The result of training.
pub struct Trained {
    pub field: Field,
    pub status: Status,
    /// Why training stopped.
    pub reason: String,
    /// If the status is `Unreliable`: why, and what to try.
    pub trouble: Option<String>,
    /// The relative L2 error on the domain, estimated without the exact solution.
    pub estimated_error: Option<f64>,
    /// The part of that which comes from smearing.
    pub smearing_error: Option<f64>,
    /// One standard deviation of each unknown constant, or none at all.
    pub constant_deviations: Vec<f64>,
    /// The standard deviation of the data's noise, if the misfit looks like noise.
    pub noise: Option<f64>,
    /// Whether the time ran out, or the run was interrupted.
    pub is_late: bool,
    pub loss: f64,
    pub stages: Vec<StageReport>,
    pub history: Vec<Record>,
    /// The points that the field was fitted at, and others that it never saw.
    pub samples: Samples,
    pub fresh: Samples,
}

pub fn train(prepared: Prepared, gpu: &Gpu, control: Control) -> Result<Trained> {
    let training = &prepared.problem.training;
    let mut monitor = Monitor::new(training.max_seconds, control);
    loop {
        let gpu = gpu.until(monitor.deadline());
        let fitted = Task::new(prepared.clone(), &gpu)
            .and_then(|mut task| Ok((fit(&mut task, &mut monitor)?, task)));
        match fitted {
            Ok((fitted, task)) => return Ok(conclude(task, fitted, monitor)),
            Err(_) if gpu.was_reopened() => monitor.rewind(),
            Err(error) => return Err(monitor.rescue(error)),
        }
    }
}

fn conclude(
    task: Task,
    (mut fit, stop, noise): (Fit, Stop, Option<f64>),
    monitor: Monitor,
) -> Trained {
    let stop = if monitor.is_interrupted() { Stop::Interrupted } else { stop };
    let Verdict { status, reason, trouble } = Verdict::of(&task, &fit, stop);
    let (stages, history) = monitor.finish();
    fit.field.blurs =
        task.problem.sources.smeared.iter().map(|smeared| smeared.blur.clone()).collect();
    Trained {
        status,
        reason,
        trouble: trouble.map(|trouble| trouble.to_string()),
        estimated_error: fit.estimate(task.blur),
        smearing_error: fit.relative(task.blur).filter(|_| !fit.field.blurs.is_empty()),
        constant_deviations: fit.constant_deviations.clone(),
        noise,
        is_late: task.gpu.deadline.is_due(),
        loss: fit.loss,
        stages,
        history,
        field: fit.field,
        samples: task.thinning.restored(fit.samples),
        fresh: task.fresh,
    }
}

/// The last fit, why it is the last, and the noise of the data before any were pooled.
fn fit(task: &mut Task, monitor: &mut Monitor) -> Result<(Fit, Stop, Option<f64>)> {
    let (first, stop) = match &task.problem.training.stages {
        Some(stages) => stages::run(task, stages, monitor)?,
        None => schedule::run(task, monitor)?,
    };
    let noise = first.noise();
    let (last, stop) = thinning::finish(task, (first, stop), monitor)?;
    Ok((last, stop, noise))
}
