//! What can be checked of the kernels without a device.

use std::mem::offset_of;

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use crate::backend::device::batches::{self, BatchSizes, DeviceRow};
use crate::backend::device::kernel::{Kernel, Product};
use crate::backend::device::layered::Pass;
use crate::backend::device::layout::Layout;
use crate::backend::device::{Purpose, adam, gradient, gram, layered, spread};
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
        ..Layout::portable(architecture, MEMORY, false)
    }
}

fn all_kernels() -> Vec<Kernel> {
    let mut kernels =
        vec![Kernel::Adam, Kernel::Receipt, Kernel::Spread, Kernel::Probe { lanes: 8 }];
    kernels.extend([1, gradient::SLICES].map(|slices| Kernel::Reduce { slices }));
    kernels.extend({
        use gram::Pass::*;
        [Gather, Norms, Round, Square, Project].map(Kernel::Gram)
    });
    let mut passes = vec![Pass::Weights, Pass::Up, Pass::Slopes, Pass::Gather, Pass::Down];
    for (dims, order) in [(2, Order::Value), (2, Order::Full), (3, Order::Full)] {
        let jets = layout(dims, dims, 8, 1).jets(order);
        passes.extend([Pass::Enter, Pass::Fire, Pass::Seed, Pass::Pull].map(|pass| pass(jets)));
    }
    kernels.extend(passes.into_iter().map(|pass| Kernel::Layered { pass, lanes: 8 }));
    let layouts = [1, 4, 8].into_iter().flat_map(|lanes| {
        [layout(2, 4, 24, lanes), layout(2, 1, 1, lanes), layout(3, 3, 11, lanes)]
    });
    for layout in layouts.chain([2, 3].map(|dims| layout(dims, limits::DEPTH, limits::WIDTH, 1))) {
        for product in [Product::Residuals, Product::Gradient, Product::Jacobian] {
            kernels.extend([Order::Value, Order::Full].map(|order| Kernel::Network {
                layout,
                order,
                product,
            }));
        }
    }
    for (dims, width) in [(2, 8), (2, 44), (3, 20), (2, 132)] {
        let layout = Layout::portable(layout(dims, 2, width, 1).architecture, MEMORY, true);
        kernels.push(Kernel::Network { layout, order: Order::Full, product: Product::Gradient });
    }
    kernels
}

fn parse(kernel: Kernel) -> naga::Module {
    let source = kernel.source();
    naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{kernel:?}: {}", error.emit_to_string(&source)))
}

#[test]
fn every_kernel_validates_at_baseline_and_translates() {
    for kernel in all_kernels() {
        let module = parse(kernel);
        let needs_subgroups =
            matches!(kernel.file(), "subgroup.wgsl" | "probe.wgsl" | "layered/product.wgsl");
        let capabilities = match kernel {
            _ if needs_subgroups => Capabilities::SUBGROUP,
            Kernel::Gram(_) => Capabilities::SHADER_INT64,
            _ => Capabilities::empty(),
        };
        let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
        let info = info.unwrap_or_else(|error| panic!("{kernel:?}: {error:?}"));

        let words = spv::write_vec(
            &module,
            &info,
            &spv::Options { lang_version: (1, 3), ..Default::default() },
            None,
        )
        .unwrap();
        assert_eq!(words[0], 0x0723_0203, "SPIR-V's magic number");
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
        let module = parse(kernel);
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
        assert_eq!(
            variables().filter(|variable| variable.binding.is_some()).count(),
            kernel.bindings().len()
        );
    }
}

#[test]
fn host_and_shader_structs_have_one_layout() {
    macro_rules! compare {
        ($kernel:expr, $name:literal, $host:ty: $($field:ident),*) => {
            let module = parse($kernel);
            let found = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some($name)).unwrap().1;
            let naga::TypeInner::Struct { members, span } = &found.inner else { panic!("{} is no struct", $name) };
            let shader: Vec<_> = members.iter().map(|m| (m.name.as_deref().unwrap(), m.offset as usize)).collect();
            assert_eq!(shader, [$((stringify!($field), offset_of!($host, $field))),*]);
            assert_eq!(*span as usize, size_of::<$host>());
        };
    }
    let network = Kernel::Network {
        layout: layout(2, 2, 8, 1),
        order: Order::Full,
        product: Product::Gradient,
    };
    compare!(network, "Batch", BatchSizes: rows, rows_per_group, first_row, shares);
    compare!(network, "Row", DeviceRow: point, factors_0, factors_1, metric_xy, metric_z);
    compare!(Kernel::Layered { pass: Pass::Up, lanes: 4 }, "Sizes", layered::Sizes: rows, channels, width, planes, plane, quads, neurons, terms);
    compare!(Kernel::Spread, "Marker", spread::Marker: point, force);
    compare!(Kernel::Adam, "Step", adam::Step: rate, epsilon, number, unused);
    compare!(Kernel::Adam, "Record", adam::Record: loss_bits, least_bits);
    compare!(Kernel::Gram(gram::Pass::Round), "Sizes", gram::Sizes: rows, columns, first, count, stride, adds, unused);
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
        for (purpose, software) in
            [Purpose::Gradient, Purpose::Jacobian].into_iter().flat_map(|p| [(p, false), (p, true)])
        {
            let mut next = 0;
            for cut in batches::cut(&[&rows], &layout, purpose, software) {
                assert_eq!(cut.rows.start, next);
                assert_eq!(cut.rows_per_group % layout.tile(), 0);
                assert!(
                    cut.rows_per_group / layout.tile() * batches::trips_per_tile(&layout)
                        < MESA_LOOP_CAP
                );
                assert!(cut.groups() * 4 * (layout.len() + 4 * layout.width()) <= 128 << 20);
                next = cut.rows.end;
            }
            assert_eq!(next, rows.len());
        }
    }
}
