//! What can be checked of the kernels without a device.

use std::mem::offset_of;

use include_dir::{Dir, DirEntry};
use minijinja::context;
use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use wgpu::DeviceType;

use crate::backend::device::gram::strip;
use crate::backend::device::network::batches::{self, BatchSizes, DeviceRow};
use crate::backend::device::network::layout::Layout;
use crate::backend::device::network::session::Product;
use crate::backend::device::network::{gradient, layered, self_test};
use crate::backend::device::numbers::Number;
use crate::backend::device::runtime::{Kernel, SHADERS};
use crate::backend::device::{Purpose, adam, algebra, layer, numbers, spread};
use crate::limits;
use crate::placement::Schedule;
use crate::space::{Activation, Architecture, Order, Row};

/// The smallest devices', but for the 32 bytes more that the widest network needs in space.
const MEMORY: usize = 16_384;

fn layout(dims: usize, depth: usize, width: usize, lanes: usize) -> Layout {
    let activation = if depth.is_multiple_of(2) { Activation::Sin } else { Activation::Tanh };
    let architecture = Architecture { dims, outputs: dims - 1, depth, width, activation };
    Layout {
        schedule: if lanes == 1 { Schedule::Portable } else { Schedule::Subgroup },
        lanes,
        ..Layout::portable(architecture, MEMORY)
    }
}

/// The shaders that have an entry point.
fn entry_files(folder: &Dir<'static>) -> Vec<&'static str> {
    let files = |entry: &DirEntry<'static>| match entry {
        DirEntry::Dir(folder) => entry_files(folder),
        DirEntry::File(file) if file.contents_utf8().unwrap().contains("@compute") => {
            vec![file.path().to_str().unwrap()]
        }
        DirEntry::File(_) => Vec::new(),
    };
    folder.entries().iter().flat_map(files).collect()
}

/// Every shader. One that is not listed gets no values, so it fails to render if it needs any.
fn all_kernels() -> Vec<Kernel> {
    let mut kernels =
        [vec![adam::kernel(), spread::kernel(), numbers::exactness_kernel()], network_kernels()]
            .concat();
    kernels.extend({
        use strip::Pass::*;
        [Gather, Norms, Round, Matrix, Gradient].map(strip::Pass::kernel)
    });
    for (dims, grows, summed) in
        [(2, false, false), (2, true, true), (3, true, false), (3, false, true)]
    {
        let variant = |number| layer::Variant { number, dims, grows, summed };
        kernels.extend([Number::Double, Number::Pair].map(|number| variant(number).kernel()));
    }
    for number in [Number::Double, Number::Pair] {
        use algebra::Pass::*;
        let activations = [(true, 2), (false, 3)].map(|(is_sine, dims)| Activate { is_sine, dims });
        let passes = [Product, Sum, Cholesky, Solve, Reflect, Pivot, Project, Multiply, Waves];
        kernels.extend(passes.into_iter().chain(activations).map(|it| it.kernel(number)));
    }
    kernels.push(algebra::stepper::widen_kernel());
    for file in entry_files(&SHADERS) {
        if kernels.iter().all(|kernel| kernel.file != file) {
            kernels.push(Kernel::new(file, context! {}));
        }
    }
    assert!(kernels.iter().any(|kernel| kernel.file == "runtime/receipt.wgsl"));
    kernels
}

