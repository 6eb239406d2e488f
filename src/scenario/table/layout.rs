//! Finds a table's separator, its header and its first row.

use csv::StringRecord;

use super::cells::{cells, drop_note, is_comment, is_number, numbers, records, starts_as_number};
use super::columns::{Choice, Columns, Request, Role};
use super::line::Line;
use crate::error::{Fault, Span};

/// Where the numbers are.
#[derive(Clone)]
pub(super) struct Layout {
    pub separator: u8,
    /// The byte at which the rows of numbers start.
    pub start: usize,
    pub columns: Columns,
    /// How many cells a row may have.
    pub width: usize,
    /// Whether nothing but their order says what the columns hold.
    pub is_guessed: bool,
}

impl Layout {
    /// Looks for the first row of numbers, and the last header before it that names the axes. What
    /// comes before that is titles and comments.
    pub fn find(text: &str, request: &Request) -> Result<Self, Fault> {
        let numbered_axes = || {
            request.mapped.iter().filter_map(|mapped| match mapped {
                (Role::Axis(_), Choice::Number(column)) => Some(*column),
                _ => None,
            })
        };
        // Columns that go by number need no names, so any line above the rows is a title.
        let by_number = numbered_axes().next().is_some();
        let needs_names = !by_number
            || request
                .mapped
                .iter()
                .any(|mapped| matches!(mapped, (Role::Phase, _) | (_, Choice::Name(_))));
        let is_header = |line: &Line| {
            needs_names && line.any(|_, cells| request.by_header(cells, &[]) != Ok(None))
        };
        let is_first_row = |cells: &[String]| match by_number {
            true => {
                numbered_axes().all(|column| cells.get(column).is_some_and(|cell| is_number(cell)))
            }
            false => cells.len() >= 2 && numbers(&cells[..2]) == 2,
        };

        // The last lines that are a header, more than a title, and possibly the columns' names.
        let (mut header, mut unnamed, mut names) = (None::<Line>, None, None::<Line>);
        let mut start = 0;
        while let Some(line) = Line::at(text, start) {
            let line = line.with_wrapped_cells(text).filter(is_header).unwrap_or(line);
            start = line.end;
            if needs_names && (is_header(&line) || line.has_axes_of_any_name()) {
                names = Some(line.clone());
            }
            if line.is_comment {
                continue;
            } else if is_header(&line) {
                header = Some(line);
            } else if let Some(header) = &header {
                if line.has_numbers() {
                    return Ok(Self::under(header, Some(&line), request)?.past_row_names(text));
                }
            } else if let Some((separator, cells)) =
                line.splits.iter().find(|split| is_first_row(&split.1))
            {
                let layout = Self {
                    separator: *separator,
                    start: line.span.start,
                    columns: Vec::new(),
                    width: cells.len(),
                    is_guessed: false,
                };
                return unnamed.map_or_else(
                    || layout.with_columns(names, line.span, request),
                    |span| Err(no_header(span)),
                );
            } else if line.is_row(by_number) {
                unnamed = Some(line.span);
            } else if by_number
                && line.any(|separator, cells| {
                    separator != b' ' && cells.len() >= 2 && numbers(cells) == 0
                })
            {
                unnamed = None;
            }
        }
        let nothing = Fault::new(
            unnamed.unwrap_or_default(),
            "found no header with the columns x and y, and no rows of numbers",
        );
        header.map_or(Err(nothing), |header| Self::under(&header, None, request))
    }

    /// The rows have the header's separator, unless only another one fits the first `row`.
    fn under(header: &Line, row: Option<&Line>, request: &Request) -> Result<Self, Fault> {
        let mut readings = Vec::new();
        for split @ (separator, names) in &header.splits {
            match header.columns(split, request) {
                Ok(columns) => readings.extend(columns.map(|columns| Self {
                    separator: *separator,
                    start: header.end,
                    columns,
                    width: names.len(),
                    is_guessed: false,
                })),
                Err(message) if readings.is_empty() => {
                    return Err(Fault::new(header.span, message));
                }
                Err(_) => {}
            }
        }
        let splits = row.map_or(&[][..], |row| &row.splits);
        let mut fitting = readings.iter().flat_map(|reading| {
            let fits = splits.iter().filter(|(_, cells)| reading.has_numbers_in(cells));
            fits.map(move |(separator, cells)| (reading, *separator, cells.len()))
        });
        let (reading, separator) = (fitting.clone())
            .find(|&(reading, separator, _)| reading.separator == separator)
            .or_else(|| fitting.find(|&(reading, _, width)| reading.width == width))
            .map_or((&readings[0], readings[0].separator), |(reading, separator, _)| {
                (reading, separator)
            });
        Ok(Self { separator, ..reading.clone() })
    }

    /// R's `write.table` starts each row with a name, for which the header has no cell.
    fn past_row_names(mut self, text: &str) -> Self {
        if self.has_row_names(text) {
            self.width += 1;
            self.columns.iter_mut().for_each(|(_, column)| *column += 1);
        }
        self
    }

