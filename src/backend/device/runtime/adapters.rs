//! Finding and choosing an adapter.

mod slurm;

use serde::Serialize;
use wgpu::{Adapter, Backend, DeviceType};

use crate::error::{Error, Result};

#[derive(Clone, Debug, Serialize)]
pub struct AdapterSummary {
    pub name: String,
    pub backend: String,
    pub kind: &'static str,
    pub driver: String,
}

/// The adapters that can run compute shaders, in the order in which they are preferred.
pub fn adapters() -> Result<Vec<AdapterSummary>> {
    Ok(ranked()?.iter().map(summary).collect())
}

/// The adapter that `--adapter` names, or with `None` the best.
pub(super) fn choose(wanted: Option<&str>) -> Result<Adapter> {
    let mut all = ranked()?;
    let names: Vec<String> = all.iter().map(|adapter| summary(adapter).name).collect();
    Ok(all.swap_remove(position(&names, wanted.unwrap_or_default())?))
}

/// `wanted` is an index as `devices` prints it. Anything else, such as 4090, is part of a name, in
/// any letter case.
fn position(names: &[String], wanted: &str) -> Result<usize> {
    let part = wanted.to_lowercase();
    let by_index = (0..names.len()).find(|index| index.to_string() == wanted);
    let by_name = || names.iter().position(|name| name.to_lowercase().contains(&part));
    by_index.or_else(by_name).ok_or_else(|| {
        let listed: Vec<String> =
            names.iter().enumerate().map(|(index, name)| format!("{index} = {name}")).collect();
        Error::Input(format!(
            "no adapter has the index or a name that holds {wanted:?}; the adapters are: {}",
            listed.join("; ")
        ))
    })
}

pub(super) fn summary(adapter: &Adapter) -> AdapterSummary {
    let info = adapter.get_info();
    // Mesa's Vulkan software driver is known as lavapipe, but reports the name of its core.
    let is_lavapipe = info.backend == Backend::Vulkan && info.name.starts_with("llvmpipe");
    AdapterSummary {
        name: if is_lavapipe { format!("lavapipe: {}", info.name) } else { info.name },
        backend: format!("{:?}", info.backend),
        kind: kind(info.device_type).1,
        driver: format!("{} {}", info.driver, info.driver_info).trim().into(),
    }
}

/// The rank of a kind of device, and its name.
fn kind(device_type: DeviceType) -> (u8, &'static str) {
    match device_type {
        DeviceType::DiscreteGpu => (0, "discrete GPU"),
        DeviceType::IntegratedGpu => (1, "integrated GPU"),
        DeviceType::VirtualGpu => (2, "virtual GPU"),
        DeviceType::Other => (3, "other"),
        DeviceType::Cpu => (4, "software"),
    }
}

fn ranked() -> Result<Vec<Adapter>> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // The same in debug builds, where the default asks drivers for slow debugging aids.
    descriptor.flags = wgpu::InstanceFlags::empty();
    descriptor.backends = wgpu::Backends::PRIMARY;
    let instance = wgpu::Instance::new(descriptor.with_env());
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
    adapters.retain(|adapter| {
        adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
    });
    adapters.sort_by_key(|adapter| kind(adapter.get_info().device_type).0);
    if adapters.is_empty() {
        return Err(Error::Run(format!("found no Vulkan, Metal or DX12 adapter. {}", remedy())));
    }
    let infos: Vec<_> = adapters.iter().map(Adapter::get_info).collect();
    if let Some(given) = slurm::given_card(&infos, |name| std::env::var(name).ok()) {
        adapters[..=given].rotate_right(1);
    }
    Ok(adapters)
}

fn remedy() -> &'static str {
    match std::env::consts::OS {
        "windows" => {
            "Install your GPU's driver from its maker. Without a GPU, Windows 10 and later bring a software DX12 adapter: check that WGPU_BACKEND does not hide it."
        }
        "macos" => {
            "Metal is part of macOS 10.13 and later: update the system, and check that WGPU_BACKEND is not set."
        }
        _ => {
            "Install your GPU's Vulkan driver, or lavapipe, which runs on the processor:\n  \
              Debian, Ubuntu: sudo apt-get install mesa-vulkan-drivers libvulkan1\n  \
              Fedora:         sudo dnf install mesa-vulkan-drivers vulkan-loader\n  \
              Arch:           sudo pacman -S vulkan-swrast vulkan-icd-loader"
        }
    }
}

#[test]
fn an_index_tells_equal_cards_apart_and_other_numbers_are_names() {
    let names = ["RTX 4090", "RTX 4090", "H100"].map(String::from);
    let chosen =
        ["", "0", "1", "4090", "100", "00", "h1"].map(|text| position(&names, text).unwrap());
    assert_eq!(chosen, [0, 0, 1, 0, 2, 2, 2]);
    assert!(position(&names, "3").unwrap_err().to_string().ends_with("1 = RTX 4090; 2 = H100"));
}
