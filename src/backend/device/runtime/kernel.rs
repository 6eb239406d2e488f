//! From a template in `shaders/` to a dispatch.
//!
//! The templates are MiniJinja. A line that starts with `//#` is a statement, and `{{ name }}`
//! is a value. Only numbers and fixed words go in; nothing that a user typed does.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};

use super::buffer::Resource;
use super::{Gpu, lock};

pub static SHADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/shaders");

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let syntax =
        SyntaxConfig::builder().line_statement_prefix("//#").keep_trailing_newline(true).build();
    templates.set_syntax(syntax.expect("the prefix is valid"));
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_loader(|file| Ok(SHADERS.get_file(file).and_then(|it| it.contents_utf8())));
    templates
});

/// A file in `shaders/` and the values of its template. Equal kernels are compiled once.
///
/// The entry point is `main`. The bindings are those that the shader declares: in group 0,
/// numbered from 0, and all used.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub file: &'static str,
    values: Value,
}

impl Kernel {
    pub fn new(file: &'static str, values: Value) -> Self {
        Self { file, values }
    }

    pub fn source(&self) -> String {
        let template = TEMPLATES.get_template(self.file);
        template.and_then(|it| it.render(&self.values)).expect("the tests render every template")
    }
}

#[derive(Clone)]
struct Launch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    workgroups: [u32; 2],
}

/// Kernels with their resources and workgroups, ready to run in order, any number of times.
/// Several collect into one, which is never split between submits.
#[derive(Clone)]
pub struct Dispatch {
    launches: Vec<Launch>,
    pub(super) cost: usize,
}

impl FromIterator<Dispatch> for Dispatch {
    fn from_iter<I: IntoIterator<Item = Dispatch>>(all: I) -> Self {
        let all = Vec::from_iter(all);
        let cost = all.iter().map(|dispatch| dispatch.cost).sum();
        Self { launches: all.into_iter().flat_map(|dispatch| dispatch.launches).collect(), cost }
    }
}

impl Dispatch {
    /// States its work in multiplications, if that is more than a trifle. Submits are cut by it.
    pub fn costing(self, cost: usize) -> Self {
        Self { cost, ..self }
    }

    pub(super) fn record(&self, pass: &mut wgpu::ComputePass) {
        for Launch { pipeline, bindings, workgroups: [x, y] } in &self.launches {
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, bindings, &[]);
            pass.dispatch_workgroups(*x, *y, 1);
        }
    }
}

impl Gpu {
    /// The `resources` are in the order of the shader's bindings.
    pub(crate) fn dispatch(
        &self,
        kernel: &Kernel,
        resources: &[&dyn Resource],
        workgroups: [usize; 2],
    ) -> Dispatch {
        let mut pipelines = lock(&self.pipelines);
        let pipeline = pipelines.entry(kernel.clone()).or_insert_with(|| self.compile(kernel));
        let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        let entries = (0..).zip(resources.iter().map(|resource| resource.binding())).map(entry);
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some(kernel.file),
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries.collect::<Vec<_>>(),
        });
        let (pipeline, workgroups) = (pipeline.clone(), workgroups.map(|count| count as u32));
        Dispatch { launches: vec![Launch { pipeline, bindings, workgroups }], cost: 0 }
    }

    fn compile(&self, kernel: &Kernel) -> wgpu::ComputePipeline {
        let (label, source) = (Some(kernel.file), kernel.source());
        #[cfg(test)]
        let source = self.miscompiled(kernel.file, source);
        let source = wgpu::ShaderSource::Wgsl(source.into());
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &self
                .device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: Some("main"),
            // Every kernel writes a slot of workgroup memory before it reads it.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        })
    }
}

#[test]
fn kernels_are_equal_if_their_files_and_values_are() {
    use minijinja::context;
    let kernel =
        |file, tile: [usize; 2]| Kernel::new(file, context! { a => 1, ..context! { tile } });
    let all = [kernel("a", [1, 2]), kernel("a", [1, 2]), kernel("a", [1, 3]), kernel("b", [1, 2])];
    assert_eq!(all.each_ref().map(|kernel| *kernel == all[0]), [true, true, false, false]);
    assert_eq!(std::collections::HashSet::from(all).len(), 3);
}
