//! Tables of points, and of values at them, as people, spreadsheets and field solvers save them.

mod cells;
mod columns;
mod guess;
mod layout;
mod line;
mod names;
mod npy;

use std::f64::consts::PI;
use std::path::Path;

use glam::DVec3;
use num_complex::Complex64 as C;
use rayon::prelude::*;

use crate::error::{Error, Fault, Result, Source, Span, shown};
use crate::geometry::Region;
use crate::{files, limits};
use columns::Column;
pub(super) use columns::{Request, mapping};
use layout::Layout;
use names::Role;

/// The rows of a table.
#[derive(Debug)]
pub struct Table {
    pub points: Vec<DVec3>,
    /// Empty if only points were asked for.
    pub values: Vec<C>,
    pub complex: bool,
    /// Empty if there is no such column.
    pub sigmas: Vec<f64>,
    /// The rows left out because all their values are NaN, as solvers write outside their solids.
    pub skipped: usize,
    dims: usize,
    file: Source,
    places: Vec<Place>,
}

/// Where a row stands in its file.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Text(Span),
    /// From 0.
    Array(usize),
}

impl Table {
    /// Reads the coordinates from a file, and ignores other columns.
    pub fn points(path: &Path, dims: usize) -> Result<Vec<DVec3>> {
        let (name, bytes) = files::read_named(path, limits::TABLE_BYTES)?;
        let request = Request { dims, values: None, mapped: Vec::new() };
        Ok(Self::from_bytes(name, &bytes, &request)?.points)
    }

    pub(super) fn of_points(file: Source, dims: usize, rows: Vec<(DVec3, Place)>) -> Self {
        let (points, places) = rows.into_iter().unzip();
        let (values, sigmas) = (Vec::new(), Vec::new());
        Self { points, values, complex: false, sigmas, skipped: 0, dims, file, places }
    }

    pub(super) fn from_bytes(name: String, bytes: &[u8], request: &Request) -> Result<Self> {
        let file = Source { name: name.clone(), text: String::new() };
        let mut table = Self::of_points(file, request.dims, Vec::new());
        if bytes.starts_with(npy::MAGIC) {
            npy::read(bytes, request, &mut table)?;
        } else {
            let remedy = "unpack or export the table, as CSV in UTF-8 or as one .npy array";
            let file = super::text::decode(name, bytes, remedy)?;
            let read = Layout::find(&file.text, request).and_then(|found| found.read(&mut table));
            read.map_err(|fault| file.error(fault))?;
            table.file = file;
        }
        match (table.points.len(), table.skipped) {
            (0, 0) => Err(table.file.general_error("the table has no rows of numbers")),
            (0, _) => Err(table.file.general_error("the values of every row are NaN")),
            _ => Ok(table),
        }
    }

    /// Refuses a point that is outside by more than this share of the domain's size.
    pub(super) fn check_within(&self, domain: &Region, margin: f64) -> Result<()> {
        let is_outside =
            |&ix: &usize| !domain.shape.covers(self.points[ix], margin * domain.bounds.size());
        let outside: Vec<usize> =
            (0..self.points.len()).into_par_iter().filter(is_outside).collect();
        let Some(&first) = outside.first() else { return Ok(()) };
        let message = format!(
            "the point {} is outside the domain; {} of {} rows are: remove them, or check `domain` and the units",
            shown(self.points[first], self.dims),
            outside.len(),
            self.points.len()
        );
        Err(self.error(self.places[first], message))
    }

    fn error(&self, place: Place, message: String) -> Error {
        match place {
            Place::Text(span) => self.file.error(Fault::new(span, message)),
            Place::Array(row) => self.file.general_error(format!("row {}: {message}", row + 1)),
        }
    }

    /// Adds a row. `cell` gives the number at an index, or what is wrong with that cell.
    fn push(
        &mut self,
        place: Place,
        columns: &[Column],
        mut cell: impl FnMut(usize) -> Result<C, String>,
    ) -> Result<(), String> {
        let mut parts = columns.iter().filter(|column| column.role.is_part_of_value()).peekable();
        if parts.peek().is_some() && parts.all(|column| cell(column.index).is_ok_and(C::is_nan)) {
            self.skipped += 1;
            return Ok(());
        } else if self.points.len() == limits::ROWS {
            return Err(format!("the table has more rows than the limit of {}", limits::ROWS));
        }
        let (mut point, mut value) = (DVec3::ZERO, None::<C>);
        for &Column { role, index } in columns {
            let fault = |cause| format!("column {} ({}) {cause}", index + 1, role.name());
            let number = cell(index).and_then(|number| checked(number, role)).map_err(fault)?;
            self.complex |= role == Role::Im || role.is_phase();
            let so_far = value.unwrap_or_default();
            match role {
                Role::Axis(axis) => point[axis] = number.re,
                Role::Sigma => self.sigmas.push(number.re),
                Role::Value | Role::Re | Role::Magnitude => value = Some(number),
                Role::Decibels => value = Some(10f64.powf(number.re.min(6000.0) / 20.0).into()),
                Role::Im => value = Some(so_far + C::I * number),
                Role::Degrees => value = Some(so_far * C::cis(number.re.to_radians())),
                Role::Radians => value = Some(so_far * C::cis(number.re)),
                Role::HalfTurns => value = Some(so_far * C::cis(PI * number.re)),
                Role::Phase => unreachable!("a phase with no unit was refused with its header"),
            }
        }
        self.points.push(point);
        self.values.extend(value);
        self.places.push(place);
        Ok(())
    }
}

/// Refuses what a column of this role cannot hold.
fn checked(number: C, role: Role) -> Result<C, String> {
    let cause = match role {
        _ if !number.is_finite() => "is not a finite number",
        _ if role != Role::Value && number.im != 0.0 => "is not real",
        Role::Sigma if number.re <= 0.0 => "must be above 0, as a standard deviation",
        Role::Magnitude if number.re < 0.0 => "is negative; name decibels `magnitude [dB]`",
        _ => return Ok(number),
    };
    Err(cause.into())
}
