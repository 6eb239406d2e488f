//! The rows of the tables that a run leaves out.

use crate::adapt::{Outlier, POLICY};
use crate::collocation::TableRow;
use crate::problem::{Data, Problem};
use crate::progress::Monitor;

pub struct Screening {
    /// In the order of the tables.
    pub left_out: Vec<Outlier>,
    /// Those that were too many, or were found too late.
    pub steering: Vec<Outlier>,
    passes: usize,
    most: f64,
}

impl Screening {
    pub fn new(problem: &Problem) -> Self {
        let rows = problem.data.iter().map(|(data, _)| match data {
            Data::Measured(table) => table.points.len(),
            Data::Sample { .. } => 0,
        });
        let most = POLICY.most_outliers * rows.sum::<usize>() as f64;
        Self { left_out: Vec::new(), steering: Vec::new(), passes: 0, most }
    }

    /// Returns whether the run should start again without them.
    pub fn leave_out(&mut self, outliers: Vec<Outlier>, monitor: &Monitor) -> bool {
        let has_room = self.passes < POLICY.screenings
            && (self.left_out.len() + outliers.len()) as f64 <= self.most;
        if outliers.is_empty() || !has_room || monitor.out_of_time() {
            self.steering.extend(outliers);
            return false;
        }
        self.left_out.extend(outliers);
        self.left_out.sort_by_key(|outlier| outlier.row);
        self.passes += 1;
        true
    }

    pub fn rows(&self) -> Vec<TableRow> {
        self.left_out.iter().map(|outlier| outlier.row).collect()
    }
}
