//! The card that Slurm gave to this job.
//!
//! Slurm names a job's cards in variables that Vulkan ignores. Where cgroups hide the other cards,
//! any visible one will do. Elsewhere all the jobs on a node would take its first card.

use wgpu::AdapterInfo;

/// One of these is set within a job.
const JOB: [&str; 2] = ["SLURM_JOB_ID", "SLURM_ARRAY_TASK_ID"];

/// The first of these that is a list of numbers names the cards. The makers' variables count the
/// visible cards, but may hold UUIDs. Slurm's own count the node's cards, hidden ones too.
const CARDS: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS"];

/// Where the job's first card is in `ranked`, if others are visible too. `variable` reads the
/// environment.
pub(super) fn given_card(
    ranked: &[AdapterInfo],
    variable: impl Fn(&str) -> Option<String>,
) -> Option<usize> {
    JOB.into_iter().find_map(&variable)?;
    let numbers = |name| variable(name)?.split(',').map(|item| item.parse().ok()).collect();
    let given: Vec<usize> = CARDS.into_iter().find_map(numbers)?;

    // Slurm does not count a software adapter or an integrated GPU beside the cards.
    let class = |info: &AdapterInfo| (info.device_type, info.backend);
    let mut cards: Vec<usize> =
        (0..ranked.len()).filter(|&ix| class(&ranked[ix]) == class(&ranked[0])).collect();
    // It numbers them along the PCI bus, as nvidia-smi does. Vulkan promises no order.
    cards.sort_by_key(|&ix| &ranked[ix].device_pci_bus_id);
    cards.get(*given.first()?).copied().filter(|_| cards.len() > given.len())
}

#[cfg(test)]
mod tests {
    use wgpu::{Backend, DeviceType};

    use super::*;

    /// The choice among cards on these buses and a software adapter, in this environment.
    fn choice(buses: &[&str], environment: &str) -> Option<usize> {
        let card = |bus: &&str| AdapterInfo {
            device_pci_bus_id: format!("0000:{bus}:00.0"),
            ..AdapterInfo::new(DeviceType::DiscreteGpu, Backend::Vulkan)
        };
        let software = AdapterInfo::new(DeviceType::Cpu, Backend::Vulkan);
        let ranked: Vec<_> = buses.iter().map(card).chain([software]).collect();
        given_card(&ranked, |name| {
            let mut pairs = environment.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|pair| pair.0 == name).map(|pair| pair.1.into())
        })
    }

    #[test]
    fn a_job_takes_its_card_by_its_place_on_the_bus() {
        let node = ["c1", "01", "81", "41"];
        assert_eq!(choice(&node, "SLURM_JOB_ID=7 CUDA_VISIBLE_DEVICES=0"), Some(1));
        assert_eq!(choice(&node, "SLURM_JOB_ID=7 ROCR_VISIBLE_DEVICES=1,2"), Some(3));
        let by_uuid = "SLURM_JOB_ID=7 CUDA_VISIBLE_DEVICES=GPU-5e SLURM_JOB_GPUS=2";
        assert_eq!(choice(&node, by_uuid), Some(2));
        assert_eq!(choice(&node, "SLURM_JOB_ID=7"), None);
        assert_eq!(choice(&node, "CUDA_VISIBLE_DEVICES=1"), None);
    }

    #[test]
    fn among_its_own_cards_a_job_keeps_the_first_and_never_falls_to_software() {
        assert_eq!(choice(&["41"], "SLURM_JOB_ID=7 SLURM_JOB_GPUS=1"), None);
        assert_eq!(choice(&["41", "81"], "SLURM_JOB_ID=7 SLURM_JOB_GPUS=1,2"), None);
    }
}
