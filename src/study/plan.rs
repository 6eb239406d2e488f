//! The runs of a sweep, and where each is kept.

use std::fmt;
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::record::Record;
use crate::error::{Error, Result};
use crate::scenario::Problem;
use crate::{files, limits};

const RUNS: &str = "runs";
/// Holds the number of shards, once one has run.
const SHARDS: &str = "shards.txt";

/// `NAME=A,B,C`.
#[derive(Clone, Debug)]
pub struct Varied {
    pub name: String,
    pub values: Vec<String>,
}

impl FromStr for Varied {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, list) = text.split_once('=').ok_or("expected NAME=A,B,C")?;
        // A comma within brackets or quotes is part of a value.
        let (mut depth, mut quoted) = (0, false);
        let separates = |c: char| {
            quoted ^= c == '"';
            depth += if quoted {
                0
            } else {
                i32::from("([{".contains(c)) - i32::from(")]}".contains(c))
            };
            c == ',' && depth == 0 && !quoted
        };
        let values: Vec<String> = list.split(separates).map(|value| value.trim().into()).collect();
        match values
            .iter()
            .enumerate()
            .find(|(ix, value)| value.is_empty() || values[..*ix].contains(value))
        {
            Some((_, value)) if value.is_empty() => Err("a value is empty".into()),
            Some((_, value)) => Err(format!("the value {value} is given twice")),
            None => Ok(Self { name: name.trim().into(), values }),
        }
    }
}

/// `I/N`: every Nth run, from the Ith on.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub number: usize,
    pub count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
        let (number, count) = numbers
            .filter(|(number, count)| (1..=*count).contains(number))
            .ok_or("expected I/N, with I from 1 to N")?;
        Ok(Self { number, count })
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

pub struct Plan {
    pub scenario: PathBuf,
    /// The `NAME=VALUE` of `--set`.
    pub assignments: Vec<String>,
    pub varied: Vec<Varied>,
    pub first_seed: u64,
    pub seeds: usize,
    pub folder: PathBuf,
}

/// One combination of the varied values.
pub(super) struct Cell {
    pub values: Vec<String>,
    pub folder: PathBuf,
    /// Each run's seed and its number in the whole sweep.
    pub runs: Vec<(u64, usize)>,
}

impl Cell {
    pub fn run_folder(&self, seed: u64) -> PathBuf {
        self.folder.join(format!("seed_{seed}"))
    }
}

/// A piece of a folder's name that differs for different texts, on any file system.
fn escaped(text: &str) -> String {
    const LONGEST: usize = 48;
    let is_safe = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-+".contains(c);
    let readable: String = text
        .chars()
        .take(LONGEST)
        .map(|c| if is_safe(c) || c.is_ascii_uppercase() { c } else { '_' })
        .collect();
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    let is_plain = text.len() <= LONGEST && text.chars().all(is_safe) && !text.ends_with('.');
    if is_plain { readable } else { format!("{readable}~{:08x}", hasher.finish() as u32) }
}

impl Plan {
    /// Refuses a sweep that is too large, and a folder whose tables are not ours.
    pub fn prepare(&self, shard: Option<Shard>) -> Result<()> {
        let runs = self
            .varied
            .iter()
            .fold(self.seeds, |runs, varied| runs.saturating_mul(varied.values.len()));
        if !(1..=limits::RUNS).contains(&runs) || self.first_seed.checked_add(runs as u64).is_none()
        {
            return Err(Error::Input(format!(
                "the sweep has {runs} runs; it needs 1, and the limit is {}",
                limits::RUNS
            )));
        }
        let twice =
            self.varied.iter().enumerate().find(|(ix, varied)| {
                self.varied[..*ix].iter().any(|other| other.name == varied.name)
            });
        if let Some((_, varied)) = twice {
            return Err(Error::Input(format!("--vary has `{}` twice", varied.name)));
        }
        // A slip in the scenario or in a name fails every cell, and is no result.
        let cells = self.cells();
        if !cells.iter().any(|cell| self.problem(cell).is_ok()) {
            self.problem(&cells[0])?;
        }
        files::claim(
            &self.folder,
            RUNS,
            &[&super::tables::FILES[..], &[super::tables::SCRIPT]].concat(),
        )?;
        shard.map_or(Ok(()), |shard| {
            files::write_together(&[(self.runs().join(SHARDS), shard.count.to_string())])
        })
    }

