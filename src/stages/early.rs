//! Where no stages are listed: the early rounds, which need only some rows of a very large block.

use crate::adapt::{POLICY, Round};
use crate::collocation::Collocation;
use crate::problem::Problem;
use crate::space::Space;

const ROWS_PER_PARAMETER: usize = 3;
const LEAST_ROWS: usize = 1000;
/// They take `GROWTH` times as many rows once the loss on all is `OVERFIT` times theirs.
const OVERFIT: f64 = 1.5;
const GROWTH: usize = 3;

/// The rows of a block that the next round takes. `None` is all.
pub(super) struct Early(Option<usize>);

impl Early {
    pub fn new(problem: &Problem, space: &Space) -> Self {
        let rows = (ROWS_PER_PARAMETER * space.count()).max(LEAST_ROWS);
        Self(problem.training.stages.is_none().then_some(rows))
    }

    /// `None` if the next round takes all rows.
    pub fn abridged(&self, all: &Collocation) -> Option<Collocation> {
        all.abridged(self.0?)
    }

    /// Follows an early round that leaves a loss on all rows of `excess` times its own.
    pub fn review(&mut self, round: &Round, excess: f64, damping: &mut Option<f64>) {
        self.0 = self.0.filter(|_| !POLICY.is_slow(round) && !round.assessment.is_noisy());
        if excess > OVERFIT {
            self.0 = self.0.map(|rows| GROWTH * rows);
            // The damping fell with a loss that the other rows do not bear out.
            *damping = damping.map(|damping| excess * damping);
        }
    }
}
