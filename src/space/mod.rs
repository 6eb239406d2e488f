//! Networks and what is added to them: their shape, their starting values, evaluation in f64, and
//! the model file.

mod activation;
mod architecture;
mod blur;
mod ensemble;
mod evaluate;
mod field;
mod green;
mod init;
mod model;
mod patch;
mod potential;
pub(crate) mod reference;
mod row;
mod smear;
mod solution;
mod taylor;
mod terms;

pub use activation::Activation;
pub use architecture::{Architecture, Layer, Network};
pub use blur::Blur;
pub use field::Field;
pub use green::Green;
pub use init::Init;
pub use model::Model;
pub use patch::{Frame, Patch};
pub use potential::{Charge, Charges, Known, Panel, Potential};
pub use row::{Jet, MAX_OUTPUTS, Order, Row};
pub use smear::Smear;
pub use solution::{Constant, Solution};
pub use taylor::Taylor;
pub use terms::{Family, Terms};

#[cfg(test)]
mod tests;
