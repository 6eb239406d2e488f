//! Lines to cells, and cells to numbers.

use csv::{ReaderBuilder, StringRecord, Trim};
use num_complex::Complex64 as C;

use crate::error::{Fault, Span};

pub(super) fn records(
    text: &str,
    start: usize,
    separator: u8,
) -> impl Iterator<Item = (Span, StringRecord)> {
    let mut builder = ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .delimiter(separator)
        .buffer_capacity(1 << 10);
    // Reading cannot fail: the text is in memory and is UTF-8, and rows may differ in length.
    builder.from_reader(&text.as_bytes()[start..]).into_records().flatten().map(move |record| {
        let from =
            &text[start + record.position().map_or(0, |position| position.byte() as usize)..];
        let from = from.trim_start_matches(['\n', '\r']);
        let start = text.len() - from.len();
        (Span { start, end: start + from.find(['\n', '\r']).unwrap_or(from.len()) }, record)
    })
}

pub(super) fn first_record(line: &str, separator: u8) -> StringRecord {
    records(line, 0, separator).next().unwrap_or_default().1
}

/// A quoted note may have several lines. One that could be a row was swallowed by a stray quote.
pub(super) fn swallows_a_row(record: &StringRecord, separator: u8) -> bool {
    let is_row = |line: &str| {
        let cells = line.split(char::from(separator));
        cells.filter(|cell| cell.contains(|c: char| c.is_ascii_digit())).count() >= 2
    };
    record.iter().any(|cell| cell.split(['\n', '\r']).skip(1).any(is_row))
}

/// The cells up to the last that holds anything. A run of spaces and tabs is one separator.
pub(super) fn cells(record: &StringRecord, separator: u8) -> Vec<&str> {
    let pieces = record.iter().flat_map(|cell| cell.split(move |c| c == '\t' && separator == b' '));
    let trimmed = pieces.map(|cell| cell.trim_matches('"'));
    let mut cells: Vec<&str> =
        trimmed.filter(|cell| separator != b' ' || !cell.is_empty()).collect();
    drop_empty_end(&mut cells);
    cells
}

fn drop_empty_end(cells: &mut Vec<&str>) {
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
}

/// Cuts off a `# note` that follows the start of the cell number `last`. Its `#` stands alone, unlike
/// that of a label such as `#1`, or of the `1.#INF` that Windows prints.
pub(super) fn drop_note(cells: &mut Vec<&str>, last: usize) {
    let note = (last..cells.len()).find_map(|ix| {
        let mut marks = cells[ix].match_indices('#').map(|(at, _)| at);
        let at = marks.find(|&at| {
            let beside = [cells[ix][..at].chars().next_back(), cells[ix][at + 1..].chars().next()];
            (ix, at) != (last, 0) && beside.into_iter().flatten().all(char::is_whitespace)
        })?;
        Some((ix, at))
    });
    if let Some((ix, at)) = note {
        cells.truncate(ix + 1);
        cells[ix] = cells[ix][..at].trim_end();
        drop_empty_end(cells);
    }
}

/// A spreadsheet's error value starts with `#` too, and must not hide its row.
pub(super) fn is_comment(text: &str) -> bool {
    const ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
    text.starts_with(['#', '%']) && !ERRORS.iter().any(|error| text.starts_with(error))
}

pub(super) fn number(cell: &str) -> Option<f64> {
    cell.parse()
        .or_else(|_| {
            // Fortran writes 2.5D-01.
            cell.replace(',', ".").replace('\u{2212}', "-").replace(['d', 'D'], "e").parse()
        })
        .ok()
}

/// A number with an imaginary part, as MATLAB, NumPy and COMSOL write it: 1e-4+3e-4i, (1-2j).
pub(super) fn complex(cell: &str) -> Option<C> {
    let bare =
        cell.trim_matches(['(', ')']).replace(',', ".").replace('\u{2212}', "-").replace(' ', "");
    let bare = bare.replace("+-", "-").replace(['I', 'J'], "i");
    bare.strip_suffix(['i', 'j'])
        .filter(|rest| rest.ends_with(|c: char| c.is_ascii_digit() || c == '.'))?;
    bare.parse().ok()
}

pub(super) fn is_number(cell: &str) -> bool {
    number(cell).is_some() || complex(cell).is_some()
}

/// How many of the cells are numbers.
pub(super) fn numbers(cells: &[String]) -> usize {
    cells.iter().filter(|cell| is_number(cell)).count()
}

pub(super) fn starts_as_number(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '\u{2212}', '.']).starts_with(|c: char| c.is_ascii_digit())
}

/// What the table has shown of its decimal mark. A comma may also group thousands, and so may
/// a point between semicolons.
#[derive(Default)]
pub(super) struct DecimalStyle {
    mark: Option<char>,
    /// The first cell such as 1,234, and whether any cell cannot be read that way.
    doubtful: Option<(String, Span)>,
    settled: bool,
}

impl DecimalStyle {
    pub fn note(&mut self, cell: &str, row: Span, separator: u8) -> Result<(), String> {
        let Some(mark) = cell.chars().find(|c| matches!(c, '.' | ',')) else { return Ok(()) };
        let earlier = *self.mark.get_or_insert(mark);
        if earlier != mark {
            return Err(format!(
                "holds {cell:?}, but earlier numbers have `{earlier}` as their decimal mark; remove thousands separators"
            ));
        }
        let could_group =
            cell.trim_start_matches(['+', '-']).split_once(mark).is_some_and(|(head, tail)| {
                (1..=3).contains(&head.len())
                    && !head.starts_with('0')
                    && tail.len() == 3
                    && tail.bytes().all(|byte| byte.is_ascii_digit())
            });
        self.settled |= !could_group || (mark == '.' && separator != b';');
        self.doubtful.get_or_insert_with(|| (cell.into(), row));
        Ok(())
    }

    pub fn finish(self) -> Result<(), Fault> {
        let Some((cell, row)) = self.doubtful.filter(|_| !self.settled) else { return Ok(()) };
        Err(Fault::new(
            row,
            format!("{cell:?} may have a decimal mark, or one that groups thousands"),
        )
        .help("separate the cells by commas, with `.` as the decimal mark and no thousands separators"))
    }
}
