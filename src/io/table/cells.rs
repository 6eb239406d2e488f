//! Text to rows of cells, and cells to numbers.

use num_complex::Complex64 as C;

use crate::error::{Checked, Fault, Span};

/// The cells up to the last that holds anything. A run of spaces and tabs is one separator.
#[derive(Clone, Default)]
pub(super) struct Row {
    pub span: Span,
    pub separator: u8,
    pub cells: Vec<String>,
}

/// The rows of `text` from the byte `start` on.
pub(super) fn rows(text: &str, start: usize, separator: u8) -> impl Iterator<Item = Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator);
    // Reading cannot fail: the text is in memory and is UTF-8, and rows may differ in length.
    builder.from_reader(&text.as_bytes()[start..]).into_records().flatten().map(move |record| {
        let from = &text[start + record.position().map_or(0, |at| at.byte() as usize)..];
        let line = from.trim_start_matches('\n').lines().next().unwrap_or(from);
        let pieces = record.iter().flat_map(|cell| cell.split(|c| c == '\t' && separator == b' '));
        let cells = pieces.map(|cell| cell.trim().trim_matches('"'));
        let cells = cells.filter(|cell| separator != b' ' || !cell.is_empty());
        Row { span: Span::of(line, text), separator, cells: cells.map(String::from).collect() }
            .trimmed()
    })
}

impl Row {
    fn trimmed(mut self) -> Self {
        while self.cells.pop_if(|cell| cell.is_empty()).is_some() {}
        self
    }

    pub fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", String::as_str)
    }

    pub fn numbers(&self) -> usize {
        self.cells.iter().flat_map(|cell| number(cell)).count()
    }

    pub fn has_numbers_in(&self, indices: &[usize]) -> bool {
        indices.iter().all(|&index| number(self.cell(index)).is_some())
    }

    /// Cuts off a `# note` that follows the numbers in the cells `read`. Its `#` stands alone,
    /// unlike that of a label such as `#1`, or of the `1.#INF` that Windows prints.
    pub fn without_note(mut self, read: &[usize]) -> Self {
        let last = read.iter().copied().max().unwrap_or(0);
        for (ix, cell) in self.cells.iter_mut().enumerate().skip(last) {
            let alone = |word: &&str| *word == "#" && (ix > last || Span::of(word, cell).start > 0);
            if let Some(mark) = cell.split_whitespace().find(alone) {
                cell.truncate(cell[..Span::of(mark, cell).start].trim_end().len());
                self.cells.truncate(ix + 1);
                break;
            }
        }
        self.trimmed()
    }

    /// A quoted note may have several lines. One that could be a row was swallowed by a stray quote.
    pub fn swallows_a_row(&self) -> bool {
        let has_digit = |cell: &&str| cell.contains(|c: char| c.is_ascii_digit());
        let mut lines = self.cells.iter().flat_map(|cell| cell.lines().skip(1));
        lines.any(|line| line.split(char::from(self.separator)).filter(has_digit).count() >= 2)
    }
}

/// A spreadsheet's error value starts with `#` too, and must not hide its row.
pub(super) fn is_comment(text: &str) -> bool {
    const ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
    text.starts_with(['#', '%']) && !ERRORS.iter().any(|error| text.starts_with(error))
}

/// Reads also Fortran's `2.5D-01`, and `1e-4+3e-4i` and `(1-2j)` of MATLAB, COMSOL and NumPy.
pub(super) fn number(cell: &str) -> Option<C> {
    cell.parse::<f64>().map(C::from).ok().or_else(|| {
        let plain = cell.to_ascii_lowercase().replace(',', ".").replace('\u{2212}', "-");
        plain.replace('d', "e").parse::<f64>().map(C::from).ok().or_else(|| {
            let bare = plain.trim_matches(['(', ')']).replace(' ', "").replace("+-", "-");
            let factor = bare.strip_suffix(['i', 'j'])?;
            let is_whole = factor.ends_with(|c: char| c.is_ascii_digit() || ".n".contains(c));
            bare.parse().ok().filter(|_| is_whole)
        })
    })
}

pub(super) fn starts_as_number(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '\u{2212}', '.']).starts_with(|c: char| c.is_ascii_digit())
}

/// What the table has shown of its decimal mark. A comma may also group thousands, and so may
/// a point between semicolons.
#[derive(Default)]
pub(super) struct DecimalMark {
    /// The first that was seen, and its row.
    first: Option<(char, Span)>,
    /// Whether some cell has it where it cannot group thousands.
    is_sure: bool,
}

impl DecimalMark {
    /// The number in a cell of `row`, or what is wrong with it.
    pub fn read(&mut self, row: &Row, index: usize) -> Result<C, String> {
        let cell = row.cell(index);
        let number = number(cell).ok_or_else(|| match cell {
            "" => "has no value".into(),
            _ => format!("holds {cell:?}, which is not a number; start a row of notes with `#`"),
        })?;
        let Some(mark) = cell.chars().find(|c| matches!(c, '.' | ',')) else { return Ok(number) };
        let (earlier, _) = *self.first.get_or_insert((mark, row.span));
        if earlier != mark {
            return Err(format!(
                "holds {cell:?}, but earlier numbers have `{earlier}` as their decimal mark; remove thousands separators"
            ));
        }
        let (head, tail) = cell.trim_start_matches(['+', '-']).split_once(mark).unwrap_or_default();
        let could_group = matches!(head.as_bytes(), [b'1'..=b'9', rest @ ..] if rest.len() < 3)
            && matches!(tail.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9']);
        self.is_sure |= !could_group || (mark == '.' && row.separator != b';');
        Ok(number)
    }

    pub fn finish(self) -> Checked<()> {
        let Some((mark, row)) = self.first.filter(|_| !self.is_sure) else { return Ok(()) };
        Err(Fault::new(row, format!("`{mark}` may be a decimal mark here, or group thousands"))
            .help("separate the cells by commas, with `.` as the decimal mark and no thousands separators"))
    }
}