    fn runs(&self) -> PathBuf {
        self.folder.join(RUNS)
    }

    /// Into how many shards the sweep was last split.
    pub fn shards(&self) -> Option<usize> {
        std::fs::read_to_string(self.runs().join(SHARDS))
            .ok()?
            .trim()
            .parse()
            .ok()
            .filter(|&count| count > 0)
    }

    /// The last name changes fastest.
    pub(super) fn cells(&self) -> Vec<Cell> {
        let extend = |combinations: Vec<Vec<String>>, varied: &Varied| {
            let longer = combinations.iter().flat_map(|values| {
                varied
                    .values
                    .iter()
                    .map(move |value| [&values[..], std::slice::from_ref(value)].concat())
            });
            longer.collect()
        };
        let cell = |(ix, values): (usize, Vec<String>)| {
            let name = |varied: &Varied| {
                varied
                    .name
                    .chars()
                    .map(|c| if c.is_alphanumeric() || c == '.' { c } else { '_' })
                    .collect::<String>()
            };
            let parts = self
                .varied
                .iter()
                .zip(&values)
                .map(|(varied, value)| format!("{}={}", name(varied), escaped(value)));
            Cell {
                folder: parts.fold(self.runs(), |folder, part| folder.join(Path::new(&part))),
                runs: (0..self.seeds)
                    .map(|number| (self.first_seed + number as u64, ix * self.seeds + number))
                    .collect(),
                values,
            }
        };
        self.varied
            .iter()
            .fold(vec![Vec::new()], extend)
            .into_iter()
            .enumerate()
            .map(cell)
            .collect()
    }

    /// What the cell's runs have left. Finished runs of another problem are refused.
    pub(super) fn records(&self, cell: &Cell) -> Result<Vec<Record>> {
        let records: Vec<Record> =
            cell.runs.iter().map(|run| Record::read(&cell.run_folder(run.0))).collect();
        let mut reports = records.iter().filter_map(Record::report).peekable();
        if reports.peek().is_some() {
            let fingerprint = format!("{:016x}", self.problem(cell)?.fingerprint);
            if reports.any(|report| report["fingerprint"] != fingerprint) {
                return Err(Error::Input(format!(
                    "{} holds runs of another scenario: its text, a --set or a file that it reads has changed; choose another --out",
                    cell.folder.display()
                )));
            }
        }
        Ok(records)
    }

    pub(super) fn problem(&self, cell: &Cell) -> Result<Problem> {
        let own = self
            .varied
            .iter()
            .zip(&cell.values)
            .map(|(varied, value)| format!("{}={value}", varied.name));
        Problem::load(
            &self.scenario,
            &self.assignments.iter().cloned().chain(own).collect::<Vec<_>>(),
        )
    }
}

#[test]
fn values_are_split_at_their_outer_commas_and_get_folders_of_their_own() {
    let varied: Varied =
        r#"domain = Box(x: (0, 1), y: (0, 2)), "a,b" ,[1, 2],max(1,2)"#.parse().unwrap();
    assert_eq!(varied.values, ["Box(x: (0, 1), y: (0, 2))", "\"a,b\"", "[1, 2]", "max(1,2)"]);
    assert!(["k=1,,2", "k=1,1", "k"].iter().all(|text| text.parse::<Varied>().is_err()));
    let names =
        ["1/2", "1*2", "../x", "Sin", "sin", "..", "1e-3"].map(|text| escaped(text).to_lowercase());
    assert!(names.iter().all(|name| !name.contains('/') && name != "..") && names[6] == "1e-3");
    assert_eq!(std::collections::HashSet::from(names).len(), 7);
}
