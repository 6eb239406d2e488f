//! Where dense algebra runs. The rule reads no clock, so a run repeats bit for bit.

use std::sync::atomic::{AtomicBool, Ordering};

use super::device::{Device, Gpu};
use crate::error::Result;
use crate::placement::Place;

/// Less work does not repay the compiling of the kernels.
const LEAST_OPERATIONS: f64 = 2e10;
/// A host of many cores does about this many operations in the time that a number takes to cross.
const OPERATIONS_PER_ENTRY: f64 = 500.0;

/// The size of some dense algebra.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub operations: f64,
    /// The numbers that would go to the device or come back.
    pub entries: f64,
}

impl Work {
    /// Whether some device might be faster at it than the host.
    pub fn is_large(self) -> bool {
        self.operations >= LEAST_OPERATIONS.max(OPERATIONS_PER_ENTRY * self.entries)
    }
}

impl std::iter::Sum for Work {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            operations: a.operations + b.operations,
            entries: a.entries + b.entries,
        })
    }
}

pub struct Algebra<'a> {
    pub gpu: &'a Gpu,
    /// What the scenario asks for.
    asked: Option<Place>,
    has_used_device: AtomicBool,
}

impl<'a> Algebra<'a> {
    pub fn new(gpu: &'a Gpu, asked: Option<Place>) -> Self {
        Self { gpu, asked, has_used_device: AtomicBool::new(false) }
    }

    /// Only a card of its own with f64 can beat the processor.
    pub fn place(&self, work: Work) -> Place {
        let pays = work.is_large() && self.gpu.is_discrete() && self.gpu.has_f64();
        self.asked.unwrap_or(if pays { Place::Device } else { Place::Host })
    }

    /// The device, if that is the place of the work and it passes its self-test. Pairs of f32s are slow,
    /// so they serve only if it was asked for.
    pub fn device(&self, work: Work) -> Result<Option<Device<'a>>> {
        let device = (self.place(work) == Place::Device).then(|| Device::new(self.gpu));
        Ok(device.transpose()?.flatten().filter(|it| self.asked.is_some() || it.has_f64()))
    }

    /// Does the work on the device if that is its place. `None` leaves it to the host: so does the
    /// `attempt`, if the device lacks the room or the digits.
    pub fn on_device<T>(
        &self,
        phase: &'static str,
        work: Work,
        attempt: impl FnOnce(Device<'a>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        if self.place(work) == Place::Host {
            return Ok(None);
        }
        let attempt = || self.device(work)?.map_or(Ok(None), attempt);
        let found = self.gpu.phases.time(phase, Place::Device, attempt)?;
        self.has_used_device.fetch_or(found.is_some(), Ordering::Relaxed);
        Ok(found)
    }

    pub fn on_host<T>(&self, phase: &'static str, work: impl FnOnce() -> T) -> T {
        self.gpu.phases.time(phase, Place::Host, work)
    }

    /// Whether the device has done any since the last call.
    pub fn take_use(&self) -> bool {
        self.has_used_device.swap(false, Ordering::Relaxed)
    }
}
