//! A plan with its buffers and dispatches, which can run any number of times.

use bytemuck::{Pod, Zeroable};
use faer::{Mat, MatRef};
use minijinja::context;
use rayon::prelude::*;

use super::blocked::{PANELS, PIVOT_THREADS};
use super::plan::{Matrix, Pass, Plan, Region, SIDE, Task};
use super::view::View;
use crate::backend::device::numbers::Number;
use crate::backend::device::runtime::{Buffer, Dispatch, Gpu, Kernel, WORK};
use crate::error::Result;

/// The address of the first number that is kept.
const KEPT: usize = 1 << 31;
/// The workgroups that every device takes in a dispatch, and the tasks in the 256 bytes at which a
/// binding must start.
const MOST_TASKS: usize = 65_535;
const ALIGNMENT: usize = 256 / size_of::<DeviceTask>();

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(in crate::backend::device) struct DeviceTask {
    pub a: [u32; 3],
    pub b: [u32; 3],
    pub c: [u32; 3],
    pub rows: u32,
    pub columns: u32,
    pub depth: u32,
    pub alpha: f32,
    pub beta: f32,
    pub zero: u32,
    pub most: u32,
}

impl Pass {
    pub(in crate::backend::device) fn kernel(self, number: Number) -> Kernel {
        let file = match self {
            Pass::Product => "algebra/product.wgsl",
            Pass::Sum => "algebra/sum.wgsl",
            Pass::Cholesky => "algebra/cholesky.wgsl",
            Pass::Solve => "algebra/solve.wgsl",
            Pass::Reflect => "algebra/reflect.wgsl",
            Pass::Pivot => "algebra/pivot.wgsl",
            Pass::Project => "algebra/project.wgsl",
            Pass::Activate { .. } => "algebra/activate.wgsl",
            Pass::Multiply => "algebra/multiply.wgsl",
            Pass::Waves => "algebra/waves.wgsl",
        };
        let (is_sine, dims) =
            if let Pass::Activate { is_sine, dims } = self { (is_sine, dims) } else { (false, 0) };
        let sizes = context! { side => SIDE, panel => PANELS[1], pivot_threads => PIVOT_THREADS };
        Kernel::new(
            file,
            context! { numbers => number.template(), kept => KEPT, is_sine, dims, ..sizes },
        )
    }

    /// A task's multiplications, with those of its idle invocations.
    fn cost(self, Task { rows, columns, depth, .. }: &Task) -> usize {
        match self {
            Pass::Product => SIDE * SIDE * (depth + 8),
            Pass::Sum => 8 * rows * columns,
            Pass::Cholesky | Pass::Solve => SIDE.pow(3),
            Pass::Reflect => 4 * rows * PANELS[1] * columns,
            Pass::Pivot => 4 * (rows + PIVOT_THREADS) * (depth + PIVOT_THREADS),
            Pass::Project => 8 * rows * SIDE,
            Pass::Activate { .. } | Pass::Multiply | Pass::Waves => 64 * SIDE * columns,
        }
    }
}

/// The matrices that a program has left on the device.
#[derive(Clone)]
pub struct Store(pub(super) Buffer<f64>);

pub struct Program<'a> {
    gpu: &'a Gpu,
    number: Number,
    matrices: Vec<Matrix>,
    /// The results, what is given, and the scratch.
    numbers: Buffer<f64>,
    sizes: [usize; 4],
    pub store: Store,
    pub(super) dispatches: Vec<Dispatch>,
}

