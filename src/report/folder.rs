//! The folder of a run. Unfinished work lives in its `partial/`, and an earlier result is replaced
//! only by a complete one. A file counts as ours only if a report lists it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::results::{REPORT, Results, SAMPLES};
use super::summary::Report;
use crate::error::{Error, Result};
use crate::files;
use crate::scenario::{Data, Problem};

const PARTIAL: &str = "partial";
const CHECKPOINT: &str = "checkpoint.json";
const LOCK: &str = "lock";

pub struct Folder {
    path: PathBuf,
    /// Whether the scenario may be reading an earlier run's samples.
    keeps_samples: bool,
    /// Held while the run lasts. The system lets go of it if the process is killed.
    lock: Option<File>,
}

/// The files that the report in a folder lists.
fn listed(folder: &Path) -> Vec<String> {
    let report: serde_json::Value = files::read_json(&folder.join(REPORT)).unwrap_or_default();
    let names =
        report["files"].as_array().filter(|_| report["adapter"].is_string()).into_iter().flatten();
    let is_plain = |name: &&str| Path::new(name).file_name().is_some_and(|last| last == *name);
    names.filter_map(|name| name.as_str()).filter(is_plain).map(String::from).collect()
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(Error::Run(format!("cannot remove the outdated {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

impl Folder {
    /// Makes the folder, and refuses it if a run would replace a file that is not ours, or if
    /// another run is using it.
    pub fn open(path: PathBuf, problem: &Problem) -> Result<Self> {
        let partial = path.join(PARTIAL);
        // A run that was killed as it moved its files has them listed in `partial`.
        let ours = [listed(&path), listed(&partial)].concat();
        let mut names = Results::names(problem);
        names.retain(|name| !ours.contains(name));
        files::check_free(&path, &names)?;
        files::prepare_folder(&path)?;
        let lock = files::lock(&partial.join(LOCK))?;
        let keeps_samples = problem.reference.is_some()
            || problem.data.iter().any(|data| matches!(data.0, Data::Measured(_)));
        Ok(Self { path, keeps_samples, lock: Some(lock) })
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.path.join(PARTIAL).join(CHECKPOINT)
    }

    /// Writes the files and the report into `partial`, and returns that.
    pub fn write_partial(&self, report: &Report, files: &[(String, Vec<u8>)]) -> Result<PathBuf> {
        let partial = self.path.join(PARTIAL);
        let text = report.to_json();
        let outdated = listed(&partial).into_iter().filter(|name| !report.files.contains(name));
        outdated.into_iter().try_for_each(|name| remove(&partial.join(name)))?;
        let all = files
            .iter()
            .map(|(name, bytes)| (partial.join(name), &bytes[..]))
            .chain([(partial.join(REPORT), &text[..])]);
        files::write_together(&all.collect::<Vec<_>>()).map(|()| partial)
    }

    /// Puts a complete run in the place of an earlier one, the report last.
    pub fn write(self, report: &mut Report, files: &[(String, Vec<u8>)]) -> Result<PathBuf> {
        let mut outdated = listed(&self.path);
        outdated.retain(|name| !report.files.contains(name));
        if let Some(ix) = outdated.iter().position(|name| name == SAMPLES && self.keeps_samples) {
            report.files.push(outdated.remove(ix));
        }
        let partial = self.write_partial(report, files)?;
        outdated.iter().try_for_each(|name| remove(&self.path.join(name)))?;
        for name in files.iter().map(|file| file.0.as_str()).chain([REPORT]) {
            fs::rename(partial.join(name), self.path.join(name)).map_err(|error| {
                Error::Run(format!(
                    "cannot move {} into place: {error}",
                    partial.join(name).display()
                ))
            })?;
        }
        remove(&self.checkpoint()).map(|()| self.path.clone())
    }
}

/// Leaves no `partial` behind, unless it holds work.
impl Drop for Folder {
    fn drop(&mut self) {
        let partial = self.path.join(PARTIAL);
        files::remove_drafts(&partial);
        drop(self.lock.take());
        // What cannot be removed does no harm.
        fs::remove_file(partial.join(LOCK)).and_then(|()| fs::remove_dir(partial)).ok();
    }
}
