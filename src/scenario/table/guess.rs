//! Refuses a table with no header whose numbers could mean something other than rows of x, y and u.

use super::Table;
use super::cells::starts_as_number;
use super::layout::Layout;
use crate::error::Fault;

impl Table {
    /// For a table that has rows, and that was read from `text` by the order of its columns.
    pub(super) fn check_guess(&self, text: &str, layout: &Layout) -> Result<(), Fault> {
        let rows = || layout.rows(text).map(|(_, cells)| cells);
        let (first, below) = (rows().next().unwrap_or_default(), self.points.len() - 1);
        let has_spare = layout.width > self.dims + usize::from(!self.values.is_empty());
        let no_header = |cause: &str| {
            format!(
                "the table has no header, and {cause}; add a header that says what each column holds"
            )
        };
        let message = if below > 0 && numbers_the_columns(&first, rows().skip(1)) {
            "this may be a row, or the numbers of the columns; put a header with x and y above it, or in its place".into()
        } else if states_the_size(&first, below, self.dims)
            && rows().flatten().any(|cell| !is_whole(&cell))
        {
            "this may be a row, or the size of the table; put a header with x and y above it, or in its place".into()
        } else if !has_spare {
            return Ok(());
        } else if layout.separator == b',' && may_have_decimal_commas(text, layout) {
            no_header("some of its commas may be decimal ones")
        } else if self.points.len() < 3 {
            return Ok(());
        } else if self.counts_its_rows() {
            no_header("its first column counts the rows")
        } else if !self.values.is_empty() && self.values.iter().all(|z| z.re == self.values[0].re) {
            no_header("the column after the coordinates is constant")
        } else {
            return Ok(());
        };
        Err(Fault::new(self.spans[0], message))
    }

    fn counts_its_rows(&self) -> bool {
        [0.0, 1.0].contains(&self.points[0].x)
            && self.points.windows(2).all(|pair| pair[1].x == pair[0].x + 1.0)
    }
}

/// pandas' header for columns with no names is `0,1,2`.
fn numbers_the_columns(first: &[String], mut others: impl Iterator<Item = Vec<String>>) -> bool {
    // Two columns often start with the point (0, 1). pandas gives every other row decimals.
    first.iter().zip(0..).all(|(cell, ix)| *cell == ix.to_string())
        && others.all(|row| row.len() > 2 || row.iter().all(|cell| cell.contains('.')))
}

/// Whether the cells are the counts of the rows below and of their columns, or the sides of a grid.
fn states_the_size(first: &[String], rows: usize, dims: usize) -> bool {
    let counts: Option<Vec<usize>> = first.iter().map(|cell| cell.parse().ok()).collect();
    let Some(counts @ &[a, b, ..]) = counts.as_deref() else { return false };
    let is_shape =
        |down, across| down == rows && rows > 1 && (dims..=counts.len()).contains(&across);
    let is_grid = |sides: &[usize]| {
        a.min(b) > 1 && sides.iter().copied().fold(1, usize::saturating_mul) == rows
    };
    is_shape(a, b) || is_shape(b, a) || is_grid(&counts[..2]) || is_grid(counts)
}

/// Whether no cell has a decimal mark, and some column could hold the digits after one.
fn may_have_decimal_commas(text: &str, layout: &Layout) -> bool {
    let joins = |bytes: &[u8]| matches!(bytes, [b'0'..=b'9', b',', b'0'..=b'9']);
    let is_fraction = |cell: &String| cell != "0" && !cell.starts_with('-');
    let mut rows = layout.rows(text).peekable();
    rows.peek().is_some_and(|(span, _)| text.as_bytes()[span.start..span.end].windows(3).any(joins))
        && rows.all(|(_, cells)| cells.iter().all(|cell| is_whole(cell)))
        && (1..layout.width).any(|column| {
            layout.rows(text).all(|(_, cells)| cells.get(column).is_none_or(is_fraction))
        })
}

fn is_whole(cell: &str) -> bool {
    starts_as_number(cell) && !cell.contains(['.', ','])
}
