//! Faults of a driver for the tests to inject, and devices that pose as others.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use wgpu::CommandEncoder;

use super::{Gpu, Request};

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

impl Gpu {
    pub(super) fn miscompiled(&self, name: &str, source: String) -> String {
        match self.findings.injected.fault.get() {
            Some(Fault::Miscompiled(file, [right, wrong])) if name.starts_with(file) => {
                source.replace(right, wrong)
            }
            Some(Fault::Refused(file)) if name.starts_with(file) => {
                self.device.destroy();
                self.device.poll(wgpu::PollType::wait_indefinitely()).ok();
                source
            }
            _ => source,
        }
    }

    pub(super) fn drops_passes(&self) -> bool {
        matches!(self.findings.injected.fault.get(), Some(Fault::DroppedPasses))
    }

    pub(super) fn sabotaged(&self, encoder: CommandEncoder) -> CommandEncoder {
        let Injected { fault, happened } = &self.findings.injected;
        match fault.get().filter(|_| !happened.swap(true, Ordering::Relaxed)) {
            Some(Fault::Loss) => self.device.destroy(),
            Some(Fault::OutOfMemory) => drop(self.zeros::<u8>("too much", 1 << 50)),
            Some(Fault::DroppedSubmit) => return self.encoder(),
            _ => {}
        }
        encoder
    }

    /// The first such call counts. It strikes the next submit, or all later kernels.
    pub(crate) fn inject(&self, fault: Fault) {
        self.findings.injected.fault.get_or_init(|| fault);
    }

    /// It makes the choices that a discrete GPU would.
    pub(crate) fn posing_as_hardware() -> Self {
        Self::posing_as(wgpu::DeviceType::DiscreteGpu)
    }

    pub(crate) fn posing_as(kind: wgpu::DeviceType) -> Self {
        Self::for_tests(Request { kind: Some(kind), ..Request::new(None) })
    }

    /// It also has the smallest devices' limits.
    pub(crate) fn without_optional_features() -> Self {
        let (features, limits) = (wgpu::Features::empty(), wgpu::Limits::downlevel_defaults());
        Self::for_tests(Request { features, limits, ..Request::new(None) })
    }

    /// A kernel can bind only so many f64s.
    pub(crate) fn with_room(numbers: u64) -> Self {
        let mut request = Request::new(None);
        request.limits.max_storage_buffer_binding_size = 8 * numbers;
        Self::for_tests(request)
    }

    fn for_tests(request: Request) -> Self {
        Self::open_with(request, Default::default()).expect("the tests need an adapter")
    }
}
