//! Merges what the runs of a sweep have left into `runs.csv`, `summary.csv` and `errors.png`.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::plan::{Plan, Shard};
use super::record::Record;
use super::summary::{self, ESTIMATE, L2, MAX, Summary};
use crate::error::Result;
use crate::files;

pub(super) const SCRIPT: &str = "sweep.sbatch";
pub(super) const FILES: [&str; 3] = ["runs.csv", "summary.csv", "errors.png"];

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

pub struct Merged {
    /// For the terminal.
    pub text: String,
    pub failed: usize,
    pub missing: usize,
    /// Those that the missing runs belong to, if the sweep was split.
    pub missing_shards: Vec<Shard>,
}

/// Writes the tables and the plot from the runs that there are.
pub fn merge(plan: &Plan) -> Result<Merged> {
    let all =
        plan.cells().into_iter().map(|cell| Ok(Summary { records: plan.records(&cell)?, cell }));
    let all = all.collect::<Result<Vec<_>>>()?;
    let contents =
        [csv(runs(plan, &all)), csv(cells(plan, &all)), summary::chart(plan, &all).png()?];
    files::write_together(
        &FILES.iter().map(|name| plan.folder.join(name)).zip(contents).collect::<Vec<_>>(),
    )?;

    let runs = all.iter().flat_map(|summary| summary.cell.runs.iter().zip(&summary.records));
    let missing: Vec<usize> = runs
        .filter(|(_, record)| matches!(record, Record::Missing))
        .map(|(run, _)| run.1)
        .collect();
    let shards = |count: usize| {
        let numbers: BTreeSet<usize> = missing.iter().map(|number| number % count + 1).collect();
        numbers.into_iter().map(|number| Shard { number, count }).collect()
    };
    Ok(Merged {
        text: text(plan, &all),
        failed: all.iter().map(|summary| summary.count("failed")).sum(),
        missing: missing.len(),
        missing_shards: plan.shards().map_or(Vec::new(), shards),
    })
}

/// A spreadsheet would run a cell that starts as a formula does, so that gets an apostrophe.
pub(super) fn csv(rows: Vec<Vec<String>>) -> Vec<u8> {
    let inert = |cell: &String| match cell.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && cell.parse::<f64>().is_err()
    {
        true => format!("'{cell}"),
        false => cell.clone(),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.iter()
        .for_each(|row| writer.write_record(row.iter().map(inert)).expect("all rows are as long"));
    writer.into_inner().expect("memory does not fail")
}

pub(super) fn number(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| {
        if value.fract() == 0.0 && value.abs() < 1e15 {
            value.to_string()
        } else {
            format!("{value:?}")
        }
    })
}

/// The further columns: each region's error, and each unknown with its standard deviation.
fn extras(all: &[Summary]) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for report in all.iter().flat_map(|summary| &summary.records).filter_map(Record::report) {
        let names = |key: &str| {
            report[key]
                .as_object()
                .into_iter()
                .flatten()
                .map(|entry| entry.0.clone())
                .collect::<Vec<_>>()
        };
        let pointer = |key: &str, name: &str, figure: &str| {
            format!("/{key}/{}/{figure}", name.replace('~', "~0").replace('/', "~1"))
        };
        let regions = names("errors")
            .into_iter()
            .filter(|name| name != "domain")
            .map(|name| (format!("l2.{name}"), pointer("errors", &name, "l2")));
        let figures = |name: String| {
            ["value", "sd", "im"]
                .map(|figure| (format!("{name}.{figure}"), pointer("unknowns", &name, figure)))
        };
        for column in regions.chain(names("unknowns").into_iter().flat_map(figures)) {
            if report.pointer(&column.1).is_some() && !found.contains(&column) {
                found.push(column);
            }
        }
    }
    found
}

fn header<'a>(plan: &'a Plan, rest: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    plan.varied.iter().map(|varied| varied.name.as_str()).chain(rest).map(String::from).collect()
}

fn runs(plan: &Plan, all: &[Summary]) -> Vec<Vec<String>> {
    let columns: Vec<(String, String)> = FIGURES
        .iter()
        .map(|&(name, pointer)| (name.into(), pointer.into()))
        .chain(extras(all))
        .collect();
    let mut rows = vec![header(
        plan,
        ["seed", "status"]
            .into_iter()
            .chain(columns.iter().map(|column| column.0.as_str()))
            .chain(["cause"]),
    )];
    for Summary { cell, records } in all {
        for (run, record) in cell.runs.iter().zip(records) {
            let figures = columns.iter().map(|(_, pointer)| number(record.number(pointer)));
            rows.push(
                cell.values
                    .iter()
                    .cloned()
                    .chain([run.0.to_string(), record.status().into()])
                    .chain(figures)
                    .chain([record.cause().into()])
                    .collect(),
            );
        }
    }
    rows
}

