//! Fully connected networks: their shape, their starting values and their evaluation in f64.

mod activation;
mod architecture;
mod basis;
mod evaluate;
mod init;
pub(crate) mod reference;
mod row;

pub use activation::Activation;
pub use architecture::{Architecture, Layer, Network};
pub use init::Init;
pub use row::{Jet, Row};

#[cfg(test)]
mod tests;
