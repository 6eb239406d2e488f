//! The record of files that users may well edit or name themselves, such as exports and scripts.
//!
//! A line has the command, a hash of the contents and the file's name. The hash shows that the user
//! has not changed or replaced the file since. The file's folder is left out, so that a project can
//! be moved. Lines are only appended, so commands that run at the same time keep each other's.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use super::{draft, folder_of, is_taken, open_regular, prepare_folder};
use crate::error::{Error, Result};

const LEDGER: &str = "written-by-gpupinn.txt";

/// The state of a command's `--force`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Force {
    Given,
    NotGiven,
    /// The command has no such option.
    Unavailable,
}

/// Writes a command's files, and replaces only those that the same command wrote.
pub struct Ledger {
    path: PathBuf,
    command: &'static str,
    force: Force,
}

impl Ledger {
    /// The record is kept in `folder`; the files may be anywhere.
    pub fn new(folder: &Path, command: &'static str, force: Force) -> Self {
        Self { path: folder.join(LEDGER), command, force }
    }

    pub fn write(&self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.write_with(path, |out| out.write_all(bytes.as_ref()))
    }

    /// Makes the file, and its folder if need be. A file that is not in the record passes only if
    /// it has just these contents, so a command can be repeated where no record can be kept.
    pub fn write_with<T>(
        &self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> Result<T> {
        let value = if !is_taken(path) || self.force == Force::Given || self.lists(path) {
            prepare_folder(folder_of(path))?;
            draft::write_with(path, write)?
        } else {
            Comparison::run(path, write).ok_or_else(|| self.refusal(path))?
        };
        // A read-only run can still be exported. Its exports are then protected as the user's own.
        self.append(path).ok();
        Ok(value)
    }

    /// The line for the file as it is now.
    fn line(&self, path: &Path) -> io::Result<String> {
        let mut file = BufReader::new(open_regular(path)?);
        let mut hasher = fnv::FnvHasher::default();
        while let bytes @ [_, ..] = file.fill_buf()? {
            hasher.write(bytes);
            let count = bytes.len();
            file.consume(count);
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(format!("{} {:016x} {}", self.command, hasher.finish(), name.escape_debug()))
    }

    fn has(&self, line: &str) -> bool {
        open_regular(&self.path).is_ok_and(|ledger| {
            BufReader::new(ledger).lines().map_while(io::Result::ok).any(|other| other == line)
        })
    }

    /// A link is the user's, whatever it leads to.
    fn lists(&self, path: &Path) -> bool {
        !path.is_symlink() && self.line(path).is_ok_and(|line| self.has(&line))
    }

    fn append(&self, path: &Path) -> io::Result<()> {
        let line = self.line(path)?;
        if self.has(&line) {
            return Ok(());
        }
        let mut ledger = File::options().append(true).create(true).open(&self.path)?;
        ledger.write_all((line + "\n").as_bytes())
    }

    fn refusal(&self, path: &Path) -> Error {
        let force = if self.force == Force::Unavailable { "" } else { ", add --force" };
        Error::Input(format!(
            "{} would be replaced, and {} does not show that `{}` wrote it as it is now; \
             move it{force}, or choose another --out",
            path.display(),
            self.path.display(),
            self.command
        ))
    }
}

/// A writer that fails at the first bytes that differ from a file's, so a refusal comes early.
struct Comparison(BufReader<File>);

impl Comparison {
    /// What `write` returns, if it gives exactly the contents of the file.
    fn run<T>(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> Option<T> {
        let mut comparison = Self(BufReader::new(open_regular(path).ok()?));
        let value = write(&mut comparison).ok()?;
        comparison.0.fill_buf().ok()?.is_empty().then_some(value)
    }
}

impl Write for Comparison {
    fn write(&mut self, new: &[u8]) -> io::Result<usize> {
        let mut old = vec![0; new.len()];
        self.0.read_exact(&mut old)?;
        if old == new { Ok(new.len()) } else { Err(io::ErrorKind::AlreadyExists.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