impl<'a> Program<'a> {
    /// The `store` holds what the plan recalls. `None` if the device lacks the memory.
    pub(super) fn new(
        gpu: &'a Gpu,
        number: Number,
        plan: Plan,
        store: Option<&Store>,
    ) -> Option<Self> {
        let Plan { matrices, sizes: sizes @ [results, given, scratch, kept], tasks, .. } = plan;
        let numbers = gpu.try_zeros("matrices", results + given + scratch)?;
        let store =
            store.cloned().or_else(|| gpu.try_zeros("kept matrices", kept.max(1)).map(Store))?;
        let address = |View { matrix, start, down, across, .. }: View| {
            let Matrix { region, offset, .. } = matrices[matrix];
            let first = [0, results, results + given, KEPT][region as usize] + offset;
            [first.wrapping_add_signed(start) as u32, down as u32, across as u32]
        };
        let encode =
            |&Task { views, rows, columns, depth, factors: [alpha, beta], most }: &Task| {
                let ([a, b, c], sizes) = (views.map(address), [rows, columns, depth, most]);
                let [rows, columns, depth, most] = sizes.map(|it| it as u32);
                DeviceTask { a, b, c, rows, columns, depth, alpha, beta, zero: 0, most }
            };
        let (mut all, mut launches) = (Vec::new(), Vec::new());
        for ((_, pass), tasks) in tasks {
            let cost = |task: &Task| pass.cost(task) * number.cost();
            let largest = tasks.iter().map(cost).max().unwrap_or(1);
            for tasks in tasks.chunks((WORK / largest).clamp(1, MOST_TASKS)) {
                launches.push((
                    pass,
                    all.len()..all.len() + tasks.len(),
                    tasks.iter().map(cost).sum(),
                ));
                all.extend(tasks.iter().map(encode));
                all.resize(all.len().next_multiple_of(ALIGNMENT), DeviceTask::zeroed());
            }
        }
        let tasks = gpu.try_zeros("tasks", all.len().max(1))?;
        gpu.write(&tasks, &all);
        gpu.write_at(&numbers, results, &[number.encode(1.0)]);
        let dispatches = Vec::from_iter(launches.into_iter().map(|(pass, own, cost)| {
            let (groups, tasks) = ([own.len(), 1], tasks.items(own));
            gpu.dispatch(&pass.kernel(number), &[&tasks, &numbers, &store.0], groups).costing(cost)
        }));
        Some(Self { gpu, number, matrices, numbers, sizes, store, dispatches })
    }

    fn of(&self, region: Region) -> Vec<&Matrix> {
        self.matrices.iter().filter(|it| it.region == region).collect()
    }

    /// The results, or `None` if a number is not finite or a factorisation has failed. A later run starts
    /// from the numbers that the last has left.
    pub fn run(&self, given: &[MatRef<f64>]) -> Result<Option<Vec<Mat<f64>>>> {
        self.run_after(&[], given)
    }

    /// The same, with no read-back after the work `before`.
    pub(super) fn run_after(
        &self,
        before: &[Dispatch],
        given: &[MatRef<f64>],
    ) -> Result<Option<Vec<Mat<f64>>>> {
        let (number, [results, count, ..]) = (self.number, self.sizes);
        let shapes = self.of(Region::Given).into_iter().skip(1).map(|it| it.shape);
        assert!(shapes.eq(given.iter().map(MatRef::shape)), "the plan has other matrices");
        let mut encoded = vec![0.0; count - 1];
        let mut rest = &mut encoded[..];
        let share = |it: &MatRef<f64>| rest.split_off_mut(..it.nrows() * it.ncols());
        let shares: Vec<&mut [f64]> = given.iter().filter_map(share).collect();
        // A kernel may turn what is not finite into any number.
        let is_finite = given.par_iter().zip(shares).all(|(matrix, share)| {
            for (column, places) in matrix.col_iter().zip(share.chunks_mut(matrix.nrows().max(1))) {
                column.iter().zip(places).for_each(|(&it, place)| *place = number.encode(it));
            }
            share.iter().all(|&it| number.decode(it).is_finite())
        });
        if !is_finite {
            return Ok(None);
        }
        // An earlier run may have failed.
        self.gpu.write(&self.numbers, &[0.0]);
        self.gpu.write_at(&self.numbers, results + 1, &encoded);
        self.gpu.run(before.iter().chain(&self.dispatches), &self.numbers, results, |found| {
            let read = |&&Matrix { offset, shape: (rows, columns), .. }: &&Matrix| {
                let entry = |i: usize, j: usize| number.decode(found[offset + j * rows + i]);
                Some(Mat::from_fn(rows, columns, entry)).filter(|it| it.is_all_finite())
            };
            let all = self.of(Region::Result)[1..].par_iter().map(read).collect::<Option<_>>();
            all.filter(|_| number.decode(found[0]) == 0.0)
        })
    }
}
