//! The command line: arguments, progress and exit codes.

mod arguments;
mod check;
mod console;
mod eval;
mod places;
mod progress;
mod search;
mod signals;
mod sweep;
mod train;

use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Generator;

use self::console::{output, tell};
use crate::backend::device;
use crate::cores;
use crate::error::{Error, Result, suggestion};
use crate::io::EXAMPLES;

/// Solves elliptic PDEs with small neural networks on any Vulkan, Metal or DX12 device.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done; 1 the run failed, is unreliable or missed its tolerance; 2 bad input; 130 interrupted."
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
    Check(check::Arguments),
    /// Train a scenario for several seeds and settings, and tabulate the errors
    Sweep(sweep::Arguments),
    /// Find the depth, width, activation and rate with which Adam does best
    Search(search::Arguments),
    /// List the adapters: name, kind, back end, driver and index; `train` takes the first
    Devices,
    /// List the built-in scenarios, or print one
    Examples { name: Option<String> },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> ! {
    let command = Arguments::parse().command;
    signals::install();
    cores::start_workers(!matches!(command, Command::Sweep(_)));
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
    let (message, code) = match done {
        Ok(()) => signals::exit(0),
        Err(Error::Run(cause)) => (format!("error: {cause}"), 1),
        Err(Error::Input(cause)) => (format!("error: {cause}"), 2),
        Err(Error::Interrupted(message)) => (message, signals::EXIT_CODE),
    };
    tell(&message);
    signals::exit(code)
}

fn completed() -> clap::Command {
    let mut command = Arguments::command().bin_name("gpupinn");
    command.build();
    command
}

fn devices() -> Result<()> {
    let adapters = device::adapters()?;
    output(|out| {
        // The index comes last, since scripts read the other columns by their places.
        adapters.iter().enumerate().try_for_each(|(index, found)| {
            let device::AdapterSummary { name, kind, backend, driver, .. } = found;
            writeln!(out, "{name}\t{kind}\t{backend}\t{driver}\t{index}")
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
