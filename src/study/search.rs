//! A search for the depth, width, activation and rate with which Adam does best. A trial is scored
//! on points and data that it was not trained on; the exact solution plays no part.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::chooser::{Method, next};
use super::format::{Rows, aligned, csv, number};
use super::space::{Choice, Space};
use crate::backend::device::Gpu;
use crate::error::{Error, Result};
use crate::files::{self, Force, Ledger};
use crate::problem::{Problem, Stage};
use crate::stages;

const STATE: &str = "search.json";
const TRIALS: &str = "trials.csv";
const BEST: &str = "best.ron";

pub struct Search {
    pub scenario: PathBuf,
    pub assignments: Vec<String>,
    pub folder: PathBuf,
    pub space: Space,
    pub method: Method,
    pub seed: u64,
    /// Of Adam, in each trial.
    pub steps: usize,
}

#[derive(Serialize, Deserialize)]
struct Trial {
    choice: Choice,
    /// Or why there is none.
    score: Result<f64, String>,
    seconds: f64,
}

#[derive(Serialize, Deserialize)]
struct State {
    /// All that the trials depend on.
    key: (u64, Space, Method, u64, usize),
    trials: Vec<Trial>,
}

impl Search {
    /// Goes on until there are `count` trials, writes the tables and the winning scenario, and
    /// returns a summary.
    pub fn run(
        &self,
        count: usize,
        gpu: impl FnOnce() -> Result<Gpu>,
        interrupt: &'static AtomicBool,
        progress: &dyn Fn(usize, usize),
    ) -> Result<String> {
        let problem = Problem::load(&self.scenario, &self.assignments)?;
        crate::analysis::Prepared::new(&problem, self.seed)?;
        let mut state = self.state(&problem)?;
        let gpu = gpu()?;
        while state.trials.len() < count {
            progress(state.trials.len(), count);
            let trial = self.trial(&state.trials, &gpu, interrupt);
            if interrupt.load(Ordering::Relaxed) {
                return Err(Error::Interrupted("interrupted; the same command goes on".into()));
            }
            state.trials.push(trial);
            let json = serde_json::to_vec(&state).expect("it is plain data");
            files::write(&self.folder.join(STATE), json)?;
        }
        self.report(&problem, &state.trials)
    }

    /// The trials so far. Those of another search are refused.
    fn state(&self, problem: &Problem) -> Result<State> {
        let key = (problem.fingerprint, self.space.clone(), self.method, self.seed, self.steps);
        let path = self.folder.join(STATE);
        files::prepare_folder(&self.folder)?;
        if !path.exists() {
            files::check_listed(&self.folder, &[STATE, TRIALS, BEST].map(String::from), &[])?;
            return Ok(State { key, trials: Vec::new() });
        }
        files::read_json::<State>(&path).filter(|state| state.key == key).ok_or_else(|| {
            Error::Input(format!(
                "{} is of another scenario or another search; choose another --out",
                path.display()
            ))
        })
    }

    /// Chooses the next trial, and runs it.
    fn trial(&self, past: &[Trial], gpu: &Gpu, interrupt: &'static AtomicBool) -> Trial {
        let past: Vec<_> =
            past.iter().map(|trial| (trial.choice, trial.score.clone().ok())).collect();
        let choice = next(&self.space, self.method, self.seed, &past);
        let start = Instant::now();
        let problem = self.problem(choice, self.adam_alone(choice));
        let score =
            match problem.and_then(|problem| stages::trial(&problem, self.seed, gpu, interrupt)) {
                Ok(score) if score.is_finite() => Ok(score),
                Ok(_) => Err("its score is not finite".into()),
                Err(error) => Err(error.to_string().lines().next().unwrap_or_default().into()),
            };
        Trial { choice, score, seconds: start.elapsed().as_secs_f64() }
    }

    /// The assignment that gives a trial its one stage.
    fn adam_alone(&self, choice: Choice) -> String {
        format!("training.stages=[Adam(steps: {}, rate: {:e})]", self.steps, choice.rate)
    }

    /// The scenario with the chosen network, and with an assignment to its `stages`.
    fn problem(&self, choice: Choice, stages: String) -> Result<Problem> {
        let own = [
            stages,
            format!("network.depth={}", choice.depth),
            format!("network.width={}", choice.width),
            format!("network.activation={:?}", choice.activation),
        ];
        Problem::load(&self.scenario, &[&self.assignments[..], &own].concat())
    }

    fn report(&self, problem: &Problem, trials: &[Trial]) -> Result<String> {
        let (rows, table_path) = (table(trials), self.folder.join(TRIALS));
        let ledger = Ledger::new(&self.folder, "search", Force::Unavailable);
        ledger.write(&table_path, csv(&rows))?;
        let scored = trials
            .iter()
            .enumerate()
            .filter_map(|(ix, trial)| Some((ix, *trial.score.as_ref().ok()?)));
        let (ix, _) = scored.min_by(|a, b| a.1.total_cmp(&b.1)).ok_or_else(|| {
            Error::Run(format!("every trial failed; see {}", table_path.display()))
        })?;
        let path = self.folder.join(BEST);
        ledger.write(&path, self.winner(problem, trials[ix].choice)?)?;
        Ok(format!("{}best       trial {}, as {}\n", aligned(&rows), ix + 1, path.display()))
    }

    /// The scenario's text with this choice. If it starts with Adam, it keeps its stages and only
    /// gets the rate.
    fn winner(&self, problem: &Problem, choice: Choice) -> Result<String> {
        let stages = match problem.training.stages.as_deref() {
            Some([Stage::Adam { .. }, ..]) => format!("training.stages.0.rate={:e}", choice.rate),
            _ => self.adam_alone(choice),
        };
        let folder = self.scenario.parent().unwrap_or(Path::new(""));
        Ok(self.problem(choice, stages)?.text_for_any_folder(folder))
    }
}

fn table(trials: &[Trial]) -> Rows {
    let header = ["trial", "depth", "width", "activation", "rate", "score", "seconds", "cause"];
    let mut rows = vec![header.map(String::from).to_vec()];
    for (ix, Trial { choice, score, seconds }) in trials.iter().enumerate() {
        rows.push(vec![
            (ix + 1).to_string(),
            choice.depth.to_string(),
            choice.width.to_string(),
            format!("{:?}", choice.activation),
            format!("{:e}", choice.rate),
            number(score.clone().ok()),
            format!("{seconds:.2}"),
            score.clone().err().unwrap_or_default(),
        ]);
    }
    rows
}
