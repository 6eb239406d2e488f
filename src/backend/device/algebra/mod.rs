//! Dense algebra on many matrices at once, by `shaders/algebra/`. A [`Plan`] lists the work, and a
//! [`Program`] runs it.

mod blocked;
mod networks;
mod plan;
mod program;
mod sampler;
pub(super) mod self_test;
pub(super) mod stepper;
mod view;

use std::ops::Range;

pub use blocked::LONGEST_DIRECTION;
use faer::{Mat, MatRef};
pub use plan::{Kept, Plan};
pub use program::{Program, Store};
pub use sampler::Sampler;
pub use stepper::{Rows, Stepper};
pub use view::View;
#[cfg(test)]
pub(super) use {plan::Pass, program::DeviceTask};

use super::numbers::Number;
use super::runtime::Gpu;
use crate::deadline::Deadline;
use crate::error::Result;

/// A device whose kernels of dense algebra have passed their self-test.
#[derive(Clone, Copy)]
pub struct Device<'a> {
    gpu: &'a Gpu,
    number: Number,
    /// The numbers that a plan may keep, and those that it may have besides.
    pub room: usize,
}

impl<'a> Device<'a> {
    /// With the best kind of number that passes, if any does.
    pub fn new(gpu: &'a Gpu) -> Result<Option<Self>> {
        for number in Number::offered(gpu) {
            // A run that is already overdue still needs the verdict.
            let patient = gpu.until(Deadline::default());
            let test =
                || Ok(number.is_exact(gpu)? && self_test::passes(Device::with(&patient, number))?);
            if gpu.passes(("algebra", number), test)? {
                return Ok(Some(Self::with(gpu, number)));
            }
        }
        Ok(None)
    }

    pub(super) fn with(gpu: &'a Gpu, number: Number) -> Self {
        // A read-back needs a few bytes more than its numbers.
        Self { gpu, number, room: gpu.binding_limit() / size_of::<f64>() - 64 }
    }

    pub fn has_f64(&self) -> bool {
        self.number == Number::Double
    }

    /// The relative error of one operation.
    pub fn rounding(&self) -> f64 {
        self.number.rounding()
    }

    /// Parts items of these sizes into runs that each fit the room. `None` if one does not.
    pub fn batches(&self, sizes: impl IntoIterator<Item = usize>) -> Option<Vec<Range<usize>>> {
        let (mut batches, mut left) = (Vec::<Range<usize>>::new(), 0);
        for (ix, size) in sizes.into_iter().enumerate() {
            if size > left || batches.is_empty() {
                batches.push(ix..ix);
                left = self.room;
            }
            left = left.checked_sub(size)?;
            batches.last_mut()?.end += 1;
        }
        Some(batches)
    }

    /// The `store` holds what the plan recalls. `None` if the device lacks the memory.
    pub fn compile(&self, plan: Plan, store: Option<&Store>) -> Option<Program<'a>> {
        let [results, given, scratch, kept] = plan.sizes;
        let fits = kept.max(results + given + scratch) <= self.room + 2;
        fits.then(|| Program::new(self.gpu, self.number, plan, store))?
    }

    /// See [`Program::run`].
    pub fn run(&self, plan: Plan, given: &[MatRef<f64>]) -> Result<Option<Vec<Mat<f64>>>> {
        self.compile(plan, None).map_or(Ok(None), |program| program.run(given))
    }
}
