//! What the runs of a sweep's cells have left: their statistics and orders of convergence.

use glam::DVec2;

use super::layout;
use super::plan::{Cell, Plan, RunId};
use super::record::Record;
use crate::error::{Error, Result};

// Where a report has these figures, as JSON pointers.
pub(super) const L2: &str = "/errors/domain/l2";
pub(super) const MAX: &str = "/errors/domain/max_absolute";
pub(super) const ESTIMATE: &str = "/estimated_error";

/// A cell, with a record for each of its runs.
pub struct Summary {
    pub(super) cell: Cell,
    pub(super) records: Vec<Record>,
}

/// Of the finished runs of a cell.
#[derive(Clone, Copy)]
pub(super) struct Statistics {
    pub mean: f64,
    pub median: f64,
    /// The sample's standard deviation; none for one run.
    pub sd: Option<f64>,
    pub range: [f64; 2],
}

/// Reads every run's record. Finished runs of another problem are refused.
pub fn survey(plan: &Plan) -> Result<Vec<Summary>> {
    plan.cells().into_iter().map(|cell| Summary::read(plan, cell)).collect()
}

/// Looks at every seed in the cell's folder, also at those that this sweep does not ask for, since
/// `eval` takes the mean of all.
fn check_one_problem(plan: &Plan, cell: &Cell) -> Result<()> {
    let runs = layout::run_folders(&cell.folder);
    let mut found = runs
        .iter()
        .filter_map(|run| Some((run, Record::read(run).report()?["fingerprint"].clone())))
        .peekable();
    if found.peek().is_none() {
        return Ok(());
    }
    let expected = format!("{:016x}", plan.problem(cell)?.fingerprint);
    match found.find(|(_, fingerprint)| *fingerprint != expected) {
        Some((run, _)) => Err(Error::Input(format!(
            "{} is a run of another scenario: its text, a --set or a file that it reads has \
             changed; choose another --out",
            run.display()
        ))),
        None => Ok(()),
    }
}

impl Summary {
    fn read(plan: &Plan, cell: Cell) -> Result<Self> {
        let read = |run: &RunId| Record::read(&layout::run_folder(&cell.folder, run.seed));
        let records = cell.runs.iter().map(read).collect();
        check_one_problem(plan, &cell).map(|()| Self { cell, records })
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = (RunId, &Record)> {
        self.cell.runs.iter().copied().zip(&self.records)
    }

    pub(super) fn of(&self, pointer: &str) -> Option<Statistics> {
        let mut values: Vec<f64> =
            self.records.iter().filter_map(|record| record.number(pointer)).collect();
        values.sort_by(f64::total_cmp);
        let (range, count) = ([*values.first()?, *values.last()?], values.len());
        let mean = values.iter().sum::<f64>() / count as f64;
        let sd = (count > 1).then(|| {
            (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1) as f64)
                .sqrt()
        });
        Some(Statistics {
            mean,
            median: values[(count - 1) / 2].midpoint(values[count / 2]),
            sd,
            range,
        })
    }

    pub(super) fn mean(&self, pointer: &str) -> Option<f64> {
        self.of(pointer).map(|statistics| statistics.mean)
    }

    pub(super) fn count(&self, status: &str) -> usize {
        self.records.iter().filter(|record| record.status() == status).count()
    }

    /// The seed and the record of the run of least loss.
    pub(super) fn best(&self) -> Option<(u64, &Record)> {
        let losses = self
            .runs()
            .filter_map(|(run, record)| Some((record.number("/loss")?, run.seed, record)));
        losses.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, seed, record)| (seed, record))
    }

    /// The first varied value, if it is a number.
    pub(super) fn abscissa(&self) -> Option<f64> {
        self.cell.values.first()?.parse().ok().filter(|value: &f64| value.is_finite())
    }
}

/// The cells along the first varied name, for each combination of the others.
pub(super) fn curves<'a>(plan: &Plan, all: &'a [Summary]) -> Vec<Vec<&'a Summary>> {
    let count = all.len() / plan.varied.first().map_or(1, |varied| varied.values.len());
    (0..count).map(|first| all[first..].iter().step_by(count).collect()).collect()
}

/// The p of the least-squares fit of mean error = C value^-p.
pub(super) fn order(cells: &[&Summary], pointer: &str) -> Option<f64> {
    let point = |cell: &&Summary| {
        Some(DVec2::new(cell.abscissa()?.ln(), cell.mean(pointer)?.ln()))
            .filter(|point| point.is_finite())
    };
    let points: Vec<DVec2> = cells.iter().filter_map(point).collect();
    let center = points.iter().sum::<DVec2>() / points.len() as f64;
    let sums: DVec2 = points.iter().map(|point| (point - center) * (point.x - center.x)).sum();
    Some(-sums.y / sums.x).filter(|order| order.is_finite())
}

/// The other varied values of a curve, for a label.
pub(super) fn label(plan: &Plan, cell: &Summary) -> String {
    plan.named(&cell.cell.values).skip(1).map(|(name, value)| format!(", {name}={value}")).collect()
}

/// The errors that there are, with their names: the true ones, or else the estimate.
pub(super) fn measures(all: &[Summary]) -> Vec<(&'static str, &'static str)> {
    match all.iter().any(|cell| cell.of(L2).is_some()) {
        true => vec![("relative L2", L2), ("maximum", MAX)],
        false => vec![("estimated L2", ESTIMATE)],
    }
}
