//! The choices of where and how work runs. A scenario may make them, and a report names them.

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
