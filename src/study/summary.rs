//! The statistics of a sweep's cells, and their orders of convergence.

use glam::DVec2;

use super::plan::{Cell, Plan};
use super::record::Record;
use crate::report::{Axis, Chart, Series};

pub(super) const L2: &str = "/errors/domain/l2";
pub(super) const MAX: &str = "/errors/domain/max_absolute";
pub(super) const ESTIMATE: &str = "/estimated_error";

pub(super) struct Summary {
    pub cell: Cell,
    pub records: Vec<Record>,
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

impl Summary {
    pub fn of(&self, pointer: &str) -> Option<Statistics> {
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

    pub fn mean(&self, pointer: &str) -> Option<f64> {
        self.of(pointer).map(|statistics| statistics.mean)
    }

    pub fn count(&self, status: &str) -> usize {
        self.records.iter().filter(|record| record.status() == status).count()
    }

    /// The seed and the record of the run of least loss.
    pub fn best(&self) -> Option<(u64, &Record)> {
        let losses = self
            .cell
            .runs
            .iter()
            .zip(&self.records)
            .filter_map(|(run, record)| Some((record.number("/loss")?, run.0, record)));
        losses.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, seed, record)| (seed, record))
    }

    /// The first varied value, if it is a number.
    fn abscissa(&self) -> Option<f64> {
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
    let others = plan.varied.iter().zip(&cell.cell.values).skip(1);
    others.map(|(varied, value)| format!(", {}={value}", varied.name)).collect()
}

/// The errors that there are, with their names: the true ones, or else the estimate.
pub(super) fn measures(all: &[Summary]) -> Vec<(&'static str, &'static str)> {
    match all.iter().any(|cell| cell.of(L2).is_some()) {
        true => vec![("relative L2", L2), ("maximum", MAX)],
        false => vec![("estimated L2", ESTIMATE)],
    }
}

/// The mean error against the first varied value, or with none, each run's against its seed.
pub(super) fn chart(plan: &Plan, all: &[Summary]) -> Chart {
    let (measures, y) = (measures(all), Axis::logarithmic("error"));
    let Some(first) = plan.varied.first() else {
        let series = |&(name, pointer): &(&str, &str)| {
            let point = |(run, record): (&(u64, usize), &Record)| {
                DVec2::new(run.0 as f64, record.number(pointer).unwrap_or(f64::NAN))
            };
            Series {
                name: name.into(),
                points: all[0].cell.runs.iter().zip(&all[0].records).map(point).collect(),
            }
        };
        return Chart { x: Axis::linear("seed"), y, series: measures.iter().map(series).collect() };
    };
    let curves = curves(plan, all);
    let numbers: Option<Vec<f64>> = curves[0].iter().map(|cell| cell.abscissa()).collect();
    let x = match &numbers {
        Some(numbers)
            if numbers.iter().all(|&low| low > 0.0)
                && numbers.iter().any(|low| numbers.iter().any(|high| *high >= 4.0 * low)) =>
        {
            Axis::logarithmic(&first.name)
        }
        Some(_) => Axis::linear(&first.name),
        None => Axis { labels: first.values.clone(), ..Axis::linear(&first.name) },
    };
    let mut series = Vec::new();
    for (curve, (name, pointer)) in curves.iter().flat_map(|curve| {
        measures
            .iter()
            .take(if curves.len() == 1 { 2 } else { 1 })
            .map(move |measure| (curve, measure))
    }) {
        let point = |(ix, cell): (usize, &&Summary)| {
            DVec2::new(
                numbers.as_ref().map_or(ix as f64, |numbers| numbers[ix]),
                cell.mean(pointer).unwrap_or(f64::NAN),
            )
        };
        let mut points: Vec<DVec2> = curve.iter().enumerate().map(point).collect();
        points.sort_by(|a, b| a.x.total_cmp(&b.x));
        let order = order(curve, pointer)
            .filter(|_| x.logarithmic)
            .map_or(String::new(), |order| format!(": order {order:.2}"));
        series.push(Series { name: format!("{name}{}{order}", label(plan, curve[0])), points });
    }
    Chart { x, y, series }
}
