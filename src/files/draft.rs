//! Atomic writes. A file is written under a hidden name beside its place, and then renamed.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{cannot_write, folder_of};
use crate::error::{Error, Result};

/// A draft's name is this prefix and so many random characters.
const PREFIX: &str = ".gpupinn";
const RANDOM: usize = 6;

/// The drafts of this process, for [`abandon_drafts`]. They are made and renamed under this lock.
fn open_drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    static OPEN: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A hidden file, which is removed unless it has been renamed.
struct Draft(PathBuf);

impl Draft {
    fn create(folder: &Path) -> io::Result<(Self, File)> {
        let mut open = open_drafts();
        // Unlike the crate's own way to create it, this gives the permissions of an ordinary file.
        let made = tempfile::Builder::new()
            .prefix(PREFIX)
            .rand_bytes(RANDOM)
            .make_in(folder, |path| File::create_new(path))?;
        let (file, path) = made.keep()?;
        open.push(path.clone());
        Ok((Self(path), file))
    }

    /// A complete draft of the file at `path`, and what `write` returned.
    fn of<T>(
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> Result<(Self, T)> {
        let attempt = || {
            let (draft, file) = Self::create(folder_of(path))?;
            let mut out = BufWriter::new(file);
            let value = write(&mut out)?;
            out.into_inner()?.sync_data().map(|()| (draft, value))
        };
        attempt().map_err(|error| cannot_write(path, error))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let mut open = open_drafts();
        fs::remove_file(&self.0).ok();
        open.retain(|path| *path != self.0);
    }
}

/// Renames each draft to its path, in order. [`abandon_drafts`] cannot come between them.
fn put_in_place<'a>(mut moves: impl Iterator<Item = (&'a Draft, &'a Path)>) -> Result<()> {
    let _open = open_drafts();
    moves.try_for_each(|(draft, path)| {
        fs::rename(&draft.0, path).map_err(|error| cannot_write(path, error))
    })
}

/// Makes the folder, and shows that files can be written in it.
pub fn prepare_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).and_then(|()| Draft::create(folder)).map(drop).map_err(|error| {
        Error::Input(format!("cannot write in the folder {}: {error}", folder.display()))
    })
}

/// Replaces the file at one stroke.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_together(&[(path, bytes)])
}

/// Writes all the files in full before it replaces any, and then replaces them in order.
pub fn write_together(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> Result<()> {
    let mut drafts = Vec::new();
    for (path, bytes) in files {
        drafts.push(Draft::of(path.as_ref(), |out| out.write_all(bytes.as_ref()))?.0);
    }
    put_in_place(drafts.iter().zip(files.iter().map(|(path, _)| path.as_ref())))
}

/// Replaces the file once `write` has finished.
pub(super) fn write_with<T>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> Result<T> {
    let (draft, value) = Draft::of(path, write)?;
    put_in_place([(&draft, path)].into_iter()).map(|()| value)
}

/// Removes the drafts of all threads, for a process that is about to exit without unwinding. The
/// lock is never released, so no thread can start another.
pub fn abandon_drafts() {
    let open = open_drafts();
    for path in open.iter() {
        fs::remove_file(path).ok();
    }
    std::mem::forget(open);
}

/// Removes the drafts that a killed process left in a folder that we hold.
pub fn remove_drafts(folder: &Path) {
    let is_draft = |name: &str| name.strip_prefix(PREFIX).is_some_and(|rest| rest.len() == RANDOM);
    let entries = folder.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| is_draft(&entry.file_name().to_string_lossy())) {
        fs::remove_file(entry.path()).ok();
    }
}
