//! `gpupinn train`.

use std::io::Write;
use std::time::Instant;

use super::progress::Bar;
use super::scenario::ScenarioArguments;
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::report::{Folder, Truth};
use crate::solve::Run;
use crate::train::{Control, Journal, Status};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioArguments,
    /// Go on from the checkpoint in DIR/partial, if there is one
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    device: super::DeviceArguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let start = Instant::now();
    let seed = arguments.scenario.seed;
    let problem = arguments.scenario.load()?;
    let truth = Truth::new(&problem)?;
    let run = Run::new(&problem, &truth, seed, start)?;
    let gpu = Gpu::open(arguments.device.adapter.as_deref())?;
    let folder = Folder::open(arguments.scenario.folder(""), &problem)?;
    let mut journal = Journal::new(Some(folder.checkpoint()), &problem, seed);
    match (arguments.resume, folder.checkpoint().exists()) {
        (true, true) => journal = journal.resume(&folder.checkpoint())?,
        (true, false) => {
            super::tell("there is no checkpoint to resume from, so training starts afresh")
        }
        (false, true) => super::tell(
            "starting afresh, in the place of an unfinished run that --resume would have continued",
        ),
        (false, false) => {}
    }

    let bar = Bar::new(arguments.device.quiet);
    let progress = |progress: crate::train::Progress| bar.show(progress);
    let mut results = run.train(
        &gpu,
        Control {
            progress: Some(&progress),
            interrupt: Some(super::interrupt()),
            journal: Some(journal),
        },
    )?;
    drop(bar);
    let (files, report) = (results.files(Some((&problem, &gpu)))?, &mut results.report);
    let interrupted = report.status == Status::Interrupted;
    let path = if interrupted {
        folder.write_partial(report, &files)
    } else {
        folder.write(report, &files)
    }?;

    super::output(|out| writeln!(out, "{report}\nresults    {}", path.display()))?;
    match &report.trouble {
        _ if interrupted => {
            Err(Error::Interrupted("interrupted; the same command with --resume goes on".into()))
        }
        Some(trouble) => Err(Error::Run(format!("the result is unreliable: {trouble}"))),
        None => Ok(()),
    }
}
