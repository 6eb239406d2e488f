//! The picture of a sweep's errors.

use glam::DVec2;

use super::plan::{Plan, Varied};
use super::summary::{self, Summary};
use crate::report::{Axis, Chart, Series};

/// The mean error against the first varied value, or with none, each run's against its seed.
pub fn of_errors(plan: &Plan, all: &[Summary]) -> Chart {
    let (x, series) = match plan.varied.first() {
        Some(first) => by_value(plan, first, all),
        None => (Axis::linear("seed"), by_seed(all)),
    };
    Chart { x, y: Axis::logarithmic("error"), series }
}

fn by_seed(all: &[Summary]) -> Vec<Series> {
    let series = |(name, pointer): (&str, &str)| {
        let points = all[0].runs().map(|(run, record)| {
            DVec2::new(run.seed as f64, record.number(pointer).unwrap_or(f64::NAN))
        });
        Series { name: name.into(), points: points.collect() }
    };
    summary::measures(all).into_iter().map(series).collect()
}

fn by_value(plan: &Plan, first: &Varied, all: &[Summary]) -> (Axis, Vec<Series>) {
    let curves = summary::curves(plan, all);
    let (axis, places) = axis(first, &curves[0]);
    let mut measures = summary::measures(all);
    if curves.len() > 1 {
        measures.truncate(1);
    }
    let mut series = Vec::new();
    for curve in &curves {
        for (name, pointer) in &measures {
            let means = curve.iter().map(|cell| cell.mean(pointer).unwrap_or(f64::NAN));
            let mut points: Vec<DVec2> =
                places.iter().zip(means).map(|(&x, y)| DVec2::new(x, y)).collect();
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            let order = summary::order(curve, pointer).filter(|_| axis.logarithmic);
            let order = order.map_or(String::new(), |order| format!(": order {order:.2}"));
            let name = format!("{name}{}{order}", summary::label(plan, curve[0]));
            series.push(Series { name, points });
        }
    }
    (axis, series)
}

/// The axis of a varied name, and where each cell of a curve lies on it. Positive numbers that
/// span a factor of 4 get a logarithmic one.
fn axis(varied: &Varied, curve: &[&Summary]) -> (Axis, Vec<f64>) {
    let linear = Axis::linear(&varied.name);
    let Some(numbers) = curve.iter().map(|cell| cell.abscissa()).collect::<Option<Vec<_>>>() else {
        let places = (0..curve.len()).map(|ix| ix as f64).collect();
        return (Axis { labels: varied.values.clone(), ..linear }, places);
    };
    let least = numbers.iter().copied().fold(f64::INFINITY, f64::min);
    let logarithmic = least > 0.0 && numbers.iter().any(|&number| number >= 4.0 * least);
    (Axis { logarithmic, ..linear }, numbers)
}
