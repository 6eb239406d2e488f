//! Evaluates the values of a `Spec` to numbers, points, expressions and tables.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use glam::{DVec2, DVec3};

use super::spec::{self, Definition, Expression, Point, Shape, Spanned, Spec, Text};
use super::table::{Content, Table, TableReader};
use crate::error::{Checked, Fault, Source, Span};
use crate::formula::{Complex, Context, Id, Scope};
use crate::limits;

pub(super) struct Reader<'a> {
    pub spec: &'a Spec,
    pub source: &'a Source,
    pub tables: &'a mut dyn TableReader,
    pub dims: usize,
    pub scope: Scope,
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
    /// Its scope has a real u, and no definitions yet.
    pub fn new(
        spec: &'a Spec,
        source: &'a Source,
        tables: &'a mut dyn TableReader,
    ) -> Checked<Self> {
        check_distinct(&spec.regions)?;
        check_length("regions", spec.regions.iter().map(|(name, _)| name.unquoted))?;
        if let Some((name, _)) = spec.regions.iter().find(|(name, _)| name.value == "domain") {
            let message = "`domain` is reserved, so a region cannot have that name";
            return Err(Fault::new(name.unquoted, message));
        }
        let dims = dims(spec);
        let scope = Scope::new(dims, false, region_names(spec).map(String::from).collect());
        Ok(Self { spec, source, tables, dims, scope, skipped: Vec::new() })
    }

    /// Forgets all names and formulas, and makes u complex.
    pub fn restart_as_complex(&mut self) {
        self.scope =
            Scope::new(self.dims, true, region_names(self.spec).map(String::from).collect());
    }

    /// Reads `exact`, and the entries of `define` that are formulas.
    pub fn define(&mut self) -> Checked<()> {
        check_distinct(&self.spec.define)?;
        let mut definitions = Vec::new();
        for (name, definition) in &self.spec.define {
            if let Definition::Value(value) = definition {
                definitions.push((name.formula(), value.formula()?));
            }
        }
        let exact = self.spec.exact.as_ref().map(Expression::formula).transpose()?;
        self.scope.define(&definitions, exact.as_ref())
    }

    pub fn table(&mut self, stated: &spec::Table, content: Content) -> Checked<Table> {
        let table = self.tables.read(stated, content, &mut self.scope)?;
        let skipped = SkippedRows { file: table.file.name.clone(), count: table.skipped };
        if skipped.count > 0 && !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
        Ok(Table { span: stated.path.span, ..table })
    }

    /// Reads a value that may be left out.
    pub fn optional<V, T>(
        &mut self,
        value: &Option<V>,
        read: impl FnOnce(&mut Self, &V) -> Checked<T>,
    ) -> Checked<Option<T>> {
        value.as_ref().map(|value| read(self, value)).transpose()
    }

    pub fn expression(&mut self, value: &Expression, context: Context) -> Checked<Complex> {
        self.scope.expression(&value.formula()?, context)
    }

    pub fn real(&mut self, value: &Expression, context: Context) -> Checked<Id> {
        self.scope.real(&value.formula()?, context)
    }

    /// Whether an expression depends on u or on an unknown.
    pub fn varies(&self, expression: Complex) -> bool {
        expression.parts().any(|id| self.scope.graph.uses(id).varies())
    }

    pub fn uses_normal(&self, expression: Complex) -> bool {
        expression.parts().any(|id| self.scope.graph.uses(id).normal)
    }

    pub fn number(&mut self, value: &Expression) -> Checked<f64> {
        let id = self.real(value, Context::Plain)?;
        self.scope.constant(id, &value.formula()?)
    }

    pub fn pair(&mut self, [x, y]: &[Expression; 2]) -> Checked<DVec2> {
        Ok(DVec2::new(self.number(x)?, self.number(y)?))
    }

    /// A point with a coordinate for each of the domain's dimensions.
    pub fn point(&mut self, point: &Spanned<Point>) -> Checked<DVec3> {
        let (Point(x, y, z), dims) = (&point.value, self.dims);
        if z.is_some() != (dims == 3) {
            let example = ["(0.5, 1)", "(0.5, 1, 0)"][dims - 2];
            let message =
                format!("expected a point such as {example}: the domain has {dims} dimensions");
            return Err(point.fault(message));
        }
        let plane = DVec2::new(self.number(x)?, self.number(y)?);
        Ok(plane.extend(self.optional(z, Self::number)?.unwrap_or(0.0)))
    }

    pub fn positive(&mut self, value: &Expression) -> Checked<f64> {
        let (number, name) = (self.number(value)?, value.field(self.source));
        if number <= 0.0 {
            return Err(value.fault(format!("`{name}` must be above 0, not {number}")));
        }
        Ok(number)
    }

    /// A whole number in a range.
    pub fn count(&mut self, value: &Expression, range: RangeInclusive<usize>) -> Checked<usize> {
        let (number, name) = (self.number(value)?, value.field(self.source));
        let (least, limit) = range.into_inner();
        let message = if number > limit as f64 {
            format!("`{name}` is {number}, past the limit of {limit}")
        } else if number.round() < least as f64 || (number - number.round()).abs() > 1e-6 {
            format!("`{name}` must be a whole number from {least} up, not {number}")
        } else {
            return Ok(number.round() as usize);
        };
        Err(value.fault(message))
    }

    /// A whole number from 1 to `limit`, if it is given.
    pub fn optional_count(
        &mut self,
        value: &Option<Expression>,
        limit: usize,
    ) -> Checked<Option<usize>> {
        self.optional(value, |reader, value| reader.count(value, 1..=limit))
    }

    /// The index of the region with this name.
    pub fn region(&self, name: &Text) -> Checked<usize> {
        let known = || region_names(self.spec);
        let unknown = || Fault::unknown(name.unquoted, "region", &name.value, known());
        known().position(|known| known == name.value).ok_or_else(unknown)
    }
}

