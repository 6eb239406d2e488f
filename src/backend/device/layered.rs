//! The layered schedule: a batch's gradient as a sequence of dispatches, a few for each layer.
//! `shaders/layered/sizes.wgsl` says why, and how the sheets are laid out.

use bytemuck::{Pod, Zeroable};
use minijinja::{Value, context};
use wgpu::{BindingResource, Buffer, TextureView};

use super::batches;
use super::gpu::{Dispatch, Gpu};
use super::kernel::{self, Binding, Kernel};
use super::layout::Layout;
use super::session::{Batch, Session};
use crate::space::{Activation, Order};

/// Lines by neurons. Larger tiles load less, and outgrow the processor's cache of code.
const PRODUCT_TILE: [usize; 2] = [2, 16];
/// Neurons by quads.
const SLOPES_TILE: [usize; 2] = [16, 3];
/// Every Vulkan or Metal device has textures with sides this long.
pub(super) const SIDE: usize = 4096;
/// The numbers in a sheet. More would leave the processor's cache.
const SHEET: usize = 1 << 20;

/// Mirrors `Sizes` in `shaders/layered/sizes.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Sizes {
    pub rows: u32,
    pub channels: u32,
    pub width: u32,
    pub planes: u32,
    pub plane: u32,
    pub quads: u32,
    pub neurons: u32,
    pub terms: u32,
}

/// All that the passes over neurons depend on. No kernel here depends on depth or width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Jets {
    pub dims: usize,
    pub outputs: usize,
    pub activation: Activation,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pass {
    Weights,
    Enter(Jets),
    Up,
    Fire(Jets),
    Seed(Jets),
    Slopes,
    /// The terms that `Slopes` left, or those that `Seed` did.
    Gather,
    Down,
    Pull(Jets),
}

impl Pass {
    pub fn file(&self) -> &'static str {
        match self {
            Pass::Weights => "layered/weights.wgsl",
            Pass::Up | Pass::Down => "layered/product.wgsl",
            Pass::Gather => "layered/gather.wgsl",
            Pass::Slopes => "layered/slopes.wgsl",
            _ => "layered/neurons.wgsl",
        }
    }

    pub fn bindings(&self) -> &'static [Binding] {
        use Binding::{Read, Sink, Source, Uniform, Write};
        match self {
            Pass::Weights | Pass::Enter(_) => &[Uniform, Read, Sink],
            Pass::Up | Pass::Down | Pass::Slopes => &[Uniform, Source, Source, Sink],
            Pass::Fire(_) => &[Uniform, Read, Sink, Source],
            Pass::Seed(_) => &[Uniform, Read, Sink, Source, Source, Sink],
            Pass::Gather => &[Uniform, Source, Write],
            Pass::Pull(_) => &[Uniform, Read, Sink, Source, Source],
        }
    }

    pub fn values(&self, lanes: usize) -> Value {
        let name = format!("{self:?}");
        let common = context! { threads => lanes, pass => name.split('(').next() };
        match *self {
            Pass::Enter(jets) | Pass::Fire(jets) | Pass::Seed(jets) | Pass::Pull(jets) => {
                context! { ..common, ..kernel::jet_values(jets) }
            }
            Pass::Slopes => context! { tile => SLOPES_TILE, ..common },
            _ => context! { tile => PRODUCT_TILE, ..common },
        }
    }
}

/// The rows of the largest batch.
pub(super) fn most_rows(layout: &Layout, order: Order) -> usize {
    (SHEET / (layout.channels(order) * layout.width())).min(2 * SIDE)
}

fn blocks(batch: &Batch, lanes: usize) -> usize {
    batch.cut.rows.len().div_ceil(4 * lanes)
}

/// The textures, which all batches use in turn.
struct Sheets {
    /// The invocations of a workgroup.
    lanes: usize,
    weights: TextureView,
    /// For each layer, its inputs and its sums.
    layers: Vec<[TextureView; 2]>,
    z_bars: TextureView,
    h_bars: TextureView,
    terms: TextureView,
}

