//! Submits and read-backs. wgpu reports errors through callbacks and panics; they become a `Result`
//! here, whenever the host waits.
//!
//! Metal reports a command buffer that the system killed as a success, and each compute pass is a
//! command buffer. So each pass ends by counting itself on a receipt, which comes back with the result.

use std::collections::VecDeque;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;

use bytemuck::Pod;
use minijinja::context;
use wgpu::{BufferUsages, CommandEncoder, MapMode};

use super::buffer::Buffer;
use super::kernel::{Dispatch, Kernel};
use super::{Gpu, lock};
use crate::deadline::GLANCE;
use crate::error::{Error, Result};

/// Multiplications in one submit: about 50 ms on a weak integrated GPU. Windows resets a device
/// after 2 s.
pub const WORK: usize = 1 << 30;
/// The bytes before a result, which hold its receipt and leave it aligned for any type. The two
/// timestamps start at the second number.
const RECEIPT: u64 = 32;
const TICKS: usize = 16;
/// Each receipt counts up from a number of its own, far from the others', so an old count never
/// passes for a new one.
static NEXT_RECEIPT: AtomicU32 = AtomicU32::new(1);
const RECEIPT_GAP: u32 = 0x9e37_79b9;
/// Each submit holds buffers and a pool of commands until the host has waited for it.
const IN_FLIGHT: usize = 8;

pub(super) struct Receipt {
    counter: Buffer<u32>,
    increment: Dispatch,
    expected: u32,
    clock: Option<Clock>,
}

/// The timestamps of a pass's beginning and end.
struct Clock {
    queries: wgpu::QuerySet,
    ticks: wgpu::Buffer,
}

/// A submit whose result is on its way to the host.
pub struct Pending<T> {
    source: Buffer<T>,
    /// The receipt and the result are the first `bytes` of `staging`.
    staging: wgpu::Buffer,
    bytes: u64,
    receipt: Receipt,
    submission: Option<wgpu::SubmissionIndex>,
    mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Gpu {
    /// Runs the dispatches, if there are any, and reads all of `source`.
    pub(crate) fn read<'a, T: Pod>(
        &self,
        dispatches: impl IntoIterator<Item = &'a Dispatch>,
        source: &Buffer<T>,
    ) -> Result<Vec<T>> {
        self.run(dispatches, source, source.len(), <[T]>::to_vec)
    }