fn region_names(spec: &Spec) -> impl Iterator<Item = &str> {
    spec.regions.iter().map(|(name, _)| name.value.as_str())
}

/// The dimensions of the first primitive that the domain is made of.
fn dims(spec: &Spec) -> usize {
    let chain = std::iter::successors(Some(&spec.domain.value), |shape| match shape {
        Shape::Union(parts) | Shape::Intersection(parts) | Shape::Difference(parts) => {
            parts.first()
        }
        Shape::Region(name) => {
            spec.regions.iter().find(|it| it.0.value == name.value).map(|it| &it.1)
        }
        _ => None,
    });
    // A longer chain is a cycle, which is reported when the shapes are read.
    match chain.take(limits::ENTRIES * limits::NESTING).last() {
        Some(Shape::Box { z: Some(_), .. } | Shape::Cylinder { .. }) => 3,
        Some(Shape::Ball { center, .. }) if center.value.2.is_some() => 3,
        _ => 2,
    }
}

/// Refuses a list that is too long, given the places of its entries.
pub(super) fn check_length(list: &str, mut entries: impl Iterator<Item = Span>) -> Checked<()> {
    let limit = if list == "unknowns" { limits::UNKNOWNS } else { limits::ENTRIES };
    let Some(span) = entries.nth(limit) else { return Ok(()) };
    Err(Fault::new(span, format!("`{list}` has more entries than the limit of {limit}")))
}

/// Refuses a map that has a name twice.
fn check_distinct<V>(entries: &[(Text, V)]) -> Checked<()> {
    let mut seen = HashSet::new();
    let Some((name, _)) = entries.iter().find(|(name, _)| !seen.insert(&name.value)) else {
        return Ok(());
    };
    Err(Fault::new(name.unquoted, format!("`{}` is defined twice", name.value)))
}
