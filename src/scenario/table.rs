//! Tables of points, and of values at them, as people and spreadsheets save them.

mod cells;
mod columns;
mod guess;
mod layout;
mod line;
mod npy;

use std::path::Path;

use glam::DVec3;
use num_complex::Complex64 as C;
use rayon::prelude::*;

use crate::error::{Fault, Result, Source, Span, shown};
use crate::geometry::Region;
use crate::{files, limits};
use cells::{DecimalStyle, complex, number, records, swallows_a_row};
use columns::Role;
pub(super) use columns::{Request, mapping};
use layout::Layout;

/// The rows of a table.
#[derive(Debug)]
pub struct Table {
    pub points: Vec<DVec3>,
    /// Empty if only points were asked for.
    pub values: Vec<C>,
    pub complex: bool,
    /// Empty if there is no such column.
    pub sigmas: Vec<f64>,
    dims: usize,
    file: Source,
    /// Where each row stands in the file.
    spans: Vec<Span>,
}

impl Table {
    /// Reads the coordinates from a file, and ignores other columns.
    pub fn points(path: &Path, dims: usize) -> Result<Vec<DVec3>> {
        let (name, bytes) = files::read_named(path, limits::TABLE_BYTES)?;
        Ok(Self::from_bytes(name, &bytes, &Request { dims, values: None, mapped: Vec::new() })?
            .points)
    }

    pub(super) fn of_points(file: Source, dims: usize, rows: Vec<(DVec3, Span)>) -> Self {
        let (points, spans) = rows.into_iter().unzip();
        Self { points, values: Vec::new(), complex: false, sigmas: Vec::new(), dims, file, spans }
    }

    pub(super) fn from_bytes(name: String, bytes: &[u8], request: &Request) -> Result<Self> {
        let file = if bytes.starts_with(npy::MAGIC) {
            npy::as_text(name, bytes)?
        } else {
            files::text(name, bytes)
        };
        let mut table = Self::of_points(
            Source { name: file.name.clone(), text: String::new() },
            request.dims,
            Vec::new(),
        );
        let layout = Layout::find(&file.text, request).map_err(|fault| file.error(fault))?;
        table.read_rows(&file.text, &layout).map_err(|fault| file.error(fault))?;
        if table.points.is_empty() {
            return Err(file.general_error("the table has no rows of numbers"));
        } else if layout.is_guessed {
            table.check_guess(&file.text, &layout).map_err(|fault| file.error(fault))?;
        }
        Ok(Self { file, ..table })
    }

    /// Refuses a point that is outside by more than this share of the domain's size.
    pub(super) fn check_within(&self, domain: &Region, margin: f64) -> Result<()> {
        let is_outside =
            |&ix: &usize| !domain.shape.covers(self.points[ix], margin * domain.bounds.size());
        let outside: Vec<usize> =
            (0..self.points.len()).into_par_iter().filter(is_outside).collect();
        outside.first().map_or(Ok(()), |&ix| {
            let message =
                format!("the point {} is outside the domain", shown(self.points[ix], self.dims));
            let help = format!(
                "{} of {} rows are; remove them, or check `domain` and the units",
                outside.len(),
                self.points.len()
            );
            Err(self.file.error(Fault::new(self.spans[ix], message).help(help)))
        })
    }

    fn read_rows(&mut self, text: &str, layout: &Layout) -> Result<(), Fault> {
        let (mut style, mut is_first) = (DecimalStyle::default(), true);
        for (span, record) in records(text, layout.start, layout.separator) {
            let (cells, fault) = (layout.cells(&record), |message: &str| Fault::new(span, message));
            if swallows_a_row(&record, layout.separator) {
                return Err(fault("a quote opens in this row and does not close in it"));
            } else if cells.is_empty()
                || layout.is_comment(&cells).map_err(fault)?
                || (std::mem::take(&mut is_first) && layout.is_units(&cells).map_err(fault)?)
            {
                continue;
            } else if self.points.len() == limits::ROWS {
                let message = format!("the table has more rows than the limit of {}", limits::ROWS);
                return Err(fault(&message));
            }
            layout.check_width(cells.len(), span)?;
            self.read_row(&cells, layout, span, &mut style)?;
        }
        style.finish()
    }

    fn read_row(
        &mut self,
        cells: &[&str],
        layout: &Layout,
        span: Span,
        style: &mut DecimalStyle,
    ) -> Result<(), Fault> {
        let (mut point, mut value) = (DVec3::ZERO, None::<C>);
        for &(role, column) in &layout.columns {
            let cell = cells.get(column).filter(|cell| !cell.is_empty());
            let fault = |cause: String| {
                Fault::new(span, format!("column {} ({}) {cause}", column + 1, role.name()))
            };
            let cell = cell.ok_or_else(|| fault("has no value".into()))?;
            let real = number(cell);
            let found = real
                .map(C::from)
                .or_else(|| complex(cell).filter(|found| role == Role::Value || found.im == 0.0));
            let found = found.filter(|found| found.is_finite()).ok_or_else(|| {
                fault(format!("holds {cell:?}, which is not a finite number"))
                    .help("start a row of notes with `#`")
            })?;
            style.note(cell, span, layout.separator).map_err(fault)?;
            self.complex |= matches!(role, Role::Im | Role::Degrees | Role::Radians)
                || (role == Role::Value && real.is_none());
            let so_far = value.unwrap_or_default();
            match role {
                Role::Axis(axis) => point[axis] = found.re,
                Role::Sigma if found.re > 0.0 => self.sigmas.push(found.re),
                Role::Sigma => {
                    return Err(fault(format!(
                        "holds {cell}, and a standard deviation must be above 0"
                    )));
                }
                Role::Magnitude if found.re < 0.0 => {
                    return Err(fault(format!("holds {cell}, and a magnitude cannot be negative"))
                        .help("name a column of decibels `magnitude [dB]`"));
                }
                Role::Value | Role::Re | Role::Magnitude => value = Some(found),
                Role::Decibels => value = Some(10f64.powf(found.re.min(6000.0) / 20.0).into()),
                Role::Im => value = Some(so_far + C::I * found),
                Role::Degrees => value = Some(so_far * C::cis(found.re.to_radians())),
                Role::Radians => value = Some(so_far * C::cis(found.re)),
                Role::Phase => unreachable!("a phase has its unit by now"),
            }
        }
        self.points.push(point);
        self.values.extend(value);
        self.spans.push(span);
        Ok(())
    }
}
