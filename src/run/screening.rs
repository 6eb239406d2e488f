//! The rows of the tables that a run leaves out.

use crate::adapt::{Misfits, Outlier, POLICY};
use crate::analysis::{Prepared, Scales};
use crate::collocation::{Collocation, TableRow};
use crate::space::Field;

pub struct Screening {
    /// All the rows of all tables.
    tables: Collocation,
    /// In the order of the tables.
    pub left_out: Vec<Outlier>,
    /// Those that were too many, or were found too late.
    pub steering: Vec<Outlier>,
    /// Those that a better field has borne out. They stay.
    cleared: Vec<TableRow>,
    passes: usize,
}

impl Screening {
    pub fn new(prepared: &Prepared) -> Self {
        let all = prepared.thinning.restored(prepared.collocation.clone());
        Self {
            tables: all.only(|block| !block.origins.is_empty()),
            left_out: Vec::new(),
            steering: Vec::new(),
            cleared: Vec::new(),
            passes: 0,
        }
    }

    pub fn rows(&self) -> Vec<TableRow> {
        self.left_out.iter().map(|outlier| outlier.row).collect()
    }

    /// Returns whether the run should start again without them.
    pub fn leave_out(&mut self, mut outliers: Vec<Outlier>, is_late: bool) -> bool {
        outliers.retain(|outlier| self.cleared.binary_search(&outlier.row).is_err());
        let real_parts = self.tables.blocks.iter().filter(|block| block.part == 0);
        let rows: usize = real_parts.map(|block| block.points.len()).sum();
        let has_room =
            (self.left_out.len() + outliers.len()) as f64 <= POLICY.most_outliers * rows as f64;
        if outliers.is_empty() || !has_room || !self.may_restart(is_late) {
            self.steering.extend(outliers);
            return false;
        }
        self.left_out.extend(outliers);
        self.left_out.sort_by_key(|outlier| outlier.row);
        self.steering.clear();
        true
    }

    /// Tests the rows that were left out against the final field, which may follow a detail that one
    /// cell could not. Returns whether the run should start again with some of them.
    pub fn take_back(&mut self, field: &Field, scales: &Scales, is_late: bool) -> bool {
        let rows = self.rows();
        if rows.is_empty() {
            return false;
        }
        let strays = Misfits::new(&self.tables, field, scales).strays(&rows);
        let is_cleared = |row: &TableRow| strays.binary_search_by_key(row, |it| it.row).is_err();
        let restarts = strays.len() < rows.len() && self.may_restart(is_late);
        if restarts {
            self.cleared.extend(rows.iter().copied().filter(is_cleared));
            self.cleared.sort_unstable();
            self.steering.clear();
        }
        if restarts || strays.len() == rows.len() {
            self.left_out = strays;
        }
        restarts
    }

    fn may_restart(&mut self, is_late: bool) -> bool {
        self.passes += 1;
        self.passes <= POLICY.screenings && !is_late
    }
}