fn network_kernels() -> Vec<Kernel> {
    use layered::Pass::*;
    let mut kernels = vec![self_test::probe_kernel(8)];
    kernels.extend([1, gradient::SLICES].map(gradient::reduce_kernel));
    let passes = [Weights, ForwardProduct, Gradient, Gather, BackwardProduct];
    kernels.extend(passes.map(|pass| pass.kernel(&layout(2, 2, 8, 1), Order::Full, 8)));
    for (dims, order) in [(2, Order::Value), (2, Order::Full), (3, Order::Full)] {
        let passes = [Input, ForwardActivation, Output, BackwardActivation];
        kernels.extend(passes.map(|pass| pass.kernel(&layout(dims, dims, 8, 1), order, 8)));
    }
    let layouts = [1, 4, 8].into_iter().flat_map(|lanes| {
        [layout(2, 4, 24, lanes), layout(2, 1, 1, lanes), layout(3, 3, 11, lanes)]
    });
    for layout in layouts.chain([2, 3].map(|dims| layout(dims, limits::DEPTH, limits::WIDTH, 1))) {
        for product in [Product::Residuals, Product::Gradient, Product::Jacobian] {
            kernels.extend([Order::Value, Order::Full].map(|order| product.kernel(&layout, order)));
        }
    }
    for (dims, width) in [(2, 8), (2, 44), (3, 20), (2, 132)] {
        let layout = layout(dims, 2, width, 1).with_several_rows(MEMORY);
        kernels.push(Product::Gradient.kernel(&layout, Order::Full));
    }
    kernels
}

fn parse(kernel: &Kernel) -> naga::Module {
    let source = kernel.source();
    naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{kernel:?}: {}", error.emit_to_string(&source)))
}

#[test]
fn every_kernel_validates_at_baseline_and_translates() {
    for kernel in all_kernels() {
        let module = parse(&kernel);
        let capabilities = match kernel.file {
            "network/subgroup.wgsl" | "network/probe.wgsl" | "network/layered/product.wgsl" => {
                Capabilities::SUBGROUP
            }
            _ if kernel.source().contains("enable wgpu_f64;") => Capabilities::FLOAT64,
            file if file.starts_with("gram/") => Capabilities::SHADER_INT64,
            _ => Capabilities::empty(),
        };
        let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
        let info = info.unwrap_or_else(|error| panic!("{kernel:?}: {error:?}"));

        // wgpu takes the bind group's layout from the bindings that the entry point uses.
        let variables = module.global_variables.iter();
        let mut bound: Vec<_> =
            variables.filter_map(|(handle, it)| Some((it.binding?, handle))).collect();
        bound.sort();
        for (number, (binding, handle)) in (0..).zip(bound) {
            assert_eq!((binding.group, binding.binding), (0, number), "{kernel:?}");
            assert!(!info.get_entry_point(0)[handle].is_empty(), "{kernel:?} ignores {number}");
        }

        let words = spv::write_vec(
            &module,
            &info,
            &spv::Options { lang_version: (1, 3), ..Default::default() },
            None,
        )
        .unwrap();
        assert_eq!(words[0], 0x0723_0203, "SPIR-V's magic number");
        if capabilities == Capabilities::FLOAT64 {
            // Only Vulkan has f64.
            continue;
        }
        let options = msl::Options { lang_version: (2, 3), ..Default::default() };
        let (metal, entries) =
            msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(entries.entry_point_names[0].is_ok() && metal.contains("kernel "), "{kernel:?}");
        let shader_model =
            if capabilities.is_empty() { hlsl::ShaderModel::V5_1 } else { hlsl::ShaderModel::V6_0 };
        let (options, pipeline, mut text) = (
            hlsl::Options { shader_model, ..Default::default() },
            Default::default(),
            String::new(),
        );
        let entries =
            hlsl::Writer::new(&mut text, &options, &pipeline).write(&module, &info, None).unwrap();
        assert!(
            entries.entry_point_names[0].is_ok() && text.contains("[numthreads("),
            "{kernel:?}"
        );
    }
}

#[test]
fn every_kernel_fits_the_smallest_devices() {
    let limits = wgpu::Limits::downlevel_defaults();
    for kernel in all_kernels() {
        let module = parse(&kernel);
        let variables = || module.global_variables.iter().map(|(_, variable)| variable);
        let shared = variables().filter(|variable| variable.space == naga::AddressSpace::WorkGroup);
        let bytes: u32 =
            shared.map(|variable| module.types[variable.ty].inner.size(module.to_ctx())).sum();
        assert!(bytes as usize <= MEMORY, "{kernel:?} has {bytes} bytes");
        let threads: u32 = module.entry_points[0].workgroup_size.iter().product();
        assert!(threads <= limits.max_compute_invocations_per_workgroup, "{kernel:?}");
        let storage = variables()
            .filter(|variable| matches!(variable.space, naga::AddressSpace::Storage { .. }));
        assert!(
            storage.count() as u32 <= limits.max_storage_buffers_per_shader_stage,
            "{kernel:?}"
        );
    }
}

