//! The kernels: their text, from the templates in `shaders/`, and their bindings.
//!
//! The templates are MiniJinja. A line that starts with `//#` is a statement, and `{{ name }}`
//! is a value. Only numbers and fixed words go in; nothing that a user typed does.

use std::num::NonZeroU64;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::layout::Layout;
use super::{Schedule, adam, gradient, gram, spread};
use crate::network::Order;

macro_rules! shaders {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../shaders/", $name)))),*] };
}

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let syntax =
        SyntaxConfig::builder().line_statement_prefix("//#").keep_trailing_newline(true).build();
    templates.set_syntax(syntax.expect("the prefix is valid"));
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    let files = shaders![
        "adam.wgsl",
        "multiply.wgsl",
        "portable.wgsl",
        "probe.wgsl",
        "reduce.wgsl",
        "spread.wgsl",
        "subgroup.wgsl",
        "shared/activation.wgsl",
        "shared/batch.wgsl",
        "shared/jet.wgsl"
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
    Reduce { slices: usize },
    Adam,
    Multiply { transposed: bool },
    Probe { lanes: u32 },
    Spread,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Binding {
    Uniform,
    /// A uniform of this many bytes, at an offset that each dispatch gives.
    Stepped(u64),
    Read,
    Write,
}

impl Kernel {
    pub fn file(&self) -> &'static str {
        match self {
            Kernel::Network { layout, .. } if layout.schedule() == Schedule::Subgroup => {
                "subgroup.wgsl"
            }
            Kernel::Network { .. } => "portable.wgsl",
            Kernel::Reduce { .. } => "reduce.wgsl",
            Kernel::Adam => "adam.wgsl",
            Kernel::Multiply { .. } => "multiply.wgsl",
            Kernel::Probe { .. } => "probe.wgsl",
            Kernel::Spread => "spread.wgsl",
        }
    }

    pub fn bindings(&self) -> &'static [Binding] {
        use Binding::{Read, Stepped, Uniform, Write};
        match self {
            Kernel::Network { .. } | Kernel::Multiply { .. } => &[Uniform, Read, Read, Write],
            Kernel::Reduce { .. } => &[Write, Write],
            Kernel::Adam => &[Stepped(size_of::<adam::Step>() as u64), Write, Read, Write, Write],
            Kernel::Probe { .. } => &[Write],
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
                dims => layout.architecture.dims,
                outputs => layout.architecture.outputs,
                depth => layout.architecture.depth,
                activation => format!("{:?}", layout.architecture.activation),
                width => layout.width(),
                planes => layout.planes(),
                tile => layout.tile(),
                lanes => layout.lanes,
                order => format!("{order:?}"),
                product => format!("{product:?}").to_lowercase(),
            },
            Kernel::Reduce { slices } => context! { slices, columns => gradient::columns(slices) },
            Kernel::Adam => {
                context! { beta_1 => adam::BETA_1, beta_2 => adam::BETA_2, threads => adam::THREADS }
            }
            Kernel::Multiply { transposed } => context! { transposed, side => gram::SIDE },
            Kernel::Probe { lanes } => context! { lanes },
            Kernel::Spread => context! { threads => spread::THREADS },
        }
    }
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
        let ty = match self {
            Binding::Uniform | Binding::Stepped(_) => wgpu::BufferBindingType::Uniform,
            Binding::Read => wgpu::BufferBindingType::Storage { read_only: true },
            Binding::Write => wgpu::BufferBindingType::Storage { read_only: false },
        };
        let ty = wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: self.size().is_some(),
            min_binding_size: None,
        };
        wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty,
            count: None,
        }
    }
}
