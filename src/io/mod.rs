//! Reads users' files: a scenario in RON into a `Spec`, and its tables and meshes into numbers.
//! This module depends on `problem`, which gets its tables through the trait `TableReader`.

mod examples;
mod inputs;
mod mesh;
mod overrides;
mod ron;
mod scenario;
mod table;
mod text;

pub use examples::EXAMPLES;
pub use table::read_points;

#[cfg(test)]
mod tests;
