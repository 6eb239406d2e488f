//! Submits and read-backs. wgpu reports errors through callbacks and panics; they become a `Result`
//! here, whenever the host waits.
//!
//! Metal reports a command buffer that the system killed as a success, and each compute pass is a
//! command buffer. So each pass ends by counting itself on a receipt, which comes back with the result.

use std::collections::VecDeque;
use std::iter::once;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePass};

use super::device::{Dispatch, Gpu};
use super::kernel::Kernel;
use crate::error::{Error, Result};

/// The bytes before a result, which hold its receipt and leave it aligned for any type.
const RECEIPT: u64 = 16;
/// Each receipt starts from a number of its own, so an old one never passes for it.
static NEXT_RECEIPT: AtomicU32 = AtomicU32::new(1);
const MOST_PASSES: u32 = 16;
/// Each submit holds buffers and a pool of commands until the host has waited for it.
const IN_FLIGHT: usize = 8;

/// Commands that are not yet submitted.
pub(super) struct Work {
    pub encoder: CommandEncoder,
    receipt: Buffer,
    count: Dispatch,
    /// What the receipt should come to.
    expected: u32,
    #[cfg(test)]
    drops_passes: bool,
}

/// Where results reach the host.
pub(super) struct Staging(Buffer);

/// Submitted work whose result is on its way to the host.
pub(super) struct Pending {
    staging: Buffer,
    expected: u32,
    bytes: u64,
    submission: Option<wgpu::SubmissionIndex>,
    mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Work {
    pub fn pass(&mut self, record: impl FnOnce(&mut ComputePass)) {
        self.expected = self.expected.wrapping_add(1);
        let mut pass = self.encoder.begin_compute_pass(&Default::default());
        record(&mut pass);
        #[cfg(test)]
        if self.drops_passes {
            return;
        }
        self.count.record(&mut pass, &[]);
    }

    pub fn run(&mut self, dispatch: &Dispatch) {
        self.pass(|pass| dispatch.record(pass, &[]));
    }
}

impl Gpu {
    pub(super) fn work(&self) -> Work {
        let (receipt, expected) = (
            self.storage::<u32>("receipt", 1),
            NEXT_RECEIPT.fetch_add(MOST_PASSES, Ordering::Relaxed),
        );
        self.write(&receipt, &[expected]);
        Work {
            encoder: self.device.create_command_encoder(&Default::default()),
            count: self.dispatch(Kernel::Receipt, &[&receipt], [1, 1]),
            receipt,
            expected,
            #[cfg(test)]
            drops_passes: self.injected.drops_passes(),
        }
    }

    /// Work of one dispatch.
    pub(super) fn work_of(&self, dispatch: &Dispatch) -> Work {
        let mut work = self.work();
        work.run(dispatch);
        work
    }

    /// Room for `count` items.
    pub(super) fn staging<T>(&self, count: usize) -> Staging {
        Staging(self.buffer(
            "staging",
            RECEIPT as usize + count * size_of::<T>(),
            BufferUsages::MAP_READ,
        ))
    }

    /// Submits one piece of work after another, which keeps each submit short. Then it lends the
    /// first `count` items of `from` to `take`.
    pub(super) fn run_reading<T: Pod, R>(
        &self,
        mut pieces: impl ExactSizeIterator<Item = Work>,
        (from, count): (&Buffer, usize),
        staging: &Staging,
        take: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        let (mut earlier, wait) = (VecDeque::new(), |pending| self.finish(pending, |_: &[u8]| ()));
        for (_, work) in (1..pieces.len()).zip(&mut pieces) {
            earlier.push_back(self.submit(work, &self.staging::<u8>(0), 0));
            earlier.drain(..earlier.len().saturating_sub(IN_FLIGHT)).try_for_each(wait)?;
        }
        let last = pieces.next().expect("there is work");
        let last = self.submit_reading::<T>(last, from, count, staging);
        earlier.into_iter().try_for_each(wait)?;
        self.finish(last, take)
    }

    /// Submits the work, followed by a copy of the first `count` items of `from` to the host.
    pub(super) fn submit_reading<T>(
        &self,
        mut work: Work,
        from: &Buffer,
        count: usize,
        staging: &Staging,
    ) -> Pending {
        let bytes = (count * size_of::<T>()) as u64;
        work.encoder.copy_buffer_to_buffer(from, 0, &staging.0, RECEIPT, bytes);
        self.submit(work, staging, bytes)
    }

    fn submit(&self, work: Work, staging: &Staging, bytes: u64) -> Pending {
        let Work { mut encoder, receipt, expected, .. } = work;
        let (staging, (sender, mapped)) = (staging.0.clone(), mpsc::channel());
        encoder.copy_buffer_to_buffer(&receipt, 0, &staging, 0, receipt.size());
        #[cfg(test)]
        let encoder = self.injected.submitted(self, encoder);
        encoder.map_buffer_on_submit(
            &staging,
            wgpu::MapMode::Read,
            ..RECEIPT + bytes,
            move |result| drop(sender.send(result)),
        );
        Pending {
            staging,
            expected,
            bytes,
            submission: self.queue.submit([encoder.finish()]),
            mapped,
        }
    }

    /// Waits for a submit, and lends its result to `take`.
    pub(super) fn finish<T: Pod, R>(
        &self,
        pending: Pending,
        take: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        let failed = |cause: &dyn std::fmt::Display| {
            let cause = self.failure.get().cloned().unwrap_or_else(|| cause.to_string());
            Error::Run(format!("the device {} failed: {cause}", self.adapter().name))
        };
        let healthy = || self.failure.get().map_or(Ok(()), |cause| Err(failed(cause)));
        healthy()?;
        let wait = wgpu::PollType::Wait { submission_index: pending.submission, timeout: None };
        // GL times out after 2 s all the same.
        let mut polls = std::iter::repeat_with(|| self.device.poll(wait.clone()));
        let poll = || polls.find(|result| !matches!(result, Err(wgpu::PollError::Timeout)));
        // `poll` panics if the device is lost or out of memory.
        let polled = catch_unwind(AssertUnwindSafe(poll))
            .map_err(|_| failed(&"it stopped during a submit"))?;
        polled.transpose().map_err(|error| failed(&error))?;
        healthy()?;
        pending.mapped.recv().map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        let view = pending
            .staging
            .get_mapped_range(..RECEIPT + pending.bytes)
            .map_err(|error| failed(&error))?;
        let is_whole = view.starts_with(&pending.expected.to_ne_bytes());
        let result = is_whole.then(|| take(bytemuck::cast_slice(&view[RECEIPT as usize..])));
        drop(view);
        pending.staging.unmap();
        result.ok_or_else(|| failed(&"it dropped a submit without an error"))
    }

    /// Submits the work, and waits for the first `count` items of `from`.
    pub(super) fn read<T: Pod>(&self, work: Work, from: &Buffer, count: usize) -> Result<Vec<T>> {
        self.run_reading(once(work), (from, count), &self.staging::<T>(count), <[T]>::to_vec)
    }

    /// `None` if the driver refuses a kernel that `test` uses. The device stays usable then.
    pub(super) fn attempt<T>(&self, test: impl FnOnce() -> T) -> Option<T> {
        let [outer, inner] = [wgpu::ErrorFilter::Validation, wgpu::ErrorFilter::Internal]
            .map(|filter| self.device.push_error_scope(filter));
        let result = test();
        let errors = [inner, outer].map(|scope| pollster::block_on(scope.pop()));
        errors.iter().all(Option::is_none).then_some(result)
    }
}
