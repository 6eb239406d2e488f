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
    /// Whether nothing but their order says what the columns hold.
    pub is_guessed: bool,
}

/// One line, cut into cells at each of the separators.
#[derive(Clone)]
struct Line {
    span: Span,
    /// Where the next line starts.
    end: usize,
    splits: Vec<(u8, Vec<String>)>,
}

fn split(line: &str, separator: u8) -> (u8, Vec<String>) {
    let record = records(line, 0, separator).next().unwrap_or_default().1;
    let mut found: Vec<String> = Vec::new();
    for cell in cells(&record, separator).into_iter().map(str::to_lowercase) {
        // Where spaces separate, a unit in brackets and COMSOL's `@ t=0` belong to the name before.
        let is_note =
            (cell.starts_with(['[', '(', '@']) && !is_number(&cell)) || cell.contains('=');
        match found.last_mut().filter(|_| separator == b' ' && is_note) {
            Some(name) => *name += &format!(" {cell}"),
            None => found.push(cell),
        }
    }
    (separator, found)
}

fn is_number(cell: &str) -> bool {
    number(cell).is_some() || complex(cell).is_some()
}

fn numbers(cells: &[String]) -> usize {
    cells.iter().filter(|cell| is_number(cell)).count()
}

fn starts_as_number(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '\u{2212}', '.']).starts_with(|c: char| c.is_ascii_digit())
}

impl Line {
    fn new(text: &str, start: usize) -> Self {
        // NumPy and COMSOL write their headers as comments, which may have a label before a colon.
        let readings = match text.trim_start() {
            comment if is_comment(comment) => {
                let names = comment.trim_start_matches(['#', '%']);
                [Some(names), names.split_once(':').map(|(_label, names)| names)]
            }
            _ => [Some(text), None],
        };
        let splits = readings
            .into_iter()
            .flatten()
            .flat_map(|text| SEPARATORS.map(|separator| split(text, separator)));
        Self {
            span: Span { start, end: start + text.trim_end().len() },
            end: start + text.len(),
            splits: splits.collect(),
        }
    }

    fn any(&self, test: impl Fn(u8, &[String]) -> bool) -> bool {
        self.splits.iter().any(|(separator, cells)| test(*separator, cells))
    }

    /// Whether it has names such as `px` and `py` side by side.
    fn has_axes_of_any_name(&self) -> bool {
        let twins = |a: &String, b: &String| a.contains('x') && a.replacen('x', "y", 1) == *b;
        self.any(|_, cells| {
            cells.windows(2).any(|pair| twins(&pair[0], &pair[1]) || twins(&pair[1], &pair[0]))
        })
    }

    /// Whether it is more than a title. A row with a slip in it must not pass for one.
    fn is_row(&self, by_number: bool) -> bool {
        self.any(|separator, cells| {
            (!by_number && separator != b' ' && cells.len() >= 2)
                || (numbers(cells) > 0 && 2 * numbers(cells) >= cells.len())
                || (cells.len() >= 2 && cells.iter().all(|cell| starts_as_number(cell)))
        })
    }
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
        let is_header =
            |line: &Line| needs_names && line.any(|_, cells| request.by_header(cells) != Ok(None));
        let is_first_row = |cells: &[String]| match by_number {
            true => {
                numbered_axes().all(|column| cells.get(column).is_some_and(|cell| is_number(cell)))
            }
            false => cells.len() >= 2 && numbers(&cells[..2]) == 2,
        };

        // The last lines that are a header, more than a title, and possibly the columns' names.
        let (mut header, mut unnamed, mut names) = (None::<Line>, None, None::<Line>);
        let mut start = 0;
        for text in text.split_inclusive(['\n', '\r']) {
            let line = Line::new(text, start);
            start = line.end;
            if needs_names && (is_header(&line) || line.has_axes_of_any_name()) {
                names = Some(line.clone());
            }
            if is_comment(text.trim_start()) {
                continue;
            } else if is_header(&line) {
                header = Some(line);
            } else if let Some(header) = &header {
                if line.any(|_, cells| numbers(cells) >= 2) {
                    return Self::under(header, Some(&line), request);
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
        for (separator, cells) in &header.splits {
            match request.by_header(cells) {
                Ok(columns) => {
                    readings.extend(columns.map(|columns| (*separator, cells.len(), columns)))
                }
                Err(message) if readings.is_empty() => {
                    return Err(Fault::new(header.span, message));
                }
                Err(_) => {}
            }
        }
        let fitting = |same: bool| {
            let pairs = readings.iter().flat_map(|reading| {
                row.iter().flat_map(|row| &row.splits).map(move |split| (reading, split))
            });
            let mut pairs =
                pairs.filter(
                    |((own, width, _), (separator, cells))| {
                        if same { own == separator } else { *width == cells.len() }
                    },
                );
            let found = pairs.find(|((.., columns), (_, cells))| {
                columns.iter().all(|column| cells.get(column.1).is_some_and(|cell| is_number(cell)))
            });
            found.map(|((_, width, columns), (separator, _))| (*separator, *width, columns.clone()))
        };
        let (separator, width, columns) =
            fitting(true).or_else(|| fitting(false)).unwrap_or_else(|| readings[0].clone());
        Ok(Self { separator, start: header.end, columns, width, is_guessed: false })
    }

    /// For a table whose `names`, if it has any, are a comment or are not known ones.
    fn with_columns(
        self,
        names: Option<Line>,
        row: Span,
        request: &Request,
    ) -> Result<Self, Fault> {
        let fitting =
            names.iter().flat_map(|line| &line.splits).filter(|split| split.1.len() == self.width);
        let named = fitting.clone().find_map(|split| request.by_header(&split.1).transpose());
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
        let is_units = self
            .cells(cells)
            .all(|(role, cell)| is_unit(cell) || (role >= Role::Value && !is_number(cell)));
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

fn no_header(span: Span) -> Fault {
    Fault::new(span, "this is neither a row of numbers nor a header that names each column, with x and y among them")
        .help("start a title with `#`; map other names with `columns: {\"x\": \"...\", ...}`")
}
