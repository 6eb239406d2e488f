//! What a run of a sweep leaves in its folder: a report and a model, or the cause of its failure.

use std::path::Path;

use serde_json::Value;

use crate::error::{Error, Result};
use crate::report::{Folder, REPORT, Report};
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

    /// The folder puts the report in place last, so a run that has one is whole.
    pub fn write(folder: Folder, report: &mut Report, files: &[(String, Vec<u8>)]) -> Result<()> {
        let path = folder.write(report, files)?;
        std::fs::remove_file(path.join(FAILURE)).ok();
        Ok(())
    }

    pub fn write_failure(folder: &Path, cause: &Error) -> Result<()> {
        files::prepare_folder(folder)?;
        files::write(&folder.join(FAILURE), cause.to_string())
    }

    pub fn report(&self) -> Option<&Value> {
        if let Record::Finished(report) = self { Some(report) } else { None }
    }

    /// The number at a JSON pointer in the report.
    pub fn number(&self, pointer: &str) -> Option<f64> {
        self.report()?.pointer(pointer)?.as_f64()
    }

    /// How many rows of its tables were left out.
    pub fn outliers(&self) -> usize {
        self.report().and_then(|report| report["outliers"].as_array()).map_or(0, Vec::len)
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
