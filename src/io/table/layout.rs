//! Finds the first row, the header and the separator of a table in text, and reads its rows.

use super::cells::{DecimalMark, Row, is_comment, rows, starts_as_number};
use super::columns::{Column, Request};
use super::line::{Line, lines};
use super::names::{Role, is_decibels, pattern};
use super::push_row;
use crate::error::{Checked, Fault, Span};
use crate::problem::{RowPlace, Table};

/// Lines above the first row, comments aside. It ends the search in a large file that has none.
const MOST_TITLES: usize = 10_000;

pub(super) struct Layout<'a> {
    pub text: &'a str,
    pub separator: u8,
    /// The byte at which the rows start.
    start: usize,
    columns: Vec<Column>,
    /// How many cells a row may have.
    pub width: usize,
    /// Whether nothing but their order says what the columns hold.
    pub is_positional: bool,
}

/// The lines down to the first row, and that row. It has numbers in the numbered columns, or else
/// in the first two. Under a header, any two numbers do.
fn preamble<'a>(text: &'a str, request: &Request) -> Checked<(Vec<Line<'a>>, Row)> {
    let needed = request.numbered().unwrap_or(vec![0, 1]);
    let (mut head, mut has_header, mut titles) = (Vec::new(), false, 0..MOST_TITLES);
    let packing = pattern!(r"(?i)\b(f|datapacking|zonetype) *= *(block|fe[a-z]{4})");
    for line in lines(text).take_while(|line| line.is_comment || titles.next().is_some()) {
        let is_header = !line.is_comment && !request.headers(&line).is_empty();
        if packing.is_match(line.text) && !line.is_comment {
            let message = "Tecplot's blocks and elements are no rows; save only points, as POINT";
            return Err(Fault::new(line.span, message));
        }
        let is_row = |row: &Row| row.numbers() > 1 && (has_header || row.has_numbers_in(&needed));
        let first = line.splits().map(|row| row.without_note(&needed)).find(is_row);
        let first = first.filter(|_| !line.is_comment && !is_header);
        has_header |= is_header;
        head.push(line);
        if let Some(first) = first {
            return Ok((head, first));
        }
    }
    let columns: Vec<_> = needed.iter().map(|index| format!("column {}", index + 1)).collect();
    let message =
        format!("found no header with x and y, and no rows with numbers in {}", columns.join(", "));
    if has_header { Ok((head, Row::default())) } else { Err(Fault::new(Span::default(), message)) }
}

/// The reading of a header that fits the `first` row, with that row's separator. It is the header's
/// own, unless only another gives a cell for each name and numbers for the coordinates.
fn fitting_header(mut headers: Vec<Row>, first: &Line, request: &Request) -> Row {
    let fitting = headers.iter().find_map(|names| {
        let (axes, width) = (request.axes(&names.cells), names.cells.len());
        let others = first
            .splits()
            .map(|row| row.without_note(&[width - 1]))
            .filter(|row| row.cells.len() == width);
        let own = first.row(names.separator).without_note(&axes);
        let row = [own].into_iter().chain(others).find(|row| row.has_numbers_in(&axes))?;
        Some(Row { separator: row.separator, ..names.clone() })
    });
    fitting.unwrap_or_else(|| headers.swap_remove(0))
}

/// The names of a table with no header. Unless its columns are numbered, the lines `above` its
/// `first` row must be mere titles.
fn implied_header(above: &[Line], first: Row, request: &Request) -> Checked<Row> {
    let width = first.cells.len();
    let is_unclear = |line: &&Line| {
        let counts = !request.is_mapped() || !line.is_comment;
        counts && (line.may_name_columns(&first) || line.is_row(&first, &[0, 1]))
    };
    if let Some(line) = above.iter().rfind(is_unclear).filter(|_| request.numbered().is_none()) {
        return Err(Fault::new(line.span, "this is neither a row of numbers nor a header that names each column, with x and y among them")
            .help("start a title with `#`; map other names with `columns: {\"x\": \"...\", ...}`"));
    }
    let cells = request.implied_names(width).map_err(|cause| Fault::new(first.span, cause))?;
    Ok(Row { cells, ..first })
}

