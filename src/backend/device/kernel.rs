//! The kernels: their text, from the templates in `shaders/`, and their bindings.
//!
//! The templates are MiniJinja. A line that starts with `//#` is a statement, and `{{ name }}`
//! is a value. Only numbers and fixed words go in; nothing that a user typed does.

use std::num::NonZeroU64;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::layered::{Jets, Pass};
use super::layout::Layout;
use super::{Schedule, adam, gradient, gram, spread};
use crate::space::Order;

pub(super) const QUADS: wgpu::TextureFormat = wgpu::TextureFormat::Rgba32Float;

macro_rules! shaders {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../shaders/", $name)))),*] };
}

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let syntax =
        SyntaxConfig::builder().line_statement_prefix("//#").keep_trailing_newline(true).build();
    templates.set_syntax(syntax.expect("the prefix is valid"));
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    let files = shaders![
        "adam.wgsl",
        "gram/columns.wgsl",
        "gram/gather.wgsl",
        "gram/round.wgsl",
        "gram/sizes.wgsl",
        "gram/square.wgsl",
        "layered/neurons.wgsl",
        "layered/gather.wgsl",
        "layered/product.wgsl",
        "layered/sizes.wgsl",
        "layered/slopes.wgsl",
        "layered/weights.wgsl",
        "portable.wgsl",
        "probe.wgsl",
        "receipt.wgsl",
        "reduce.wgsl",
        "spread.wgsl",
        "subgroup.wgsl",
        "shared/activation.wgsl",
        "shared/batch.wgsl",
        "shared/jet.wgsl",
        "shared/row.wgsl"
    ];
    for (name, text) in files {
        templates.add_template(name, text).expect("the tests parse every template");
    }
    templates
});

/// What a network kernel makes of a batch of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Product {
    Residuals,
    Gradient,
    Jacobian,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kernel {
    Network { layout: Layout, order: Order, product: Product },
    Layered { pass: Pass, lanes: usize },
    Reduce { slices: usize },
    Adam,
    Gram(gram::Pass),
    Probe { lanes: u32 },
    Receipt,
    Spread,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Binding {
    Uniform,
    /// A uniform of this many bytes, at an offset that each dispatch gives.
    Stepped(u64),
    Read,
    Write,
    /// A storage texture of quads, to read.
    Source,
    /// The same, to write.
    Sink,
}

impl Kernel {
    pub fn file(&self) -> &'static str {
        match self {
            Kernel::Network { layout, .. } if layout.schedule == Schedule::Subgroup => {
                "subgroup.wgsl"
            }
            Kernel::Network { .. } => "portable.wgsl",
            Kernel::Layered { pass, .. } => pass.file(),
            Kernel::Reduce { .. } => "reduce.wgsl",
            Kernel::Adam => "adam.wgsl",
            Kernel::Gram(pass) => pass.file(),
            Kernel::Probe { .. } => "probe.wgsl",
            Kernel::Receipt => "receipt.wgsl",
            Kernel::Spread => "spread.wgsl",
        }
    }

    pub fn bindings(&self) -> &'static [Binding] {
        use Binding::{Read, Stepped, Uniform, Write};
        match self {
            Kernel::Network { .. } => &[Uniform, Read, Read, Write],
            Kernel::Gram(pass) => pass.bindings(),
            Kernel::Layered { pass, .. } => pass.bindings(),
            Kernel::Reduce { .. } => &[Write, Write],
            Kernel::Adam => &[Stepped(size_of::<adam::Step>() as u64), Write, Read, Write, Write],
            Kernel::Probe { .. } | Kernel::Receipt => &[Write],
            Kernel::Spread => &[Read, Read, Write],
        }
    }

    pub fn source(&self) -> String {
        let template = TEMPLATES.get_template(self.file());
        template
            .and_then(|template| template.render(self.values()))
            .expect("the tests render every template")
    }

    fn values(&self) -> Value {
        match *self {
            Kernel::Network { layout, order, product } => context! {
                depth => layout.architecture.depth,
                width => layout.width(),
                planes => layout.planes(),
                tile => layout.tile(),
                own => layout.own,
                lanes => layout.lanes,
                product => format!("{product:?}").to_lowercase(),
                ..jet_values(layout.jets(order))
            },
            Kernel::Layered { pass, lanes } => pass.values(lanes),
            Kernel::Reduce { slices } => context! { slices, columns => gradient::columns(slices) },
            Kernel::Adam => {
                context! { beta_1 => adam::BETA_1, beta_2 => adam::BETA_2, threads => adam::THREADS }
            }
            Kernel::Gram(pass) => pass.values(),
            Kernel::Probe { lanes } => context! { lanes },
            Kernel::Receipt => context! {},
            Kernel::Spread => context! { threads => spread::THREADS },
        }
    }
}

/// What `shared/jet.wgsl` needs, and how each of a jet's channels is reached.
pub(super) fn jet_values(Jets { dims, outputs, activation, order }: Jets) -> Value {
    let channels: &[&str] = match (order, dims) {
        (Order::Value, _) => &[""],
        (_, 2) => &[".x", ".y", ".z", ".w"],
        _ => &["[0].x", "[0].y", "[1].x", "[1].y", "[2].x"],
    };
    context! { dims, outputs, channels => channels.to_vec(), activation => format!("{activation:?}"), order => format!("{order:?}") }
}

impl Binding {
    /// How much of the buffer is bound; `None` is all of it.
    pub fn size(self) -> Option<NonZeroU64> {
        match self {
            Binding::Stepped(bytes) => NonZeroU64::new(bytes),
            _ => None,
        }
    }

    pub fn entry(self, binding: u32) -> wgpu::BindGroupLayoutEntry {
        let buffer = |ty| wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: self.size().is_some(),
            min_binding_size: None,
        };
        let texture = |access| wgpu::BindingType::StorageTexture {
            access,
            format: QUADS,
            view_dimension: wgpu::TextureViewDimension::D2,
        };
        let ty = match self {
            Binding::Uniform | Binding::Stepped(_) => buffer(wgpu::BufferBindingType::Uniform),
            Binding::Read => buffer(wgpu::BufferBindingType::Storage { read_only: true }),
            Binding::Write => buffer(wgpu::BufferBindingType::Storage { read_only: false }),
            Binding::Source => texture(wgpu::StorageTextureAccess::ReadOnly),
            Binding::Sink => texture(wgpu::StorageTextureAccess::WriteOnly),
        };
        wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty,
            count: None,
        }
    }
}
