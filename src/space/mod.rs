//! What u is made of: patches, the bases on each, and the map of their parameters.

mod basis;
mod field;
mod frame;
mod lanes;
mod layer;
pub mod network;
mod patch;
mod singular;
mod solution;
mod taylor;
mod tree;

pub use basis::Basis;
pub use field::Field;
pub use frame::Frame;
pub use layer::{Accelerator, Probe, Run, SineLayer};
pub(crate) use network::reference;
pub use network::{Activation, Architecture, Init, Network, Row};
pub use patch::{Body, Patch};
pub use singular::{Blur, Charge, Charges, Family, Green, Known, Panel, Potential, Smear, Terms};
pub use solution::{Constant, Solution, Space};
pub use taylor::{MAX_OUTPUTS, Order, Outputs, Taylor};
pub use tree::{Node, Support, Tree};

#[cfg(test)]
mod tests;
