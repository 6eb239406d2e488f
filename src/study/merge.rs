//! Merges what the runs of a sweep have left into its tables and its chart.

use std::collections::BTreeSet;
use std::path::Path;

use super::format::csv;
use super::layout::{CELL_TABLE, CHART, RUN_TABLE};
use super::plan::{Plan, Shard};
use super::record::Record;
use super::summary::Summary;
use super::{chart, tables};
use crate::error::Result;
use crate::files;

pub struct Merged {
    /// For the terminal.
    pub text: String,
    pub failed: usize,
    /// Says how many runs are missing, if any are, and from which shards.
    pub missing: Option<String>,
}

pub fn merge(plan: &Plan, all: &[Summary]) -> Result<Merged> {
    check_tables(&plan.folder)?;
    files::write_together(&[
        (plan.folder.join(RUN_TABLE), csv(&tables::of_runs(plan, all))),
        (plan.folder.join(CELL_TABLE), csv(&tables::of_cells(plan, all))),
        (plan.folder.join(CHART), chart::of_errors(plan, all).png()?),
    ])?;
    Ok(Merged {
        text: tables::for_terminal(plan, all),
        failed: all.iter().map(|summary| summary.count("failed")).sum(),
        missing: missing(plan, all),
    })
}

/// Refuses a folder in which a table or the chart would replace a file of the user's. The tables
/// are known by their headers, and the chart by a table beside it. A list of hashes would not do,
/// since shards on several machines rewrite all three at the same time.
pub fn check_tables(folder: &Path) -> Result<()> {
    let header = |name: &str| files::first_line(&folder.join(name)).unwrap_or_default();
    let has_runs = || tables::is_header_of_runs(&header(RUN_TABLE));
    let has_cells = || tables::is_header_of_cells(&header(CELL_TABLE));
    files::check_replaceable(&folder.join(RUN_TABLE), has_runs)?;
    files::check_replaceable(&folder.join(CELL_TABLE), has_cells)?;
    files::check_replaceable(&folder.join(CHART), || has_runs() || has_cells())
}

fn missing(plan: &Plan, all: &[Summary]) -> Option<String> {
    let runs = all.iter().flat_map(Summary::runs);
    let missing: Vec<_> = runs.filter(|(_, record)| matches!(record, Record::Missing)).collect();
    if missing.is_empty() {
        return None;
    }
    let shards = plan.shards().map_or(String::new(), |count| {
        let shards: BTreeSet<Shard> = missing.iter().map(|(run, _)| run.shard(count)).collect();
        let names: Vec<String> = shards.iter().map(Shard::to_string).collect();
        format!(", from shard {}", names.join(", "))
    });
    Some(format!("{} of the runs are missing{shards}", missing.len()))
}
