//! A run, from a problem to its results.

use std::time::Instant;

use crate::backend::device::Gpu;
use crate::error::Result;
use crate::problem::Problem;
use crate::report::{Results, Truth};
use crate::train::{self, Control, Prepared};

/// A problem that has passed every check that needs no device.
pub(crate) struct Run<'a> {
    problem: &'a Problem,
    seed: u64,
    prepared: Prepared<'a>,
    truth: &'a Truth,
    start: Instant,
}

impl<'a> Run<'a> {
    /// The report's `seconds` will count from `start`.
    pub fn new(problem: &'a Problem, truth: &'a Truth, seed: u64, start: Instant) -> Result<Self> {
        Ok(Self { problem, seed, prepared: Prepared::new(problem, seed)?, truth, start })
    }

    pub fn train(self, gpu: &Gpu, control: Control) -> Result<Results> {
        let trained = train::train(self.prepared, gpu, control)?;
        Ok(Results::new(self.problem, self.truth, trained, gpu, self.seed, self.start))
    }
}

/// Trains as `gpupinn train` does, and writes no file. A result that is unreliable is still `Ok`:
/// its report says so.
pub fn solve(problem: &Problem, gpu: &Gpu, seed: u64) -> Result<Results> {
    Run::new(problem, &Truth::new(problem)?, seed, Instant::now())?.train(gpu, Control::default())
}

#[cfg(test)]
mod tests;
