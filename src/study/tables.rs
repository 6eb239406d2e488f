//! The tables of a sweep: of its runs, of its cells, and a short one for the terminal.

use serde_json::Value;

use super::format::{Rows, aligned, number};
use super::plan::Plan;
use super::record::Record;
use super::summary::{self, ESTIMATE, L2, MAX, Summary};

/// The figures of every run, and where they are in its report.
const FIGURES: [(&str, &str); 8] = [
    ("l2", L2),
    ("h1", "/errors/domain/h1"),
    ("max", "/errors/domain/max"),
    ("max_absolute", MAX),
    ("estimated_error", ESTIMATE),
    ("loss", "/loss"),
    ("parameters", "/parameters"),
    ("seconds", "/seconds"),
];

/// The statuses whose runs are counted for each cell.
const TROUBLES: [&str; 3] = ["unreliable", "failed", "missing"];

/// A figure's name, and its JSON pointer in a report.
type Column = (String, String);

/// [`FIGURES`], then each region's error, and each unknown with its standard deviation.
fn columns(all: &[Summary]) -> Vec<Column> {
    let mut columns = FIGURES.map(|(name, pointer)| (name.into(), pointer.into())).to_vec();
    let reports = all.iter().flat_map(|summary| &summary.records).filter_map(Record::report);
    for column in reports.flat_map(named_columns) {
        if !columns.contains(&column) {
            columns.push(column);
        }
    }
    columns
}

/// Those of one report's regions and unknowns.
fn named_columns(report: &Value) -> Vec<Column> {
    let names = |key: &str| report[key].as_object().into_iter().flat_map(|map| map.keys());
    let pointer = |key: &str, name: &str, figure: &str| {
        format!("/{key}/{}/{figure}", name.replace('~', "~0").replace('/', "~1"))
    };
    let regions = names("errors")
        .filter(|name| *name != "domain")
        .map(|name| (format!("l2.{name}"), pointer("errors", name, "l2")));
    let unknowns = names("unknowns").flat_map(|name| {
        ["value", "sd", "im"]
            .map(|figure| (format!("{name}.{figure}"), pointer("unknowns", name, figure)))
    });
    regions.chain(unknowns).filter(|(_, pointer)| report.pointer(pointer).is_some()).collect()
}

/// The varied names, and then these.
fn header(plan: &Plan, rest: &[&str]) -> Vec<String> {
    let varied = plan.varied.iter().map(|varied| varied.name.as_str());
    varied.chain(rest.iter().copied()).map(String::from).collect()
}

/// Whether [`of_runs`] gave this line, whatever was varied and measured.
pub fn is_header_of_runs(line: &str) -> bool {
    line.contains("seed,status,") && line.ends_with(",cause")
}

/// The same for [`of_cells`].
pub fn is_header_of_cells(line: &str) -> bool {
    line.contains(",best_seed,best_l2,") && line.ends_with(",folder")
}

pub fn of_runs(plan: &Plan, all: &[Summary]) -> Rows {
    let columns = columns(all);
    let mut header = header(plan, &["seed", "status"]);
    header.extend(columns.iter().map(|(name, _)| name.clone()));
    header.extend(["outliers", "cause"].map(String::from));

    let mut rows = vec![header];
    for summary in all {
        for (run, record) in summary.runs() {
            let mut row = summary.cell.values.clone();
            row.extend([run.seed.to_string(), record.status().into()]);
            row.extend(columns.iter().map(|(_, pointer)| number(record.number(pointer))));
            row.extend([record.outliers().to_string(), record.cause().into()]);
            rows.push(row);
        }
    }
    rows
}

pub fn of_cells(plan: &Plan, all: &[Summary]) -> Rows {
    let mut means = columns(all);
    means.retain(|(_, pointer)| pointer != L2);
    let mut header = header(plan, &["runs"]);
    header.extend(TROUBLES.map(String::from));
    header.extend(["l2_mean", "l2_median", "l2_sd", "l2_min", "l2_max"].map(String::from));
    header.extend(["best_seed", "best_l2", "l2_order", "max_order"].map(String::from));
    header.extend(means.iter().map(|(name, _)| format!("{name}_mean")));
    header.push("folder".into());

    let mut rows = vec![header];
    let curves = summary::curves(plan, all).len();
    for (ix, summary) in all.iter().enumerate() {
        let spread = summary.of(L2).map_or([None; 5], |l2| {
            [Some(l2.mean), Some(l2.median), l2.sd, Some(l2.range[0]), Some(l2.range[1])]
        });
        let (best_seed, best) = summary.best().unzip();
        let before = ix.checked_sub(curves).map(|ix| &all[ix]);
        let folder = &summary.cell.folder;

        let mut row = summary.cell.values.clone();
        row.push(summary.records.len().to_string());
        row.extend(TROUBLES.map(|status| summary.count(status).to_string()));
        row.extend(spread.map(number));
        row.push(best_seed.map_or(String::new(), |seed| seed.to_string()));
        row.push(number(best.and_then(|record| record.number(L2))));
        row.extend(
            [L2, MAX].map(|pointer| summary::order(&[before?, summary], pointer)).map(number),
        );
        row.extend(means.iter().map(|(_, pointer)| number(summary.mean(pointer))));
        row.push(folder.strip_prefix(&plan.folder).unwrap_or(folder).display().to_string());
        rows.push(row);
    }
    rows
}

/// A line for each cell, and then one for each curve that has an order.
pub fn for_terminal(plan: &Plan, all: &[Summary]) -> String {
    let measures = summary::measures(all);
    let (name, pointer) = measures[0];
    let mean = format!("mean {name}");
    let mut rows =
        vec![header(plan, &["runs", &mean, "median", "sd", "least loss", "its error", ""])];
    rows.extend(all.iter().map(|summary| short_row(summary, pointer)));

    let mut text = aligned(&rows);
    for curve in summary::curves(plan, all) {
        let orders = measures.iter().filter_map(|(name, pointer)| {
            Some(format!("{:.2} ({name})", summary::order(&curve, pointer)?))
        });
        let orders = orders.collect::<Vec<_>>().join(", ");
        if let Some(first) = plan.varied.first().filter(|_| !orders.is_empty()) {
            let others = summary::label(plan, curve[0]);
            text += &format!("order in {}{others}: {orders}\n", first.name);
        }
    }
    text
}

fn short_row(summary: &Summary, pointer: &str) -> Vec<String> {
    let short = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.2e}"));
    let spread =
        summary.of(pointer).map_or([None; 3], |of| [Some(of.mean), Some(of.median), of.sd]);
    let (best_seed, best) = summary.best().unzip();
    let mut troubles: Vec<String> = TROUBLES
        .into_iter()
        .filter(|status| summary.count(status) > 0)
        .map(|status| format!("{} {status}", summary.count(status)))
        .collect();
    let outliers = summary.records.iter().map(Record::outliers).max().filter(|&it| it > 0);
    troubles.extend(outliers.map(|count| format!("outliers left out: {count}")));

    let mut row = summary.cell.values.clone();
    row.push(summary.records.iter().filter_map(Record::report).count().to_string());
    row.extend(spread.map(short));
    row.push(best_seed.map_or("-".into(), |seed| format!("seed {seed}")));
    row.push(short(best.and_then(|record| record.number(pointer))));
    row.push(troubles.join(", "));
    row
}
