//! `data` and `reference` to points and values.

use glam::DVec3;
use num_complex::Complex64 as C;

use super::checked::NamedRegion;
use super::reader::{Reader, check_entries};
use super::shapes::check_fill;
use super::statement::{Condition, Statement};
use super::syntax::{self, Raw};
use super::table::Table;
use crate::error::Fault;
use crate::formula::{Context, Formula};
use crate::geometry::{Region, Sampler};
use crate::limits;

/// How far outside the domain a measured point may lie, as a share of its size. Tables are
/// often rounded to three or four digits, which moves points on a curved outline.
const MARGIN: f64 = 1e-3;

#[derive(Clone, Debug, Default)]
pub struct Measurements {
    pub points: Vec<DVec3>,
    pub values: Vec<C>,
    /// A standard deviation for each, or none at all.
    pub sigmas: Vec<f64>,
}

pub enum Data {
    /// Values of the exact solution, plus normal noise of this standard deviation.
    Sample {
        region: Box<Region>,
        points: usize,
        noise: f64,
        sampler: Sampler,
    },
    Measured(Measurements),
}

/// The tables of `data` and of `reference`. They decide whether the field is complex.
pub(super) struct Tables {
    data: Vec<Option<Table>>,
    reference: Option<Table>,
}

impl Tables {
    pub fn read(reader: &mut Reader, scenario: &syntax::Scenario) -> Result<Self, Fault> {
        let place = |entry: &syntax::Data| match entry {
            syntax::Data::Sample { points: raw, .. } | syntax::Data::File { path: raw, .. } => {
                reader.span(raw)
            }
        };
        check_entries("data", scenario.data.iter().map(place))?;
        let data = scenario.data.iter().map(|entry| match *entry {
            syntax::Data::File { path, columns, .. } => {
                reader.table(path, columns, Some("u")).map(Some)
            }
            syntax::Data::Sample { .. } => Ok(None),
        });
        let data = data.collect::<Result<_, _>>()?;
        let reference = scenario.reference.as_ref();
        let reference = reference
            .map(|&syntax::File::File { path, columns }| reader.table(path, columns, Some("u")));
        Ok(Self { data, reference: reference.transpose()? })
    }

    pub fn is_complex(&self) -> bool {
        self.data.iter().chain([&self.reference]).flatten().any(|table| table.complex)
    }

    pub fn reference(&self, domain: &Region) -> Result<Option<Measurements>, Fault> {
        self.reference.as_ref().map(|table| within(table, domain)).transpose()
    }

    /// Each entry of `data`, with what it measures.
    pub fn data(
        &self,
        reader: &mut Reader,
        scenario: &syntax::Scenario,
        domain: &Region,
        regions: &[NamedRegion],
    ) -> Result<Vec<(Data, Condition)>, Fault> {
        let read = |(entry, table): (&syntax::Data, &Option<Table>)| match (entry, table) {
            (&syntax::Data::File { path, measures: raw, .. }, Some(table)) => {
                let condition = measures(reader, raw, path)?;
                let span = reader.span(raw.unwrap_or(path));
                if table.complex != (condition.len() == 2) {
                    return Err(match table.complex {
                        true => Fault::new(span, "this is real, and the table's values are complex"),
                        false => Fault::new(span, "the field is complex, and the table's values are real")
                            .help("add a column `im`, or say what they are: `measures: \"re(u)\"` or \"abs(u)\""),
                    });
                }
                Ok((Data::Measured(within(table, domain)?), condition))
            }
            (&syntax::Data::Sample { region, points, noise, sampler }, _) => {
                if scenario.exact.is_none() {
                    let message =
                        "`Sample` takes its values from `exact`, and the scenario has no `exact`";
                    return Err(Fault::new(reader.span(points), message)
                        .help("for measurements use File(path: ...)"));
                }
                let sample = Data::Sample {
                    region: region
                        .map_or(Ok(domain), |raw| sampled(reader, raw, regions))?
                        .clone()
                        .into(),
                    points: reader.count(points, "points", 1, limits::ROWS)?,
                    noise: noise.map_or(Ok(0.0), |raw| noise_level(reader, raw))?,
                    sampler: sampler.unwrap_or_default(),
                };
                Ok((sample, measures(reader, None, points)?))
            }
            _ => unreachable!("every file was read"),
        };
        scenario.data.iter().zip(&self.data).map(read).collect()
    }
}

/// The formula, or else u. `entry` is where to point in its stead.
fn measures(reader: &mut Reader, formula: Option<Raw>, entry: Raw) -> Result<Condition, Fault> {
    let plain = || Ok(Formula { text: "u".into(), span: reader.span(entry) });
    let formula = formula.map_or_else(plain, |raw| reader.string(raw))?;
    let value = reader.scope.expression(&formula, Context::Plain)?;
    if value.parts().any(|id| reader.scope.graph.uses(id).normal) {
        return Err(
            Fault::new(formula.span, "a measured point has no normal").help("use dx, dy or dz")
        );
    }
    Statement::condition(&mut reader.scope.graph, value, formula.span)
}

fn within(table: &Table, domain: &Region) -> Result<Measurements, Fault> {
    table.check_within(domain, MARGIN)?;
    Ok(Measurements {
        points: table.points.clone(),
        values: table.values.clone(),
        sigmas: table.sigmas.clone(),
    })
}

fn sampled<'a>(
    reader: &Reader,
    name: Raw,
    regions: &'a [NamedRegion],
) -> Result<&'a Region, Fault> {
    let region = &regions[reader.region(name)?];
    let (title, span) = (format!("the region `{}`", region.name), reader.span(name));
    let within = region.within.as_ref().ok_or_else(|| {
        Fault::new(span, format!("{title} is empty within the domain, so it cannot be sampled"))
    })?;
    check_fill(within, &title, span).map(|()| within)
}

fn noise_level(reader: &mut Reader, raw: Raw) -> Result<f64, Fault> {
    match reader.number(raw)? {
        level if level >= 0.0 => Ok(level),
        level => Err(Fault::new(
            reader.span(raw),
            format!("`noise` is a standard deviation, so it cannot be {level}"),
        )),
    }
}
