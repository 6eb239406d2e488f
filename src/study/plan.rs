//! The runs of a sweep, and their split into shards.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::layout::{self, RUNS, SHARDS};
use crate::error::{Error, Result};
use crate::problem::Problem;
use crate::{files, limits};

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
        let values = split_outside_brackets(list);
        for (ix, value) in values.iter().enumerate() {
            if value.is_empty() {
                return Err("a value is empty".into());
            } else if values[..ix].contains(value) {
                return Err(format!("the value {value} is given twice"));
            }
        }
        Ok(Self { name: name.trim().into(), values })
    }
}

/// A comma within brackets or quotes is part of a value.
fn split_outside_brackets(list: &str) -> Vec<String> {
    let (mut depth, mut quoted) = (0, false);
    let separates = |c: char| {
        match c {
            '"' => quoted = !quoted,
            '(' | '[' | '{' if !quoted => depth += 1,
            ')' | ']' | '}' if !quoted => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && !quoted
    };
    list.split(separates).map(|value| value.trim().into()).collect()
}

/// `I/N`: every Nth run, from the Ith on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    pub runs: Vec<RunId>,
}

#[derive(Clone, Copy)]
pub(super) struct RunId {
    pub seed: u64,
    /// Its place in the whole sweep, from 0.
    ix: usize,
}

impl RunId {
    /// The one of `count` shards that it belongs to.
    pub fn shard(self, count: usize) -> Shard {
        Shard { number: self.ix % count + 1, count }
    }
}

impl Plan {
    /// Makes the folder. It refuses a sweep that cannot run.
    pub fn prepare(&self) -> Result<()> {
        self.check()?;
        files::prepare_folder(&self.runs())
    }

    /// Notes the number of shards, so that a merge can name those that are missing.
    pub fn note_shards(&self, count: usize) -> Result<()> {
        let path = self.runs().join(SHARDS);
        files::check_replaceable(&path, || self.shards().is_some())?;
        files::write(&path, count.to_string())
    }

    fn check(&self) -> Result<()> {
        let counts = self.varied.iter().map(|varied| varied.values.len());
        let runs = counts.fold(self.seeds, usize::saturating_mul);
        if !(1..=limits::RUNS).contains(&runs) || self.first_seed.checked_add(runs as u64).is_none()
        {
            return Err(Error::Input(format!(
                "the sweep has {runs} runs; it needs 1, and the limit is {}",
                limits::RUNS
            )));
        }
        for (ix, Varied { name, .. }) in self.varied.iter().enumerate() {
            if self.varied[..ix].iter().any(|other| other.name == *name) {
                return Err(Error::Input(format!("--vary has `{name}` twice")));
            }
        }
        // A slip in the scenario or in a name fails every cell, and is no result.
        let cells = self.cells();
        match self.problem(&cells[0]) {
            Err(error) if cells[1..].iter().all(|cell| self.problem(cell).is_err()) => Err(error),
            _ => Ok(()),
        }
    }

    fn runs(&self) -> PathBuf {
        self.folder.join(RUNS)
    }

    /// Into how many shards the sweep was last split.
    pub fn shards(&self) -> Option<usize> {
        let text = std::fs::read_to_string(self.runs().join(SHARDS)).ok()?;
        text.trim().parse().ok().filter(|&count| count > 0)
    }

    /// The last name changes fastest.
    pub(super) fn cells(&self) -> Vec<Cell> {
        let mut combinations = vec![Vec::new()];
        for varied in &self.varied {
            let longer = |start: Vec<String>| {
                varied
                    .values
                    .iter()
                    .map(move |value| start.iter().chain([value]).cloned().collect())
            };
            combinations = combinations.into_iter().flat_map(longer).collect();
        }
        combinations.into_iter().enumerate().map(|(ix, values)| self.cell(ix, values)).collect()
    }

    fn cell(&self, ix: usize, values: Vec<String>) -> Cell {
        let mut folder = self.runs();
        folder.extend(self.named(&values).map(|(name, value)| layout::level(name, value)));
        let run =
            |nth: usize| RunId { seed: self.first_seed + nth as u64, ix: ix * self.seeds + nth };
        Cell { values, folder, runs: (0..self.seeds).map(run).collect() }
    }

    /// Each varied name with its value in a cell.
    pub(super) fn named<'a>(
        &'a self,
        values: &'a [String],
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.varied.iter().zip(values).map(|(varied, value)| (&*varied.name, &**value))
    }

    pub(super) fn problem(&self, cell: &Cell) -> Result<Problem> {
        let mut assignments = self.assignments.clone();
        assignments.extend(self.named(&cell.values).map(|(name, value)| format!("{name}={value}")));
        Problem::load(&self.scenario, &assignments)
    }
}

#[test]
fn values_are_split_at_their_outer_commas() {
    let varied: Varied =
        r#"domain = Box(x: (0, 1), y: (0, 2)), "a,b" ,[1, 2],max(1,2)"#.parse().unwrap();
    assert_eq!(varied.values, ["Box(x: (0, 1), y: (0, 2))", "\"a,b\"", "[1, 2]", "max(1,2)"]);
    assert!(["k=1,,2", "k=1,1", "k"].iter().all(|text| text.parse::<Varied>().is_err()));
}
