//! What cells and trained networks have in common for a run.

use std::sync::Arc;

use crate::adapt::{Fit, Stop};
use crate::collocation::{Block, Thinning};
use crate::error::Result;
use crate::progress::Monitor;

pub struct Finished {
    pub fit: Fit,
    pub stop: Stop,
    /// The standard deviation of the data's error, if that is what the misfit is.
    pub noise: Option<f64>,
}

pub trait Solver {
    fn solve(&mut self, monitor: &mut Monitor) -> Result<(Fit, Stop)>;

    /// Takes these data in the place of its own.
    fn set_data(&mut self, data: Vec<Arc<Block>>);

    /// Solves, and once more if the rows that thinning left out have something to add.
    fn fit_all(&mut self, thinning: &Thinning, monitor: &mut Monitor) -> Result<Finished> {
        let (mut fit, mut stop) = self.solve(monitor)?;
        // Pooling hides the noise, so it is read first.
        let noise = fit.noise();
        if let Some(data) =
            thinning.pooled(&fit.field.solution, noise).filter(|_| !monitor.out_of_time())
        {
            self.set_data(data);
            let second;
            (second, stop) = self.solve(monitor)?;
            // A fit that the clock has cut short may be the worse.
            if stop != Stop::Time || second.assessment.error() <= fit.assessment.error() {
                fit = second;
            }
        }
        Ok(Finished { fit, stop, noise })
    }
}
