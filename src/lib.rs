//! Solves elliptic PDEs with small neural networks, on WGSL kernels.
//!
//! Every statement of a scenario is a formula that should vanish on a set of points. Each becomes
//! a block of residual rows, and training is least squares over all rows. `docs/architecture.md`
//! shows how the modules depend on each other.
//!
//! The library reads a [`Problem`], opens a [`Gpu`], and has [`solve`] give a [`Report`] and a
//! [`Model`]. [`Model::load`] reads one that `gpupinn train` wrote.
//!
//! ```
#![doc = include_str!("../examples/solve.rs")]
//! ```

mod adapt;
mod analysis;
mod backend;
mod cells;
#[doc(hidden)]
pub mod cli;
mod collocation;
mod cores;
mod deadline;
mod error;
mod files;
mod formula;
#[cfg(test)]
mod fuzz;
mod gauss;
mod geometry;
mod io;
mod limits;
mod line;
mod lsq;
mod model;
mod phases;
mod placement;
mod problem;
mod progress;
mod report;
mod run;
mod seed;
mod site;
mod solver;
mod space;
mod stages;
mod study;
mod survey;

pub use adapt::Status;
pub use backend::device::Gpu;
pub use error::{Error, Result};
pub use model::Model;
pub use problem::Problem;
#[doc(hidden)]
pub use problem::spec;
pub use report::{Errors, Estimate, Report, Results};
pub use run::solve;
