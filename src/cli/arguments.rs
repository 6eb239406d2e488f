//! The arguments that several commands share.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::scenario::Problem;

#[derive(clap::Args)]
pub struct ScenarioArguments {
    /// The scenario file; `gpupinn examples` prints some
    pub scenario: PathBuf,
    /// The folder for the results [default: out/<scenario name>, with _sweep or _search for those]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Decides the points, the noise and the starting weights
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Replace an entry of `define`, or a setting such as training.max_seconds=30
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
}

impl ScenarioArguments {
    pub fn load(&self) -> Result<Problem> {
        Problem::load(&self.scenario, &self.set)
    }

    /// `suffix` follows the scenario's name in the default.
    pub fn folder(&self, suffix: &str) -> PathBuf {
        let mut name = self.scenario.file_stem().unwrap_or_default().to_owned();
        name.push(suffix);
        self.out.clone().unwrap_or_else(|| Path::new("out").join(name))
    }
}

/// The arguments of every command that trains.
#[derive(clap::Args)]
pub struct DeviceArguments {
    /// Use the adapter whose name holds this, in any letter case
    #[arg(long, value_name = "NAME")]
    pub adapter: Option<String>,
    /// Show no progress bar
    #[arg(long, short)]
    pub quiet: bool,
}
