//! An open device: its compiled kernels, buffers and textures.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::Pod;
use wgpu::{BindGroup, BindingResource, Buffer, BufferUsages, ComputePass, ComputePipeline};

use super::adapters::{self, AdapterSummary};
use super::kernel::{Kernel, QUADS};
use super::self_test::Verdicts;
use super::submit::Receipt;
use crate::deadline::Deadline;
use crate::error::{Error, Result};

/// A device that is open. It keeps the kernels that it has compiled, and threads may share it.
pub struct Gpu {
    opened: Arc<Opened>,
    /// Waits for the device are given up once this is overdue.
    pub(crate) deadline: Deadline,
}

impl Deref for Gpu {
    type Target = Opened;

    fn deref(&self) -> &Opened {
        &self.opened
    }
}

/// What to open. Of the features and the limits, it takes what the adapter has.
#[derive(Clone)]
pub(super) struct Request {
    pub name: Option<String>,
    pub features: wgpu::Features,
    pub limits: wgpu::Limits,
    /// The kind of device to choose as if for, in the place of its own.
    pub kind: Option<wgpu::DeviceType>,
}

/// What is known of a driver. It outlasts a device that is lost.
#[derive(Default)]
pub(super) struct Findings {
    lanes: OnceLock<Option<usize>>,
    pub verdicts: Verdicts,
    /// The compiler's message for each kernel that it refused.
    pub refusals: Mutex<Vec<String>>,
    #[cfg(test)]
    pub injected: super::faults::Injected,
}

#[doc(hidden)]
pub struct Opened {
    request: Request,
    pub(super) findings: Arc<Findings>,
    /// The device that took over, after a refused kernel had lost this one.
    successor: OnceLock<Arc<Opened>>,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    adapter: AdapterSummary,
    kind: wgpu::DeviceType,
    /// Whether kernels can read storage textures.
    has_textures: bool,
    /// The smallest subgroup that the adapter may use, if it has subgroups.
    subgroup_size: Option<u32>,
    pipelines: Mutex<HashMap<Kernel, ComputePipeline>>,
    /// Those that no work is using.
    pub(super) receipts: Mutex<Vec<Receipt>>,
    /// The first error that wgpu reported.
    pub(super) failure: Arc<OnceLock<String>>,
}

/// Kernels with their buffers and their counts of workgroups, ready to dispatch in order.
#[derive(Clone, Default)]
pub(super) struct Dispatch {
    kernels: Vec<(ComputePipeline, BindGroup, [u32; 2])>,
    /// In multiplications, if it is more than a trifle.
    pub cost: usize,
}

impl FromIterator<Dispatch> for Dispatch {
    fn from_iter<I: IntoIterator<Item = Dispatch>>(all: I) -> Self {
        all.into_iter().fold(Self::default(), |mut all, next| {
            all.kernels.extend(next.kernels);
            Self { cost: all.cost + next.cost, ..all }
        })
    }
}

impl Dispatch {
    pub fn costing(self, cost: usize) -> Self {
        Self { cost, ..self }
    }

    /// `offsets` holds the position of a stepped uniform, if the kernel has one.
    pub fn record(&self, pass: &mut ComputePass, offsets: &[u32]) {
        for (pipeline, bindings, groups) in &self.kernels {
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, bindings, offsets);
            pass.dispatch_workgroups(groups[0], groups[1], 1);
        }
    }
}

impl Gpu {
    /// Opens the best adapter whose name holds `name`.
    pub fn open(name: Option<&str>) -> Result<Self> {
        Self::open_with(Self::request(name), Arc::default())
    }

    pub(super) fn request(name: Option<&str>) -> Request {
        let features = wgpu::Features::SUBGROUP | wgpu::Features::SHADER_INT64;
        Request { name: name.map(String::from), features, limits: Self::limits(), kind: None }
    }

    /// The same device, or the one that took over from it, with a deadline for its waits.
    pub(crate) fn until(&self, deadline: Deadline) -> Self {
        let newest = std::iter::successors(Some(&self.opened), |it| it.successor.get()).last();
        Self { opened: newest.unwrap_or(&self.opened).clone(), deadline }
    }

