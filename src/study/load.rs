//! Finds the model that a path stands for: a file, a run's, or the mean of a cell's seeds.

use std::path::{Path, PathBuf};

use super::layout::{self, CELL_TABLE, RUNS};
use crate::error::{Error, Result};
use crate::files::folder_of;
use crate::model::Model;
use crate::report::{Folder, REPORT, StoredReport};

impl Model {
    /// Reads a model file, or the one in a folder that `train` wrote. The folder of a sweep's cell,
    /// or of a sweep that varies nothing, gives the mean of its seeds, if their reports show them
    /// to be of one problem.
    pub fn load(path: &Path) -> Result<Self> {
        ModelFiles::find(path)?.read()
    }
}

/// The files of one model: a run's, or those of the seeds of a mean.
pub struct ModelFiles {
    folder: PathBuf,
    first: PathBuf,
    rest: Vec<PathBuf>,
}

/// That of the run which wrote a model file. A file of another name is a copy, from any run.
fn report_of(model: &Path) -> Option<StoredReport> {
    StoredReport::read(folder_of(model)).filter(|_| model.ends_with(Model::FILE))
}

impl ModelFiles {
    pub fn find(path: &Path) -> Result<Self> {
        let own = if path.is_dir() { path.join(Model::FILE) } else { path.to_path_buf() };
        if !own.exists() {
            let runs = [layout::run_folders(path), layout::run_folders(&path.join(RUNS))].concat();
            let mut seeds =
                runs.iter().map(|run| run.join(Model::FILE)).filter(|file| file.exists());
            if let Some(first) = seeds.next() {
                let folder = folder_of(folder_of(&first)).into();
                return Ok(Self { folder, first, rest: seeds.collect() });
            } else if path.join(CELL_TABLE).exists() {
                return Err(Error::Input(format!(
                    "{} is a sweep; give the folder of one of its cells, as {CELL_TABLE} lists them",
                    path.display()
                )));
            }
        }
        // If the file is missing, reading says so.
        Ok(Self { folder: Folder::root(folder_of(&own)).into(), first: own, rest: Vec::new() })
    }

    /// The run's folder, or the one that holds the seeds.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.first].into_iter().chain(&self.rest)
    }

    pub fn read(&self) -> Result<Model> {
        self.check_one_problem()?;
        Model::read_mean(&self.first, &self.rest)
    }

    /// A sentence for each run whose report says that it should not be trusted.
    pub fn doubts(&self) -> Vec<String> {
        let doubt = |model: &PathBuf| {
            Some(format!(
                "the run in {} {}",
                folder_of(model).display(),
                report_of(model)?.doubt()?
            ))
        };
        self.paths().filter_map(doubt).collect()
    }

    /// A model does not hold its equation or its data, so the reports' fingerprints decide.
    fn check_one_problem(&self) -> Result<()> {
        if self.rest.is_empty() {
            return Ok(());
        }
        let fingerprint = |model: &Path| {
            report_of(model).map(|report| report.fingerprint).ok_or_else(|| {
                Error::Input(format!(
                    "{} has no readable {REPORT} to show that it is a run of the same problem \
                     as the other seeds; move it away, or evaluate one seed",
                    folder_of(model).display()
                ))
            })
        };
        let expected = fingerprint(&self.first)?;
        for other in &self.rest {
            if fingerprint(other)? != expected {
                return Err(Error::Input(format!(
                    "{} and {} are runs of different problems: the scenario, a --set or a file \
                     that it reads differs; move one away, or evaluate one seed",
                    folder_of(&self.first).display(),
                    folder_of(other).display()
                )));
            }
        }
        Ok(())
    }
}
