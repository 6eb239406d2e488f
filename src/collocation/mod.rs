//! A problem to scaled blocks of residual rows.

mod balance;
mod block;
mod samples;
mod system;

pub use balance::{Balance, Gauge};
pub use block::{Block, Cover, Role};
pub use samples::{Counts, Samples};
pub use system::{BlockRows, Sizes, System};
