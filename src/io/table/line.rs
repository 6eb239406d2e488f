//! A line at the top of a table, where the separator is not yet known.

use super::cells::{Row, is_comment, number, rows, starts_as_number};
use super::names::pattern;
use crate::error::Span;

/// In the order in which they win when a line holds several. A comma may be a decimal one.
const SEPARATORS: [u8; 5] = [b'\t', b';', b'|', b',', b' '];

pub(super) struct Line<'a> {
    pub span: Span,
    pub is_comment: bool,
    /// Without the mark of a comment.
    pub text: &'a str,
}

/// The lines that have cells. Tecplot's names and its zone may take several, as may a quoted cell.
pub(super) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let line = pattern!(
        r#"(?imx) ^\ *variables\ *=.* (\n\ *"[^"\n]*"[\ ,]*$)*
        | ^\ *zone\s+\w+\ *=.* (\n\ *[\w\ .]+=.*)*
        | ^[\#%].*
        | ^( (^|[\t;|,\ ]) "[^"\n]*(\n[^"\n]*){0,8}" (?-u:\B) | . )+"#
    );
    let has_cells = |line: &&str| line.contains(|c: char| !c.is_whitespace() && !",;|".contains(c));
    line.find_iter(text).map(|line| line.as_str()).filter(has_cells).map(|line| {
        let is_comment = is_comment(line.trim_start());
        let rest = if is_comment { line.trim_start().trim_start_matches(['#', '%']) } else { line };
        Line { span: Span::of(line, text), is_comment, text: rest }
    })
}

impl Line<'_> {
    /// Tecplot's zone has no cells, so that `I= 3 J= 3` cannot pass for a row.
    pub fn row(&self, separator: u8) -> Row {
        let text = pattern!(r"(?is)^ *zone\s+\w+ *=.*").replace(self.text, "");
        Row { span: self.span, separator, ..rows(&text, 0, separator).next().unwrap_or_default() }
    }

    /// The line as a row, for each separator that it has.
    pub fn splits(&self) -> impl Iterator<Item = Row> {
        let present = |&mark: &u8| mark == b' ' || self.text.contains(mark as char);
        SEPARATORS.into_iter().filter(present).map(|separator| self.row(separator))
    }

    /// The ways to read it as a header, without Tecplot's keyword or a comment's `label:`.
    pub fn names(&self) -> Vec<Row> {
        let text = pattern!(r"(?i)^ *variables *=").replace(self.text, "").replace('\n', " ");
        // Ansys names a quantity, not its columns.
        let text = pattern!(r#"Complex data ".*""#).replace(&text, "re, im");
        let text = pattern!(r#" *Scalar data "(.*)""#).replace(&text, r#""scalar data $1""#);
        let labelled = text.split_once(':').filter(|_| self.is_comment).map(|(_, names)| names);
        let readings = [&*text].into_iter().chain(labelled);
        let splits = readings.flat_map(|text| Line { text, ..*self }.splits().collect::<Vec<_>>());
        splits.map(with_suffixes).collect()
    }

    /// Whether it is a row under these names, if only one with a slip: every coordinate is a number
    /// or a gap, or one is, and so are most cells or half of a full row.
    pub fn is_row(&self, names: &Row, axes: &[usize]) -> bool {
        let Row { cells, .. } = self.row(names.separator).without_note(axes);
        let is_gap = pattern!(r"(?i)^(|#.*|n/?a|nan|null|none|missing)$");
        let is_data = |cell: &&String| starts_as_number(cell) || is_gap.is_match(cell);
        let found = axes.iter().filter_map(|&index| cells.get(index)).filter(is_data).count();
        let (data, is_full) =
            (cells.iter().filter(is_data).count(), cells.len() == names.cells.len());
        let is_mostly = 2 * data + usize::from(is_full) > cells.len();
        !self.is_comment && found > 0 && (found == axes.len() || is_mostly)
    }

    /// Whether it could be a header with other names: it has several cells, or names such as `px`
    /// and `py` side by side.
    pub fn may_name_columns(&self, first: &Row) -> bool {
        let twins = |a: &str, b: &str| a.contains('x') && a.replacen('x', "y", 1) == b;
        self.names().into_iter().any(|Row { cells, separator, .. }| {
            let cells: Vec<_> = cells.iter().map(|cell| cell.to_lowercase()).collect();
            let is_aligned = separator == first.separator && cells.len() == first.cells.len();
            let is_cut = is_aligned || (separator != b' ' && cells.len() > 1);
            (is_cut && !self.is_comment)
                || cells.windows(2).any(|ab| twins(&ab[0], &ab[1]) || twins(&ab[1], &ab[0]))
        })
    }
}

/// Between spaces, a unit in brackets and COMSOL's `@ t=0` belong to the name before.
fn with_suffixes(mut row: Row) -> Row {
    let mut is_open = false;
    row.cells.dedup_by(|cell, name| {
        let is_note = cell.starts_with(['[', '(', '@']) && number(cell).is_none();
        let is_suffix = row.separator == b' ' && (is_open || is_note || cell.contains('='));
        is_open = (is_open || cell.contains(['[', '('])) && !cell.contains([']', ')']);
        is_suffix.then(|| *name += &format!(" {cell}")).is_some()
    });
    row
}
