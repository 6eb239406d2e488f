//! A strip of J: where its columns come from, and the dispatches that work on it.

use std::ops::Range;

use wgpu::Buffer;

use super::Buffers;
use super::pass::{Pass, Sizes};
use crate::backend::device::batches::WORK;
use crate::backend::device::gpu::{Dispatch, Gpu};
use crate::backend::device::kernel::{Kernel, Product};
use crate::backend::device::session::Session;

/// J'J takes this many times less than rows times columns squared: it is tiled, and half is skipped.
const SQUARE_GAIN: usize = 5;
/// Reading or writing a number takes about as long as this many multiplications.
const ACCESS: usize = 8;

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
        SQUARE_GAIN * WORK / columns.pow(2)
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
    pub given: Vec<Buffer>,
    /// Whether its buffer is its own.
    pub kept: bool,
    pub fill: Dispatch,
    pub norms: Dispatch,
    pub round: Dispatch,
    pub square: Dispatch,
    pub project: Dispatch,
}

/// A session's Jacobian, one batch at a time.
struct Source {
    rows: Buffer,
    places: Buffer,
    batches: Vec<Dispatch>,
}

pub(super) struct Builder<'a> {
    gpu: &'a Gpu,
    sessions: &'a [Session<'a>],
    buffers: &'a Buffers,
    sources: Vec<Source>,
    /// The places of columns that lie in their order.
    in_order: Buffer,
}

impl<'a> Builder<'a> {
    pub fn new(gpu: &'a Gpu, sessions: &'a [Session], buffers: &'a Buffers) -> Self {
        let source = |session: &Session| {
            let rows = gpu.storage::<f32>("J", session.largest_batch() * session.layout.len());
            let places: Vec<u32> = session.places().iter().map(|&place| place as u32).collect();
            let batches = session.dispatches(Product::Jacobian, &rows);
            Source { rows, places: gpu.holding("places", &places), batches }
        };
        let in_order = gpu.holding("places", &Vec::from_iter(0..buffers.parameters as u32));
        Self { gpu, sessions, buffers, sources: sessions.iter().map(source).collect(), in_order }
    }

    /// The first `kept_bytes` get buffers of their own, and the others share one.
    pub fn load_all(&self, strips: &[Strip], kept_bytes: usize) -> Vec<Loaded> {
        let strips: Vec<_> =
            strips.iter().map(|strip| (strip, strip.parameters(self.sessions))).collect();
        let largest = strips.iter().map(|(strip, own)| strip.rows * own.len()).fold(0, usize::max);
        let storage = |count: usize| self.gpu.storage::<i32>("strip", count);
        let (mut loaded, mut first_row, mut bytes, mut spare) = (Vec::new(), 0, 0, None);
        for (strip, parameters) in &strips {
            let size = strip.rows * parameters.len();
            bytes += 4 * size;
            let kept = bytes <= kept_bytes;
            let buffer =
                if kept { &storage(size) } else { &*spare.get_or_insert_with(|| storage(largest)) };
            loaded.push(self.load(strip, parameters, first_row, buffer, kept));
            first_row += strip.rows;
        }
        loaded
    }

    fn load(
        &self,
        strip: &Strip,
        parameters: &[u32],
        first_row: usize,
        buffer: &Buffer,
        kept: bool,
    ) -> Loaded {
        let (gpu, all, rows, columns) = (self.gpu, self.buffers, strip.rows, parameters.len());
        let dispatch = |pass: Pass, own: [usize; 4], buffers: &[&Buffer]| {
            let [first, count, stride, adds] = own;
            let sizes = [rows, columns, first, count, stride, adds, 0, 0].map(|size| size as u32);
            let sizes = gpu.uniform("sizes", &[bytemuck::cast::<_, Sizes>(sizes)]);
            let across = if pass == Pass::Gather { count } else { columns };
            let groups = across.div_ceil(pass.columns());
            let (down, work) = match pass {
                Pass::Gather | Pass::Round => (rows, ACCESS * rows * across),
                Pass::Norms => (1, ACCESS * rows * across),
                Pass::Project => (all.width, ACCESS * rows * across * all.width),
                // However few the rows, it takes a whole round, and adds to J'J four times.
                Pass::Square => (groups, (rows + 8 * ACCESS) * across * across / SQUARE_GAIN),
            };
            let buffers = [&[&sizes, buffer], buffers].concat();
            gpu.dispatch(Kernel::Gram(pass), &buffers, [groups, down]).costing(work)
        };

        let column = |parameter: usize| parameters.partition_point(|&own| own < parameter as u32);
        let mut fill = Vec::new();
        for (ix, &[session, batch, first]) in strip.batches.iter().enumerate() {
            let (source, own) = (&self.sources[session], &self.sessions[session]);
            let adds = strip.batches[..ix].iter().any(|earlier| earlier[0] == session);
            let sizes = [column(first), own.places().len(), own.layout.len(), adds.into()];
            fill.push(source.batches[batch].clone());
            fill.push(dispatch(Pass::Gather, sizes, &[&source.places, &source.rows]));
        }
        let give = |run: &Range<usize>| {
            let given = gpu.storage::<f32>("given columns", rows * run.len());
            let sizes = [column(run.start), run.len(), run.len(), 0];
            fill.push(dispatch(Pass::Gather, sizes, &[&self.in_order, &given]));
            given
        };
        let given = strip.given.iter().map(give).collect();

        let parameters = gpu.holding("parameters", parameters);
        Loaded {
            given,
            kept,
            fill: fill.into_iter().collect(),
            norms: dispatch(Pass::Norms, [0; 4], &[&parameters, &all.norms.values]),
            round: dispatch(Pass::Round, [0; 4], &[&parameters, &all.scales]),
            square: dispatch(
                Pass::Square,
                [0, 0, all.parameters, 0],
                &[&parameters, &all.square.values],
            ),
            project: dispatch(
                Pass::Project,
                [first_row, all.parameters, all.rows, 0],
                &[&parameters, &all.projection.values, &all.residuals],
            ),
        }
    }
}
