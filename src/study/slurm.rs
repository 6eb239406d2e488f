//! A Slurm array script that runs a sweep's shards.

use std::path::{Path, PathBuf};

use super::layout::SCRIPT;
use super::plan::Plan;
use crate::error::{Error, Result};
use crate::files::{Force, Ledger};

/// The highest index of an array under Slurm's default `MaxArraySize` of 1001.
const MOST_TASKS: usize = 1000;

/// Reads the number of shards of a script.
pub fn array_size(text: &str) -> Result<usize, String> {
    text.parse().ok().filter(|size| (1..=MOST_TASKS).contains(size)).ok_or_else(|| {
        format!(
            "expected 1 to {MOST_TASKS}, which is Slurm's default limit for an array; \
             a shard can train any number of runs"
        )
    })
}

/// Writes the script into the sweep's folder, and returns its path. `extra` are further arguments
/// for each shard.
pub fn script(plan: &Plan, shards: usize, extra: &[String]) -> Result<PathBuf> {
    let absolute = |path: &Path| {
        let found = std::path::absolute(path).ok().and_then(|path| path.to_str().map(String::from));
        found.ok_or_else(|| Error::Input(format!("{} cannot be named in a script", path.display())))
    };
    let program = std::env::current_exe()
        .map_err(|error| Error::Run(format!("cannot find this program: {error}")))?;
    let mut words = vec![
        absolute(&program)?,
        "sweep".into(),
        absolute(&plan.scenario)?,
        format!("--out={}", absolute(&plan.folder)?),
        format!("--seed={}", plan.first_seed),
        format!("--seeds={}", plan.seeds),
    ];
    words.extend(plan.assignments.iter().map(|assignment| format!("--set={assignment}")));
    words.extend(
        plan.varied
            .iter()
            .map(|varied| format!("--vary={}={}", varied.name, varied.values.join(","))),
    );
    let command = shlex::try_join(words.iter().chain(extra).map(String::as_str))
        .map_err(|error| Error::Input(format!("cannot write the script: {error}")))?;
    let text = format!(
        "#!/bin/sh\n\
         #SBATCH --job-name=gpupinn\n\
         #SBATCH --array=1-{shards}\n\
         # Give sbatch what your cluster asks for, such as --partition, --time and --gpus=1.\n\
         # A shard takes the card that Slurm names in CUDA_VISIBLE_DEVICES or SLURM_JOB_GPUS.\n\
         # A shard that was stopped goes on where it was: submit it again with --array=I.\n\
         exec {command} --quiet --shard \"$SLURM_ARRAY_TASK_ID/{shards}\"\n"
    );
    let path = plan.folder.join(SCRIPT);
    Ledger::new(&plan.folder, "sweep", Force::Unavailable).write(&path, text).map(|()| path)
}
