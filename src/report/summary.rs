//! `report.json`, and the summary that `train` prints.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};

use super::estimates::Estimate;
use super::residuals::Residuals;
use super::scores::Errors;
use crate::adapt::{Balance, Status};
use crate::backend::device::AdapterSummary;
use crate::phases::Phase;
use crate::progress::StageReport;
use crate::space::Architecture;

/// `report.json`. `docs/outputs.md` describes each field.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub version: &'static str,
    pub scenario: String,
    pub fingerprint: String,
    pub seed: u64,
    pub status: Status,
    pub reason: String,
    pub trouble: Option<String>,
    pub tolerance: Option<f64>,
    pub seconds: f64,
    pub adapter: String,
    pub device: AdapterSummary,
    /// What the compiler said of each kernel that it refused. Another took its place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused_kernels: Vec<String>,
    pub network: Architecture,
    pub networks: usize,
    pub cells: Option<usize>,
    pub terms: usize,
    pub parameters: usize,
    pub loss: f64,
    pub estimated_error: Option<f64>,
    pub smearing_error: Option<f64>,
    pub estimated_noise: Option<f64>,
    pub misfit_over_sigma: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outliers: Vec<LeftOut>,
    pub wavenumber: Option<f64>,
    pub balance: Option<Balance>,
    #[serde(serialize_with = "as_map")]
    pub unknowns: Vec<(String, Estimate)>,
    #[serde(serialize_with = "as_map")]
    pub errors: Vec<(String, Errors)>,
    #[serde(serialize_with = "as_map", skip_serializing_if = "Vec::is_empty")]
    pub reference_errors: Vec<(String, Errors)>,
    #[serde(serialize_with = "as_map")]
    pub residuals: Vec<(String, Residuals)>,
    /// For each table that had any, the rows whose values were all NaN.
    #[serde(serialize_with = "as_map", skip_serializing_if = "Vec::is_empty")]
    pub skipped_rows: Vec<(String, usize)>,
    pub stages: Vec<StageReport>,
    pub phases: Vec<Phase>,
    pub files: Vec<String>,
}

/// A row of a table that the other rows contradict.
#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    pub file: String,
    pub line: u32,
    /// Its value less that of the field.
    pub misfit: f64,
}

impl Report {
    /// Why the run counts as failed, if it does.
    pub(crate) fn failure(&self) -> Option<String> {
        let tolerance =
            self.tolerance.filter(|_| matches!(self.status, Status::Budget | Status::Stalled));
        let missed =
            |tolerance| format!("the tolerance of {tolerance:e} was not met: {}", self.reason);
        let unreliable = |trouble| format!("the result is unreliable: {trouble}");
        self.trouble.as_ref().map(unreliable).or(tolerance.map(missed))
    }

    pub(crate) fn to_json(&self) -> Vec<u8> {
        (serde_json::to_string_pretty(self).expect("the report is plain data") + "\n").into_bytes()
    }
}

impl Serialize for Balance {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let outflows = BTreeMap::from_iter(self.outflows.iter().cloned());
        serde_json::json!({"sources": self.sources, "outflows": outflows, "imbalance": self.imbalance}).serialize(serializer)
    }
}

fn as_map<S: Serializer>(
    entries: &[(String, impl Serialize)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(name, value)| (name, value)))
}

/// The summary, a fact a line.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let status = format!("{:?}", self.status).to_lowercase();
        writeln!(f, "status     {status}: {}", self.reason)?;
        write_errors(f, "error", &self.errors)?;
        write_errors(f, "reference", &self.reference_errors)?;
        if let Some(estimate) = self.estimated_error {
            let caution = if estimate > 0.1 {
                "; uncertainty.png shows where the field is a guess"
            } else {
                ""
            };
            writeln!(
                f,
                "estimate   {estimate:.1e} relative L2, judged from the fit alone{caution}"
            )?;
        }
        if let Some(error) = self.smearing_error {
            writeln!(f, "smearing   {error:.1e} of that comes from the smeared delta")?;
        }
        for (name, estimate) in &self.unknowns {
            writeln!(f, "{name:<10} {}", estimate.summary())?;
        }
        if let Some(noise) = self.estimated_noise {
            writeln!(f, "noise      {noise:.2e} in the data")?;
        }
        if let Some(ratio) = self.misfit_over_sigma {
            let meaning = match ratio < 1.0 {
                true => "the rest counts as an error that the rows share",
                false => "the estimate goes by the misfit",
            };
            writeln!(f, "sigma      the misfit is {ratio:.1e} times the stated sigma; {meaning}")?;
        }
        write_outliers(f, &self.outliers)?;
        if let Some(Balance { sources, outflows, imbalance }) = &self.balance {
            let part = |pick: fn(f64, f64) -> f64| {
                outflows.iter().fold(0.0, |sum, it| sum + pick(it.1, 0.0).abs())
            };
            let (inflow, outflow) = (part(f64::min), part(f64::max));
            writeln!(
                f,
                "balance    sources {sources:.5e}, inflow {inflow:.5e}, outflow {outflow:.5e}; they differ by a share of {imbalance:.0e}"
            )?;
        }
        let stage = |stage: &StageReport| match stage.method {
            "search" => format!("search ({})", stage.steps),
            method => format!("{}x{} {method} ({})", stage.depth, stage.width, stage.steps),
        };
        match self.cells {
            Some(cells) => writeln!(
                f,
                "cells      {cells}, of up to {} neurons; {} parameters",
                self.network.width, self.parameters
            )?,
            None => writeln!(
                f,
                "stages     {}",
                self.stages.iter().map(stage).collect::<Vec<_>>().join(", ")
            )?,
        }
        writeln!(f, "time       {:.2} s", self.seconds)?;
        write!(f, "adapter    {} ({}, {})", self.adapter, self.device.backend, self.device.kind)
    }
}

fn write_outliers(f: &mut fmt::Formatter, outliers: &[LeftOut]) -> fmt::Result {
    const SHOWN: usize = 5;
    for LeftOut { file, line, misfit } in outliers.iter().take(SHOWN) {
        writeln!(f, "outlier    {file}:{line} is off by {misfit:.2e}, and was left out")?;
    }
    match outliers.len().saturating_sub(SHOWN) {
        0 => Ok(()),
        more => writeln!(f, "outlier    report.json lists {more} more"),
    }
}

/// One line, for the domain and its first regions.
fn write_errors(f: &mut fmt::Formatter, label: &str, errors: &[(String, Errors)]) -> fmt::Result {
    const SHOWN_REGIONS: usize = 4;
    let Some(((_, domain), regions)) = errors.split_first() else { return Ok(()) };
    if !domain.l2.is_finite() {
        let largest = domain.max_absolute;
        return writeln!(f, "{label:<10} {largest:.2e} at most, and the true field is zero");
    }
    write!(f, "{label:<10} {:.2e} relative L2 on the domain", domain.l2)?;
    for (name, errors) in regions.iter().take(SHOWN_REGIONS) {
        write!(f, ", {:.2e} on {}", errors.l2, name.escape_debug())?;
    }
    writeln!(f)
}
