//! The default schedule's early rounds, which need only some rows of a very large block.

use super::lm::Descent;
use super::task::Task;
use crate::collocation::Samples;

const ROWS_PER_PARAMETER: usize = 3;
const LEAST_ROWS: usize = 1000;
/// They take `GROWTH` times as many rows once the loss on all is `OVERFIT` times theirs.
const OVERFIT: f64 = 1.5;
const GROWTH: usize = 3;

/// The rows of a block that the next round takes. `None` is all.
pub(super) struct Early(Option<usize>);

impl Early {
    pub fn new(task: &Task, descent: &Descent) -> Self {
        let rows = (ROWS_PER_PARAMETER * descent.solution.count()).max(LEAST_ROWS);
        Self(task.problem.training.stages.is_none().then_some(rows))
    }

    /// `None` if the next round takes all rows.
    pub fn samples(&self, task: &Task) -> Option<Samples> {
        task.samples.abridged(self.0?)
    }

    /// Follows an early round that leaves a loss on all rows of `excess` times its own.
    pub fn review(&mut self, excess: f64, is_last: bool, descent: &mut Descent) {
        self.0 = self.0.filter(|_| !is_last);
        if excess > OVERFIT {
            self.0 = self.0.map(|rows| GROWTH * rows);
            // The damping fell with a loss that the other rows do not bear out.
            descent.damping = descent.damping.map(|damping| excess * damping);
        }
    }
}
