//! A run, from a problem to its results.

mod method;
mod screening;

use std::borrow::Cow;
use std::time::Instant;

use crate::adapt::{Discrepancy, Misfits, Stop, Verdict};
use crate::analysis::Prepared;
use crate::backend::device::Gpu;
use crate::error::Result;
use crate::limits;
use crate::model::Model;
use crate::placement::Place;
use crate::problem::Problem;
use crate::progress::{Control, Monitor};
use crate::report::{Results, Trained, Truth};
use crate::solver::Finished;
use method::Method;
use screening::Screening;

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
        let (trained, gpu) = loop {
            let gpu = gpu.until(monitor.deadline());
            match gpu.phases.time("other", Place::Host, || self.train_on(&gpu, &mut monitor)) {
                Ok(trained) => break (trained, gpu),
                Err(_) if gpu.was_reopened() => monitor.rewind(),
                Err(error) => return Err(monitor.rescue(error)),
            }
        };
        Ok(Results::new(problem, self.truth, trained, monitor.finish(), &gpu, (seed, self.start)))
    }

    /// Starts again whenever the rows to leave out change, since outliers also spoil the scales.
    fn train_on(&self, gpu: &Gpu, monitor: &mut Monitor) -> Result<Trained> {
        let Prepared { problem, seed, .. } = self.prepared;
        let (mut prepared, mut screening) =
            (Cow::Borrowed(&self.prepared), Screening::new(&self.prepared));
        loop {
            let (mut method, outliers) = Method::new(&prepared, gpu, monitor)?;
            if !screening.leave_out(outliers, monitor.out_of_time()) {
                let finished = method.solver().fit_all(&prepared.thinning, monitor)?;
                if let Some(trained) = judge(finished, method, &prepared, &mut screening, monitor) {
                    return Ok(trained);
                }
            }
            prepared = Cow::Owned(Prepared::without(problem, seed, &screening.rows())?);
        }
    }
}

/// `None` if other rows are to be left out.
fn judge(
    Finished { mut fit, mut stop, noise }: Finished,
    method: Method,
    prepared: &Prepared,
    screening: &mut Screening,
    monitor: &Monitor,
) -> Option<Trained> {
    let (assessor, scales) = method.finish();
    let all = prepared.thinning.restored(fit.collocation.clone());
    let misfits = Misfits::new(&all, &fit.field, &scales);
    let is_late = stop == Stop::Time || monitor.out_of_time();
    if screening.take_back(&fit.field, &scales, is_late)
        || screening.leave_out(misfits.outliers(&[]), is_late)
    {
        return None;
    }
    let (discrepancy, residuals) =
        (misfits.discrepancy(fit.assessment.determined), misfits.into_residuals());
    if let Some(Discrepancy { systematic, .. }) = discrepancy.filter(|it| it.systematic > 0.0) {
        if fit.assessment.deviation.is_some_and(|deviation| deviation < systematic) {
            (fit.assessment.flawed_data, stop) = (true, Stop::Noise);
        }
        fit.add_error(systematic);
    }
    let stop = if monitor.is_interrupted() { Stop::Interrupted } else { stop };
    let verdict = Verdict::of(&assessor, &scales, &fit, stop, &screening.steering);
    fit.field.blurs.clone_from(&prepared.blurs);
    fit.residuals.resize(all.blocks.len() - residuals.len(), Vec::new());
    fit.residuals.extend(residuals);
    fit.collocation = all;
    Some(Trained {
        fit,
        verdict,
        noise,
        discrepancy,
        outliers: screening.left_out.clone(),
        fresh: assessor.fresh,
        is_late: monitor.deadline().is_due(),
    })
}

/// Trains as `gpupinn train` does, and writes no file. A result that is unreliable is still `Ok`:
/// its report says so.
pub fn solve(problem: &Problem, gpu: &Gpu, seed: u64) -> Result<Results> {
    Run::new(problem, &Truth::new(problem)?, seed, Instant::now())?.train(gpu, Control::default())
}

#[cfg(test)]
mod tests;
