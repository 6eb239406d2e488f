//! The command line: arguments, progress and exit codes.

mod check;
mod eval;
mod progress;
mod scenario;
mod search;
mod sweep;
mod train;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Generator;

use crate::error::{Error, Result, suggestion};
use crate::scenario::EXAMPLES;
use crate::{cores, gpu};

/// Solves elliptic PDEs with small neural networks on any Vulkan, Metal or DX12 device.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done; 1 the run failed or its result is unreliable; 2 bad input; 130 interrupted."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Solve a scenario, and write its pictures, report and model
    Train(train::Arguments),
    /// Evaluate a trained model at points, on a grid or along a line
    Eval(eval::Arguments),
    /// Validate a scenario, and draw its geometry and its points; needs no adapter
    Check(scenario::ScenarioArguments),
    /// Train a scenario for several seeds and settings, and tabulate the errors
    Sweep(sweep::Arguments),
    /// Find the depth, width, activation and rate with which Adam does best
    Search(search::Arguments),
    /// List the adapters; `train` takes the first
    Devices,
    /// List the built-in scenarios, or print one
    Examples { name: Option<String> },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

/// The arguments of every command that trains.
#[derive(clap::Args)]
struct DeviceArguments {
    /// Use the adapter whose name holds this, in any letter case
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// Show no progress bar
    #[arg(long, short)]
    quiet: bool,
}

pub fn run() -> ExitCode {
    let command = Arguments::parse().command;
    cores::start_workers();
    let done = match command {
        Command::Train(arguments) => train::run(&arguments),
        Command::Eval(arguments) => eval::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Sweep(arguments) => sweep::run(&arguments),
        Command::Search(arguments) => search::run(&arguments),
        Command::Completions { shell } => output(|out| shell.try_generate(&completed(), out)),
        Command::Devices => devices(),
        Command::Examples { name } => examples(name.as_deref()),
    };
    let Err(error) = done else { return ExitCode::SUCCESS };
    tell(&if let Error::Interrupted(_) = error {
        error.to_string()
    } else {
        format!("error: {error}")
    });
    ExitCode::from(match error {
        Error::Run(_) => 1,
        Error::Input(_) => 2,
        Error::Interrupted(_) => 130,
    })
}

/// Is set by the first Ctrl-C, or a request to terminate. A second ends the process at once.
fn interrupt() -> &'static AtomicBool {
    static FLAG: AtomicBool = AtomicBool::new(false);
    let handler = || {
        if FLAG.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
        tell("stopping after this step; Ctrl-C again quits at once");
    };
    // Without a handler, the signal still ends the run, and the last checkpoint stays.
    ctrlc::set_handler(handler).ok();
    &FLAG
}

/// A message on stderr. If that is closed, there is nowhere left to say so.
fn tell(message: &str) {
    writeln!(io::stderr(), "{message}").ok();
}

/// Writes a result on stdout. A reader that has had enough, such as `head`, is no failure.
fn output<T: Default>(
    write: impl FnOnce(&mut io::BufWriter<io::StdoutLock>) -> io::Result<T>,
) -> Result<T> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|value| out.flush().map(|()| value)) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(T::default()),
        written => written.map_err(|error| Error::Run(format!("cannot write the output: {error}"))),
    }
}

fn completed() -> clap::Command {
    let mut command = Arguments::command().bin_name("gpupinn");
    command.build();
    command
}

fn devices() -> Result<()> {
    let adapters = gpu::adapters()?;
    output(|out| {
        adapters.iter().try_for_each(|found| {
            writeln!(out, "{}\t{}\t{}\t{}", found.name, found.kind, found.backend, found.driver)
        })
    })
}

fn examples(name: Option<&str>) -> Result<()> {
    let Some(name) = name.map(|name| name.trim_end_matches(".ron")) else {
        let about =
            |text: &'static str| text.lines().next().unwrap_or_default().trim_start_matches("// ");
        return output(|out| {
            EXAMPLES.iter().try_for_each(|(name, text)| writeln!(out, "{name:<20} {}", about(text)))
        });
    };
    let (_, text) = EXAMPLES.iter().find(|example| example.0 == name).ok_or_else(|| {
        Error::Input(format!(
            "there is no example `{name}`; {}",
            suggestion(name, EXAMPLES.iter().map(|example| example.0))
        ))
    })?;
    output(|out| out.write_all(text.as_bytes()))
}