fn cells(plan: &Plan, all: &[Summary]) -> Vec<Vec<String>> {
    const OWN: [&str; 13] = [
        "runs",
        "unreliable",
        "failed",
        "missing",
        "l2_mean",
        "l2_median",
        "l2_sd",
        "l2_min",
        "l2_max",
        "best_seed",
        "best_l2",
        "l2_order",
        "max_order",
    ];
    let means = FIGURES[1..]
        .iter()
        .map(|&(name, pointer)| (name.into(), pointer.into()))
        .chain(extras(all));
    let means: Vec<(String, String)> =
        means.map(|(name, pointer): (String, String)| (format!("{name}_mean"), pointer)).collect();
    let mut rows = vec![header(
        plan,
        OWN.into_iter().chain(means.iter().map(|column| column.0.as_str())).chain(["folder"]),
    )];
    let stride = summary::curves(plan, all).len();
    for (ix, cell) in all.iter().enumerate() {
        let (l2, best) = (cell.of(L2), cell.best());
        let counts = [
            cell.records.len(),
            cell.count("unreliable"),
            cell.count("failed"),
            cell.count("missing"),
        ];
        let spread = [
            l2.map(|l2| l2.mean),
            l2.map(|l2| l2.median),
            l2.and_then(|l2| l2.sd),
            l2.map(|l2| l2.range[0]),
            l2.map(|l2| l2.range[1]),
        ];
        let orders = [L2, MAX]
            .map(|pointer| summary::order(&[&all[ix.checked_sub(stride)?], cell], pointer));
        let mut row = cell.cell.values.clone();
        row.extend(counts.map(|count| count.to_string()).into_iter().chain(spread.map(number)));
        row.extend([
            best.map_or(String::new(), |best| best.0.to_string()),
            number(best.and_then(|best| best.1.number(L2))),
        ]);
        row.extend(
            orders
                .into_iter()
                .chain(means.iter().map(|(_, pointer)| cell.mean(pointer)))
                .map(number),
        );
        row.push(
            cell.cell
                .folder
                .strip_prefix(&plan.folder)
                .unwrap_or(&cell.cell.folder)
                .display()
                .to_string(),
        );
        rows.push(row);
    }
    rows
}

fn text(plan: &Plan, all: &[Summary]) -> String {
    let measures = summary::measures(all);
    let (name, pointer) = measures[0];
    let mean = format!("mean {name}");
    let mut rows =
        vec![header(plan, ["runs", &mean, "median", "sd", "least loss", "its error", ""])];
    for cell in all {
        let (found, best, short) = (cell.of(pointer), cell.best(), |value: Option<f64>| {
            value.map_or("-".into(), |value| format!("{value:.2e}"))
        });
        let troubles =
            ["unreliable", "failed", "missing"].into_iter().filter(|status| cell.count(status) > 0);
        let mut row = cell.cell.values.clone();
        row.push(cell.records.iter().filter_map(Record::report).count().to_string());
        row.extend(
            [
                found.map(|found| found.mean),
                found.map(|found| found.median),
                found.and_then(|found| found.sd),
            ]
            .map(short),
        );
        row.extend([
            best.map_or("-".into(), |best| format!("seed {}", best.0)),
            short(best.and_then(|best| best.1.number(pointer))),
        ]);
        row.push(
            troubles
                .map(|status| format!("{} {status}", cell.count(status)))
                .collect::<Vec<_>>()
                .join(", "),
        );
        rows.push(row);
    }
    let mut text = aligned(&rows);
    for curve in summary::curves(plan, all) {
        let orders = measures.iter().filter_map(|(name, pointer)| {
            Some(format!("{:.2} ({name})", summary::order(&curve, pointer)?))
        });
        let orders: Vec<String> = orders.collect();
        if let Some(first) = plan.varied.first().filter(|_| !orders.is_empty()) {
            writeln!(
                text,
                "order in {}{}: {}",
                first.name,
                summary::label(plan, curve[0]),
                orders.join(", ")
            )
            .expect("memory does not fail");
        }
    }
    text
}

/// Rows as lines, with their columns in line.
pub(super) fn aligned(rows: &[Vec<String>]) -> String {
    let widths: Vec<usize> = (0..rows[0].len())
        .map(|ix| rows.iter().map(|row| row[ix].chars().count()).max().unwrap_or(0))
        .collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
            .trim_end()
            .to_string()
            + "\n"
    };
    rows.iter().map(line).collect()
}
