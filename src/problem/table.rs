//! Tables of points and values, and the trait through which a problem asks for them.

use glam::DVec3;
use num_complex::Complex64 as C;
use rayon::prelude::*;

use super::spec;
use crate::error::{Checked, Error, Fault, Result, Source, Span, shown};
use crate::formula::Scope;
use crate::geometry::Region;

/// Gives the tables that a `Spec` names. `io` implements it.
pub trait TableReader {
    /// `scope` gives the dimensions, and the values of formulas in the names of columns.
    fn read(&mut self, table: &spec::Table, content: Content, scope: &mut Scope) -> Checked<Table>;

    /// Adds the problem's source to the hash of all that it has read so far, and gives that hash.
    fn fingerprint(&mut self) -> u64;
}

/// What a table should hold.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    Points,
    /// Points, which may also come from a mesh.
    Nodes,
    /// Points with values, whose column may have this name.
    Values(&'a str),
}

#[derive(Debug, Default)]
pub struct Table {
    pub points: Vec<DVec3>,
    /// Empty if only points were asked for.
    pub values: Vec<C>,
    pub complex: bool,
    /// Empty if there is no such column.
    pub sigmas: Vec<f64>,
    /// The rows left out because all their values are NaN, as solvers write outside their solids.
    pub skipped: usize,
    /// Where the problem's source names the table.
    pub span: Span,
    pub file: Source,
    pub places: Vec<RowPlace>,
}

/// Where a row stands in its file.
#[derive(Clone, Copy, Debug)]
pub enum RowPlace {
    Text(Span),
    /// From 0.
    Array(usize),
}

impl Table {
    /// An empty table that has no text.
    pub fn named(name: String) -> Self {
        Self { file: Source::new(name, String::new()), ..Self::default() }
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
            shown(self.points[first], domain.bounds.dims()),
            outside.len(),
            self.points.len()
        );
        Err(self.error(self.places[first], message))
    }

    /// The line of each row in a text, or its number in an array. Both count from 1.
    pub(super) fn lines(&self) -> Vec<u32> {
        let (text, mut passed, mut line) = (&self.file.text, 0, 1);
        let number = |place: &RowPlace| match *place {
            RowPlace::Array(row) => row as u32 + 1,
            RowPlace::Text(Span { start, .. }) => {
                line += text[std::mem::replace(&mut passed, start)..start].matches('\n').count();
                line as u32
            }
        };
        self.places.iter().map(number).collect()
    }

    pub fn error(&self, place: RowPlace, message: String) -> Error {
        match place {
            RowPlace::Text(span) => self.file.error(Fault::new(span, message)),
            RowPlace::Array(row) => self.file.general_error(format!("row {}: {message}", row + 1)),
        }
    }
}
