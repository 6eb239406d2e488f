//! `gpupinn check`: all that `train` does before it opens an adapter, and a picture of it.

use std::io::Write;

use super::scenario::ScenarioArguments;
use crate::error::Result;
use crate::files;
use crate::report::{self, Truth};
use crate::train::Prepared;

pub fn run(arguments: &ScenarioArguments) -> Result<()> {
    let problem = arguments.load()?;
    Truth::new(&problem)?;
    let prepared = Prepared::new(&problem, arguments.seed)?;
    let samples = prepared.first_samples()?;
    files::prepare_folder(&arguments.folder(""))?;
    let path = arguments.folder("").join("check.png");
    files::write_together(&[(&path, report::sketch(&problem, &samples, prepared.terms())?)])?;

    let mut counts: Vec<(&str, usize)> = Vec::new();
    for block in samples.blocks.iter().filter(|block| block.part == 0) {
        match counts.iter_mut().find(|known| known.0 == block.name) {
            Some(known) => known.1 += block.points.len(),
            None => counts.push((&block.name, block.points.len())),
        }
    }
    super::output(|out| {
        counts.iter().try_for_each(|(name, count)| writeln!(out, "{name:<12} {count} points"))?;
        for (name, marks) in &problem.sources.marks {
            match problem.sources.smeared.iter().find(|smeared| smeared.name == *name) {
                Some(smeared) => writeln!(
                    out,
                    "{name:<12} smeared from {} markers, h = {:.3e}",
                    marks.len(),
                    smeared.smear.h
                ),
                None => writeln!(out, "{name:<12} sharp: its singular field is subtracted"),
            }?;
        }
        if problem.parts.len() > 1 {
            writeln!(out, "{:<12} {}, each with its network", "sides", problem.parts.len())?;
        }
        for terms in prepared.terms() {
            writeln!(out, "{:<12} {terms}", "terms")?;
        }
        writeln!(out, "{:<12} {}", "picture", path.display())
    })
}
