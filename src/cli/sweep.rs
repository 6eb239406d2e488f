//! `gpupinn sweep`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;

use super::progress::Bar;
use super::scenario::ScenarioArguments;
use crate::error::{Error, Result};
use crate::study::{self, Merged, Options, Plan, Shard, Varied};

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
    /// Train nothing: write a Slurm array script that runs N shards
    #[arg(long, value_name = "N", group = "split")]
    slurm: Option<NonZeroUsize>,
    /// Runs at a time [default: one a core, up to 8]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    device: super::DeviceArguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { scenario, device, shard, .. } = arguments;
    let plan = Plan {
        scenario: scenario.scenario.clone(),
        assignments: scenario.set.clone(),
        varied: arguments.vary.clone(),
        first_seed: scenario.seed,
        seeds: arguments.seeds,
        folder: scenario.folder("_sweep"),
    };
    plan.prepare(shard.or(arguments.slurm.map(|count| Shard { number: 1, count: count.get() })))?;
    if let Some(count) = arguments.slurm {
        let extra = device
            .adapter
            .iter()
            .map(|name| format!("--adapter={name}"))
            .chain(arguments.jobs.map(|jobs| format!("--jobs={jobs}")));
        let path = study::script(&plan, count.get(), &extra.collect::<Vec<_>>())?;
        return super::output(|out| {
            writeln!(
                out,
                "submit {} with sbatch; this command with --merge then gathers the results",
                path.display()
            )
        });
    }

    let interrupt = super::interrupt();
    if !arguments.merge {
        if shard.is_none() && plan.shards().is_some() {
            missing(&study::merge(&plan)?)
                .inspect(|missing| super::tell(&format!("{missing}; they are trained now")));
        }
        let (bar, cores) = (
            Bar::new(device.quiet),
            std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
        );
        let (jobs, progress) =
            (arguments.jobs.map_or(cores.min(MOST_JOBS), NonZeroUsize::get), |done, total| {
                bar.count("runs", done, total)
            });
        study::run(
            &plan,
            &Options {
                adapter: device.adapter.as_deref(),
                shard: *shard,
                jobs,
                interrupt,
                progress: &progress,
            },
        )?;
    }
    let merged = study::merge(&plan)?;
    super::output(|out| writeln!(out, "{}results    {}", merged.text, plan.folder.display()))?;
    match missing(&merged) {
        _ if interrupt.load(Ordering::Relaxed) => {
            Err(Error::Interrupted("interrupted; the same command goes on".into()))
        }
        Some(missing) if shard.is_none() => Err(Error::Run(missing)),
        missing => {
            missing.inspect(|missing| super::tell(missing));
            if merged.failed == 0 {
                Ok(())
            } else {
                Err(Error::Run(format!(
                    "{} of the runs failed; runs.csv has their causes",
                    merged.failed
                )))
            }
        }
    }
}

fn missing(merged: &Merged) -> Option<String> {
    let shards: Vec<String> = merged.missing_shards.iter().map(Shard::to_string).collect();
    let shards = if shards.is_empty() {
        String::new()
    } else {
        format!(", from shard {}", shards.join(", "))
    };
    (merged.missing > 0).then(|| format!("{} of the runs are missing{shards}", merged.missing))
}
