//! Refuses a table with no header whose numbers could be other than rows of x, y and u.

use super::cells::Row;
use super::layout::Layout;
use crate::error::{Checked, Fault};
use crate::problem::Table;

/// For a table that was read by the order of its columns.
pub(super) fn check(layout: &Layout, table: &Table, dims: usize) -> Checked<()> {
    let rows = || layout.rows();
    let is_whole = |row: Row| row.cells.iter().all(|cell| cell.parse::<i128>().is_ok());
    let first = rows().next().unwrap_or_default();
    let counts: Vec<usize> = first.cells.iter().map_while(|cell| cell.parse().ok()).collect();
    let count = (table.points.len() + table.skipped).saturating_sub(1);
    // Two columns often start with the point (0, 1). pandas gives every other row decimals.
    let has_decimals = |row: Row| row.cells.iter().all(|cell| cell.contains('.'));
    let is_fraction = |cell: &str| cell != "0" && !cell.starts_with('-');
    let cause = if count > 0
        && counts.iter().copied().eq(0..layout.width)
        && (layout.width > 2 || rows().skip(1).all(has_decimals))
    {
        Some("this row may be the numbers of the columns")
    } else if counts.len() == layout.width
        && gives_shape(&counts, count, dims)
        && !rows().all(is_whole)
    {
        Some("this row may be the size of the table")
    } else if layout.separator == b','
        && has_spare(table, layout.width - dims)
        && !layout.text[first.span.start..first.span.end].contains(", ")
        && rows().all(is_whole)
        && (1..layout.width).any(|ix| rows().all(|row| is_fraction(row.cell(ix))))
    {
        Some("some of its commas may be decimal ones")
    } else {
        ambiguity(table, layout.width - dims)
    };
    cause.map_or(Ok(()), |cause| Err(Fault::new(first.span, message(cause))))
}

pub(super) fn message(cause: &str) -> String {
    format!("the table has no header, and {cause}; add a header, or give `columns`")
}

/// Why a spare column may be an index or a z, so that the others are not what their order says.
/// The table has `beyond` more columns than coordinates.
pub(super) fn ambiguity(table: &Table, beyond: usize) -> Option<&'static str> {
    let Table { points, values, .. } = table;
    if !has_spare(table, beyond) || points.len() < 3 {
        None
    } else if [0.0, 1.0].contains(&points[0].x) && points.is_sorted_by(|a, b| a.x + 1.0 == b.x) {
        Some("its first column counts the rows")
    } else {
        let is_constant = !values.is_empty() && values.iter().all(|u| u.re == values[0].re);
        is_constant.then_some("the column after the coordinates is constant")
    }
}

fn has_spare(table: &Table, beyond: usize) -> bool {
    beyond > usize::from(!table.values.is_empty())
}

/// Whether these are the counts of the rows below and of their columns, or the sides of a grid.
fn gives_shape(counts: &[usize], rows: usize, dims: usize) -> bool {
    let &[a, b, ..] = counts else { return false };
    let is_shape =
        |down, across| down == rows && rows > 1 && (dims..=counts.len()).contains(&across);
    let is_grid = |sides: &[usize]| sides.iter().copied().fold(1, usize::saturating_mul) == rows;
    is_shape(a, b) || is_shape(b, a) || (a.min(b) > 1 && (is_grid(&counts[..2]) || is_grid(counts)))
}
