//! `data` and `reference` to points and values.

use std::sync::Arc;

use glam::DVec3;
use num_complex::Complex64 as C;

use super::Problem;
use super::exact::Exact;
use super::reader::{Reader, check_length};
use super::shapes::Owner;
use super::spec::{self, Text};
use super::statement::{Condition, Statement};
use super::table::{Content, Table};
use crate::error::{Checked, Fault};
use crate::formula::{Context, Formula};
use crate::geometry::{Region, Sampler};
use crate::limits;

/// How far outside the domain a measured point may lie, as a share of its size. Tables are
/// often rounded to three or four digits, which moves points on a curved outline.
const MARGIN: f64 = 1e-3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measurements {
    pub points: Vec<DVec3>,
    pub values: Vec<C>,
    /// A standard deviation for each, or none at all.
    pub sigmas: Vec<f64>,
    /// The name of their table, and where in it each stands: the line of a text, or the row of an array.
    pub file: String,
    pub lines: Vec<u32>,
}

pub enum Data {
    /// Values of `exact`, plus normal noise of this standard deviation.
    Sample {
        exact: Arc<Exact>,
        region: Box<Region>,
        points: usize,
        noise: f64,
        sampler: Sampler,
    },
    Measured(Measurements),
}

/// `data` and `reference` with their tables, which come first because they can make u complex.
pub(super) struct DataTables<'a> {
    entries: Vec<Entry<'a>>,
    reference: Option<Table>,
}

enum Entry<'a> {
    Sample(&'a spec::Sample),
    Table { table: Table, measures: &'a Option<Text> },
}

impl<'a> DataTables<'a> {
    pub fn read(reader: &mut Reader<'a>) -> Checked<Self> {
        let (spec, content) = (reader.spec, Content::Values("u"));
        let places = spec.data.iter().map(|entry| match entry {
            spec::Data::Sample(sample) => sample.points.span,
            spec::Data::File { path, .. } => path.span,
        });
        check_length("data", places)?;
        let mut entries = Vec::new();
        for entry in &spec.data {
            entries.push(match entry {
                spec::Data::Sample(sample) => Entry::Sample(sample),
                spec::Data::File { path, columns, measures } => {
                    let table = spec::Table { path: path.clone(), columns: columns.clone() };
                    Entry::Table { table: reader.table(&table, content)?, measures }
                }
            });
        }
        let reference = reader.optional(&spec.reference, |reader, it| reader.table(it, content))?;
        Ok(Self { entries, reference })
    }

    pub fn is_complex(&self) -> bool {
        self.entries.iter().any(|it| matches!(it, Entry::Table { table, .. } if table.complex))
            || self.reference.as_ref().is_some_and(|table| table.complex)
    }

    pub fn reference(&self, domain: &Region) -> Checked<Option<Measurements>> {
        self.reference.as_ref().map(|table| measurements(table, domain)).transpose()
    }

    /// Each entry of `data`, with what it measures.
    pub fn data(&self, reader: &mut Reader, problem: &Problem) -> Checked<Vec<(Data, Condition)>> {
        let read = |entry: &Entry| match entry {
            Entry::Sample(sample) => {
                let u = Formula { text: "u".into(), span: sample.points.span };
                Ok((read_sample(reader, sample, problem)?, measured(reader, &u)?))
            }
            Entry::Table { table, measures } => {
                let condition = measured_by(reader, table, measures.as_ref())?;
                Ok((Data::Measured(measurements(table, &problem.domain)?), condition))
            }
        };
        self.entries.iter().map(read).collect()
    }
}

/// The formula whose values the data are, as a statement.
fn measured(reader: &mut Reader, formula: &Formula) -> Checked<Condition> {
    let value = reader.scope.expression(formula, Context::Plain)?;
    if reader.uses_normal(value) {
        let fault = Fault::new(formula.span, "a measured point has no normal");
        return Err(fault.help("use dx, dy or dz"));
    }
    Statement::condition(&mut reader.scope.graph, value, formula.span)
}

/// What a table measures: by default u. Both must be real, or both complex.
fn measured_by(reader: &mut Reader, table: &Table, measures: Option<&Text>) -> Checked<Condition> {
    let u = Formula { text: "u".into(), span: table.span };
    let condition = measured(reader, &measures.map_or(u, Text::formula))?;
    let span = measures.map_or(table.span, |text| text.span);
    let help = r#"add a column `im`, or say what they are: `measures: "re(u)"` or "abs(u)""#;
    let fault = |message| Fault::new(span, message);
    match (table.complex, condition.len()) {
        (true, 1) => Err(fault("this is real, and the table's values are complex")),
        (false, 2) => {
            Err(fault("the field is complex, and the table's values are real").help(help))
        }
        _ => Ok(condition),
    }
}

fn measurements(table: &Table, domain: &Region) -> Checked<Measurements> {
    table.check_within(domain, MARGIN)?;
    let Table { points, values, sigmas, .. } = table;
    let (file, lines) = (table.file.name.clone(), table.lines());
    Ok(Measurements {
        points: points.clone(),
        values: values.clone(),
        sigmas: sigmas.clone(),
        file,
        lines,
    })
}

fn read_sample(reader: &mut Reader, sample: &spec::Sample, problem: &Problem) -> Checked<Data> {
    let Some(exact) = problem.scoring.exact.clone() else {
        let message = "`Sample` takes its values from `exact`, and the scenario has no `exact`";
        return Err(sample.points.fault(message).help("for measurements use File(path: ...)"));
    };
    let mut region = &problem.domain;
    if let Some(name) = &sample.region {
        let owner = Owner { title: format!("the region `{}`", name.value), span: name.span };
        let empty = || owner.fault("is empty within the domain, so it cannot be sampled");
        region = problem.regions[reader.region(name)?].within.as_ref().ok_or_else(empty)?;
        owner.check_fill(region)?;
    }
    let points = reader.count(&sample.points, 1..=limits::ROWS)?;
    let noise = reader.optional(&sample.noise, Reader::number)?.unwrap_or(0.0);
    if let Some(stated) = sample.noise.as_ref().filter(|_| noise < 0.0) {
        let message = format!("`noise` is a standard deviation, so it cannot be {noise}");
        return Err(stated.fault(message));
    }
    let sampler = sample.sampler.unwrap_or_default();
    Ok(Data::Sample { exact, region: Box::new(region.clone()), points, noise, sampler })
}
