//! `gpupinn sweep`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};

use super::arguments::{DeviceArguments, ScenarioArguments};
use super::console::{output, tell};
use super::progress::Bar;
use super::signals::interrupt;
use crate::error::{Error, Result};
use crate::study::{self, Merged, Options, Plan, Shard, Summary, Varied};

/// More runs at a time would cost memory and gain little.
const MOST_JOBS: usize = 8;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("split"))]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioArguments,
    /// Runs of each combination, with the seeds from --seed up
    #[arg(long, value_name = "N", default_value_t = 1)]
    seeds: usize,
    /// Values for an entry of `define` or a setting; several names give all combinations
    #[arg(long, value_name = "NAME=A,B,C")]
    vary: Vec<Varied>,
    /// Do only the Ith of N shares of the runs
    #[arg(long, value_name = "I/N", group = "split")]
    shard: Option<Shard>,
    /// Train nothing: merge the runs that there are, and name the shards that are missing
    #[arg(long, group = "split")]
    merge: bool,
    /// Train nothing: write a Slurm array script that runs N shards, at most 1000
    #[arg(long, value_name = "N", group = "split", value_parser = study::array_size)]
    slurm: Option<usize>,
    /// Runs at a time [default: one a core, up to 8]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    device: DeviceArguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { scenario, shard, slurm, .. } = arguments;
    let plan = Plan {
        scenario: scenario.scenario.clone(),
        assignments: scenario.set.clone(),
        varied: arguments.vary.clone(),
        first_seed: scenario.seed,
        seeds: arguments.seeds,
        folder: scenario.folder("_sweep"),
    };
    study::check_tables(&plan.folder)?;
    plan.prepare()?;
    // A folder of another problem is refused before anything in it changes.
    let found = study::survey(&plan)?;
    if let Some(shards) = *slurm {
        return write_script(arguments, &plan, shards);
    }
    if let Some(shard) = shard {
        plan.note_shards(shard.count)?;
    }

    let interrupt = interrupt();
    if !arguments.merge {
        train(arguments, &plan, &found, interrupt)?;
    }
    // This survey also shows if the scenario or its files changed while the runs trained.
    let merged = study::merge(&plan, &study::survey(&plan)?)?;
    output(|out| writeln!(out, "{}results    {}", merged.text, plan.folder.display()))?;
    if interrupt.load(Ordering::Relaxed) {
        return Err(Error::Interrupted("interrupted; the same command goes on".into()));
    }
    conclude(merged, shard.is_some())
}

fn write_script(arguments: &Arguments, plan: &Plan, shards: usize) -> Result<()> {
    let adapter = arguments.device.adapter.as_ref().map(|name| format!("--adapter={name}"));
    let jobs = arguments.jobs.map(|jobs| format!("--jobs={jobs}"));
    let extra: Vec<String> = adapter.into_iter().chain(jobs).collect();
    let path = study::script(plan, shards, &extra)?;
    plan.note_shards(shards)?;
    output(|out| {
        writeln!(
            out,
            "submit {} with sbatch; this command with --merge then gathers the results",
            path.display()
        )
    })
}

fn train(
    arguments: &Arguments,
    plan: &Plan,
    found: &[Summary],
    interrupt: &'static AtomicBool,
) -> Result<()> {
    if arguments.shard.is_none()
        && plan.shards().is_some()
        && let Some(missing) = study::merge(plan, found)?.missing
    {
        tell(&format!("{missing}; they are trained now"));
    }
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let bar = Bar::new(arguments.device.quiet);
    let options = Options {
        adapter: arguments.device.adapter.as_deref(),
        shard: arguments.shard,
        jobs: arguments.jobs.map_or(cores.min(MOST_JOBS), NonZeroUsize::get),
        interrupt,
        progress: &|done, total| bar.count("runs", done, total),
    };
    study::run(plan, found, &options)
}

/// Missing runs fail the whole sweep, but not one shard of it.
fn conclude(merged: Merged, is_shard: bool) -> Result<()> {
    match merged.missing {
        Some(missing) if is_shard => tell(&missing),
        Some(missing) => return Err(Error::Run(missing)),
        None => {}
    }
    match merged.failed {
        0 => Ok(()),
        failed => {
            Err(Error::Run(format!("{failed} of the runs failed; runs.csv has their causes")))
        }
    }
}