    /// Opens the adapter again. Work on this device has to start again there.
    pub(super) fn reopen(&self) {
        if let Ok(again) = Self::open_with(self.request.clone(), self.findings.clone()) {
            self.successor.set(again.opened).ok();
        }
    }

    pub(crate) fn was_reopened(&self) -> bool {
        // Another thread's self-test may be about to do that.
        self.findings.verdicts.wait();
        self.successor.get().is_some()
    }

    pub(crate) fn refusals(&self) -> Vec<String> {
        self.findings.refusals.lock().expect("nothing panics under it").clone()
    }

    pub(super) fn open_with(request: Request, findings: Arc<Findings>) -> Result<Self> {
        let adapter = adapters::choose(request.name.as_deref())?;
        let (summary, info, limits) =
            (adapters::summary(&adapter), adapter.get_info(), adapter.limits());
        let features = adapter.features() & request.features;
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("gpupinn"),
            required_features: features,
            required_limits: request.limits.clone().or_worse_values_from(&limits),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| Error::Run(format!("cannot open {}: {error}", summary.name)))?;

        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            drop(on_error.set(error.to_string()))
        }));
        device.set_device_lost_callback(move |_, cause| {
            drop(on_loss.set(format!("it was lost: {cause}")))
        });
        let opened = Opened {
            // wgpu 31 puts no barrier between a write and a read of one on DX12.
            has_textures: info.backend != wgpu::Backend::Dx12
                && adapter
                    .get_texture_format_features(QUADS)
                    .flags
                    .contains(wgpu::TextureFormatFeatureFlags::STORAGE_READ_ONLY),
            findings,
            successor: OnceLock::new(),
            receipts: Mutex::default(),
            device,
            queue,
            adapter: summary,
            kind: request.kind.unwrap_or(info.device_type),
            request,
            subgroup_size: features
                .contains(wgpu::Features::SUBGROUP)
                .then_some(info.subgroup_min_size),
            pipelines: Mutex::default(),
            failure,
        };
        let gpu = Self { opened: Arc::new(opened), deadline: Deadline::default() };
        // By the end of a first submit, the driver's threads have started and named themselves.
        gpu.read::<u32>(&Dispatch::default(), &gpu.storage::<u32>("first", 1), 1)?;
        crate::cores::spread_lavapipe();
        Ok(gpu)
    }

    /// The smallest devices', but for what helps where a device has it: larger tiles, room for any
    /// J'J, and the textures of the layered schedule.
    fn limits() -> wgpu::Limits {
        wgpu::Limits {
            max_compute_workgroup_storage_size: 48 << 10,
            max_storage_buffer_binding_size: 256 << 20,
            max_texture_dimension_2d: super::layered::SIDE as u32,
            ..wgpu::Limits::downlevel_defaults()
        }
    }

    pub fn adapter(&self) -> &AdapterSummary {
        &self.adapter
    }

    /// Whether the adapter runs on the host's own processor.
    pub fn is_software(&self) -> bool {
        self.kind == wgpu::DeviceType::Cpu
    }

    /// Whether it is a card of its own, or a share of one.
    pub(crate) fn is_discrete(&self) -> bool {
        matches!(self.kind, wgpu::DeviceType::DiscreteGpu | wgpu::DeviceType::VirtualGpu)
    }

    /// On GL, a thread that waits a few seconds for another's turn at the device panics in wgpu.
    pub fn takes_threads(&self) -> bool {
        self.device.adapter_info().backend != wgpu::Backend::Gl
    }

    /// The size of a team for the subgroup schedule, if the device has shown that it can run it.
    pub(super) fn lanes(&self) -> Option<usize> {
        *self.findings.lanes.get_or_init(|| {
            let lanes = self.subgroup_size.filter(|&size| size >= 4)?.min(8);
            let partners = self.storage::<[u32; 2]>("partners", lanes as usize);
            let probe = || {
                let dispatch = self.dispatch(Kernel::Probe { lanes }, &[&partners], [1, 1]);
                self.until(Deadline::default())
                    .read::<[u32; 2]>(&dispatch, &partners, lanes as usize)
                    .ok()
            };
            let found = self.attempt(probe)??;
            found
                .into_iter()
                .eq((0..lanes).map(|lane| [lane, lane ^ (lanes - 1)]))
                .then_some(lanes as usize)
        })
    }

    /// Whether it can run the layered schedule.
    pub(super) fn has_layers(&self) -> bool {
        self.has_textures && self.lanes().is_some()
    }

    pub(crate) fn has_long_integers(&self) -> bool {
        self.device.features().contains(wgpu::Features::SHADER_INT64)
    }

    /// The schedule for short runs of many shapes, where the usual one would mostly compile.
    pub(crate) fn schedule_for_many_shapes(&self) -> Option<super::Schedule> {
        (self.is_software() && self.has_layers()).then_some(super::Schedule::Layered)
    }

    /// The largest buffer that a kernel can bind, in bytes.
    pub(super) fn binding_limit(&self) -> usize {
        self.device.limits().max_storage_buffer_binding_size as usize
    }

    pub(super) fn workgroup_memory(&self) -> usize {
        self.device.limits().max_compute_workgroup_storage_size as usize
    }

    pub(super) fn buffer(&self, label: &str, bytes: usize, usage: BufferUsages) -> Buffer {
        let usage = usage | BufferUsages::COPY_DST;
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(label),
            size: bytes as u64,
            usage,
            mapped_at_creation: false,
        })
    }

    /// A buffer of `count` zeros.
    pub(super) fn storage<T>(&self, label: &str, count: usize) -> Buffer {
        self.buffer(label, count * size_of::<T>(), BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    pub(super) fn holding<T: Pod>(&self, label: &str, contents: &[T]) -> Buffer {
        let buffer = self.storage::<T>(label, contents.len());
        self.write(&buffer, contents);
        buffer
    }

    pub(super) fn uniform<T: Pod>(&self, label: &str, contents: &[T]) -> Buffer {
        let buffer = self.buffer(label, size_of_val(contents), BufferUsages::UNIFORM);
        self.write(&buffer, contents);
        buffer
    }

    /// A texture of zero quads.
    pub(super) fn texture(&self, [width, height]: [usize; 2]) -> wgpu::TextureView {
        let descriptor = wgpu::TextureDescriptor {
            label: Some("quads"),
            size: wgpu::Extent3d {
                width: width as u32,
                height: height as u32,
                depth_or_array_layers: 1,
            },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: QUADS,
            usage: wgpu::TextureUsages::STORAGE_BINDING,
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        self.device.create_texture(&descriptor).create_view(&Default::default())
    }

    /// Takes effect after the work already submitted, and before the next.
    pub(super) fn write<T: Pod>(&self, buffer: &Buffer, contents: &[T]) {
        self.queue.write_buffer(buffer, 0, bytemuck::cast_slice(contents));
    }

    pub(super) fn dispatch<'a>(
        &self,
        kernel: Kernel,
        buffers: &[&'a Buffer],
        groups: [usize; 2],
    ) -> Dispatch {
        let resource = |(&buffer, binding): (&&'a Buffer, &super::kernel::Binding)| {
            BindingResource::Buffer(wgpu::BufferBinding { buffer, offset: 0, size: binding.size() })
        };
        self.dispatch_on(
            kernel,
            buffers.iter().zip(kernel.bindings()).map(resource).collect(),
            groups,
        )
    }

    pub(super) fn dispatch_on(
        &self,
        kernel: Kernel,
        resources: Vec<BindingResource>,
        groups: [usize; 2],
    ) -> Dispatch {
        let mut pipelines = self.pipelines.lock().expect("compiling does not panic");
        let pipeline = pipelines.entry(kernel).or_insert_with(|| self.compile(kernel)).clone();
        let entries = (0..)
            .zip(resources)
            .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some(kernel.file()),
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries.collect::<Vec<_>>(),
        });
        Dispatch { kernels: vec![(pipeline, bindings, groups.map(|count| count as u32))], cost: 0 }
    }

    fn compile(&self, kernel: Kernel) -> ComputePipeline {
        let label = Some(kernel.file());
        let source = kernel.source();
        #[cfg(test)]
        let source = self.findings.injected.miscompiled(self, kernel, source);
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let module =
            self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source });
        let entries: Vec<_> =
            (0..).zip(kernel.bindings()).map(|(ix, binding)| binding.entry(ix)).collect();
        let group = self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });
        let layout = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&group)],
            immediate_size: 0,
        });
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module: &module,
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
