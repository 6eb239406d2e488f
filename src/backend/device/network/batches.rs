//! Rows cut into batches, each small enough for one dispatch on any device.
//!
//! The cuts depend on sizes alone, never on timing, so sums are always taken in one order.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use glam::DVec3;
use wgpu::DeviceType;

use super::layout::Layout;
use crate::backend::device::runtime::{TEXTURE_SIDE, WORK};
use crate::placement::Schedule;
use crate::space::{Order, Row};

/// Loop trips of one invocation. Mesa 22 silently ends all loops after 65,535.
const TRIPS: usize = 30_000;
const BUFFER_BYTES: usize = 64 << 20;
/// Shares of the gradient that stay in a large GPU's cache are worth having fewer workgroups.
const CACHED_BYTES: usize = 32 << 20;
/// The numbers in a texture of the layered schedule. More would leave the processor's cache.
const CACHED_NUMBERS: usize = 1 << 20;
/// Workgroups that fill a GPU.
pub const GPU_GROUPS: usize = 512;

/// What a set of batches is for, which decides how large they may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Gradient,
    Jacobian,
}

/// Mirrors `Batch` in `shaders/network/batch.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BatchSizes {
    pub rows: u32,
    pub rows_per_group: u32,
    pub first_row: u32,
    pub shares: u32,
}

/// Mirrors `Row` in `shaders/network/row.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct DeviceRow {
    pub point: [f32; 4],
    pub factors_0: [f32; 4],
    pub factors_1: [f32; 4],
    pub metric_xy: [f32; 4],
    pub metric_z: [f32; 4],
}

impl From<&Row> for DeviceRow {
    fn from(row: &Row) -> Self {
        let quad = |three: DVec3, last: f64| three.extend(last).as_vec4().to_array();
        let [factors_0, factors_1] = row
            .factors
            .map(|jet| [jet.value, jet.first.x, jet.first.y, jet.first.z].map(|x| x as f32));
        let (x, y) = (row.metric.x_axis, row.metric.y_axis);
        Self {
            point: quad(row.point, row.target),
            factors_0,
            factors_1,
            metric_xy: quad(DVec3::new(x.x, x.y, y.y), row.factors[0].second),
            metric_z: quad(row.metric.z_axis, row.factors[1].second),
        }
    }
}

/// The rows of one batch, and how workgroups share them out.
pub struct Cut {
    pub rows: Range<usize>,
    pub order: Order,
    pub rows_per_group: usize,
}

impl Cut {
    pub fn groups(&self) -> usize {
        self.rows.len().div_ceil(self.rows_per_group)
    }

    /// In multiplications.
    pub fn work(&self, layout: &Layout) -> usize {
        self.rows.len() * work_per_row(layout, self.order)
    }

    pub fn sizes(&self, shares: usize) -> BatchSizes {
        let [rows, rows_per_group, first_row] =
            [self.rows.len(), self.rows_per_group, self.rows.start].map(|n| n as u32);
        BatchSizes { rows, rows_per_group, first_row, shares: shares as u32 }
    }
}

/// The bound that the kernels' headers state.
pub fn trips_per_tile(layout: &Layout) -> usize {
    match layout.schedule {
        Schedule::Portable | Schedule::Layered => {
            layout.architecture.depth * (3 * layout.width() + 4 * layout.teams + 32)
        }
        Schedule::Subgroup => 2 * layout.tile(),
    }
}

fn most_rows_per_group(layout: &Layout) -> usize {
    layout.tile() * (TRIPS / trips_per_tile(layout)).max(1)
}

/// The most workgroups of one dispatch.
fn most_groups(layout: &Layout) -> usize {
    let share = 4 * layout.share_len();
    (CACHED_BYTES / share).clamp(GPU_GROUPS / 4, GPU_GROUPS).min(BUFFER_BYTES / share).max(1)
}

/// The multiplications for one row's derivatives.
fn work_per_row(layout: &Layout, order: Order) -> usize {
    3 * layout.channels(order) * layout.len()
}

/// The rows of the largest batch.
pub fn most_rows(layout: &Layout, order: Order, purpose: Purpose) -> usize {
    if (layout.schedule, purpose) == (Schedule::Layered, Purpose::Gradient) {
        return (CACHED_NUMBERS / (layout.channels(order) * layout.width())).min(2 * TEXTURE_SIDE);
    }
    let mut most = (WORK / work_per_row(layout, order))
        .min(most_groups(layout) * most_rows_per_group(layout))
        .min(BUFFER_BYTES / size_of::<DeviceRow>());
    if purpose == Purpose::Jacobian {
        most = most.min(BUFFER_BYTES / (4 * layout.len())).min(TRIPS / 4);
    }
    most.max(1)
}

/// The networks whose batches together stay within the bounds on one dispatch.
pub fn most_copies(runs: &[&[Row]], layout: &Layout, device: DeviceType) -> usize {
    let cuts = cut(runs, layout, Purpose::Gradient, device);
    let within = |cut: &Cut| {
        (most_rows(layout, cut.order, Purpose::Gradient) / cut.rows.len())
            .min(BUFFER_BYTES / (4 * cut.groups() * layout.share_len()))
    };
    let most = cuts.iter().map(within).min().unwrap_or(1).max(1);
    if layout.schedule == Schedule::Layered { 1 } else { most }
}

/// Cuts each run, whose rows are of one order, into batches of about equal size.
pub fn cut(runs: &[&[Row]], layout: &Layout, purpose: Purpose, device: DeviceType) -> Vec<Cut> {
    let (most_per_group, most_groups) = (most_rows_per_group(layout), most_groups(layout));
    // A software adapter pays for each workgroup's start, and has few threads to feed.
    let least_per_group = match (device, purpose) {
        (DeviceType::Cpu, Purpose::Gradient) => 400,
        (DeviceType::Cpu, Purpose::Jacobian) => 100,
        _ => 1,
    };

    let mut cuts = Vec::new();
    let mut start = 0;
    for run in runs {
        let order = run[0].order;
        let size = run.len().div_ceil(run.len().div_ceil(most_rows(layout, order, purpose)));
        for batch in run.chunks(size) {
            let groups = batch.len().div_ceil(least_per_group).next_multiple_of(2).min(most_groups);
            let rows_per_group =
                batch.len().div_ceil(groups).next_multiple_of(layout.tile()).min(most_per_group);
            cuts.push(Cut { rows: start..start + batch.len(), order, rows_per_group });
            start += batch.len();
        }
    }
    cuts
}
