//! The device, its buffers and its kernels. This is the only code that names wgpu, and it knows
//! networks and rows but nothing of scenarios.

mod adam;
mod adapters;
mod batches;
#[cfg(test)]
mod faults;
mod gpu;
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
#[cfg(test)]
pub(crate) use faults::Fault;
pub use gpu::Gpu;
pub use gradient::Gradient;
pub use gram::{Gram, Strip};
pub use session::Session;

use crate::placement::Schedule;

#[cfg(test)]
mod tests;
