//! What training hands to the report.

use crate::adapt::{Fit, Verdict};
use crate::collocation::Collocation;

pub struct Trained {
    pub fit: Fit,
    pub verdict: Verdict,
    /// The standard deviation of the data's noise, if the misfit looks like noise.
    pub noise: Option<f64>,
    /// Points that the field never saw.
    pub fresh: Collocation,
    /// Whether the time ran out, or the run was interrupted.
    pub is_late: bool,
}
