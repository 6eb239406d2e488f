//! Finds the model that a path stands for: a file, a run's, or the mean of a cell's seeds.

use std::path::{Path, PathBuf};

use super::layout::{self, CELL_TABLE, RUNS};
use crate::error::{Error, Result};
use crate::network::Model;

impl Model {
    /// Reads a model file, or the one in a folder that `train` wrote. The folder of a sweep's cell,
    /// or of a sweep that varies nothing, gives the mean of its seeds.
    pub fn load(path: &Path) -> Result<Self> {
        let own = if path.is_dir() { path.join(Self::FILE) } else { path.to_path_buf() };
        if own.exists() {
            return Self::read(&own);
        }
        let runs = [layout::run_folders(path), layout::run_folders(&path.join(RUNS))].concat();
        let models: Vec<PathBuf> =
            runs.iter().map(|run| run.join(Self::FILE)).filter(|file| file.exists()).collect();
        match models.split_first() {
            Some((first, rest)) => Self::read_mean(first, rest),
            None if path.join(CELL_TABLE).exists() => Err(Error::Input(format!(
                "{} is a sweep; give the folder of one of its cells, as {CELL_TABLE} lists them",
                path.display()
            ))),
            // Reading says which file is missing.
            None => Self::read(&own),
        }
    }
}