impl Sheets {
    fn new(gpu: &Gpu, layout: &Layout, batches: &[Batch]) -> Self {
        let (lanes, width) = (gpu.lanes().expect("the schedule was chosen"), layout.width());
        let most = |size: &dyn Fn(&Batch) -> usize| batches.iter().map(size).max().unwrap_or(1);
        let groups = most(&|batch| blocks(batch, lanes) * lanes);
        let lines = most(&|batch| blocks(batch, lanes) * layout.channels(batch.cut.order));
        let sheet = || gpu.texture([(width + 4) * lanes, lines.next_multiple_of(PRODUCT_TILE[0])]);
        let slopes = (width / 4 + 1).next_multiple_of(SLOPES_TILE[1]) * lanes;
        Self {
            lanes,
            weights: gpu.texture([width, layout.planes()]),
            layers: (0..layout.architecture.depth).map(|_| [sheet(), sheet()]).collect(),
            z_bars: sheet(),
            h_bars: sheet(),
            terms: gpu.texture([groups.max(slopes), width + SLOPES_TILE[0]]),
        }
    }
}

/// For each batch, what adds its gradient to the one `share`.
pub(super) fn dispatches(session: &Session, share: &Buffer) -> Vec<Dispatch> {
    let sheets = Sheets::new(session.gpu, &session.layout, &session.batches);
    session.batches.iter().map(|batch| sequence(session, batch, &sheets, share)).collect()
}

fn sequence(session: &Session, batch: &Batch, sheets: &Sheets, share: &Buffer) -> Dispatch {
    let (Session { gpu, layout, .. }, order, count) =
        (session, batch.cut.order, batch.cut.rows.len());
    let (jets, width, channels) = (layout.jets(order), layout.width(), layout.channels(order));
    let &Sheets { lanes, ref weights, ref layers, ref z_bars, ref h_bars, ref terms } = sheets;
    // The output counts as the layer after the last. The loss follows its neurons.
    let (output, groups) = (layers.len(), count.div_ceil(4));
    let quads = |layer: usize| if layer == 0 || layer == output { 1 } else { width / 4 + 1 };
    let mut all = Vec::new();
    let mut add = |pass: Pass, layer: usize, resources: &[BindingResource]| {
        let (neurons, terms) = if layer == output { (width + 1, groups) } else { (width, lanes) };
        let sizes = [
            count,
            channels,
            width,
            layout.planes(),
            (0..layer).map(quads).sum(),
            quads(layer),
            neurons,
            terms,
        ];
        let sizes = gpu.uniform("sizes", &[bytemuck::cast::<_, Sizes>(sizes.map(|n| n as u32))]);
        let workgroups = match pass {
            Pass::Weights => [width.div_ceil(lanes), 1],
            Pass::Up | Pass::Down => [
                width.div_ceil(PRODUCT_TILE[1]),
                (channels * blocks(batch, lanes)).div_ceil(PRODUCT_TILE[0]),
            ],
            Pass::Slopes => [width.div_ceil(SLOPES_TILE[0]), quads(layer).div_ceil(SLOPES_TILE[1])],
            Pass::Gather => [neurons.div_ceil(lanes), quads(layer)],
            _ => [blocks(batch, lanes), 1],
        };
        let resources = [&[sizes.as_entire_binding()], resources].concat();
        all.push(gpu.dispatch_on(Kernel::Layered { pass, lanes }, resources, workgroups));
    };

    let (view, rows) = (BindingResource::TextureView, || batch.rows.as_entire_binding());
    let gathered = [view(terms), share.as_entire_binding()];
    if batch.cut.rows.start == 0 {
        add(Pass::Weights, 0, &[session.weights.as_entire_binding(), view(weights)]);
    }
    add(Pass::Enter(jets), 0, &[rows(), view(&layers[0][0])]);
    for (layer, [inputs, sums]) in layers.iter().enumerate() {
        add(Pass::Up, layer, &[weights, inputs, sums].map(view));
        match layers.get(layer + 1) {
            Some([next, _]) => add(Pass::Fire(jets), layer, &[rows(), view(next), view(sums)]),
            None => add(
                Pass::Seed(jets),
                layer,
                &[rows(), view(z_bars), view(sums), view(weights), view(terms)],
            ),
        }
    }
    add(Pass::Gather, output, &gathered);
    for (layer, [inputs, _]) in layers.iter().enumerate().rev() {
        add(Pass::Slopes, layer, &[z_bars, inputs, terms].map(view));
        add(Pass::Gather, layer, &gathered);
        if let Some([_, sums]) = layers[..layer].last() {
            add(Pass::Down, layer, &[weights, z_bars, h_bars].map(view));
            add(Pass::Pull(jets), layer, &[rows(), view(z_bars), view(sums), view(h_bars)]);
        }
    }
    Dispatch::from_iter(all).costing(count * batches::work_per_row(layout, order))
}
