//! Many runs: sweeps over seeds and settings, and a search for hyperparameters.

mod chart;
mod chooser;
mod format;
mod layout;
mod load;
mod merge;
mod plan;
mod record;
mod runner;
mod search;
mod slurm;
mod space;
mod summary;
mod tables;

pub use chooser::Method;
pub use load::ModelFiles;
pub use merge::{Merged, check_tables, merge};
pub use plan::{Plan, Shard, Varied};
pub use runner::{Options, run};
pub use search::Search;
pub use slurm::{array_size, script};
pub use space::Space;
pub use summary::{Summary, survey};
