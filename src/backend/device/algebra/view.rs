//! Parts of the matrices of a plan.

use std::ops::{Bound, Range, RangeBounds};

/// Entry (i, j) lies `start` + i `down` + j `across` numbers into its matrix.
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// Its number in the plan.
    pub(super) matrix: usize,
    pub(super) start: isize,
    pub(super) down: isize,
    pub(super) across: isize,
    pub rows: usize,
    pub columns: usize,
}

fn within(range: impl RangeBounds<usize>, count: usize) -> Range<usize> {
    let start = if let Bound::Included(&start) = range.start_bound() { start } else { 0 };
    let end = if let Bound::Excluded(&end) = range.end_bound() { end } else { count };
    assert!(start <= end && end <= count, "a view stays within its matrix");
    start..end
}

impl View {
    /// All of a matrix that is stored column after column.
    pub(super) fn whole(matrix: usize, rows: usize, columns: usize) -> Self {
        Self { matrix, start: 0, down: 1, across: rows as isize, rows, columns }
    }

    pub fn get(self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Self {
        let (rows, columns) = (within(rows, self.rows), within(columns, self.columns));
        let start =
            self.start + rows.start as isize * self.down + columns.start as isize * self.across;
        Self { start, rows: rows.len(), columns: columns.len(), ..self }
    }

    pub fn transpose(self) -> Self {
        let Self { down, across, rows, columns, .. } = self;
        Self { down: across, across: down, rows: columns, columns: rows, ..self }
    }

    /// With its rows and its columns in the opposite order, so that an upper half becomes a lower one.
    pub fn reverse(self) -> Self {
        let last = self.get(self.rows.saturating_sub(1).., self.columns.saturating_sub(1)..);
        Self { start: last.start, down: -self.down, across: -self.across, ..self }
    }

    /// A column as a matrix with so many rows, column after column.
    pub fn reshape(self, rows: usize) -> Self {
        Self { across: rows as isize * self.down, rows, columns: self.rows / rows.max(1), ..self }
    }

    /// As a column.
    pub fn diagonal(self) -> Self {
        Self {
            down: self.down + self.across,
            rows: self.rows.min(self.columns),
            columns: 1,
            ..self
        }
    }

    /// Its first entry, in each place of a view of the shape of `other`.
    pub(super) fn spread(self, other: Self) -> Self {
        Self { down: 0, across: 0, rows: other.rows, columns: other.columns, ..self }
    }
}
