//! A run, from a problem to its results.

use std::time::Instant;

use crate::adapt::{Fit, Stop, Verdict};
use crate::analysis::Prepared;
use crate::backend::device::Gpu;
use crate::error::Result;
use crate::model::Model;
use crate::problem::Problem;
use crate::progress::{Control, Monitor};
use crate::report::{Results, Trained, Truth};
use crate::stages::Trainer;
use crate::{ladder, limits};

/// A problem that has passed every check that needs no device.
pub(crate) struct Run<'a> {
    pub prepared: Prepared<'a>,
    truth: &'a Truth,
    start: Instant,
}

impl<'a> Run<'a> {
    /// The report's `seconds` will count from `start`.
    pub fn new(problem: &'a Problem, truth: &'a Truth, seed: u64, start: Instant) -> Result<Self> {
        crate::backend::host::fix_summation_order();
        let shapes = (&problem.domain.shape, problem.outlined_regions(), &problem.sides);
        if !Model::has_room(&(shapes, &problem.sources.known)) {
            return Err(problem.source.general_error(format!(
                "the shapes and open curves would take over {} MiB of the model, which is the limit",
                limits::MODEL_BYTES >> 21
            )));
        }
        Ok(Self { prepared: Prepared::new(problem, seed)?, truth, start })
    }

    pub fn train(self, gpu: &Gpu, control: Control) -> Result<Results> {
        let Prepared { problem, seed, .. } = self.prepared;
        let mut monitor = Monitor::new(problem.training.max_seconds, control);
        let trained = loop {
            let gpu = gpu.until(monitor.deadline());
            match self.train_on(&gpu, &mut monitor) {
                Ok(trained) => break trained,
                Err(_) if gpu.was_reopened() => monitor.rewind(),
                Err(error) => return Err(monitor.rescue(error)),
            }
        };
        Ok(Results::new(problem, self.truth, trained, monitor.finish(), gpu, (seed, self.start)))
    }

    fn train_on(&self, gpu: &Gpu, monitor: &mut Monitor) -> Result<Trained> {
        let Prepared { problem, thinning, .. } = &self.prepared;
        let mut trainer = Trainer::new(&self.prepared, gpu)?;
        let (mut fit, mut stop) = method(&mut trainer, monitor)?;
        // Pooling hides the noise, so it is read first.
        let noise = fit.noise();
        if let Some(data) =
            thinning.pooled(&fit.field.solution, noise).filter(|_| !monitor.out_of_time())
        {
            trainer.rows.collocation = trainer.rows.collocation.with_data(data);
            let second;
            (second, stop) = method(&mut trainer, monitor)?;
            // A fit that the clock has cut short may be the worse.
            if stop != Stop::Time || second.assessment.error() <= fit.assessment.error() {
                fit = second;
            }
        }
        let stop = if monitor.is_interrupted() { Stop::Interrupted } else { stop };
        let verdict = Verdict::of(&trainer.assessor, &trainer.rows.scales, &fit, stop);
        fit.field.blurs =
            problem.sources.smeared.iter().map(|smeared| smeared.blur.clone()).collect();
        fit.collocation = thinning.restored(fit.collocation);
        Ok(Trained {
            fit,
            verdict,
            noise,
            fresh: trainer.assessor.fresh,
            is_late: gpu.deadline.is_due(),
        })
    }
}

fn method(trainer: &mut Trainer, monitor: &mut Monitor) -> Result<(Fit, Stop)> {
    match &trainer.problem.training.stages {
        Some(stages) => trainer.run_stages(stages, monitor),
        None => ladder::run(trainer, monitor),
    }
}

/// Trains as `gpupinn train` does, and writes no file. A result that is unreliable is still `Ok`:
/// its report says so.
pub fn solve(problem: &Problem, gpu: &Gpu, seed: u64) -> Result<Results> {
    Run::new(problem, &Truth::new(problem)?, seed, Instant::now())?.train(gpu, Control::default())
}

#[cfg(test)]
mod tests;
