//! A strip of the Jacobian J: where its columns come from, and the dispatches that work on it.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use minijinja::context;

use super::Buffers;
use crate::backend::device::network::Session;
use crate::backend::device::runtime::{Buffer, Dispatch, Gpu, Kernel, Resource, WORK};

/// J'J takes this many times less than rows times columns squared: it is tiled, and half is skipped.
const TILING_GAIN: usize = 5;
/// Reading or writing a number takes about as long as this many multiplications.
const ACCESS: usize = 8;

/// Mirrors `Sizes` in `shaders/gram/sizes.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sizes {
    pub rows: u32,
    pub columns: u32,
    pub first_row: u32,
    pub parameters: u32,
}

/// Mirrors `Block` in `shaders/gram/gather.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    pub first: u32,
    pub count: u32,
    pub stride: u32,
    pub adds: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Pass {
    Gather,
    Norms,
    Round,
    Matrix,
    Gradient,
}

impl Pass {
    pub fn kernel(self) -> Kernel {
        let file = match self {
            Pass::Gather => "gram/gather.wgsl",
            Pass::Norms | Pass::Gradient => "gram/columns.wgsl",
            Pass::Round => "gram/round.wgsl",
            Pass::Matrix => "gram/matrix.wgsl",
        };
        Kernel::new(file, context! { pass => format!("{self:?}"), columns => self.columns() })
    }

    /// The columns of a strip that a workgroup takes.
    fn columns(self) -> usize {
        match self {
            Pass::Gather | Pass::Round => 128,
            Pass::Norms | Pass::Gradient => 8,
            Pass::Matrix => 32,
        }
    }
}

/// Some rows of J. They are zero but for these parameters.
pub struct Strip {
    pub rows: usize,
    /// For each batch that holds the rows: its session, its number there, and the network's
    /// first parameter. Those of one session are added.
    pub batches: Vec<[usize; 3]>,
    /// The runs of parameters whose columns come from the host.
    pub given: Vec<Range<usize>>,
}

impl Strip {
    /// The most rows that it may have with this many columns.
    pub fn most_rows(columns: usize) -> usize {
        TILING_GAIN * WORK / columns.pow(2)
    }

    /// Whether an earlier one of its batches has set the columns of this one.
    pub fn adds(&self, batch: usize) -> bool {
        self.batches[..batch].iter().any(|earlier| earlier[0] == self.batches[batch][0])
    }

    /// The parameter of each of its columns, in rising order.
    fn parameters(&self, sessions: &[Session]) -> Vec<u32> {
        let own =
            |&[session, _, first]: &[usize; 3]| first..first + sessions[session].places().len();
        let runs = self.batches.iter().map(own).chain(self.given.iter().cloned());
        let mut parameters: Vec<u32> = runs.flatten().map(|parameter| parameter as u32).collect();
        parameters.sort();
        parameters.dedup();
        parameters
    }
}

/// A strip on the device.
pub(super) struct Loaded {
    pub given: Vec<Buffer<f32>>,
    /// Whether its buffer is its own. If not, it must be filled again for each use.
    pub kept: bool,
    pub fill: Dispatch,
    pub norms: Dispatch,
    pub round: Dispatch,
    pub matrix: Dispatch,
    pub gradient: Dispatch,
}

