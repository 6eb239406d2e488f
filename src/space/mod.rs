//! What u is made of: patches, the bases on each, and the map of their parameters.

mod basis;
mod field;
mod frame;
pub mod network;
mod patch;
mod singular;
mod solution;
mod taylor;

pub use field::Field;
pub use frame::Frame;
pub(crate) use network::reference;
pub use network::{Activation, Architecture, Init, Jet, Network, Row};
pub use patch::Patch;
pub use singular::{Blur, Charge, Charges, Family, Green, Panel, Potential, Smear, Terms};
pub use solution::{Constant, Solution, Space};
pub use taylor::{MAX_OUTPUTS, Order, Outputs, Taylor};

#[cfg(test)]
mod tests;
