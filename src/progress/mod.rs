//! What a run tells its caller as it goes, and what it keeps in order to be resumed.

mod journal;
mod monitor;

pub use journal::{Bits, Journal, Piece};
pub use monitor::{Control, Monitor, Progress, Record, StageReport, is_kept};
