//! Work on a GPU. This is the only code that names wgpu, and it knows nothing of scenarios.
//!
//! `runtime` runs any kernel and knows none. Each other module owns the shaders of its name, and
//! uses only `runtime`, `numbers`, `network` and the strips of `gram`.

mod adam;
mod algebra;
mod gram;
mod layer;
mod network;
mod numbers;
mod runtime;
mod spread;

pub use adam::{Adam, AdamState};
pub use algebra::{
    Device, Kept, LONGEST_DIRECTION, Plan, Program, Rows, Sampler, Stepper, Store, View,
};
pub use gram::{Gram, Strip};
pub use layer::Layers;
pub use network::{Gradient, Purpose, Session};
#[cfg(test)]
pub(crate) use runtime::Fault;
pub use runtime::{AdapterSummary, Gpu, adapters};

#[cfg(test)]
mod tests;
