//! Turns the raw values of a scenario into numbers, names and expressions.

use std::hash::Hasher;
use std::path::Path;

use fnv::FnvHasher;
use glam::{DVec2, DVec3};
use num_complex::Complex64 as C;

use super::syntax::{self, Entries, Pair, Raw, Scenario};
use super::table::{Request, Table};
use crate::error::{Fault, Span};
use crate::formula::{Complex, Context, Formula, Id, Scope};
use crate::limits;

pub(super) struct Reader<'a> {
    pub text: &'a str,
    /// Paths are relative to it.
    pub folder: &'a Path,
    pub dims: usize,
    pub scope: Scope,
    pub regions: Vec<Formula>,
    /// Has seen every file that was read.
    pub hasher: FnvHasher,
    /// Where their paths stand, with their quotes.
    pub paths: Vec<Span>,
    /// An entry for each table that has such rows, however often it was read.
    pub skipped: Vec<SkippedRows>,
}

/// The rows of a table that were left out because all their values are NaN.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkippedRows {
    /// As messages call it.
    pub file: String,
    pub count: usize,
}

impl<'a> Reader<'a> {
    /// It knows no definitions yet.
    pub fn new(
        text: &'a str,
        folder: &'a Path,
        scenario: &Scenario,
        complex: bool,
    ) -> Result<Self, Fault> {
        let regions = names(text, &scenario.regions)?;
        check_entries("regions", regions.iter().map(|name| name.span))?;
        if let Some(name) = regions.iter().find(|name| name.text == "domain") {
            return Err(Fault::new(
                name.span,
                "`domain` is reserved, so a region cannot have that name",
            ));
        }
        let dims = super::shapes::dims(scenario);
        let scope =
            Scope::new(dims, complex, regions.iter().map(|name| name.text.clone()).collect());
        Ok(Self {
            text,
            folder,
            dims,
            scope,
            regions,
            hasher: FnvHasher::default(),
            paths: Vec::new(),
            skipped: Vec::new(),
        })
    }

    /// Reads `exact`, and the entries of `define` that are formulas.
    pub fn define(&mut self, scenario: &Scenario) -> Result<(), Fault> {
        let entries = names(self.text, &scenario.define)?.into_iter().zip(&scenario.define.0);
        let formulas = entries.filter(|(_, (_, raw))| !syntax::starts_with(raw, "Table"));
        let definitions = formulas.map(|(name, (_, raw))| Ok((name, self.formula(raw)?)));
        let definitions = definitions.collect::<Result<Vec<_>, Fault>>()?;
        let exact = scenario.exact.map(|raw| self.formula(raw)).transpose()?;
        self.scope.define(&definitions, exact.as_ref())
    }

    pub fn parse<'b, T: serde::Deserialize<'b>>(&self, raw: Raw<'b>) -> Result<T, Fault> {
        syntax::parse_part(self.text, raw)
    }

    /// The bytes of the file that `path` names, and the name to call it by.
    pub fn file(&mut self, path: Raw) -> Result<(String, Vec<u8>), Fault> {
        let name = self.string(path)?;
        self.paths.push(self.span(path));
        let path = self.folder.join(&name.text);
        let bytes = crate::files::read(&path, limits::TABLE_BYTES).map_err(|error| {
            let help = match name.text.contains(char::is_control) {
                true => "a backslash starts an escape: write paths with `/`",
                false => "paths are relative to the scenario",
            };
            Fault::new(name.span, format!("cannot read {:?}: {error}", name.text)).help(help)
        })?;
        self.hasher.write(&bytes);
        Ok((path.display().to_string(), bytes))
    }

    /// The table that `path` names. `values` is what its values are called, if it has any.
    pub fn table(
        &mut self,
        path: Raw,
        columns: Option<Raw>,
        values: Option<&str>,
    ) -> Result<Table, Fault> {
        let mapped = columns.map_or(Ok(Vec::new()), |raw| super::table::mapping(self, raw))?;
        let (name, bytes) = self.file(path)?;
        let request = Request { dims: self.dims, values, mapped };
        let table = Table::from_bytes(name.clone(), &bytes, &request)?;
        let skipped = SkippedRows { file: name, count: table.skipped };
        if skipped.count > 0 && !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
        Ok(table)
    }

    pub fn span(&self, raw: Raw) -> Span {
        syntax::span_in(self.text, syntax::literal(raw))
    }