/// The strips within the first `kept_bytes` get buffers of their own, and the others share one.
pub(super) fn load(
    gpu: &Gpu,
    sessions: &[Session],
    strips: &[Strip],
    all: &Buffers,
    kept_bytes: usize,
) -> Vec<Loaded> {
    let places: Vec<_> = sessions.iter().map(Session::upload_places).collect();
    let in_order = gpu.upload("places", &Vec::from_iter(0..all.shape.parameters as u32));
    let strips: Vec<_> = strips.iter().map(|strip| (strip, strip.parameters(sessions))).collect();
    let largest = strips.iter().map(|(strip, own)| strip.rows * own.len()).fold(0, usize::max);

    let (mut loaded, mut first_row, mut bytes, mut shared) = (Vec::new(), 0, 0, None);
    for (strip, parameters) in &strips {
        let (rows, columns) = (strip.rows, parameters.len());
        bytes += 4 * rows * columns;
        let kept = bytes <= kept_bytes;
        let entries = match kept {
            true => gpu.zeros("strip", rows * columns),
            false => shared.get_or_insert_with(|| gpu.zeros("strip", largest)).clone(),
        };
        let sizes = Sizes {
            rows: rows as u32,
            columns: columns as u32,
            first_row,
            parameters: all.shape.parameters as u32,
        };
        let sizes = gpu.uniform("sizes", &[sizes]);
        let target = Target { gpu, rows, width: all.shape.width, parameters, sizes, entries };
        first_row += rows as u32;

        let (mut fill, mut given) = (Vec::new(), Vec::new());
        for (ix, &[session, batch, first]) in strip.batches.iter().enumerate() {
            let (jacobian, places) = (sessions[session].jacobian_output(), &places[session]);
            let adds = strip.adds(ix).into();
            let stride = sessions[session].layout.len() as u32;
            let block = Block { stride, adds, ..target.block(first..first + places.len()) };
            fill.push(jacobian.batches[batch].clone());
            fill.push(target.gather(block, places, &jacobian.values));
        }
        for run in &strip.given {
            let source = gpu.zeros("given columns", rows * run.len());
            fill.push(target.gather(target.block(run.clone()), &in_order, &source));
            given.push(source);
        }
        let own = &gpu.upload("parameters", parameters);
        loaded.push(Loaded {
            given,
            kept,
            fill: fill.into_iter().collect(),
            norms: target.dispatch(Pass::Norms, columns, &[own, &all.norms]),
            round: target.dispatch(Pass::Round, columns, &[own, &all.scales]),
            matrix: target.dispatch(Pass::Matrix, columns, &[own, &all.matrix]),
            gradient: target.dispatch(
                Pass::Gradient,
                columns,
                &[own, &all.gradient, &all.residuals],
            ),
        });
    }
    loaded
}

/// What all passes over one strip share.
struct Target<'a> {
    gpu: &'a Gpu,
    rows: usize,
    /// The columns of R.
    width: usize,
    parameters: &'a [u32],
    sizes: Buffer<Sizes>,
    entries: Buffer<i32>,
}

impl Target<'_> {
    /// The block that sets these parameters' columns, from a source that has no others.
    fn block(&self, run: Range<usize>) -> Block {
        let first = self.parameters.partition_point(|&own| own < run.start as u32) as u32;
        Block { first, count: run.len() as u32, stride: run.len() as u32, adds: 0 }
    }

    fn gather(&self, block: Block, places: &Buffer<u32>, source: &Buffer<f32>) -> Dispatch {
        let uniform = self.gpu.uniform("block", &[block]);
        self.dispatch(Pass::Gather, block.count as usize, &[places, source, &uniform])
    }

    fn dispatch(&self, pass: Pass, columns: usize, bound: &[&dyn Resource]) -> Dispatch {
        let (rows, across) = (self.rows, columns.div_ceil(pass.columns()));
        let (down, work) = match pass {
            Pass::Gather | Pass::Round => (rows, ACCESS * rows * columns),
            Pass::Norms => (1, ACCESS * rows * columns),
            Pass::Gradient => (self.width, ACCESS * rows * columns * self.width),
            // However few the rows, it takes a whole round, and adds to J'J four times.
            Pass::Matrix => (across, (rows + 8 * ACCESS) * columns * columns / TILING_GAIN),
        };
        let resources = [&[&self.sizes as &dyn Resource, &self.entries], bound].concat();
        self.gpu.dispatch(&pass.kernel(), &resources, [across, down]).costing(work)
    }
}
