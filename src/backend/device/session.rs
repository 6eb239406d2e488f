//! One network shape and one set of rows on the device: their residuals and their Jacobian.

use std::cell::OnceCell;

use wgpu::Buffer;

use super::Schedule;
use super::batches::{self, Cut, DeviceRow, Purpose};
use super::gpu::{Dispatch, Gpu};
use super::kernel::{Kernel, Product};
use super::layout::Layout;
use super::self_test::choose_layout;
use super::submit::Output;
use crate::error::Result;
use crate::space::{Architecture, Order, Row};

pub(super) struct Batch {
    pub cut: Cut,
    sizes: Buffer,
    pub rows: Buffer,
}

pub struct Session<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) layout: Layout,
    pub(super) copies: usize,
    /// The workgroups of one copy in the batch that has most.
    pub(super) shares: usize,
    pub(super) batches: Vec<Batch>,
    pub(super) weights: Buffer,
    places: Vec<usize>,
    residuals: OnceCell<Made>,
    jacobian: OnceCell<Made>,
}

/// A product that the host reads, with the dispatch for each batch.
type Made = (Output, Vec<Dispatch>);

impl<'a> Session<'a> {
    /// The rows are those of the `runs`, each of which has one order and is not empty. A batch
    /// never spans two runs. With no `schedule`, the faster one is chosen.
    pub fn new(
        gpu: &'a Gpu,
        architecture: Architecture,
        runs: &[&[Row]],
        purpose: Purpose,
        schedule: Option<Schedule>,
    ) -> Result<Self> {
        Self::with_copies(gpu, architecture, &[runs.to_vec()], purpose, schedule)
    }

    /// Several networks of one shape, each with its own runs of the same lengths and orders. Only
    /// [`super::Adam`] works on any but the first.
    pub fn with_copies(
        gpu: &'a Gpu,
        architecture: Architecture,
        copies: &[Vec<&[Row]>],
        purpose: Purpose,
        schedule: Option<Schedule>,
    ) -> Result<Self> {
        Ok(Self::with_layout(
            gpu,
            choose_layout(gpu, architecture, purpose, schedule)?,
            copies,
            purpose,
        ))
    }

    pub(super) fn with_layout(
        gpu: &'a Gpu,
        layout: Layout,
        copies: &[Vec<&[Row]>],
        purpose: Purpose,
    ) -> Self {
        let cuts = batches::cut(&copies[0], &layout, purpose, gpu.is_software());
        let shares = match layout.schedule {
            Schedule::Layered => 1,
            _ => cuts.iter().map(Cut::groups).max().unwrap_or(1),
        };
        let mut rows: Vec<_> =
            copies.iter().map(|runs| runs.iter().flat_map(|run| run.iter())).collect();
        let batch = |cut: Cut| {
            let own =
                rows.iter_mut().flat_map(|rows| rows.take(cut.rows.len())).map(DeviceRow::from);
            let rows = gpu.holding("rows", &own.collect::<Vec<_>>());
            Batch { sizes: gpu.uniform("batch", &[cut.sizes(shares)]), rows, cut }
        };
        Self {
            gpu,
            layout,
            copies: copies.len(),
            shares,
            batches: cuts.into_iter().map(batch).collect(),
            weights: gpu.storage::<f32>("weights", copies.len() * layout.len()),
            places: layout.places(),
            residuals: OnceCell::new(),
            jacobian: OnceCell::new(),
        }
    }

    /// How many networks with these runs one dispatch of the gradient can take.
    pub fn most_copies(
        gpu: &Gpu,
        architecture: Architecture,
        runs: &[&[Row]],
        schedule: Option<Schedule>,
    ) -> Result<usize> {
        let layout = choose_layout(gpu, architecture, Purpose::Gradient, schedule)?;
        Ok(batches::most_copies(
            &batches::cut(runs, &layout, Purpose::Gradient, gpu.is_software()),
            &layout,
        ))
    }

    /// The longest run that stays one batch.
    pub fn longest_run(
        gpu: &Gpu,
        architecture: Architecture,
        order: Order,
        purpose: Purpose,
        schedule: Option<Schedule>,
    ) -> Result<usize> {
        Ok(batches::most_rows(
            &choose_layout(gpu, architecture, purpose, schedule)?,
            order,
            purpose,
        ))
    }

    /// Replaces all rows by as many others, of the same orders.
    pub fn set_rows(&self, mut rows: impl Iterator<Item = Row>) {
        for batch in &self.batches {
            let rows = rows.by_ref().take(batch.cut.rows.len());
            self.gpu.write(&batch.rows, &rows.map(|row| DeviceRow::from(&row)).collect::<Vec<_>>());
        }
    }

    pub fn schedule(&self) -> Schedule {
        self.layout.schedule
    }

    /// The rows of each batch.
    #[cfg(test)]
    pub fn batches(&self) -> Vec<std::ops::Range<usize>> {
        self.batches.iter().map(|batch| batch.cut.rows.clone()).collect()
    }

    /// Where each of the network's weights lies in a row from [`Session::jacobian`].
    pub fn places(&self) -> &[usize] {
        &self.places
    }

    pub fn set_weights(&self, weights: &[f64]) {
        self.gpu.write(&self.weights, &self.scatter(weights));
    }

    pub fn residuals(&self) -> Result<Vec<f64>> {
        let count = self.batches.last().map_or(0, |batch| batch.cut.rows.end);
        let (output, batches) = self.residuals.get_or_init(|| self.made(Product::Residuals, count));
        self.gpu.run(batches, (output, count), |residuals: &[f32]| {
            residuals.iter().map(|&residual| residual.into()).collect()
        })
    }

    /// Lends the Jacobian of one batch to `take`: its rows one after another, all of one length.
    pub fn jacobian<R>(&self, batch: usize, take: impl FnOnce(&[f32]) -> R) -> Result<R> {
        let (len, rows) = (self.layout.len(), self.batches[batch].cut.rows.len());
        let (output, batches) =
            self.jacobian.get_or_init(|| self.made(Product::Jacobian, self.largest_batch() * len));
        self.gpu.run([&batches[batch]], (output, rows * len), take)
    }

    fn made(&self, product: Product, count: usize) -> Made {
        let output = self.gpu.output::<f32>("output", count);
        let dispatches = self.dispatches(product, &output.values);
        (output, dispatches)
    }

    pub(super) fn largest_batch(&self) -> usize {
        self.batches.iter().map(|batch| batch.cut.rows.len()).max().unwrap_or(0)
    }

    /// For each batch, the dispatch that writes its `product` to `output`.
    pub(super) fn dispatches(&self, product: Product, output: &Buffer) -> Vec<Dispatch> {
        let dispatch = |batch: &Batch| {
            let kernel = Kernel::Network { layout: self.layout, order: batch.cut.order, product };
            self.gpu
                .dispatch(
                    kernel,
                    &[&batch.sizes, &self.weights, &batch.rows, output],
                    [batch.cut.groups(), self.copies],
                )
                .costing(
                    self.copies
                        * batch.cut.rows.len()
                        * batches::work_per_row(&self.layout, batch.cut.order),
                )
        };
        self.batches.iter().map(dispatch).collect()
    }

    /// One number a weight, in the device's layout.
    pub(super) fn scatter(&self, values: &[f64]) -> Vec<f32> {
        let mut scattered = vec![0.0; self.layout.len()];
        self.places.iter().zip(values).for_each(|(&place, &value)| scattered[place] = value as f32);
        scattered
    }

    pub(super) fn gather(&self, scattered: &[f32]) -> Vec<f64> {
        self.places.iter().map(|&place| scattered[place].into()).collect()
    }
}