    /// The place of a field's name, for faults that have no value to point at.
    pub fn field_span(&self, field: &str) -> Span {
        let is_comment =
            |at: usize| self.text[..at].rsplit('\n').next().is_some_and(|line| line.contains("//"));
        let named = |&(at, _): &(usize, &str)| {
            self.text[at + field.len()..].trim_start().starts_with(':') && !is_comment(at)
        };
        let start = self.text.match_indices(field).find(named).map_or(0, |found| found.0);
        Span { start, end: start + field.len() }
    }

    pub fn string(&self, raw: Raw) -> Result<Formula, Fault> {
        syntax::string(self.text, raw)
    }

    pub fn formula(&self, raw: Raw) -> Result<Formula, Fault> {
        syntax::formula(self.text, raw)
    }

    pub fn expression(&mut self, raw: Raw, context: Context) -> Result<Complex, Fault> {
        self.scope.expression(&self.formula(raw)?, context)
    }

    pub fn real(&mut self, raw: Raw, context: Context) -> Result<Id, Fault> {
        self.scope.real(&self.formula(raw)?, context)
    }

    pub fn number(&mut self, raw: Raw) -> Result<f64, Fault> {
        let id = self.real(raw, Context::Plain)?;
        self.scope.constant(id, &self.formula(raw)?)
    }

    pub fn complex_number(&mut self, raw: Raw) -> Result<C, Fault> {
        let (value, formula) = (self.expression(raw, Context::Plain)?, self.formula(raw)?);
        let [re, im] = self.scope.graph.both(value).map(|id| self.scope.constant(id, &formula));
        Ok(C::new(re?, im?))
    }

    pub fn pair(&mut self, (x, y): Pair) -> Result<DVec2, Fault> {
        Ok(DVec2::new(self.number(x)?, self.number(y)?))
    }

    /// A tuple with a coordinate for each of the domain's dimensions.
    pub fn point(&mut self, raw: Raw) -> Result<DVec3, Fault> {
        let Some(parts) = syntax::coordinates(raw).filter(|parts| parts.len() == self.dims) else {
            let example = ["(0.5, 1)", "(0.5, 1, 0)"][self.dims - 2];
            let message = format!(
                "expected a point such as {example}: the domain has {} dimensions",
                self.dims
            );
            return Err(Fault::new(self.span(raw), message));
        };
        let mut point = DVec3::ZERO;
        for (axis, part) in parts.into_iter().enumerate() {
            point[axis] = self.number(part)?;
        }
        Ok(point)
    }

    /// A point for a message.
    pub fn shown(&self, point: DVec3) -> String {
        crate::error::shown(point, self.dims)
    }

    /// A number above zero; `name` is what to call it.
    pub fn positive(&mut self, raw: Raw, name: &str) -> Result<f64, Fault> {
        match self.number(raw)? {
            value if value > 0.0 => Ok(value),
            value => {
                Err(Fault::new(self.span(raw), format!("`{name}` must be above 0, not {value}")))
            }
        }
    }

    /// A whole number from `least` to `limit`.
    pub fn count(
        &mut self,
        raw: Raw,
        name: &str,
        least: usize,
        limit: usize,
    ) -> Result<usize, Fault> {
        let value = self.number(raw)?;
        let message = if value > limit as f64 {
            format!("`{name}` is {value}, past the limit of {limit}")
        } else if value.round() < least as f64 || (value - value.round()).abs() > 1e-6 {
            format!("`{name}` must be a whole number from {least} up, not {value}")
        } else {
            return Ok(value.round() as usize);
        };
        Err(Fault::new(self.span(raw), message))
    }

    /// The index of the region that `raw` names.
    pub fn region(&self, raw: Raw) -> Result<usize, Fault> {
        let name = self.string(raw)?;
        let known = || self.regions.iter().map(|region| region.text.as_str());
        known()
            .position(|known| known == name.text)
            .ok_or_else(|| Fault::unknown(name.span, "region", &name.text, known()))
    }
}

/// Refuses a list that is too long, given the places of its entries.
pub(super) fn check_entries(
    list: &str,
    mut entries: impl Iterator<Item = Span>,
) -> Result<(), Fault> {
    entries.nth(limits::ENTRIES).map_or(Ok(()), |span| {
        Err(Fault::new(
            span,
            format!("`{list}` has more entries than the limit of {}", limits::ENTRIES),
        ))
    })
}

pub(super) fn names<V>(text: &str, entries: &Entries<Raw, V>) -> Result<Vec<Formula>, Fault> {
    let mut seen = std::collections::HashSet::new();
    let name = |(raw, _): &(Raw, V)| {
        let name = syntax::string(text, raw)?;
        if !seen.insert(name.text.clone()) {
            return Err(Fault::new(name.span, format!("`{}` is defined twice", name.text)));
        }
        Ok(name)
    };
    entries.0.iter().map(name).collect()
}
