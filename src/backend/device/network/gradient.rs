//! The loss, which is the sum of the squared residuals, and its gradient 2 J'r.

use minijinja::context;

use super::layered;
use super::session::{Output, Product, Session};
use crate::backend::device::runtime::{Buffer, Dispatch, Kernel};
use crate::error::Result;
use crate::placement::Schedule;

/// From this many shares on, `SLICES` invocations add up each quad.
const MANY_SHARES: usize = 32;
pub const SLICES: usize = 16;
const THREADS: usize = 256;

pub fn reduce_kernel(slices: usize) -> Kernel {
    Kernel::new("network/reduce.wgsl", context! { slices, columns => THREADS / slices })
}

pub struct Gradient<'a> {
    session: &'a Session<'a>,
    /// Each batch adds to the workgroups' shares, and `reduce` sums those into `total`.
    pub(in crate::backend) batches: Vec<Dispatch>,
    pub(in crate::backend) reduce: Dispatch,
    /// For each copy, the gradient in the weights' layout, then a plane that starts with the loss.
    pub(in crate::backend) total: Buffer<f32>,
}

impl<'a> Gradient<'a> {
    pub fn new(session: &'a Session) -> Self {
        let &Session { gpu, layout, copies, shares, .. } = session;
        let len = layout.share_len();
        let Output { values, batches } = match layout.schedule {
            Schedule::Layered => layered::gradient(session),
            _ => session.output(Product::Gradient, copies * shares * len),
        };
        let total = gpu.zeros("gradient", copies * len);
        let slices = if shares >= MANY_SHARES { SLICES } else { 1 };
        let workgroups = [(len / 4 * slices).div_ceil(THREADS), copies];
        let reduce = gpu.dispatch(&reduce_kernel(slices), &[&values, &total], workgroups);
        Self { session, batches, reduce, total }
    }

    /// The loss and its gradient at `weights`.
    pub fn at(&self, weights: &[f64]) -> Result<(f64, Vec<f64>)> {
        let (session, len) = (self.session, self.session.layout.len());
        session.set_weights(weights);
        session.gpu.run(self.batches.iter().chain([&self.reduce]), &self.total, len + 1, |total| {
            (total[len].into(), session.gather(total))
        })
    }
}
