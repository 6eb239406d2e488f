//! A line at the top of a table, where the separator is not yet known.

use super::cells::{
    cells, drop_note, first_record, is_comment, is_number, numbers, starts_as_number,
};
use super::columns::{Columns, Request};
use crate::error::Span;

/// In the order in which they win when a line holds several. A comma may be a decimal one.
const SEPARATORS: [u8; 5] = [b'\t', b';', b'|', b',', b' '];
/// How many line ends the quoted cells of a header may hold.
const MOST_BREAKS: usize = 64;

/// A separator, and the cells that it gives, in lower case.
pub(super) type Split = (u8, Vec<String>);

/// One line, cut into cells at each of the separators.
#[derive(Clone)]
pub(super) struct Line<'a> {
    pub span: Span,
    /// Where the next line starts.
    pub end: usize,
    pub is_comment: bool,
    pub splits: Vec<Split>,
    /// All that follows it.
    rest: &'a str,
}

impl<'a> Line<'a> {
    /// The line of `text` that starts at this byte, if any does.
    pub fn at(text: &'a str, start: usize) -> Option<Self> {
        let line = text[start..].split_inclusive(['\n', '\r']).next()?;
        Some(Self::new(text, start, start + line.len()))
    }

    fn new(text: &'a str, start: usize, end: usize) -> Self {
        let line = &text[start..end];
        let is_comment = is_comment(line.trim_start());
        // NumPy and COMSOL write their headers as comments, which may have a label before a colon.
        let readings = if is_comment {
            let names = line.trim_start().trim_start_matches(['#', '%']);
            [Some(names), names.split_once(':').map(|(_label, names)| names)]
        } else {
            [Some(line), None]
        };
        let splits = readings
            .into_iter()
            .flatten()
            .flat_map(|line| SEPARATORS.map(|separator| split(line, separator)));
        Self {
            span: Span { start, end: start + line.trim_end().len() },
            end,
            is_comment,
            splits: splits.collect(),
            rest: &text[end..],
        }
    }

    /// If it leaves a quote open, the line up to where that closes. That is before any row.
    pub fn with_wrapped_cells(&self, text: &'a str) -> Option<Self> {
        let (start, mut end) = (self.span.start, self.end);
        let is_open = |end: usize| text[start..end].matches('"').count() % 2 == 1;
        for _ in 0..MOST_BREAKS {
            if self.is_comment || !is_open(end) {
                return (end > self.end).then(|| Self::new(text, start, end));
            }
            end = Self::at(text, end).filter(|next| !next.has_numbers())?.end;
        }
        None
    }

    /// The columns to read, if this split of it is a header.
    pub fn columns(
        &self,
        (separator, names): &Split,
        request: &Request,
    ) -> Result<Option<Columns>, String> {
        let below = self.rest.split(['\n', '\r']).find(|line| !line.trim().is_empty());
        let below = below.unwrap_or_default().trim_start_matches(['#', '%']).to_lowercase();
        let record = first_record(&below, *separator);
        let units = cells(&record, *separator);
        // Between spaces, a unit that is left out moves the others.
        let is_aligned = *separator != b' ' || units.len() == names.len();
        request.by_header(names, if is_aligned { &units } else { &[] })
    }

    pub fn any(&self, test: impl Fn(u8, &[String]) -> bool) -> bool {
        self.splits.iter().any(|(separator, cells)| test(*separator, cells))
    }

    /// Whether it has enough numbers for a point.
    pub fn has_numbers(&self) -> bool {
        self.any(|_, cells| numbers(cells) >= 2)
    }

    /// Whether it has names such as `px` and `py` side by side.
    pub fn has_axes_of_any_name(&self) -> bool {
        let twins = |a: &String, b: &String| a.contains('x') && a.replacen('x', "y", 1) == *b;
        self.any(|_, cells| {
            cells.windows(2).any(|pair| twins(&pair[0], &pair[1]) || twins(&pair[1], &pair[0]))
        })
    }

    /// Whether it is more than a title. A row with a slip in it must not pass for one.
    pub fn is_row(&self, by_number: bool) -> bool {
        self.any(|separator, cells| {
            (!by_number && separator != b' ' && cells.len() >= 2)
                || (numbers(cells) > 0 && 2 * numbers(cells) >= cells.len())
                || (cells.len() >= 2 && cells.iter().all(|cell| starts_as_number(cell)))
        })
    }
}

fn split(line: &str, separator: u8) -> Split {
    let record = first_record(line, separator);
    let mut cells = cells(&record, separator);
    let mut numeric =
        (0..cells.len()).filter(|&ix| starts_as_number(cells[ix].trim_start_matches('(')));
    if let Some(second) = numeric.nth(1) {
        drop_note(&mut cells, second);
    }
    let mut found: Vec<String> = Vec::new();
    for cell in cells {
        let cell = cell.lines().collect::<Vec<_>>().join(" ").to_lowercase();
        // Where spaces separate, a unit in brackets and COMSOL's `@ t=0` belong to the name before.
        let is_suffix =
            (cell.starts_with(['[', '(', '@']) && !is_number(&cell)) || cell.contains('=');
        match found.last_mut().filter(|_| separator == b' ' && is_suffix) {
            Some(name) => *name += &format!(" {cell}"),
            None => found.push(cell),
        }
    }
    (separator, found)
}
