//! `gpupinn train`.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::time::Instant;

use super::arguments::{DeviceArguments, ScenarioArguments};
use super::console::{output, tell};
use super::progress::Bar;
use super::signals::interrupt;
use crate::adapt::Status;
use crate::backend::device::Gpu;
use crate::error::{Error, Result};
use crate::problem::Problem;
use crate::progress::{Control, Journal, Progress};
use crate::report::{Folder, Truth};
use crate::run::Run;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioArguments,
    /// Go on from the checkpoint in DIR/partial, if there is one
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    device: DeviceArguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let start = Instant::now();
    let seed = arguments.scenario.seed;
    let problem = arguments.scenario.load()?;
    let truth = Truth::new(&problem)?;
    let run = Run::new(&problem, &truth, seed, start)?;
    // Closing the device would wait for work that the run has given up.
    let gpu = ManuallyDrop::new(Gpu::open(arguments.device.adapter.as_deref())?);
    let folder = Folder::open(arguments.scenario.folder(""), &problem)?;
    let journal = journal(&folder, &problem, seed, arguments.resume)?;

    let bar = Bar::new(arguments.device.quiet);
    let progress = |progress: Progress| bar.show(progress);
    let mut results = run.train(
        &gpu,
        Control { progress: Some(&progress), interrupt: Some(interrupt()), journal: Some(journal) },
    )?;
    drop(bar);
    for message in &results.report.refused_kernels {
        tell(&format!("the driver refused a kernel, and another took its place: {message}"));
    }
    let files = results.files(Some((&problem, &gpu)))?;
    let report = &mut results.report;
    let interrupted = report.status == Status::Interrupted;
    let path = if interrupted {
        folder.write_partial(report, &files)
    } else {
        folder.write(report, &files)
    }?;

    output(|out| writeln!(out, "{report}\nresults    {}", path.display()))?;
    if interrupted {
        return Err(Error::Interrupted(
            "interrupted; the same command with --resume goes on".into(),
        ));
    }
    report.failure().map_or(Ok(()), |cause| Err(Error::Run(cause)))
}

/// The run's journal. It says so if the folder's checkpoint and `resume` disagree.
fn journal(folder: &Folder, problem: &Problem, seed: u64, resume: bool) -> Result<Journal> {
    let checkpoint = folder.checkpoint();
    let journal = Journal::new(Some(checkpoint.clone()), problem, seed).warning_through(tell);
    match (resume, checkpoint.is_file()) {
        (true, true) => return journal.resume(&checkpoint),
        (true, false) => tell("there is no checkpoint to resume from, so training starts afresh"),
        (false, true) => tell(
            "starting afresh, in the place of an unfinished run that --resume would have continued",
        ),
        (false, false) => {}
    }
    Ok(journal)
}
