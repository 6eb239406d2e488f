//! The loss, which is the sum of the squared residuals, and its gradient.

use super::gpu::Dispatch;
use super::kernel::{Kernel, Product};
use super::session::Session;
use super::submit::Output;
use super::{Schedule, layered};
use crate::error::Result;

/// From this many shares on, several invocations add up each quad.
const MANY_SHARES: usize = 32;
pub(super) const SLICES: usize = 16;

/// The quads that one workgroup of `reduce.wgsl` owns.
pub(super) fn columns(slices: usize) -> usize {
    256 / slices
}

pub struct Gradient<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) batches: Vec<Dispatch>,
    pub(super) reduce: Dispatch,
    /// For each copy, the gradient in the weights' layout, then a plane that starts with the loss.
    pub(super) total: Output,
}

impl<'a> Gradient<'a> {
    pub fn new(session: &'a Session) -> Self {
        let (gpu, layout) = (session.gpu, session.layout);
        let quads = (layout.planes() + 1) * layout.width();
        let (count, copies) = (session.shares, session.copies);
        let shares = gpu.storage::<[f32; 4]>("shares of the gradient", copies * count * quads);
        let total = gpu.output::<[f32; 4]>("gradient", copies * quads);
        let slices = if count >= MANY_SHARES { SLICES } else { 1 };
        Self {
            session,
            batches: match layout.schedule {
                Schedule::Layered => layered::dispatches(session, &shares),
                _ => session.dispatches(Product::Gradient, &shares),
            },
            reduce: gpu.dispatch(
                Kernel::Reduce { slices },
                &[&shares, &total.values],
                [quads.div_ceil(columns(slices)), copies],
            ),
            total,
        }
    }

    /// The loss and its gradient at `weights`.
    pub fn at(&self, weights: &[f64]) -> Result<(f64, Vec<f64>)> {
        let Session { gpu, layout, .. } = self.session;
        self.session.set_weights(weights);
        gpu.run(
            self.batches.iter().chain([&self.reduce]),
            (&self.total, layout.len() + 1),
            |total: &[f32]| (total[layout.len()].into(), self.session.gather(total)),
        )
    }
}
