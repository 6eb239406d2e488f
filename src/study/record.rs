//! What a run of a sweep leaves in its folder: a report and a model, or the cause of its failure.

use std::path::Path;

use serde_json::Value;

use crate::error::Result;
use crate::report::{REPORT, Results};
use crate::{files, limits};

const FAILURE: &str = "failure.txt";

pub(super) enum Record {
    Finished(Value),
    Failed(String),
    Missing,
}

impl Record {
    pub fn read(folder: &Path) -> Self {
        if let Some(report) = files::read_json(&folder.join(REPORT)) {
            return Record::Finished(report);
        }
        match files::read(&folder.join(FAILURE), limits::SCENARIO_BYTES) {
            Ok(cause) => Record::Failed(String::from_utf8_lossy(&cause).into()),
            Err(_) => Record::Missing,
        }
    }

    /// The report comes last, so a run that has one is whole.
    pub fn write(folder: &Path, outcome: Result<Results>) -> Result<()> {
        files::prepare_folder(folder)?;
        let contents = |mut results: Results| {
            let mut all = results.files(None)?;
            all.push((REPORT.into(), results.report.to_json()));
            Ok(all)
        };
        match outcome.and_then(contents) {
            Ok(all) => {
                let all = all.into_iter().map(|(name, bytes)| (folder.join(name), bytes));
                files::write_together(&all.collect::<Vec<_>>())?;
                std::fs::remove_file(folder.join(FAILURE)).ok();
                Ok(())
            }
            Err(error) => files::write(&folder.join(FAILURE), error.to_string()),
        }
    }

    pub fn report(&self) -> Option<&Value> {
        if let Record::Finished(report) = self { Some(report) } else { None }
    }

    /// The number at a JSON pointer in the report.
    pub fn number(&self, pointer: &str) -> Option<f64> {
        self.report()?.pointer(pointer)?.as_f64()
    }

    pub fn status(&self) -> &str {
        match self {
            Record::Finished(report) => report["status"].as_str().unwrap_or_default(),
            Record::Failed(_) => "failed",
            Record::Missing => "missing",
        }
    }

    /// Why it failed or is unreliable, in one line.
    pub fn cause(&self) -> &str {
        match self {
            Record::Finished(report) => report["trouble"].as_str().unwrap_or_default(),
            Record::Failed(cause) => {
                cause.lines().next().unwrap_or_default().trim_start_matches("error: ")
            }
            Record::Missing => "",
        }
    }
}
