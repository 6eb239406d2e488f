//! A search for the depth, width, activation and rate with which Adam does best. A trial is scored
//! on points and data that it was not trained on; the exact solution plays no part.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::chooser::{Method, next};
use super::space::{Choice, Space};
use super::tables::{aligned, csv, number};
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::scenario::{Problem, Stage};
use crate::{files, limits, train};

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
        interrupt: &AtomicBool,
        progress: &dyn Fn(usize, usize),
    ) -> Result<String> {
        let problem = Problem::load(&self.scenario, &self.assignments)?;
        train::Prepared::new(&problem, self.seed)?;
        let (mut state, gpu) = (self.state(&problem)?, gpu()?);
        while state.trials.len() < count {
            progress(state.trials.len(), count);
            let past: Vec<_> =
                state.trials.iter().map(|trial| (trial.choice, trial.score.clone().ok())).collect();
            let (choice, start) =
                (next(&self.space, self.method, self.seed, &past), std::time::Instant::now());
            let stages =
                format!("training.stages=[Adam(steps: {}, rate: {:e})]", self.steps, choice.rate);
            let score = self
                .with(choice, stages)
                .and_then(|problem| train::trial(&problem, self.seed, &gpu, interrupt));
            if interrupt.load(Ordering::Relaxed) {
                return Err(Error::Interrupted("interrupted; the same command goes on".into()));
            }
            let score = score
                .map_err(|error| error.to_string().lines().next().unwrap_or_default().to_string());
            let score = score.and_then(|score| {
                if score.is_finite() { Ok(score) } else { Err("its score is not finite".into()) }
            });
            state.trials.push(Trial { choice, score, seconds: start.elapsed().as_secs_f64() });
            files::write_together(&[(
                self.folder.join(STATE),
                serde_json::to_vec(&state).expect("it is plain data"),
            )])?;
        }
        self.report(&problem, &state.trials)
    }

    /// The trials so far. Those of another search are refused.
    fn state(&self, problem: &Problem) -> Result<State> {
        let (key, path) = (
            (problem.fingerprint, self.space.clone(), self.method, self.seed, self.steps),
            self.folder.join(STATE),
        );
        files::prepare_folder(&self.folder)?;
        if !path.exists() {
            return files::check_free(&self.folder, &[TRIALS, BEST])
                .map(|()| State { key, trials: Vec::new() });
        }
        let found = files::read(&path, limits::SCENARIO_BYTES)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<State>(&bytes).ok());
        found.filter(|state| state.key == key).ok_or_else(|| {
            Error::Input(format!(
                "{} is of another scenario or another search; choose another --out",
                path.display()
            ))
        })
    }

    fn with(
        &self,
        Choice { depth, width, activation, .. }: Choice,
        stages: String,
    ) -> Result<Problem> {
        let own = [
            stages,
            format!("network.depth={depth}"),
            format!("network.width={width}"),
            format!("network.activation={activation:?}"),
        ];
        Problem::load(&self.scenario, &[&self.assignments[..], &own].concat())
    }

    fn report(&self, problem: &Problem, trials: &[Trial]) -> Result<String> {
        let row = |(ix, Trial { choice, score, seconds }): (usize, &Trial)| {
            let own = [ix + 1, choice.depth, choice.width].map(|count| count.to_string());
            let rest = [
                format!("{:?}", choice.activation),
                format!("{:e}", choice.rate),
                number(score.clone().ok()),
                format!("{seconds:.2}"),
                score.clone().err().unwrap_or_default(),
            ];
            own.into_iter().chain(rest).collect()
        };
        let header = ["trial", "depth", "width", "activation", "rate", "score", "seconds", "cause"]
            .map(String::from)
            .to_vec();
        let rows: Vec<Vec<String>> =
            [header].into_iter().chain(trials.iter().enumerate().map(row)).collect();
        files::write_together(&[(self.folder.join(TRIALS), csv(rows.clone()))])?;

        let scored = trials
            .iter()
            .enumerate()
            .filter_map(|(ix, trial)| Some((ix, *trial.score.as_ref().ok()?)));
        let (ix, _) = scored.min_by(|a, b| a.1.total_cmp(&b.1)).ok_or_else(|| {
            Error::Run(format!("every trial failed; see {}", self.folder.join(TRIALS).display()))
        })?;
        let choice = trials[ix].choice;
        // A scenario that starts with Adam keeps its stages, and only gets the rate.
        let stages = match problem.training.stages.as_deref() {
            Some([Stage::Adam { .. }, ..]) => format!("training.stages.0.rate={:e}", choice.rate),
            _ => format!("training.stages=[Adam(steps: {}, rate: {:e})]", self.steps, choice.rate),
        };
        let (path, text) = (
            self.folder.join(BEST),
            self.with(choice, stages)?
                .text_for_any_folder(self.scenario.parent().unwrap_or(Path::new(""))),
        );
        files::write_together(&[(&path, text)])?;
        Ok(format!("{}best       trial {}, as {}\n", aligned(&rows), ix + 1, path.display()))
    }
}
