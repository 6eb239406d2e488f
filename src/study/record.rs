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
        let read = |name: &str| files::read(&folder.join(name), limits::SCENARIO_BYTES).ok();
        match (read(REPORT).and_then(|bytes| serde_json::from_slice(&bytes).ok()), read(FAILURE)) {
            (Some(report), _) => Record::Finished(report),
            (None, Some(cause)) => Record::Failed(String::from_utf8_lossy(&cause).into()),
            (None, None) => Record::Missing,
        }
    }

    /// The report comes last, so a run that has one is whole.
    pub fn write(folder: &Path, outcome: Result<Results>) -> Result<()> {
        files::prepare_folder(folder)?;
        let all = outcome.and_then(|mut results| {
            Ok([results.files(None)?, vec![(REPORT.into(), results.report.to_json())]].concat())
        });
        let all =
            all.unwrap_or_else(|error| vec![(FAILURE.into(), error.to_string().into_bytes())]);
        files::write_together(
            &all.iter().map(|(name, bytes)| (folder.join(name), bytes)).collect::<Vec<_>>(),
        )?;
        if all.len() > 1 {
            std::fs::remove_file(folder.join(FAILURE)).ok();
        }
        Ok(())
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
