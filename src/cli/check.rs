//! `gpupinn check`: all that `train` does before it opens an adapter, and a picture of it.

use std::io::{self, Write};

use super::arguments::{ForceArgument, ScenarioArguments};
use super::console::output;
use crate::error::Result;
use crate::files::Ledger;
use crate::problem::Problem;
use crate::report::{self, Truth};
use crate::run::Run;
use crate::stages;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioArguments,
    #[command(flatten)]
    force: ForceArgument,
}

pub fn run(Arguments { scenario: arguments, force }: &Arguments) -> Result<()> {
    let problem = arguments.load()?;
    let truth = Truth::new(&problem)?;
    let prepared = Run::new(&problem, &truth, arguments.seed, std::time::Instant::now())?.prepared;
    let samples = stages::first_collocation(&prepared)?;
    let terms = || prepared.terms.iter().flat_map(|terms| terms.iter());
    let folder = arguments.folder("");
    let path = folder.join("check.png");
    Ledger::new(&folder, "check", force.get())
        .write(&path, report::sketch(&problem, &samples, terms())?)?;

    output(|out| {
        let is_trained = problem.network.is_trained;
        writeln!(
            out,
            "{:<12} {}",
            "method",
            if is_trained { "a trained network" } else { "cells" }
        )?;
        for (name, points) in report::points_by_name(&samples) {
            match is_trained || name.starts_with("data") {
                true => writeln!(out, "{name:<12} {} points", points.len())?,
                false => writeln!(out, "{name:<12} at the cells' own points")?,
            }
        }
        list_sources(out, &problem)?;
        if problem.parts.len() > 1 {
            writeln!(out, "{:<12} {}", "sides", problem.parts.len())?;
        }
        for terms in terms() {
            writeln!(out, "{:<12} {terms}", "terms")?;
        }
        writeln!(out, "{:<12} {}", "picture", path.display())
    })
}

fn list_sources(out: &mut impl Write, problem: &Problem) -> io::Result<()> {
    for (name, sites) in &problem.sources.sites {
        let treatment = match problem.sources.smeared.iter().find(|smeared| smeared.name == *name) {
            Some(smeared) => {
                format!("smeared from {} markers, h = {:.3e}", sites.len(), smeared.smear.h)
            }
            None => "sharp: its singular field is subtracted".into(),
        };
        writeln!(out, "{name:<12} {treatment}")?;
    }
    Ok(())
}
