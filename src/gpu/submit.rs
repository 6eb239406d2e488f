//! Submits and read-backs. wgpu reports errors through callbacks and panics; they become a `Result`
//! here, whenever the host waits.
//!
//! Metal reports a submit that the system killed as a success. So every submit ends by copying a
//! receipt to its staging buffer, which differs from the last one there.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages, CommandEncoder};

use super::device::Gpu;
use crate::error::{Error, Result};

/// The bytes of a receipt. What follows it stays aligned for any type.
const RECEIPT: u64 = 16;

/// Where results reach the host.
pub(super) struct Staging {
    buffer: Buffer,
    /// The bytes of the last receipt: 0 at first, then 1 and 2 in turn.
    receipt: Cell<u8>,
}

/// Submitted work whose result is on its way to the host.
pub(super) struct Pending {
    staging: Buffer,
    receipt: u8,
    bytes: u64,
    submission: Option<wgpu::SubmissionIndex>,
    mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

/// The buffer that receipts are copied from.
pub(super) fn receipts(device: &wgpu::Device, queue: &wgpu::Queue) -> Buffer {
    let contents = [0, 1, 2].map(|byte| [byte; RECEIPT as usize]).concat();
    let buffer = device.create_buffer(&wgpu::BufferDescriptor {
        label: Some("receipts"),
        size: contents.len() as u64,
        usage: BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
        mapped_at_creation: false,
    });
    queue.write_buffer(&buffer, 0, &contents);
    buffer
}

impl Gpu {
    pub(super) fn encoder(&self) -> CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Room for `count` items.
    pub(super) fn staging<T>(&self, count: usize) -> Staging {
        let bytes = RECEIPT as usize + count * size_of::<T>();
        Staging {
            buffer: self.buffer("staging", bytes, BufferUsages::MAP_READ),
            receipt: Cell::new(0),
        }
    }

    /// Submits one piece of work after another, which keeps each submit short, and waits for all.
    pub(super) fn run_each(&self, work: impl Iterator<Item = CommandEncoder>) -> Result<()> {
        let submit =
            |encoder| self.submit_reading::<u8>(encoder, &self.receipts, 0, &self.staging::<u8>(0));
        let all: Vec<Pending> = work.map(submit).collect();
        all.into_iter().try_for_each(|pending| self.finish(pending, |_: &[u8]| ()))
    }

    /// Submits the work, followed by a copy of the first `count` items of `from` to the host.
    pub(super) fn submit_reading<T>(
        &self,
        mut encoder: CommandEncoder,
        from: &Buffer,
        count: usize,
        staging: &Staging,
    ) -> Pending {
        let (bytes, receipt) = ((count * size_of::<T>()) as u64, staging.receipt.get() % 2 + 1);
        staging.receipt.set(receipt);
        let (staging, (sender, mapped)) = (staging.buffer.clone(), mpsc::channel());
        encoder.copy_buffer_to_buffer(from, 0, &staging, RECEIPT, bytes);
        encoder.copy_buffer_to_buffer(
            &self.receipts,
            u64::from(receipt) * RECEIPT,
            &staging,
            0,
            RECEIPT,
        );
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
        let failed = |cause: &dyn std::fmt::Display| {
            let cause = self.failure.get().cloned().unwrap_or_else(|| cause.to_string());
            Error::Run(format!("the device {} failed: {cause}", self.adapter().name))
        };
        let healthy = || self.failure.get().map_or(Ok(()), |cause| Err(failed(cause)));
        healthy()?;
        let wait = wgpu::PollType::Wait { submission_index: pending.submission, timeout: None };
        // `poll` panics if the device is lost or out of memory.
        catch_unwind(AssertUnwindSafe(|| self.device.poll(wait)))
            .map_err(|_| failed(&"it stopped during a submit"))?
            .map_err(|error| failed(&error))?;
        healthy()?;
        pending.mapped.recv().map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        let view = pending
            .staging
            .get_mapped_range(..RECEIPT + pending.bytes)
            .map_err(|error| failed(&error))?;
        let result = (view[0] == pending.receipt)
            .then(|| take(bytemuck::cast_slice(&view[RECEIPT as usize..])));
        drop(view);
        pending.staging.unmap();
        result.ok_or_else(|| failed(&"it dropped a submit without an error"))
    }

    /// Submits the work, and waits for the first `count` items of `from`.
    pub(super) fn read<T: Pod>(
        &self,
        encoder: CommandEncoder,
        from: &Buffer,
        count: usize,
    ) -> Result<Vec<T>> {
        self.finish(
            self.submit_reading::<T>(encoder, from, count, &self.staging::<T>(count)),
            <[T]>::to_vec,
        )
    }
}