    /// The spare cell could also be a last column with no name, or come from a decimal comma. So
    /// a name is in quotes, or else is a word or the row's number where the header has a quantity.
    fn has_row_names(&self, text: &str) -> bool {
        let is_first_read = self.columns.iter().any(|&(_, column)| column == 0);
        let may_count = self.rows(text).nth(1).is_some()
            && (self.separator != b',' || text[self.start..].contains('.'));
        self.rows(text).zip(1..).all(|((span, cells), count)| {
            // Other programs quote every cell.
            let line = &text[span.start..span.end];
            let is_quoted = line.starts_with('"') && line.matches('"').count() < 2 * cells.len();
            let is_name = match cells[0].parse::<usize>() {
                Ok(number) => is_quoted || (is_first_read && may_count && number == count),
                Err(_) => !starts_as_number(&cells[0]) && (is_quoted || is_first_read),
            };
            is_name && cells.len() == self.width + 1
        })
    }

    /// For a table whose `names`, if it has any, are a comment or are not known ones.
    fn with_columns(
        self,
        names: Option<Line>,
        row: Span,
        request: &Request,
    ) -> Result<Self, Fault> {
        let named = names.as_ref().and_then(|line| {
            let mut fitting = line.splits.iter().filter(|(_, cells)| cells.len() == self.width);
            fitting.find_map(|split| line.columns(split, request).transpose())
        });
        let is_guessed = named.is_none() && request.mapped.is_empty();
        if let Some(line) = names.filter(|line| is_guessed && line.has_axes_of_any_name()) {
            return Err(no_header(line.span));
        }
        let columns = named.unwrap_or_else(|| request.by_position(self.width));
        Ok(Self {
            columns: columns.map_err(|message| Fault::new(row, message))?,
            is_guessed,
            ..self
        })
    }

    /// The cells of a row, without its note.
    pub fn cells<'a>(&self, record: &'a StringRecord) -> Vec<&'a str> {
        let mut cells = cells(record, self.separator);
        drop_note(&mut cells, self.columns.iter().map(|&(_, column)| column).max().unwrap_or(0));
        cells
    }

    /// The rows that are neither empty nor comments, unchecked.
    pub fn rows(&self, text: &str) -> impl Iterator<Item = (Span, Vec<String>)> {
        records(text, self.start, self.separator).filter_map(|(span, record)| {
            let cells = self.cells(&record);
            (!is_comment(cells.first()?))
                .then(|| (span, cells.into_iter().map(String::from).collect()))
        })
    }

    /// The cell of each column that is read.
    fn picked<'a>(&self, cells: &'a [impl AsRef<str>]) -> impl Iterator<Item = (Role, &'a str)> {
        self.columns
            .iter()
            .map(|&(role, column)| (role, cells.get(column).map_or("", AsRef::as_ref)))
    }

    fn has_numbers_in(&self, cells: &[impl AsRef<str>]) -> bool {
        self.picked(cells).all(|(_, cell)| is_number(cell))
    }

    /// Refuses a row whose cells do not line up with the columns.
    pub fn check_width(&self, cells: usize, row: Span) -> Result<(), Fault> {
        if cells == self.width || (cells < self.width && self.separator != b' ') {
            return Ok(());
        }
        let message =
            format!("this row has {cells} cells, but the table has {} columns", self.width);
        Err(Fault::new(row, message).help(
            "with decimal commas, empty cells or spaces in names, separate the cells by `;` or a tab",
        ))
    }

    /// In a first column of labels, `#1` may be a label.
    pub fn is_comment(&self, cells: &[&str]) -> Result<bool, &'static str> {
        match is_comment(cells[0]) {
            true if self.has_numbers_in(cells) => Err(
                "this starts like a comment but holds a row; remove the row, or its first character",
            ),
            starts_so => Ok(starts_so),
        }
    }

    /// Whether the line under the header gives the columns' units, such as `mm, mm, Pa`.
    pub fn is_units(&self, cells: &[&str]) -> Result<bool, &'static str> {
        const MISSING: [&str; 5] = ["na", "n/a", "null", "none", "missing"];
        let is_unit = |cell: &str| {
            (cell.contains(char::is_alphabetic) || ["-", "[-]", "(-)"].contains(&cell))
                && !(is_number(cell)
                    || starts_as_number(cell)
                    || cell.starts_with('#')
                    || MISSING.contains(&cell.to_lowercase().as_str()))
        };
        let mut units = self.picked(cells);
        if !units.all(|(role, cell)| is_unit(cell) || (role >= Role::Value && !is_number(cell))) {
            return Ok(false);
        }
        for (role, unit) in self.picked(cells) {
            let unit = unit.to_lowercase();
            if role != Role::Decibels && unit.contains("db") {
                return Err("a unit of decibels belongs in the header, as in `magnitude [dB]`");
            } else if let (Role::Degrees, Role::Radians) | (Role::Radians, Role::Degrees) =
                (role, Role::Phase.in_unit_of(&unit))
            {
                return Err("this gives the phase another unit than the name of its column does");
            }
        }
        Ok(true)
    }
}

fn no_header(span: Span) -> Fault {
    Fault::new(span, "this is neither a row of numbers nor a header that names each column, with x and y among them")
        .help("start a title with `#`; map other names with `columns: {\"x\": \"...\", ...}`")
}