    /// Runs the dispatches, and lends the first `count` items of `source` to `take`.
    pub(crate) fn run<'a, T: Pod, R>(
        &self,
        dispatches: impl IntoIterator<Item = &'a Dispatch>,
        source: &Buffer<T>,
        count: usize,
        take: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        self.finish(self.submit_in_pieces(self.encoder(), dispatches, source, count)?, take)
    }

    /// Sets `total` to zero, runs dispatches that add to it, and lends it to `take`.
    pub(crate) fn sum<'a, T: Pod, R>(
        &self,
        dispatches: impl IntoIterator<Item = &'a Dispatch>,
        total: &Buffer<T>,
        take: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        let mut encoder = self.encoder();
        encoder.clear_buffer(&total.raw, 0, None);
        self.finish(self.submit_in_pieces(encoder, dispatches, total, total.len())?, take)
    }

    /// One submit that reads all of `source`, for a caller that works on until [`Gpu::finish`],
    /// and itself keeps the submit short.
    pub(crate) fn submit<T: Pod>(&self, work: &[&Dispatch], source: &Buffer<T>) -> Pending<T> {
        self.submit_after(self.encoder(), work, source, source.len())
    }

    pub(super) fn encoder(&self) -> CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Makes the fewest submits that each stay within [`WORK`], and waits for all but the last.
    fn submit_in_pieces<'a, T: Pod>(
        &self,
        mut encoder: CommandEncoder,
        dispatches: impl IntoIterator<Item = &'a Dispatch>,
        source: &Buffer<T>,
        count: usize,
    ) -> Result<Pending<T>> {
        let wait = |pending| self.finish(pending, |_: &[u32]| ());
        let (mut piece, mut cost, mut earlier) = (Vec::new(), 0, VecDeque::new());
        for dispatch in dispatches {
            if cost + dispatch.cost > WORK && !piece.is_empty() {
                earlier.push_back(self.submit_after(encoder, &piece, &self.zeros("none", 1), 0));
                earlier.drain(..earlier.len().saturating_sub(IN_FLIGHT)).try_for_each(wait)?;
                (encoder, piece, cost) = (self.encoder(), Vec::new(), 0);
            }
            piece.push(dispatch);
            cost += dispatch.cost;
        }
        let last = self.submit_after(encoder, &piece, source, count);
        earlier.into_iter().try_for_each(wait).map(|()| last)
    }

    /// Submits what the `encoder` holds, a pass of `work`, and a copy of `count` items to the host.
    fn submit_after<T: Pod>(
        &self,
        mut encoder: CommandEncoder,
        work: &[&Dispatch],
        source: &Buffer<T>,
        count: usize,
    ) -> Pending<T> {
        let receipt = self.next_receipt();
        let timestamp_writes = receipt.clock.as_ref().map(|it| wgpu::ComputePassTimestampWrites {
            query_set: &it.queries,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        });
        let mut pass = encoder
            .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        let work = work.iter().copied().chain([&receipt.increment]);
        #[cfg(test)]
        let work = work.filter(|_| !self.drops_passes());
        work.for_each(|dispatch| dispatch.record(&mut pass));
        drop(pass);

        let bytes = RECEIPT + (count * size_of::<T>()) as u64;
        let spare = lock(&source.staging).pop().filter(|it| it.size() >= bytes);
        let staging = spare.unwrap_or_else(|| {
            let bytes = bytes.next_power_of_two().min(RECEIPT + source.raw.size()) as usize;
            self.allocate::<u8>("staging", bytes, BufferUsages::MAP_READ).raw
        });
        if let Some(Clock { queries, ticks }) = &receipt.clock {
            encoder.resolve_query_set(queries, 0..2, ticks, 0);
            encoder.copy_buffer_to_buffer(ticks, 0, &staging, TICKS as u64, ticks.size());
        }
        let counter = &receipt.counter.raw;
        encoder.copy_buffer_to_buffer(counter, 0, &staging, 0, counter.size());
        encoder.copy_buffer_to_buffer(&source.raw, 0, &staging, RECEIPT, bytes - RECEIPT);
        #[cfg(test)]
        let encoder = self.sabotaged(encoder);
        let (sender, mapped) = mpsc::channel();
        let on_mapped = move |result| drop(sender.send(result));
        encoder.map_buffer_on_submit(&staging, MapMode::Read, ..bytes, on_mapped);
        let submission = self.queue.submit([encoder.finish()]);
        Pending { source: source.clone(), staging, bytes, receipt, submission, mapped }
    }

    /// A receipt that expects one more pass.
    fn next_receipt(&self) -> Receipt {
        let spare = lock(&self.receipts).pop();
        let receipt = spare.unwrap_or_else(|| {
            let expected = NEXT_RECEIPT.fetch_add(RECEIPT_GAP, Ordering::Relaxed);
            let counter = self.upload("receipt", &[expected]);
            let kernel = Kernel::new("runtime/receipt.wgsl", context! {});
            let increment = self.dispatch(&kernel, &[&counter], [1, 1]);
            Receipt { increment, counter, expected, clock: self.clock() }
        });
        Receipt { expected: receipt.expected.wrapping_add(1), ..receipt }
    }

    /// A software adapter gets none: its time is the host's. Metal allows a process only 32, and loses
    /// the device at the next.
    fn clock(&self) -> Option<Clock> {
        let has_timestamps = self.device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        let (ty, usage) =
            (wgpu::QueryType::Timestamp, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
        (has_timestamps && !self.is_software() && self.info.backend != wgpu::Backend::Metal).then(
            || Clock {
                queries: self.device.create_query_set(&wgpu::QuerySetDescriptor {
                    label: None,
                    ty,
                    count: 2,
                }),
                ticks: self.allocate::<u64>("timestamps", 2, usage).raw,
            },
        )
    }

    /// Waits for a submit, and lends its result to `take`.
    pub(crate) fn finish<T: Pod, R>(
        &self,
        pending: Pending<T>,
        take: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        let Pending { source, staging, bytes, receipt, submission, mapped } = pending;
        self.check_health()?;
        let wait = wgpu::PollType::Wait { submission_index: submission, timeout: Some(GLANCE) };
        loop {
            self.deadline.check()?;
            // `poll` panics if the device is lost or out of memory.
            match catch_unwind(AssertUnwindSafe(|| self.device.poll(wait.clone()))) {
                Ok(Ok(_)) => break,
                Ok(Err(wgpu::PollError::Timeout)) => {}
                Ok(Err(error)) => return Err(self.failed(error)),
                Err(_) => return Err(self.failed("it stopped during a submit")),
            }
        }
        self.check_health()?;
        mapped.recv().map_err(|error| self.failed(error))?.map_err(|error| self.failed(error))?;
        let view = staging.get_mapped_range(..bytes).map_err(|error| self.failed(error))?;
        if !view.starts_with(&receipt.expected.to_ne_bytes()) {
            return Err(self.failed("it dropped a submit without an error"));
        }
        if receipt.clock.is_some() {
            let [begun, ended]: [u64; 2] =
                bytemuck::pod_read_unaligned(&view[TICKS..RECEIPT as usize]);
            let period = 1e-9 * f64::from(self.queue.get_timestamp_period());
            self.phases.add_busy(period * ended.saturating_sub(begun) as f64);
        }
        let result = take(bytemuck::cast_slice(&view[RECEIPT as usize..]));
        drop(view);
        staging.unmap();
        lock(&source.staging).push(staging);
        lock(&self.receipts).push(receipt);
        Ok(result)
    }

    pub(super) fn check_health(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(self.failed(cause)))
    }

    fn failed(&self, cause: impl Display) -> Error {
        let cause = self.failure.get().cloned().unwrap_or_else(|| cause.to_string());
        Error::Run(format!("the device {} failed: {cause}", self.adapter().name))
    }
}
