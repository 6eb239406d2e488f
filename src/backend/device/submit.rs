//! Submits and read-backs. wgpu reports errors through callbacks and panics; they become a `Result`
//! here, whenever the host waits.
//!
//! Metal reports a command buffer that the system killed as a success, and each compute pass is a
//! command buffer. So each pass ends by counting itself on a receipt, which comes back with the result.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePass};

use super::batches::WORK;
use super::gpu::{Dispatch, Gpu};
use super::kernel::Kernel;
use crate::deadline::GLANCE;
use crate::error::{Error, Result};

/// The bytes before a result, which hold its receipt and leave it aligned for any type.
const RECEIPT: u64 = 16;
/// Each receipt counts up from a number of its own, far from the others', so an old count never
/// passes for a new one.
static NEXT_RECEIPT: AtomicU32 = AtomicU32::new(1);
const RECEIPT_GAP: u32 = 0x9e37_79b9;
/// Each submit holds buffers and a pool of commands until the host has waited for it.
const IN_FLIGHT: usize = 8;

pub(super) struct Receipt {
    buffer: Buffer,
    count: Dispatch,
    /// What it should come to.
    expected: u32,
}

/// Commands that are not yet submitted.
pub(super) struct Work {
    encoder: CommandEncoder,
    receipt: Receipt,
    #[cfg(test)]
    drops_passes: bool,
}

/// Where results reach the host.
pub(super) struct Staging(Buffer);

/// A buffer that the host reads again and again.
pub(super) struct Output {
    pub values: Buffer,
    staging: Staging,
}

/// Submitted work whose result is on its way to the host.
pub(super) struct Pending {
    staging: Buffer,
    receipt: Receipt,
    bytes: u64,
    submission: Option<wgpu::SubmissionIndex>,
    mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Work {
    pub fn pass(&mut self, record: impl FnOnce(&mut ComputePass)) {
        self.receipt.expected = self.receipt.expected.wrapping_add(1);
        let mut pass = self.encoder.begin_compute_pass(&Default::default());
        record(&mut pass);
        #[cfg(test)]
        if self.drops_passes {
            return;
        }
        self.receipt.count.record(&mut pass, &[]);
    }
}

impl Gpu {
    pub(super) fn work(&self) -> Work {
        let spare = self.receipts.lock().expect("nothing panics under it").pop();
        let new = || {
            let expected = NEXT_RECEIPT.fetch_add(RECEIPT_GAP, Ordering::Relaxed);
            let buffer = self.holding("receipt", &[expected]);
            Receipt { count: self.dispatch(Kernel::Receipt, &[&buffer], [1, 1]), buffer, expected }
        };
        Work {
            encoder: self.device.create_command_encoder(&Default::default()),
            receipt: spare.unwrap_or_else(new),
            #[cfg(test)]
            drops_passes: self.findings.injected.drops_passes(),
        }
    }

    pub(super) fn output<T>(&self, label: &str, count: usize) -> Output {
        Output { values: self.storage::<T>(label, count), staging: self.staging::<T>(count) }
    }

    /// Runs the dispatches, and lends the first `count` items of `output` to `take`.
    pub(super) fn run<'a, T: Pod, R>(
        &self,
        dispatches: impl IntoIterator<Item = &'a Dispatch>,
        (output, count): (&Output, usize),
        take: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        let pieces = self.pieces(dispatches, None);
        self.run_reading(pieces, (&output.values, count), &output.staging, take)
    }

