//! Reading users' files within a limit, and writing results so that none is left half done and no
//! file of the user's is lost.

mod draft;
mod ledger;
mod lock;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::limits;

pub use draft::{abandon_drafts, prepare_folder, remove_drafts, write, write_together};
pub use ledger::{Force, Ledger};
pub use lock::lock;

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

/// The first line of a file, as far as it is needed to tell who wrote the file.
pub fn first_line(path: &Path) -> Option<String> {
    const LONGEST: u64 = 1 << 20;
    let mut start = Vec::new();
    open_regular(path).ok()?.take(LONGEST).read_to_end(&mut start).ok()?;
    String::from_utf8_lossy(&start).lines().next().map(String::from)
}

/// Opens nothing but a regular file, since opening a named pipe can block for ever.
fn open_regular(path: &Path) -> io::Result<File> {
    if path.is_file() { File::open(path) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// The path without detours through missing folders. `new/../d.csv` names no file until `new` is
/// made, so a check for an existing file would pass it, and the write would then replace `d.csv`.
pub fn without_detours(path: &Path) -> PathBuf {
    let mut direct = PathBuf::new();
    for component in path.components() {
        let leaves_missing = component == Component::ParentDir && !direct.exists();
        if !(leaves_missing && direct.pop()) {
            direct.push(component);
        }
    }
    if direct.as_os_str().is_empty() { ".".into() } else { direct }
}

/// Whether both paths lead to one regular file, through whatever links and mounts.
pub fn is_same(one: &Path, other: &Path) -> bool {
    let handle = |path| open_regular(path).and_then(same_file::Handle::from_file).ok();
    handle(one).is_some_and(|one| Some(one) == handle(other))
}

/// Whether writing to the path would replace something, if only a broken link.
fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Refuses to go on if there is something at the path, unless it `is_ours`.
pub fn check_replaceable(path: &Path, is_ours: impl FnOnce() -> bool) -> Result<()> {
    if !is_taken(path) || is_ours() {
        return Ok(());
    }
    Err(Error::Input(format!(
        "{} would be replaced, and nothing shows that gpupinn wrote it; \
         move it, or choose another --out",
        path.display()
    )))
}

/// Refuses a folder in which one of `names` would replace a file that is not `listed` as ours.
pub fn check_listed(folder: &Path, names: &[String], listed: &[String]) -> Result<()> {
    names
        .iter()
        .try_for_each(|name| check_replaceable(&folder.join(name), || listed.contains(name)))
}

/// The folder that holds a file.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::Run(format!("cannot write {}: {error}", path.display()))
}
