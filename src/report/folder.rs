//! The folder of a run. Unfinished work lives in its `partial/`, and an earlier result is replaced
//! only by a complete one. A file counts as ours only if a report lists it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::results::{REPORT, Results, SAMPLES};
use super::stored::StoredReport;
use super::summary::Report;
use crate::error::{Error, Result};
use crate::files;
use crate::problem::{Data, Problem};
use crate::progress::Journal;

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
    StoredReport::read(folder).iter().flat_map(StoredReport::files).cloned().collect()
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
        files::prepare_folder(&path)?;
        let lock = files::lock(&path.join(PARTIAL).join(LOCK))?;
        let keeps_samples = problem.scoring.reference.is_some()
            || problem.data.iter().any(|data| matches!(data.0, Data::Measured(_)));
        let folder = Self { path, keeps_samples, lock: Some(lock) };
        let (names, partial) = (Results::names(problem), folder.partial());
        files::check_listed(&folder.path, &names, &folder.result_files())?;
        files::check_listed(&partial, &names, &listed(&partial))?;
        folder.check_checkpoint().map(|()| folder)
    }

    /// The run's own folder, given that or its `partial`.
    pub fn root(folder: &Path) -> &Path {
        if folder.ends_with(PARTIAL) { files::folder_of(folder) } else { folder }
    }

    fn partial(&self) -> PathBuf {
        self.path.join(PARTIAL)
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.partial().join(CHECKPOINT)
    }

    /// Those of an earlier result. A run that was killed as it moved its files has them listed in
    /// `partial`, and no longer there.
    fn result_files(&self) -> Vec<String> {
        let partial = self.partial();
        let moved = listed(&partial).into_iter().filter(|name| !partial.join(name).exists());
        moved.chain(listed(&self.path)).collect()
    }

    /// A damaged checkpoint is known by the report beside it. A folder is never replaced: that
    /// write only fails, and the run goes on.
    fn check_checkpoint(&self) -> Result<()> {
        let path = self.checkpoint();
        files::check_replaceable(&path, || {
            Journal::is_checkpoint(&path)
                || StoredReport::read(&self.partial()).is_some()
                || path.is_dir()
        })
    }

    /// Writes the files and the report into `partial`, and returns that. The report goes first, so
    /// that a kill leaves no file unlisted.
    pub fn write_partial(&self, report: &Report, files: &[(String, Vec<u8>)]) -> Result<PathBuf> {
        let partial = self.partial();
        let (text, earlier) = (report.to_json(), listed(&partial));
        files::check_listed(&partial, &report.files, &earlier)?;
        let mut outdated = earlier.iter().filter(|name| !report.files.contains(name));
        outdated.try_for_each(|name| remove(&partial.join(name)))?;
        let mut all = vec![(partial.join(REPORT), &text)];
        all.extend(files.iter().map(|(name, bytes)| (partial.join(name), bytes)));
        files::write_together(&all).map(|()| partial)
    }

    /// Puts a complete run in the place of an earlier one, the report last.
    pub fn write(self, report: &mut Report, files: &[(String, Vec<u8>)]) -> Result<PathBuf> {
        let earlier = self.result_files();
        let mut outdated: BTreeSet<_> = earlier
            .iter()
            .map(String::as_str)
            .filter(|name| !report.files.iter().any(|new| new == name))
            .collect();
        if self.keeps_samples && outdated.remove(SAMPLES) {
            report.files.push(SAMPLES.into());
        }
        let partial = self.write_partial(report, files)?;
        // The user may have put a file here while the run trained.
        files::check_listed(&self.path, &report.files, &earlier).map_err(|error| {
            Error::Input(format!("{error}\nthe results are in {}", partial.display()))
        })?;
        outdated.iter().try_for_each(|name| remove(&self.path.join(name)))?;
        for name in files.iter().map(|file| file.0.as_str()).chain([REPORT]) {
            fs::rename(partial.join(name), self.path.join(name)).map_err(|error| {
                Error::Run(format!(
                    "cannot move {} into place: {error}",
                    partial.join(name).display()
                ))
            })?;
        }
        // On Windows another program may hold the checkpoint open. The result is whole all the same.
        fs::remove_file(self.checkpoint()).ok();
        Ok(self.path.clone())
    }
}

/// Leaves no `partial` behind, unless it holds work.
impl Drop for Folder {
    fn drop(&mut self) {
        let partial = self.partial();
        files::remove_drafts(&partial);
        drop(self.lock.take());
        // What cannot be removed does no harm.
        fs::remove_file(partial.join(LOCK)).and_then(|()| fs::remove_dir(partial)).ok();
    }
}
