//! Reading users' files within a limit, and writing results so that none is left half done.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::limits;

/// How the name of a file that is still being written starts.
const DRAFT: &str = ".gpupinn";

pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let too_large =
        || io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20));
    let file = File::open(path)?;
    if file.metadata()?.len() > limit {
        return Err(too_large());
    }
    // A pipe has no length to check beforehand.
    let mut bytes = Vec::new();
    if file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(too_large());
    }
    Ok(bytes)
}

/// A JSON file that an earlier command wrote, if it is there and sound.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&read(path, limits::SCENARIO_BYTES).ok()?).ok()
}

/// A file that the command line names: what to call it, and its bytes.
pub fn read_named(path: &Path, limit: u64) -> Result<(String, Vec<u8>)> {
    let bytes = read(path, limit)
        .map_err(|error| Error::Input(format!("cannot read {}: {error}", path.display())))?;
    Ok((path.display().to_string(), bytes))
}

/// Makes the folder, and shows that files can be written in it.
pub fn prepare_folder(folder: &Path) -> Result<()> {
    let tried =
        std::fs::create_dir_all(folder).and_then(|()| temporary_beside(&folder.join("probe")));
    tried.map(drop).map_err(|error| {
        Error::Input(format!("cannot write in the folder {}: {error}", folder.display()))
    })
}

/// Refuses a folder in which one of these files would be replaced.
pub fn check_free(folder: &Path, names: &[impl AsRef<Path>]) -> Result<()> {
    let mut paths = names.iter().map(|name| folder.join(name));
    let Some(taken) = paths.find(|path| path.symlink_metadata().is_ok()) else { return Ok(()) };
    Err(Error::Input(format!(
        "{} would be replaced, and nothing shows that gpupinn wrote it; \
         move it, or choose another --out",
        taken.display()
    )))
}

/// Makes the subfolder `mark`, which shows that `names` in the folder are ours. Until it is
/// there, none of them may be.
pub fn claim(folder: &Path, mark: &str, names: &[&str]) -> Result<()> {
    if !folder.join(mark).is_dir() {
        check_free(folder, names)?;
    }
    prepare_folder(&folder.join(mark))
}

/// Makes the file and its folder, and holds it against other processes while it is open.
pub fn lock(path: &Path) -> Result<File> {
    let folder = path.parent().unwrap_or(Path::new("."));
    prepare_folder(folder)?;
    let file = File::options()
        .append(true)
        .create(true)
        .open(path)
        .map_err(|error| cannot_write(path, error))?;
    // Some network file systems have no locks, and then runs are not kept apart.
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(Error::Input(format!("another gpupinn is working in {}", folder.display())))
        }
        _ => Ok(file),
    }
}

/// Removes the drafts that a killed process left in a folder that we hold.
pub fn remove_drafts(folder: &Path) {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(DRAFT)) {
        std::fs::remove_file(entry.path()).ok();
    }
}

/// Writes all the files in full before it replaces any.
pub fn write_together(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> Result<()> {
    let drafts = files
        .iter()
        .map(|(path, bytes)| draft(path.as_ref(), |file| file.write_all(bytes.as_ref())));
    let drafts = drafts.collect::<Result<Vec<_>>>()?;
    drafts
        .into_iter()
        .zip(files)
        .try_for_each(|((draft, ()), (path, _))| replace(path.as_ref(), draft))
}

/// Replaces the file at one stroke.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |file| file.write_all(bytes.as_ref()))
}

/// Replaces the file once `write` has finished.
pub fn write_with<T>(path: &Path, write: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
    let (draft, value) = draft(path, write)?;
    replace(path, draft).map(|()| value)
}

fn draft<T>(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<T>,
) -> Result<(NamedTempFile, T)> {
    let attempt = || {
        let mut draft = temporary_beside(path)?;
        let value = write(draft.as_file_mut())?;
        draft.as_file().sync_data().map(|()| (draft, value))
    };
    attempt().map_err(|error| cannot_write(path, error))
}

fn replace(path: &Path, draft: NamedTempFile) -> Result<()> {
    draft.persist(path).map(drop).map_err(|error| cannot_write(path, error.error))
}

fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::Run(format!("cannot write {}: {error}", path.display()))
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Unlike the crate's own way to create it, this gives the permissions of an ordinary file.
    tempfile::Builder::new().prefix(DRAFT).make_in(folder, |path| File::create_new(path))
}