#[test]
fn host_and_shader_structs_have_one_layout() {
    macro_rules! compare {
        ($kernel:expr, $name:literal, $host:ty: $($field:ident),*) => {
            let module = parse(&$kernel);
            let found = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some($name)).unwrap().1;
            let naga::TypeInner::Struct { members, span } = &found.inner else { panic!("{} is no struct", $name) };
            let shader: Vec<_> = members.iter().map(|m| (m.name.as_deref().unwrap(), m.offset as usize)).collect();
            assert_eq!(shader, [$((stringify!($field), offset_of!($host, $field))),*]);
            assert_eq!(*span as usize, size_of::<$host>());
        };
    }
    let small = layout(2, 2, 8, 1);
    let network = Product::Gradient.kernel(&small, Order::Full);
    compare!(network, "Batch", BatchSizes: rows, rows_per_group, first_row, shares);
    compare!(network, "Row", DeviceRow: point, factors_0, factors_1, metric_xy, metric_z);
    let layered = layered::Pass::ForwardProduct.kernel(&small, Order::Full, 4);
    compare!(layered, "Sizes", layered::Sizes: rows, channels, width, planes, plane, quads, neurons, terms);
    compare!(spread::kernel(), "Marker", spread::Marker: point, force);
    compare!(adam::kernel(), "Step", adam::state::Step: rate, epsilon, number, unused);
    compare!(adam::kernel(), "Record", adam::Record: loss_bits, least_bits);
    let product = algebra::Pass::Product.kernel(Number::Pair);
    compare!(product, "Task", algebra::DeviceTask: a, b, c, rows, columns, depth, alpha, beta, zero, most);
    compare!(algebra::stepper::widen_kernel(), "Part", algebra::stepper::Part: start, pitch, stride, adds);
    let gather = strip::Pass::Gather.kernel();
    compare!(gather, "Sizes", strip::Sizes: rows, columns, first_row, parameters);
    compare!(gather, "Block", strip::Block: first, count, stride, adds);
}

#[test]
fn every_weight_has_its_own_place() {
    for layout in [layout(2, 1, 1, 1), layout(3, 3, 11, 4), layout(2, 4, 24, 8), layout(2, 2, 9, 8)]
    {
        let places: std::collections::HashSet<usize> = layout.places().into_iter().collect();
        assert_eq!(places.len(), layout.architecture.parameters());
        assert!(places.iter().all(|&place| place < layout.len()));
    }
}

#[test]
fn batches_cover_the_rows_and_stay_under_the_loop_cap() {
    const MESA_LOOP_CAP: usize = 65_535;
    let rows = vec![Row::value_at(Default::default()); 1_000_003];
    for layout in [
        layout(2, 1, 1, 1),
        layout(2, 4, 24, 8),
        layout(2, limits::DEPTH, 150, 1),
        layout(2, 23, limits::WIDTH, 1),
    ] {
        for (purpose, device) in [Purpose::Gradient, Purpose::Jacobian]
            .into_iter()
            .flat_map(|p| [(p, DeviceType::DiscreteGpu), (p, DeviceType::Cpu)])
        {
            let mut next = 0;
            for cut in batches::cut(&[&rows], &layout, purpose, device) {
                assert_eq!(cut.rows.start, next);
                assert_eq!(cut.rows_per_group % layout.tile(), 0);
                assert!(
                    cut.rows_per_group / layout.tile() * batches::trips_per_tile(&layout)
                        < MESA_LOOP_CAP
                );
                assert!(cut.groups() * 4 * layout.share_len() <= 128 << 20);
                next = cut.rows.end;
            }
            assert_eq!(next, rows.len());
        }
    }
}
