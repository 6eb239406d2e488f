//! Rows of text as CSV, or as lines for the terminal.

pub type Rows = Vec<Vec<String>>;

pub fn csv(rows: &Rows) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(|cell| inert(cell))).expect("all rows are as long");
    }
    writer.into_inner().expect("memory does not fail")
}

/// A spreadsheet would run a cell that starts as a formula does, so that gets an apostrophe.
fn inert(cell: &str) -> String {
    let is_number = cell.parse().is_ok_and(f64::is_finite);
    let is_formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number;
    if is_formula { format!("'{cell}") } else { cell.into() }
}

/// With digits that read back exactly, and a whole number without its point.
pub fn number(value: Option<f64>) -> String {
    match value {
        None => String::new(),
        Some(value) if value.fract() == 0.0 && value.abs() < 1e15 => value.to_string(),
        Some(value) => format!("{value:?}"),
    }
}

/// Rows as lines, with their columns in line.
pub fn aligned(rows: &Rows) -> String {
    let width = |ix: usize| rows.iter().map(|row| row[ix].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let padded: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", padded.trim_end())
    };
    rows.iter().map(line).collect()
}

#[test]
fn text_stays_text_and_numbers_stay_numbers() {
    let row = ["=1+1", "-lap(u)", "@a", "-inf", "-1e-3", "a,\"b\""].map(String::from);
    assert_eq!(csv(&vec![row.to_vec()]), b"'=1+1,'-lap(u),'@a,'-inf,-1e-3,\"a,\"\"b\"\"\"\n");
}