impl<'a> Layout<'a> {
    /// The header is the last line above the first row that gives x and y. If there is none, it is
    /// such a comment with a name for each cell.
    pub fn find(text: &'a str, request: &Request) -> Checked<Self> {
        let (head, first) = preamble(text, request)?;
        let (width, last) = (first.cells.len(), head.len() - 1);
        let headers = head.iter().enumerate().filter_map(|(ix, line)| {
            let mut headers = request.headers(line);
            headers.retain(|names| !line.is_comment || names.cells.len() == width);
            (!headers.is_empty()).then(|| (ix, fitting_header(headers, &head[last], request)))
        });
        let header = headers.max_by_key(|&(ix, _)| !head[ix].is_comment);
        let has_header = header.is_some();
        let (mut names, below) = match header {
            Some((ix, names)) => (names, &head[ix + 1..]),
            None => (implied_header(&head[..last], first, request)?, &head[..last]),
        };
        let (separator, width) = (names.separator, names.cells.len());
        let axes = request.axes(&names.cells);
        // No row may pass for a title. Under a header, the first line with a number starts the
        // rows; otherwise those with a slip do that lie just above the first sound one.
        let is_row = |line: &Line| line.is_row(&names, &axes);
        let has_number = |line: &Line| !line.is_comment && line.row(separator).numbers() > 0;
        let is_title = |line: &&Line| !has_header || !(is_row(line) || has_number(line));
        let titles = &below[..below.iter().take_while(is_title).count()];
        let title = titles.iter().rfind(|line| !line.is_comment && !is_row(line));
        let start = title.map_or(if has_header { names.span.end } else { 0 }, |line| line.span.end);
        for line in titles {
            // A title with a cell for each column may give units, as may any under the header.
            let mut readings = line.splits().chain(line.names()).map(|row| row.cells);
            let labels = match readings.find(|cells| cells.len() == width) {
                Some(cells) => cells,
                None if !has_header || line.is_comment => continue,
                None if separator != b' ' => line.row(separator).cells,
                // Between spaces a missing unit moves the others, so dB may be any column's.
                None => vec![if is_decibels(line.text) { "dB" } else { "" }.into(); width],
            };
            for (name, label) in names.cells.iter_mut().zip(labels) {
                *name += &format!("\n{label}");
            }
        }
        let columns =
            request.columns(&names.cells).map_err(|cause| Fault::new(names.span, cause))?;
        let is_positional = !has_header && !request.is_mapped();
        let mut layout = Self { text, separator, start, columns, width, is_positional };
        if layout.has_row_names() {
            layout.width += 1;
            layout.columns.iter_mut().for_each(|column| column.index += 1);
        }
        Ok(layout)
    }

    /// R's `write.table` starts each row with a name, for which the header has no cell. The spare
    /// cell could also be a last column with no name, or come from a decimal comma. So a name is
    /// in quotes, or else is a word or the row's number where the header has a quantity.
    fn has_row_names(&self) -> bool {
        let is_first_read = self.columns.iter().any(|column| column.index == 0);
        let may_count = self.rows().nth(1).is_some()
            && (self.separator != b',' || self.text[self.start..].contains('.'));
        self.rows().zip(1..).all(|(Row { span, cells, .. }, count)| {
            // Other programs quote every cell.
            let line = &self.text[span.start..span.end];
            let is_quoted = line.starts_with('"') && line.matches('"').count() < 2 * cells.len();
            let is_name = match cells[0].parse::<usize>() {
                Ok(number) => is_quoted || (is_first_read && may_count && number == count),
                Err(_) => !starts_as_number(&cells[0]) && (is_quoted || is_first_read),
            };
            is_name && cells.len() == self.width + 1
        })
    }

    /// The rows, unchecked and without their notes. A comment is one if it holds a row's numbers,
    /// or a stray quote makes it hide one.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let indices: Vec<usize> = self.columns.iter().map(|column| column.index).collect();
        rows(self.text, self.start, self.separator).filter_map(move |row| {
            let row = row.without_note(&indices);
            let hides_a_row = || row.has_numbers_in(&indices) || row.swallows_a_row();
            (!is_comment(row.cells.first()?) || hides_a_row()).then_some(row)
        })
    }

    pub fn read(&self) -> Checked<Table> {
        let (mut table, mut mark, width) = (Table::default(), DecimalMark::default(), self.width);
        let values = self.columns.iter().find(|column| column.role == Role::Value);
        for row in self.rows() {
            let cells = row.cells.len();
            let outcome = if row.swallows_a_row() {
                Err("a quote opens in this row and does not close in it".into())
            } else if is_comment(row.cell(0)) {
                Err("this starts like a comment but holds a row; remove it, or that mark".into())
            } else if cells > width || (cells < width && self.separator == b' ') {
                Err(format!(
                    "this row has {cells} cells, but the table has {width} columns; with decimal commas, empty cells or spaces in names, separate the cells by `;` or a tab"
                ))
            } else {
                // Even `1+0i` makes the values complex.
                let value = values.map_or("", |column| row.cell(column.index));
                table.complex |= value.contains(['i', 'j', 'I', 'J']);
                let cell = |index| mark.read(&row, index);
                push_row(&mut table, RowPlace::Text(row.span), &self.columns, cell)
            };
            outcome.map_err(|message| Fault::new(row.span, message))?;
        }
        mark.finish().map(|()| table)
    }
}
