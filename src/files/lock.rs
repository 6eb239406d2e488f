//! Keeps two processes out of one folder.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use super::{cannot_write, check_replaceable, folder_of, prepare_folder};
use crate::error::{Error, Result};

/// The errors, beyond those that std calls `Unsupported`, of a file system that has no locks. NFS
/// without its lock daemon gives ENOLCK, and 524 is Linux's internal ENOTSUPP, which some cluster
/// file systems let out.
#[cfg(unix)]
const NO_LOCKS: [i32; 3] = [libc::ENOLCK, libc::ENOTSUP, 524];
/// ERROR_INVALID_FUNCTION and ERROR_NOT_SUPPORTED.
#[cfg(not(unix))]
const NO_LOCKS: [i32; 2] = [1, 50];

/// Makes an empty file and its folder, and holds it against other processes while it is open.
pub fn lock(path: &Path) -> Result<File> {
    let folder = folder_of(path);
    prepare_folder(folder)?;
    // The holder removes the file in the end, so one with contents must not serve.
    check_replaceable(path, || path.metadata().is_ok_and(|found| found.len() == 0))?;
    // Windows cannot lock a file that is open only for appending.
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .map_err(|error| cannot_write(path, error))?;
    check_attempt(path, file.try_lock()).map(|()| file)
}

/// On a file system without locks the work goes on, and processes are not kept apart.
fn check_attempt(path: &Path, attempt: Result<(), TryLockError>) -> Result<()> {
    let has_no_locks = |error: &io::Error| {
        error.kind() == io::ErrorKind::Unsupported
            || error.raw_os_error().is_some_and(|code| NO_LOCKS.contains(&code))
    };
    match attempt {
        Ok(()) => Ok(()),
        Err(TryLockError::Error(error)) if has_no_locks(&error) => Ok(()),
        Err(TryLockError::Error(error)) => {
            Err(Error::Run(format!("cannot lock {}: {error}", path.display())))
        }
        Err(TryLockError::WouldBlock) => Err(Error::Input(format!(
            "another gpupinn is working in {}",
            folder_of(path).display()
        ))),
    }
}

#[test]
fn a_lock_keeps_others_out_until_it_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lock");
    let held = lock(&path).unwrap();
    assert!(lock(&path).unwrap_err().to_string().contains("another gpupinn"));
    drop(held);
    lock(&path).unwrap();
}

#[test]
fn only_a_file_system_without_locks_is_excused() {
    let after = |error: io::Error| check_attempt(Path::new("a"), Err(TryLockError::Error(error)));
    after(io::ErrorKind::Unsupported.into()).unwrap();
    after(io::Error::from_raw_os_error(NO_LOCKS[0])).unwrap();
    let refused = after(io::ErrorKind::PermissionDenied.into()).unwrap_err();
    assert_eq!(refused.to_string(), "cannot lock a: permission denied");
}
