//! The kernels in `shaders/gram/`.

use bytemuck::{Pod, Zeroable};
use minijinja::{Value, context};

use crate::backend::device::kernel::Binding;

/// Mirrors `Sizes` in `shaders/gram/sizes.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::backend::device) struct Sizes {
    pub rows: u32,
    pub columns: u32,
    pub first: u32,
    pub count: u32,
    pub stride: u32,
    pub adds: u32,
    pub unused: [u32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::device) enum Pass {
    Gather,
    Norms,
    Round,
    Square,
    Project,
}

impl Pass {
    pub fn file(&self) -> &'static str {
        match self {
            Pass::Gather => "gram/gather.wgsl",
            Pass::Norms | Pass::Project => "gram/columns.wgsl",
            Pass::Round => "gram/round.wgsl",
            Pass::Square => "gram/square.wgsl",
        }
    }

    pub fn bindings(&self) -> &'static [Binding] {
        use Binding::{Read, Uniform, Write};
        match self {
            Pass::Gather | Pass::Round => &[Uniform, Write, Read, Read],
            Pass::Norms | Pass::Square => &[Uniform, Write, Read, Write],
            Pass::Project => &[Uniform, Write, Read, Write, Read],
        }
    }

    /// The columns of a strip that a workgroup takes.
    pub fn columns(&self) -> usize {
        match self {
            Pass::Gather | Pass::Round => 128,
            Pass::Norms | Pass::Project => 8,
            Pass::Square => 32,
        }
    }

    pub fn values(&self) -> Value {
        context! { pass => format!("{self:?}"), columns => self.columns() }
    }
}
