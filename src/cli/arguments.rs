//! The arguments that several commands share.

use std::path::{Path, PathBuf};

use super::console::tell;
use crate::error::Result;
use crate::files::{self, Force};
use crate::problem::Problem;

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
        let problem = Problem::load(&self.scenario, &self.set)?;
        for skipped in &problem.skipped {
            tell(&format!(
                "{}: skipped {} rows whose values are all NaN",
                skipped.file, skipped.count
            ));
        }
        Ok(problem)
    }

    /// `suffix` follows the scenario's name in the default.
    pub fn folder(&self, suffix: &str) -> PathBuf {
        let mut name = self.scenario.file_stem().unwrap_or_default().to_owned();
        name.push(suffix);
        self.out.as_deref().map_or_else(|| Path::new("out").join(name), files::without_detours)
    }
}

/// The arguments of every command that trains.
#[derive(clap::Args)]
pub struct DeviceArguments {
    /// An index that `devices` prints, or else part of an adapter's name, in any letter case
    #[arg(long, value_name = "INDEX|NAME")]
    pub adapter: Option<String>,
    /// Show no progress bar
    #[arg(long, short)]
    pub quiet: bool,
}

/// The argument of the commands that write a single file.
#[derive(clap::Args)]
pub struct ForceArgument {
    /// Replace the file even if this command did not write it, or it has been changed since
    #[arg(long)]
    force: bool,
}

impl ForceArgument {
    pub fn get(&self) -> Force {
        if self.force { Force::Given } else { Force::NotGiven }
    }
}
