//! What training hands to the report.

use crate::adapt::{Discrepancy, Fit, Outlier, Verdict};
use crate::collocation::Collocation;

pub struct Trained {
    pub fit: Fit,
    pub verdict: Verdict,
    /// The standard deviation of the data's noise, if the misfit looks like noise.
    pub noise: Option<f64>,
    pub discrepancy: Option<Discrepancy>,
    /// The rows that were left out.
    pub outliers: Vec<Outlier>,
    /// Points that the field never saw.
    pub fresh: Collocation,
    /// Whether the time ran out, or the run was interrupted.
    pub is_late: bool,
}
