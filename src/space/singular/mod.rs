//! The parts of a field that are not smooth: terms with trained amplitudes, the known fields of
//! sources, and sources that are smeared.

mod basis;
mod blur;
mod green;
mod potential;
mod smear;
mod terms;

pub use basis::TermBasis;
pub use blur::Blur;
pub use green::Green;
pub use potential::{Charge, Charges, Known, Panel, Potential};
pub use smear::Smear;
pub use terms::{Family, Terms};

#[cfg(test)]
mod tests;
