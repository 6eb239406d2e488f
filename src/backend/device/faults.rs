//! Faults of a driver for the tests to inject, and devices that pose as others.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use wgpu::CommandEncoder;

use super::Schedule;
use super::gpu::{Gpu, Request};
use super::kernel::Kernel;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Loss,
    /// wgpu reports this allocation through the same callback as a want of memory.
    OutOfMemory,
    DroppedSubmit,
    /// The compute passes never end, and the copies after them are done.
    DroppedPasses,
    /// In the kernels of files whose names start so, the first text becomes the second.
    Miscompiled(&'static str, [&'static str; 2]),
    /// Compiling those kernels loses the device, as a refusal by a Vulkan driver does.
    Refused(&'static str),
}

#[derive(Default)]
pub(super) struct Injected {
    fault: OnceLock<Fault>,
    happened: AtomicBool,
}

impl Injected {
    pub fn miscompiled(&self, gpu: &Gpu, kernel: Kernel, source: String) -> String {
        match self.fault.get() {
            Some(Fault::Miscompiled(file, [right, wrong])) if kernel.file().starts_with(file) => {
                source.replace(right, wrong)
            }
            Some(Fault::Refused(file)) if kernel.file().starts_with(file) => {
                gpu.device.destroy();
                gpu.device.poll(wgpu::PollType::wait_indefinitely()).ok();
                source
            }
            _ => source,
        }
    }

    pub fn drops_passes(&self) -> bool {
        matches!(self.fault.get(), Some(Fault::DroppedPasses))
    }

    pub fn submitted(&self, gpu: &Gpu, encoder: CommandEncoder) -> CommandEncoder {
        match self.fault.get().filter(|_| !self.happened.swap(true, Ordering::Relaxed)) {
            Some(Fault::Loss) => gpu.device.destroy(),
            Some(Fault::OutOfMemory) => drop(gpu.storage::<u8>("too much", 1 << 50)),
            Some(Fault::DroppedSubmit) => {
                return gpu.device.create_command_encoder(&Default::default());
            }
            _ => {}
        }
        encoder
    }
}

impl Gpu {
    /// The first such call counts. It strikes the next submit, or all later kernels.
    pub(crate) fn inject(&self, fault: Fault) {
        self.findings.injected.fault.get_or_init(|| fault);
    }

    /// Whether it has the features that a schedule needs.
    pub(crate) fn offers(&self, schedule: Schedule) -> bool {
        match schedule {
            Schedule::Portable => true,
            Schedule::Subgroup => self.lanes().is_some(),
            Schedule::Layered => self.has_layers(),
        }
    }

    /// It makes the choices that a discrete GPU would.
    pub(crate) fn posing_as_hardware() -> Self {
        Self::posing_as(wgpu::DeviceType::DiscreteGpu)
    }

    pub(crate) fn posing_as(kind: wgpu::DeviceType) -> Self {
        Self::for_tests(Request { kind: Some(kind), ..Self::request(None) })
    }

    /// It also has the smallest devices' limits.
    pub(crate) fn without_optional_features() -> Self {
        let (features, limits) = (wgpu::Features::empty(), wgpu::Limits::downlevel_defaults());
        Self::for_tests(Request { features, limits, ..Self::request(None) })
    }

    fn for_tests(request: Request) -> Self {
        Self::open_with(request, Default::default()).expect("the tests need an adapter")
    }
}
