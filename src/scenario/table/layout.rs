//! Finds a table's separator, its header and its first row.

use super::cells::{cells, complex, is_comment, number, records};
use super::columns::{Choice, Columns, Request, Role};
use crate::error::{Fault, Span};

/// In the order in which they win when a line holds several. A comma may be a decimal one.
const SEPARATORS: [u8; 5] = [b'\t', b';', b'|', b',', b' '];

/// Where the numbers are.
pub(super) struct Layout {
    pub separator: u8,
    /// The byte at which the rows of numbers start.
    pub start: usize,
    pub columns: Columns,
    /// How many cells a row may have.
    pub width: usize,
}

/// One line, cut into cells at each of the separators.
type Splits = [(u8, Vec<String>); SEPARATORS.len()];

fn splits(line: &str) -> Splits {
    SEPARATORS.map(|separator| {
        let record = records(line, 0, separator).next().unwrap_or_default().1;
        let mut found: Vec<String> = Vec::new();
        for cell in cells(&record, separator).into_iter().map(str::to_lowercase) {
            // Where spaces separate, a unit in brackets belongs to the name before it.
            match found
                .last_mut()
                .filter(|_| separator == b' ' && cell.starts_with(['[', '(']) && !is_number(&cell))
            {
                Some(name) => *name += &format!(" {cell}"),
                None => found.push(cell),
            }
        }
        (separator, found)
    })
}

fn is_number(cell: &str) -> bool {
    number(cell).is_some() || complex(cell).is_some()
}

impl Layout {
    /// Looks for a header that names the axes, or else for the first row of numbers. What comes
    /// before is titles and comments.
    pub fn find(text: &str, request: &Request) -> Result<Self, Fault> {
        let mut start = 0;
        // Columns that go by number need no names, so any line above the rows is a title.
        let by_number = request
            .mapped
            .iter()
            .any(|mapped| matches!(mapped, (Role::Axis(_), Choice::Number(_))));
        // The last line that is more than a title, and the last comment that names the axes.
        let (mut unnamed, mut comment): (Option<Span>, Option<Splits>) = (None, None);
        for line in text.split_inclusive(['\n', '\r']) {
            let span = Span { start, end: start + line.trim_end().len() };
            let located = |message: String| Fault::new(span, message);
            start += line.len();
            if is_comment(line.trim_start()) {
                // NumPy and COMSOL write their headers as comments.
                let names = line.trim_start().trim_start_matches(['#', '%']);
                let names = splits(names.split_once(':').map_or(names, |(_label, names)| names));
                let has_axes =
                    |(_, cells): &(u8, Vec<String>)| request.by_header(cells) != Ok(None);
                comment = if names.iter().any(has_axes) { Some(names) } else { comment };
                continue;
            }
            let splits = splits(line);
            let numbers = |cells: &[String]| cells.iter().filter(|cell| is_number(cell)).count();
            let is_first_row = |(_, cells): &&(u8, Vec<String>)| match by_number {
                true => request.mapped.iter().all(|mapped| match mapped {
                    (Role::Axis(_), Choice::Number(column)) => {
                        cells.get(*column).is_some_and(|cell| is_number(cell))
                    }
                    _ => true,
                }),
                false => cells.len() >= 2 && numbers(&cells[..2]) == 2,
            };
            let first_row = splits.iter().find(is_first_row);
            let all_numbered = by_number
                && request
                    .mapped
                    .iter()
                    .all(|mapped| matches!(mapped.1, Choice::Number(_)) && mapped.0 != Role::Phase);
            for (separator, cells) in splits.iter().filter(|_| !all_numbered) {
                if let Some(columns) = request.by_header(cells).map_err(located)? {
                    return Ok(Self { separator: *separator, start, columns, width: cells.len() });
                }
            }
            if let Some((separator, cells)) = first_row {
                if let Some(span) = unnamed {
                    let message = "this is neither a row of numbers nor a header that names the columns x and y";
                    return Err(Fault::new(span, message)
                        .help("start a title with `#`; map other names with `columns: {\"x\": \"...\", ...}`"));
                }
                let width = cells.len();
                let named = comment.iter().flatten().filter(|(_, names)| names.len() == width);
                let named = named
                    .filter(|_| !all_numbered)
                    .find_map(|(_, names)| request.by_header(names).transpose());
                let columns =
                    named.unwrap_or_else(|| request.by_position(width)).map_err(located)?;
                return Ok(Self { separator: *separator, start: span.start, columns, width });
            }
            // A row with a slip in it must not pass for a title.
            let is_row = |(separator, cells): &(u8, Vec<String>)| {
                (!by_number && *separator != b' ' && cells.len() >= 2)
                    || (numbers(cells) > 0 && 2 * numbers(cells) >= cells.len())
            };
            let is_header = |(separator, cells): &(u8, Vec<String>)| {
                *separator != b' ' && cells.len() >= 2 && numbers(cells) == 0
            };
            unnamed = unnamed.filter(|_| !(by_number && splits.iter().any(is_header)));
            unnamed = splits.iter().any(is_row).then_some(span).or(unnamed);
        }
        Err(Fault::new(
            unnamed.unwrap_or_default(),
            "found no header with the columns x and y, and no rows of numbers",
        ))
    }

    fn cells<'a>(&self, cells: &[&'a str]) -> impl Iterator<Item = (Role, &'a str)> {
        self.columns
            .iter()
            .map(|&(role, column)| (role, cells.get(column).copied().unwrap_or_default()))
    }

    /// In a first column of labels, `#1` may be a label.
    pub fn is_comment(&self, cells: &[&str]) -> Result<bool, &'static str> {
        match is_comment(cells[0]) {
            true if self.cells(cells).all(|(_, cell)| is_number(cell)) => Err(
                "this starts like a comment but holds a row; remove the row, or its first character",
            ),
            starts_so => Ok(starts_so),
        }
    }

    /// Whether a line under the header gives the columns' units, such as `mm, mm, Pa`.
    pub fn is_units(&self, cells: &[&str]) -> Result<bool, &'static str> {
        let is_word = |cell: &str| {
            cell.contains(char::is_alphabetic) && !is_number(cell) && !cell.starts_with('#')
        };
        let is_units = self
            .cells(cells)
            .all(|(role, cell)| is_word(cell) || (role >= Role::Value && !is_number(cell)));
        match self
            .cells(cells)
            .find(|(role, cell)| *role != Role::Decibels && cell.to_lowercase().contains("db"))
        {
            Some(_) if is_units => {
                Err("a unit of decibels belongs in the header, as in `magnitude [dB]`")
            }
            _ => Ok(is_units),
        }
    }
}