    /// The same for dispatches that add to the `output`, which starts as zeros.
    pub(super) fn sum<'a, T: Pod, R>(
        &self,
        dispatches: impl IntoIterator<Item = &'a Dispatch>,
        Output { values, staging }: &'a Output,
        take: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        let count = values.size() as usize / size_of::<T>();
        self.run_reading(self.pieces(dispatches, Some(values)), (values, count), staging, take)
    }

    /// The fewest pieces of work that are each short. The first starts by emptying a buffer.
    fn pieces<'a>(
        &self,
        dispatches: impl IntoIterator<Item = &'a Dispatch>,
        mut emptied: Option<&'a Buffer>,
    ) -> impl ExactSizeIterator<Item = Work> {
        let (mut pieces, mut cost) = (Vec::<Vec<&Dispatch>>::new(), 0);
        for dispatch in dispatches {
            cost += dispatch.cost;
            match pieces.last_mut() {
                Some(piece) if cost <= WORK => piece.push(dispatch),
                _ => {
                    pieces.push(vec![dispatch]);
                    cost = dispatch.cost;
                }
            }
        }
        pieces.into_iter().map(move |piece| {
            let mut work = self.work();
            if let Some(buffer) = emptied.take() {
                work.encoder.clear_buffer(buffer, 0, None);
            }
            work.pass(|pass| piece.iter().for_each(|dispatch| dispatch.record(pass, &[])));
            work
        })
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
    fn run_reading<T: Pod, R>(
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
        let Work { mut encoder, receipt, .. } = work;
        let (staging, (sender, mapped)) = (staging.0.clone(), mpsc::channel());
        encoder.copy_buffer_to_buffer(&receipt.buffer, 0, &staging, 0, receipt.buffer.size());
        #[cfg(test)]
        let encoder = self.findings.injected.submitted(self, encoder);
        encoder.map_buffer_on_submit(
            &staging,
            wgpu::MapMode::Read,
            ..RECEIPT + bytes,
            move |result| drop(sender.send(result)),
        );
        Pending {
            staging,
            receipt,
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
        let failed = |cause: &dyn std::fmt::Display| self.failed(cause);
        self.check_health()?;
        let wait =
            wgpu::PollType::Wait { submission_index: pending.submission, timeout: Some(GLANCE) };
        loop {
            self.deadline.check()?;
            // `poll` panics if the device is lost or out of memory.
            match catch_unwind(AssertUnwindSafe(|| self.device.poll(wait.clone()))) {
                Ok(Ok(_)) => break,
                Ok(Err(wgpu::PollError::Timeout)) => {}
                Ok(Err(error)) => return Err(failed(&error)),
                Err(_) => return Err(failed(&"it stopped during a submit")),
            }
        }
        self.check_health()?;
        pending.mapped.recv().map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        let view = pending
            .staging
            .get_mapped_range(..RECEIPT + pending.bytes)
            .map_err(|error| failed(&error))?;
        let is_whole = view.starts_with(&pending.receipt.expected.to_ne_bytes());
        let result = is_whole.then(|| take(bytemuck::cast_slice(&view[RECEIPT as usize..])));
        drop(view);
        pending.staging.unmap();
        let result = result.ok_or_else(|| failed(&"it dropped a submit without an error"))?;
        self.receipts.lock().expect("nothing panics under it").push(pending.receipt);
        Ok(result)
    }

    pub(super) fn check_health(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(self.failed(cause)))
    }

    fn failed(&self, cause: &dyn std::fmt::Display) -> Error {
        let cause = self.failure.get().cloned().unwrap_or_else(|| cause.to_string());
        Error::Run(format!("the device {} failed: {cause}", self.adapter().name))
    }

    /// Runs one dispatch, which may be empty, and waits for the first `count` items of `from`.
    pub(super) fn read<T: Pod>(
        &self,
        dispatch: &Dispatch,
        from: &Buffer,
        count: usize,
    ) -> Result<Vec<T>> {
        let pieces = self.pieces([dispatch], None);
        self.run_reading(pieces, (from, count), &self.staging::<T>(count), <[T]>::to_vec)
    }

    /// `None` if the driver refuses a kernel that `test` uses. On Vulkan that loses the device,
    /// which is then opened again.
    pub(super) fn attempt<T>(&self, test: impl FnOnce() -> T) -> Option<T> {
        let [outer, inner] = [wgpu::ErrorFilter::Validation, wgpu::ErrorFilter::Internal]
            .map(|filter| self.device.push_error_scope(filter));
        let result = test();
        let errors = [inner, outer].map(|scope| pollster::block_on(scope.pop()));
        let errors = errors.into_iter().flatten().map(|error| error.to_string());
        let Some(message) = self.failure.get().cloned().into_iter().chain(errors).next() else {
            return Some(result);
        };
        self.findings.refusals.lock().expect("nothing panics under it").push(message.trim().into());
        if self.failure.get().is_some() {
            self.reopen();
        }
        None
    }
}
