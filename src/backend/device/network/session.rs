//! One network shape and one set of rows on the device: their residuals and their Jacobian.

use std::cell::OnceCell;

use minijinja::context;

use super::batches::{self, BatchSizes, Cut, DeviceRow, Purpose};
use super::layout::Layout;
use crate::backend::device::runtime::{Buffer, Dispatch, Gpu, Kernel};
use crate::error::Result;
use crate::placement::Schedule;
use crate::space::{Order, Row};

/// What a network's kernel makes of a batch of rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Product {
    Residuals,
    Gradient,
    Jacobian,
}

impl Product {
    pub fn kernel(self, layout: &Layout, order: Order) -> Kernel {
        let file = match layout.schedule {
            Schedule::Subgroup => "network/subgroup.wgsl",
            Schedule::Portable | Schedule::Layered => "network/portable.wgsl",
        };
        let values = context! {
            depth => layout.architecture.depth,
            width => layout.width(),
            planes => layout.planes(),
            tile => layout.tile(),
            own => layout.own,
            lanes => layout.lanes,
            product => format!("{self:?}").to_lowercase(),
            ..layout.jet_values(order)
        };
        Kernel::new(file, values)
    }
}

pub(super) struct Batch {
    pub cut: Cut,
    sizes: Buffer<BatchSizes>,
    pub rows: Buffer<DeviceRow>,
}

/// A buffer for a product, and for each batch the dispatch that writes to it.
pub struct Output {
    pub values: Buffer<f32>,
    pub batches: Vec<Dispatch>,
}

pub struct Session<'a> {
    pub(in crate::backend) gpu: &'a Gpu,
    pub(in crate::backend) layout: Layout,
    pub(in crate::backend) weights: Buffer<f32>,
    pub(super) copies: usize,
    /// The workgroups of one copy in the batch that has most. Each has a share of the gradient.
    pub(super) shares: usize,
    pub(super) batches: Vec<Batch>,
    places: Vec<usize>,
    residuals: OnceCell<Output>,
    jacobian: OnceCell<Output>,
}

impl<'a> Session<'a> {
    pub(super) fn with_layout(
        gpu: &'a Gpu,
        layout: Layout,
        copies: &[Vec<&[Row]>],
        purpose: Purpose,
    ) -> Self {
        let cuts = batches::cut(&copies[0], &layout, purpose, gpu.kind());
        let shares = match layout.schedule {
            Schedule::Layered => 1,
            _ => cuts.iter().map(Cut::groups).max().unwrap_or(1),
        };
        let mut rows: Vec<_> = copies.iter().map(|runs| runs.iter().copied().flatten()).collect();
        let batch = |cut: Cut| {
            let own = rows.iter_mut().flat_map(|rows| rows.take(cut.rows.len()));
            let rows = gpu.upload("rows", &Vec::from_iter(own.map(DeviceRow::from)));
            Batch { sizes: gpu.uniform("batch", &[cut.sizes(shares)]), rows, cut }
        };
        Self {
            gpu,
            layout,
            weights: gpu.zeros("weights", copies.len() * layout.len()),
            copies: copies.len(),
            shares,
            batches: cuts.into_iter().map(batch).collect(),
            places: layout.places(),
            residuals: OnceCell::new(),
            jacobian: OnceCell::new(),
        }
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

    /// Where each of the network's weights lies in a row from [`Session::jacobian`].
    pub fn places(&self) -> &[usize] {
        &self.places
    }

    /// The same, for a kernel.
    pub(in crate::backend) fn upload_places(&self) -> Buffer<u32> {
        self.gpu.upload("places", &Vec::from_iter(self.places.iter().map(|&place| place as u32)))
    }

    pub fn set_weights(&self, weights: &[f64]) {
        self.gpu.write(&self.weights, &self.scatter(weights));
    }

    pub fn residuals(&self) -> Result<Vec<f64>> {
        let count = self.batches.last().map_or(0, |batch| batch.cut.rows.end);
        let output = self.residuals.get_or_init(|| self.output(Product::Residuals, count));
        Ok(self.gpu.read(&output.batches, &output.values)?.into_iter().map(f64::from).collect())
    }

    /// Lends the Jacobian of one batch to `take`: its rows one after another, all of one length.
    pub fn jacobian<R>(&self, batch: usize, take: impl FnOnce(&[f32]) -> R) -> Result<R> {
        let Output { values, batches } = self.jacobian_output();
        let count = self.batches[batch].cut.rows.len() * self.layout.len();
        self.gpu.run([&batches[batch]], values, count, take)
    }

    /// It holds the Jacobian of one batch at a time.
    pub(in crate::backend) fn jacobian_output(&self) -> &Output {
        let rows = self.batches.iter().map(|batch| batch.cut.rows.len()).max().unwrap_or(0);
        self.jacobian.get_or_init(|| self.output(Product::Jacobian, rows * self.layout.len()))
    }

    pub(super) fn output(&self, product: Product, count: usize) -> Output {
        let values = self.gpu.zeros(&format!("{product:?}"), count);
        let dispatch = |Batch { cut, sizes, rows }: &Batch| {
            let kernel = product.kernel(&self.layout, cut.order);
            let workgroups = [cut.groups(), self.copies];
            self.gpu
                .dispatch(&kernel, &[sizes, &self.weights, rows, &values], workgroups)
                .costing(self.copies * cut.work(&self.layout))
        };
        Output { batches: self.batches.iter().map(dispatch).collect(), values }
    }

    /// One number a weight, from the network's order to the device's layout.
    pub(in crate::backend) fn scatter(&self, values: &[f64]) -> Vec<f32> {
        let mut scattered = vec![0.0; self.layout.len()];
        self.places.iter().zip(values).for_each(|(&place, &value)| scattered[place] = value as f32);
        scattered
    }

    pub(in crate::backend) fn gather(&self, scattered: &[f32]) -> Vec<f64> {
        self.places.iter().map(|&place| scattered[place].into()).collect()
    }
}

#[cfg(test)]
impl Session<'_> {
    /// The rows of each batch.
    pub fn batches(&self) -> Vec<std::ops::Range<usize>> {
        self.batches.iter().map(|batch| batch.cut.rows.clone()).collect()
    }
}
