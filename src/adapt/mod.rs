//! How good a fit is, what to do about it, and what the result may be called. None of it sees
//! the exact solution.

mod assessment;
mod assessor;
mod misfits;
mod noise;
mod policy;
mod refinement;
mod trouble;
mod verdict;

pub use assessment::{Assessment, Balance, Residual, Solvability, Worst};
pub use assessor::{Assessor, Fit};
pub use misfits::{Discrepancy, Misfits, Outlier};
pub use noise::{Misfit, Neighbours};
pub use policy::{Action, POLICY, Round, Stop};
pub use refinement::{CellRound, Goal, Move};
pub use verdict::{Status, Verdict};
