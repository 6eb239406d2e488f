//! The device, its buffers and its kernels. This is the only code that names wgpu, and it knows
//! networks and rows but nothing of scenarios.

mod adam;
mod adapters;
mod batches;
mod device;
mod gradient;
mod gram;
mod kernel;
mod layout;
mod session;
mod spread;

pub use adam::{Adam, AdamState};
pub use adapters::{AdapterSummary, adapters};
pub use batches::Purpose;
pub use device::Gpu;
pub use gradient::Gradient;
pub use gram::Gram;
pub use session::Session;
pub use spread::Smear;

use serde::{Deserialize, Serialize};

/// How the network kernels share out their work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Schedule {
    /// Needs no optional feature, and is shaped for GPUs.
    Portable,
    /// Much faster on software adapters.
    Subgroup,
}

/// Where a piece of work runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all(serialize = "lowercase"))]
pub enum Place {
    Device,
    Host,
}

#[cfg(test)]
mod tests;
