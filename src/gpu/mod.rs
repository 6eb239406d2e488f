//! The device, its buffers and its kernels. This is the only code that names wgpu, and it knows
//! networks and rows but nothing of scenarios.

mod adam;
mod adapters;
mod batches;
mod device;
#[cfg(test)]
mod faults;
mod gradient;
mod gram;
mod kernel;
mod layered;
mod layout;
mod self_test;
mod session;
mod spread;
mod submit;

pub use adam::{Adam, AdamState};
pub use adapters::{AdapterSummary, adapters};
pub use batches::Purpose;
pub use device::Gpu;
#[cfg(test)]
pub(crate) use faults::Fault;
pub use gradient::Gradient;
pub use gram::{Gram, Strip};
pub use session::Session;

use serde::{Deserialize, Serialize};

/// How the network kernels share out their work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Schedule {
    /// Needs no optional feature, and is shaped for GPUs.
    Portable,
    /// Much faster on software adapters.
    Subgroup,
    /// For the gradient of wide networks on software adapters. Its other products are portable.
    Layered,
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
