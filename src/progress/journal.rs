//! Checkpoints. Training is deterministic, so all that must be kept is the result of each costly
//! piece of it. A resumed run goes through the same schedule, and takes those results from here.
//! Only L-BFGS and BFGS then take another path, since their curvature is not kept.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::placement::Schedule;
use crate::problem::Problem;
use crate::{files, limits};

/// The least time between two writes, and its least ratio to the time that one takes.
const PAUSE: (Duration, u32) = (Duration::from_millis(500), 20);

/// Numbers as their bits, since JSON has no infinity and no NaN.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bits(Vec<u64>);

impl Bits {
    pub fn of(numbers: &[f64]) -> Self {
        Self(numbers.iter().map(|number| number.to_bits()).collect())
    }

    pub fn numbers(&self) -> Vec<f64> {
        self.0.iter().copied().map(f64::from_bits).collect()
    }
}

/// A round of Levenberg-Marquardt, or as much of another stage as is done.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Piece {
    pub parameters: Bits,
    /// What else the optimiser needs to go on.
    pub state: Bits,
    /// Steps with their losses, counted from 1 within the piece: those that the history keeps.
    pub losses: Vec<(usize, u64)>,
    pub steps: usize,
    /// Whether the optimiser ended by itself.
    pub ended: bool,
    /// The kernels that it ran, and whether its algebra was on the device too.
    pub ran: Option<(Schedule, bool)>,
}

impl Piece {
    /// One of which nothing is done yet.
    pub fn at(parameters: &[f64]) -> Self {
        Self { parameters: Bits::of(parameters), ..Self::default() }
    }
}

/// The one key that the checkpoints of all versions share.
#[derive(Deserialize)]
struct Origin {
    version: String,
}

/// [`Journal::is_checkpoint`] relies on the order of the first two keys.
#[derive(Serialize, Deserialize)]
struct Contents {
    version: String,
    /// Of the scenario's text and of the files that it reads.
    fingerprint: u64,
    seed: u64,
    seconds: f64,
    pieces: Vec<Piece>,
}

pub struct Journal {
    /// `None` for one that is only in memory.
    path: Option<PathBuf>,
    contents: Contents,
    /// The pieces that this run has got through.
    passed: usize,
    due: Instant,
    /// Is told of the first write that fails.
    warn: Option<fn(&str)>,
}

impl Journal {
    pub fn new(path: Option<PathBuf>, problem: &Problem, seed: u64) -> Self {
        let version = env!("CARGO_PKG_VERSION").into();
        let contents = Contents {
            version,
            fingerprint: problem.fingerprint,
            seed,
            seconds: 0.0,
            pieces: Vec::new(),
        };
        Self { path, contents, passed: 0, due: Instant::now(), warn: None }
    }

    pub fn warning_through(self, warn: fn(&str)) -> Self {
        Self { warn: Some(warn), ..self }
    }

    /// Whether the file starts as a checkpoint does, of any version and even if it is cut short.
    pub fn is_checkpoint(path: &Path) -> bool {
        let line = files::first_line(path).unwrap_or_default();
        let after_version =
            line.strip_prefix(r#"{"version":""#).and_then(|rest| rest.split_once('"'));
        after_version.is_some_and(|(_, rest)| rest.starts_with(r#","fingerprint":"#))
    }

    pub fn starting_with(piece: Piece, problem: &Problem, seed: u64) -> Self {
        let mut journal = Self::new(None, problem, seed);
        journal.contents.pieces.push(piece);
        journal
    }

    /// Takes up the checkpoint at `path`, and refuses one of another run.
    pub fn resume(mut self, path: &Path) -> Result<Self> {
        let refuse = |cause: &str| {
            Error::Input(format!(
                "cannot resume from {}: {cause}; without --resume, training starts afresh",
                path.display()
            ))
        };
        let bytes =
            files::read(path, limits::MODEL_BYTES).map_err(|error| refuse(&error.to_string()))?;
        let damaged = |error| refuse(&format!("it is damaged: {error}"));
        // Another version's layout may differ, which is no damage.
        let Origin { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if version != self.contents.version {
            let ours = &self.contents.version;
            return Err(refuse(&format!("it is from gpupinn {version}, and this is {ours}")));
        }
        let found: Contents = serde_json::from_slice(&bytes).map_err(damaged)?;
        if found.fingerprint != self.contents.fingerprint {
            return Err(refuse("the scenario, a --set or a file that it reads has changed"));
        } else if found.seed != self.contents.seed {
            return Err(refuse(&format!("it has the seed {}", found.seed)));
        }
        self.contents = found;
        Ok(self)
    }

    /// The time that training had taken.
    pub(super) fn seconds(&self) -> f64 {
        self.contents.seconds
    }

    #[cfg(test)]
    pub(crate) fn pretend_spent(&mut self, seconds: f64) {
        self.contents.seconds = seconds;
    }

    pub(super) fn rewind(&mut self) {
        self.passed = 0;
    }

    pub(super) fn is_replaying(&self) -> bool {
        self.passed < self.contents.pieces.len()
    }

    /// The next piece, if it is one for this many parameters. On another adapter the schedule may
    /// take another turn, and then the rest is dropped.
    pub(super) fn recall(&mut self, parameters: usize) -> Option<Piece> {
        let piece = self
            .contents
            .pieces
            .get(self.passed)
            .filter(|piece| piece.parameters.0.len() == parameters)
            .cloned();
        self.passed += 1;
        if piece.is_none() {
            self.contents.pieces.truncate(self.passed - 1);
        }
        piece
    }

    pub(super) fn has_work_to_keep(&self) -> bool {
        self.path.is_some() && !self.contents.pieces.is_empty()
    }

    pub(super) fn is_due(&self) -> bool {
        self.path.is_some() && Instant::now() >= self.due
    }

    /// Keeps this as the piece last asked for, and writes the checkpoint if that is due or `urgent`.
    pub(super) fn keep(&mut self, piece: Piece, seconds: f64, urgent: bool) {
        self.contents.pieces.truncate(self.passed - 1);
        self.contents.pieces.push(piece);
        self.contents.seconds = seconds;
        if urgent || self.is_due() {
            self.save();
        }
    }

    /// Writes the checkpoint if it can. Training does not need it, and on Windows it cannot be
    /// replaced while a backup or a virus scanner has it open.
    pub(super) fn save(&mut self) {
        if let Err(error) = self.write()
            && let Some(warn) = self.warn.take()
        {
            warn(&format!(
                "warning: {error}; training goes on and will try again, \
                 but until then --resume would repeat some work"
            ));
        }
    }

    pub(super) fn write(&mut self) -> Result<()> {
        let (Some(path), start) = (&self.path, Instant::now()) else { return Ok(()) };
        let bytes = serde_json::to_vec(&self.contents).expect("a checkpoint is plain data");
        let written = files::write(path, bytes);
        self.due = Instant::now() + PAUSE.0.max(PAUSE.1 * start.elapsed());
        written
    }
}
