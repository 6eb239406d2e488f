//! An open device, and what every kernel needs of it: buffers, compiling, submits and self-tests.
//! It knows no kernel, network or row.

mod adapters;
mod buffer;
#[cfg(test)]
mod faults;
mod kernel;
mod self_test;
mod submit;

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use wgpu::{Backend, DeviceType, Features};

use crate::deadline::Deadline;
use crate::error::{Error, Result};
use crate::phases::Phases;
pub use adapters::{AdapterSummary, adapters};
pub use buffer::{Buffer, Resource, TEXTURE_SIDE, Texture};
#[cfg(test)]
pub use faults::Fault;
#[cfg(test)]
pub use kernel::SHADERS;
pub use kernel::{Dispatch, Kernel};
pub use submit::{Pending, WORK};

/// A device that is open. It keeps the kernels that it has compiled, and threads may share it.
pub struct Gpu {
    opened: Arc<Opened>,
    /// Waits for the device are given up once this is overdue.
    pub(crate) deadline: Deadline,
    /// The work that was done through this handle.
    pub(crate) phases: Phases,
}

impl Deref for Gpu {
    type Target = Opened;

    fn deref(&self) -> &Opened {
        &self.opened
    }
}

#[doc(hidden)]
pub struct Opened {
    request: Request,
    findings: Arc<self_test::Findings>,
    /// The device that took over, after a refused kernel had lost this one.
    successor: OnceLock<Arc<Opened>>,
    adapter: wgpu::Adapter,
    summary: AdapterSummary,
    info: wgpu::AdapterInfo,
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipelines: Mutex<HashMap<Kernel, wgpu::ComputePipeline>>,
    /// The receipts that no submit is using.
    receipts: Mutex<Vec<submit::Receipt>>,
    /// The first error that wgpu reported.
    failure: Arc<OnceLock<String>>,
}

/// What to open. Of the features and the limits, it takes what the adapter has.
#[derive(Clone)]
struct Request {
    name: Option<String>,
    features: Features,
    limits: wgpu::Limits,
    /// The kind of device to choose as if for, in the place of its own.
    kind: Option<DeviceType>,
}

impl Request {
    /// The smallest devices' limits, but for what helps where a device has it: larger tiles, and
    /// room for large fronts and for large textures.
    fn new(name: Option<&str>) -> Self {
        let limits = wgpu::Limits {
            max_compute_workgroup_storage_size: 48 << 10,
            max_storage_buffer_binding_size: 1 << 30,
            max_buffer_size: 1 << 30,
            max_texture_dimension_2d: TEXTURE_SIDE as u32,
            ..wgpu::Limits::downlevel_defaults()
        };
        let features = Features::SUBGROUP
            | Features::SHADER_INT64
            | Features::SHADER_F64
            | Features::TIMESTAMP_QUERY;
        Self { name: name.map(String::from), features, limits, kind: None }
    }
}

impl Gpu {
    /// Opens the best adapter whose name holds `name`.
    pub fn open(name: Option<&str>) -> Result<Self> {
        Self::open_with(Request::new(name), Arc::default())
    }

    fn open_with(request: Request, findings: Arc<self_test::Findings>) -> Result<Self> {
        let adapter = adapters::choose(request.name.as_deref())?;
        let summary = adapters::summary(&adapter);
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("gpupinn"),
            required_features: adapter.features() & request.features,
            required_limits: request.limits.clone().or_worse_values_from(&adapter.limits()),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| Error::Run(format!("cannot open {}: {error}", summary.name)))?;

        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error| drop(on_error.set(error.to_string()))));
        device.set_device_lost_callback(move |_, cause| {
            drop(on_loss.set(format!("it was lost: {cause}")))
        });
        let opened = Opened {
            request,
            findings,
            successor: OnceLock::new(),
            info: adapter.get_info(),
            adapter,
            summary,
            device,
            queue,
            pipelines: Mutex::default(),
            receipts: Mutex::default(),
            failure,
        };
        let gpu = Self {
            opened: Arc::new(opened),
            deadline: Deadline::default(),
            phases: Phases::default(),
        };
        // By the end of a first submit, the driver's threads have started and named themselves.
        gpu.read([], &gpu.zeros::<u32>("first", 1))?;
        crate::cores::spread_lavapipe();
        Ok(gpu)
    }

    /// The same device, or the one that took over from it, with a deadline for its waits.
    pub(crate) fn until(&self, deadline: Deadline) -> Self {
        let newest = std::iter::successors(Some(&self.opened), |it| it.successor.get()).last();
        Self { opened: newest.unwrap_or(&self.opened).clone(), deadline, phases: Phases::default() }
    }

    pub fn adapter(&self) -> &AdapterSummary {
        &self.summary
    }

    pub(crate) fn kind(&self) -> DeviceType {
        self.request.kind.unwrap_or(self.info.device_type)
    }

    /// Whether the adapter runs on the host's own processor.
    pub fn is_software(&self) -> bool {
        self.kind() == DeviceType::Cpu
    }

    /// Whether it is a card of its own, or a share of one.
    pub(crate) fn is_discrete(&self) -> bool {
        matches!(self.kind(), DeviceType::DiscreteGpu | DeviceType::VirtualGpu)
    }

    /// On GL, a thread that waits a few seconds for another's turn at the device panics in wgpu.
    pub fn takes_threads(&self) -> bool {
        self.info.backend != Backend::Gl
    }

    pub(crate) fn has_long_integers(&self) -> bool {
        self.device.features().contains(Features::SHADER_INT64)
    }

    /// Whether kernels may `enable wgpu_f64`. Only Vulkan offers that.
    pub(crate) fn has_f64(&self) -> bool {
        self.device.features().contains(Features::SHADER_F64)
    }

    /// Whether a kernel can read a [`Texture`] that another wrote. On DX12, wgpu 31 puts no
    /// barrier between the two.
    pub(crate) fn has_textures(&self) -> bool {
        let flags = self.adapter.get_texture_format_features(buffer::TEXEL).flags;
        flags.contains(wgpu::TextureFormatFeatureFlags::STORAGE_READ_ONLY)
            && self.info.backend != Backend::Dx12
    }

    /// The smallest subgroup that the adapter may use, if it has subgroups.
    pub(crate) fn subgroup_size(&self) -> Option<usize> {
        let has_subgroups = self.device.features().contains(Features::SUBGROUP);
        has_subgroups.then_some(self.info.subgroup_min_size as usize)
    }

    /// The largest buffer that a kernel can bind, in bytes.
    pub(crate) fn binding_limit(&self) -> usize {
        let limits = self.device.limits();
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size) as usize
    }

    /// In bytes.
    pub(crate) fn workgroup_memory(&self) -> usize {
        self.device.limits().max_compute_workgroup_storage_size as usize
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under the runtime's locks")
}
