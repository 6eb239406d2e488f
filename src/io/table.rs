//! Tables of points, and of values at them, as people, spreadsheets and field solvers save them.

mod cells;
mod columns;
mod headerless;
mod layout;
mod line;
mod names;
mod npy;

use std::f64::consts::PI;
use std::path::Path;

use glam::DVec3;
use num_complex::Complex64 as C;

use super::text;
use crate::error::{Checked, Result};
use crate::problem::{Content, RowPlace, Table};
use crate::{files, limits};
use columns::Column;
pub(super) use columns::Request;
use layout::Layout;
use names::Role;

/// Reads the coordinates from a file, and ignores other columns.
pub fn read_points(path: &Path, dims: usize) -> Result<Vec<DVec3>> {
    let (name, bytes) = files::read_named(path, limits::TABLE_BYTES)?;
    Ok(from_bytes(name, &bytes, &Request::new(dims, Content::Points))?.points)
}

/// Reads text or a NumPy array, whichever the bytes are.
pub(super) fn from_bytes(name: String, bytes: &[u8], request: &Request) -> Result<Table> {
    if bytes.starts_with(npy::MAGIC) {
        return npy::read(Table::named(name), bytes, request).and_then(with_rows);
    }
    let remedy = "unpack or export the table, as CSV in UTF-8 or as one .npy array";
    let file = text::decode(name, bytes, remedy)?;
    let table = from_text(&file.text, request).map_err(|fault| file.error(fault))?;
    with_rows(Table { file, ..table })
}

fn from_text(text: &str, request: &Request) -> Checked<Table> {
    let layout = Layout::find(text, request)?;
    let table = layout.read()?;
    if layout.is_positional {
        headerless::check(&layout, &table, request.dims)?;
    }
    Ok(table)
}

/// Reads named columns in memory.
pub(super) fn from_arrays(
    name: &str,
    arrays: &[(String, Vec<f64>)],
    request: &Request,
) -> Result<Table> {
    let mut table = Table::named(name.into());
    let names: Vec<String> = arrays.iter().map(|(name, _)| name.clone()).collect();
    let columns = request.columns(&names).map_err(|cause| table.file.general_error(cause))?;
    for row in 0..arrays.iter().map(|(_, array)| array.len()).max().unwrap_or(0) {
        let cell = |index: usize| {
            Ok(arrays.get(index).and_then(|it| it.1.get(row)).ok_or("has no value")?.into())
        };
        let pushed = push_row(&mut table, RowPlace::Array(row), &columns, cell);
        pushed.map_err(|cause| table.error(RowPlace::Array(row), cause))?;
    }
    with_rows(table)
}

/// Refuses an empty table.
fn with_rows(table: Table) -> Result<Table> {
    match (table.points.len(), table.skipped) {
        (0, 0) => Err(table.file.general_error("the table has no rows of numbers")),
        (0, _) => Err(table.file.general_error("the values of every row are NaN")),
        _ => Ok(table),
    }
}

/// Adds a row. `cell` gives the number at an index, or what is wrong with that cell.
fn push_row(
    table: &mut Table,
    place: RowPlace,
    columns: &[Column],
    mut cell: impl FnMut(usize) -> Result<C, String>,
) -> Result<(), String> {
    let mut parts = columns.iter().filter(|column| column.role.is_part_of_value()).peekable();
    if parts.peek().is_some() && parts.all(|column| cell(column.index).is_ok_and(C::is_nan)) {
        table.skipped += 1;
        return Ok(());
    } else if table.points.len() == limits::ROWS {
        return Err(format!("the table has more rows than the limit of {}", limits::ROWS));
    }
    let (mut point, mut value) = (DVec3::ZERO, None::<C>);
    for &Column { role, index } in columns {
        let fault = |cause| format!("column {} ({}) {cause}", index + 1, role.name());
        let number = cell(index).and_then(|number| check_cell(number, role)).map_err(fault)?;
        table.complex |= role == Role::Im || role.is_phase();
        let so_far = value.unwrap_or_default();
        match role {
            Role::Axis(axis) => point[axis] = number.re,
            Role::Sigma => table.sigmas.push(number.re),
            Role::Value | Role::Re | Role::Magnitude => value = Some(number),
            Role::Decibels => value = Some(10f64.powf(number.re.min(6000.0) / 20.0).into()),
            Role::Im => value = Some(so_far + C::I * number),
            Role::Degrees => value = Some(so_far * C::cis(number.re.to_radians())),
            Role::Radians => value = Some(so_far * C::cis(number.re)),
            Role::HalfTurns => value = Some(so_far * C::cis(PI * number.re)),
            Role::Phase => unreachable!("a phase with no unit was refused with its header"),
        }
    }
    table.points.push(point);
    table.values.extend(value);
    table.places.push(place);
    Ok(())
}

/// Refuses what a column of this role cannot hold.
fn check_cell(number: C, role: Role) -> Result<C, String> {
    let cause = match role {
        _ if !number.is_finite() => "is not a finite number",
        _ if role != Role::Value && number.im != 0.0 => "is not real",
        Role::Sigma if number.re <= 0.0 => "must be above 0, as a standard deviation",
        Role::Magnitude if number.re < 0.0 => "is negative; name decibels `magnitude [dB]`",
        _ => return Ok(number),
    };
    Err(cause.into())
}
