//! The layered schedule: a batch's gradient as a sequence of dispatches, a few for each layer.
//! `shaders/network/layered/sizes.wgsl` says why, and how the textures are laid out.

use bytemuck::{Pod, Zeroable};
use minijinja::context;

use super::batches::Cut;
use super::layout::{self, Layout};
use super::session::{Batch, Output, Session};
use crate::backend::device::runtime::{Buffer, Dispatch, Kernel, Resource, Texture};
use crate::space::Order;

/// Lines by neurons. Larger tiles load less, and outgrow the processor's cache of code.
const PRODUCT_TILE: [usize; 2] = [2, 16];
/// Neurons by quads.
const GRADIENT_TILE: [usize; 2] = [16, 3];

/// Mirrors `Sizes` in `shaders/network/layered/sizes.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sizes {
    pub rows: u32,
    pub channels: u32,
    pub width: u32,
    pub planes: u32,
    pub plane: u32,
    pub quads: u32,
    pub neurons: u32,
    pub terms: u32,
}

/// Each shader's header gives the formulas of its passes.
#[derive(Clone, Copy, Debug)]
pub enum Pass {
    Weights,
    Input,
    ForwardProduct,
    ForwardActivation,
    Output,
    Gradient,
    /// Sums the terms that `Gradient` or `Output` left.
    Gather,
    BackwardProduct,
    BackwardActivation,
}

impl Pass {
    /// No kernel depends on the depth or the width, so networks of all sizes share them.
    pub fn kernel(self, layout: &Layout, order: Order, lanes: usize) -> Kernel {
        let (file, values) = match self {
            Pass::Weights => ("network/layered/weights.wgsl", context! {}),
            Pass::Gather => ("network/layered/gather.wgsl", context! {}),
            Pass::Gradient => ("network/layered/gradient.wgsl", context! { tile => GRADIENT_TILE }),
            Pass::ForwardProduct | Pass::BackwardProduct => {
                ("network/layered/product.wgsl", context! { tile => PRODUCT_TILE })
            }
            _ => ("network/layered/neurons.wgsl", layout.jet_values(order)),
        };
        Kernel::new(file, context! { threads => lanes, pass => format!("{self:?}"), ..values })
    }
}

/// A layer's inputs h and its sums z, which the backward pass reads again.
struct Layer {
    inputs: Texture,
    sums: Texture,
}

/// The memory that all batches use in turn.
struct Workspace<'a> {
    session: &'a Session<'a>,
    /// The invocations of a workgroup.
    lanes: usize,
    weights: Texture,
    layers: Vec<Layer>,
    z_bars: Texture,
    h_bars: Texture,
    terms: Texture,
    share: Buffer<f32>,
}

/// One share of the gradient, and for each batch the dispatch that adds to it.
pub(super) fn gradient(session: &Session) -> Output {
    let Session { gpu, layout, batches, .. } = session;
    let (lanes, width) = (layout::lanes(gpu).expect("the schedule was chosen"), layout.width());
    let cuts = || batches.iter().map(|batch| &batch.cut);
    let groups = cuts().map(|cut| blocks(cut, lanes) * lanes).fold(1, usize::max);
    let lines =
        cuts().map(|cut| blocks(cut, lanes) * layout.channels(cut.order)).fold(1, usize::max);
    let jets = || gpu.texture("jets", (width + 4) * lanes, lines.next_multiple_of(PRODUCT_TILE[0]));
    let terms = (width / 4 + 1).next_multiple_of(GRADIENT_TILE[1]) * lanes;
    let layer = |_| Layer { inputs: jets(), sums: jets() };
    let workspace = Workspace {
        session,
        lanes,
        weights: gpu.texture("weights", width, layout.planes()),
        layers: (0..layout.architecture.depth).map(layer).collect(),
        z_bars: jets(),
        h_bars: jets(),
        terms: gpu.texture("terms", groups.max(terms), width + GRADIENT_TILE[0]),
        share: gpu.zeros("Gradient", layout.share_len()),
    };
    let batches = batches.iter().map(|batch| workspace.backpropagate(batch)).collect();
    Output { batches, values: workspace.share }
}

/// An invocation takes four rows, and a block is the rows of a workgroup.
fn blocks(cut: &Cut, lanes: usize) -> usize {
    cut.rows.len().div_ceil(4 * lanes)
}

impl Workspace<'_> {
    fn backpropagate(&self, Batch { cut, rows, .. }: &Batch) -> Dispatch {
        let Self { session, weights, layers, z_bars, h_bars, terms, share, .. } = self;
        let mut all = Vec::new();
        let mut add = |pass, layer, resources: &[&dyn Resource]| {
            all.push(self.dispatch(cut, pass, layer, resources))
        };
        if cut.rows.start == 0 {
            add(Pass::Weights, 0, &[&session.weights, weights]);
        }
        add(Pass::Input, 0, &[rows, &layers[0].inputs]);
        for (ix, Layer { inputs, sums }) in layers.iter().enumerate() {
            add(Pass::ForwardProduct, ix, &[weights, inputs, sums]);
            match layers.get(ix + 1) {
                Some(next) => add(Pass::ForwardActivation, ix, &[rows, &next.inputs, sums]),
                None => add(Pass::Output, ix, &[rows, z_bars, sums, weights, terms]),
            }
        }
        add(Pass::Gather, layers.len(), &[terms, share]);
        for (ix, layer) in layers.iter().enumerate().rev() {
            add(Pass::Gradient, ix, &[z_bars, &layer.inputs, terms]);
            add(Pass::Gather, ix, &[terms, share]);
            if let Some(below) = layers[..ix].last() {
                add(Pass::BackwardProduct, ix, &[weights, z_bars, h_bars]);
                add(Pass::BackwardActivation, ix, &[rows, z_bars, &below.sums, h_bars]);
            }
        }
        Dispatch::from_iter(all).costing(cut.work(&session.layout))
    }

    /// The output counts as the layer after the last, and the loss as one more of its neurons.
    fn dispatch(&self, cut: &Cut, pass: Pass, layer: usize, bound: &[&dyn Resource]) -> Dispatch {
        let (Session { gpu, layout, .. }, lanes) = (self.session, self.lanes);
        let (width, channels) = (layout.width(), layout.channels(cut.order));
        let is_output = layer == self.layers.len();
        let quads = if layer == 0 || is_output { 1 } else { width / 4 + 1 };
        let neurons = width + usize::from(is_output);
        let sizes = Sizes {
            rows: cut.rows.len() as u32,
            channels: channels as u32,
            width: width as u32,
            planes: layout.planes() as u32,
            plane: layout.first_plane(layer) as u32,
            quads: quads as u32,
            neurons: neurons as u32,
            terms: if is_output { cut.rows.len().div_ceil(4) } else { lanes } as u32,
        };
        let lines = channels * blocks(cut, lanes);
        let workgroups = match pass {
            Pass::Weights => [width.div_ceil(lanes), 1],
            Pass::ForwardProduct | Pass::BackwardProduct => {
                [width.div_ceil(PRODUCT_TILE[1]), lines.div_ceil(PRODUCT_TILE[0])]
            }
            Pass::Gradient => [width.div_ceil(GRADIENT_TILE[0]), quads.div_ceil(GRADIENT_TILE[1])],
            Pass::Gather => [neurons.div_ceil(lanes), quads],
            _ => [blocks(cut, lanes), 1],
        };
        let sizes: &dyn Resource = &gpu.uniform("sizes", &[sizes]);
        gpu.dispatch(
            &pass.kernel(layout, cut.order, lanes),
            &[&[sizes], bound].concat(),
            workgroups,
        )
    }
}
