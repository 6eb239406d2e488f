//! Formulas: parsed into one shared graph, differentiated exactly, and evaluated in f64. The graph
//! is real; a complex expression is a pair of its nodes.

mod complex;
mod derive;
mod graph;
mod interval;
mod jumps;
mod lex;
mod names;
mod op;
mod parse;
mod program;

pub use complex::Complex;
pub use graph::{Graph, Id};
pub use interval::Interval;
pub use names::{Formula, Given, Scope};
pub use op::{Face, Part, Slot, Variable};
pub use parse::Context;
pub use program::{Extent, Program, Surroundings};

#[cfg(test)]
mod tests;
