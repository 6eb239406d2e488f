//! A run, from a problem to its results.

mod method;

use std::time::Instant;

use crate::adapt::{Stop, Verdict};
use crate::analysis::Prepared;
use crate::backend::device::Gpu;
use crate::collocation::Role;
use crate::error::Result;
use crate::limits;
use crate::model::Model;
use crate::problem::Problem;
use crate::progress::{Control, Monitor};
use crate::report::{Results, Trained, Truth};
use method::Method;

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
        let Prepared { thinning, collocation, blurs, .. } = &self.prepared;
        let mut method = Method::new(&self.prepared, gpu, monitor)?;
        let (mut fit, mut stop) = method.run(monitor)?;
        // Pooling hides the noise, so it is read first.
        let noise = fit.noise();
        if let Some(data) =
            thinning.pooled(&fit.field.solution, noise).filter(|_| !monitor.out_of_time())
        {
            method.set_data(collocation.with_data(data));
            let second;
            (second, stop) = method.run(monitor)?;
            // A fit that the clock has cut short may be the worse.
            if stop != Stop::Time || second.assessment.error() <= fit.assessment.error() {
                fit = second;
            }
        }
        let stop = if monitor.is_interrupted() { Stop::Interrupted } else { stop };
        let (assessor, scales) = method.finish();
        let verdict = Verdict::of(&assessor, &scales, &fit, stop);
        fit.field.blurs.clone_from(blurs);
        fit.collocation = thinning.restored(fit.collocation);
        fit.residuals
            .truncate(fit.collocation.blocks.iter().take_while(|it| it.role != Role::Data).count());
        Ok(Trained { fit, verdict, noise, fresh: assessor.fresh, is_late: gpu.deadline.is_due() })
    }
}

/// Trains as `gpupinn train` does, and writes no file. A result that is unreliable is still `Ok`:
/// its report says so.
pub fn solve(problem: &Problem, gpu: &Gpu, seed: u64) -> Result<Results> {
    Run::new(problem, &Truth::new(problem)?, seed, Instant::now())?.train(gpu, Control::default())
}

#[cfg(test)]
mod tests;
