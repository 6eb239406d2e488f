//! Trains the runs of a sweep that are not yet done, several at a time on one device.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::plan::{Cell, Plan, Shard};
use super::record::Record;
use crate::error::Result;
use crate::gpu::Gpu;
use crate::report::Truth;
use crate::scenario::Problem;
use crate::solve::Run;
use crate::train::{self, Control, Journal, Status};

/// Seeds of one cell whose Adam stage may share its dispatches.
const MOST_TOGETHER: usize = 32;

pub struct Options<'a> {
    pub adapter: Option<&'a str>,
    pub shard: Option<Shard>,
    /// Runs that are under way at a time.
    pub jobs: usize,
    pub interrupt: &'a AtomicBool,
    /// Is told how many runs are done, and of how many.
    pub progress: &'a (dyn Fn(usize, usize) + Sync),
}

/// A run that is ready for a thread.
struct Job<'a> {
    loaded: Arc<(Problem, Truth)>,
    cell: &'a Cell,
    seed: u64,
    /// Its first stage, if that is done, and its share of the time that took.
    head_start: Option<(Journal, Duration)>,
}

/// An error means that results cannot be kept. A run that fails is recorded as that.
pub fn run(plan: &Plan, options: &Options) -> Result<()> {
    let (cells, mut wanted) = (plan.cells(), Vec::new());
    for cell in &cells {
        let is_ours = |number: usize| {
            options.shard.is_none_or(|shard| number % shard.count + 1 == shard.number)
        };
        let open = cell
            .runs
            .iter()
            .zip(plan.records(cell)?)
            .filter(|(run, record)| is_ours(run.1) && record.report().is_none());
        let seeds: Vec<u64> = open.map(|(run, _)| run.0).collect();
        wanted.extend(seeds.chunks(MOST_TOGETHER).map(|seeds| (cell, seeds.to_vec())));
    }
    let total = wanted.iter().map(|(_, seeds)| seeds.len()).sum();
    if total == 0 {
        return Ok(());
    }

    let (gpu, done) = (Gpu::open(options.adapter)?, Mutex::new(0));
    let finish = |cell: &Cell, seed: u64, outcome| {
        Record::write(&cell.run_folder(seed), outcome)?;
        let mut done = done.lock().expect("counting does not panic");
        *done += 1;
        (options.progress)(*done, total);
        Ok(())
    };
    let is_stopped = || options.interrupt.load(Ordering::Relaxed);
    let groups = wanted.iter().take_while(|_| !is_stopped());
    let jobs = Mutex::new(groups.flat_map(|(cell, seeds)| {
        match jobs(plan, cell, seeds, &gpu, options.interrupt) {
            Ok(jobs) => jobs.into_iter().map(Ok).collect::<Vec<_>>(),
            Err(error) => seeds.iter().map(|&seed| Err((*cell, seed, error.clone()))).collect(),
        }
    }));
    let work = || {
        // A shared Adam stage runs under the lock, since it fills the device alone. Jobs do not.
        while let Some(job) =
            { jobs.lock().expect("a run does not panic").next() }.filter(|_| !is_stopped())
        {
            let (cell, seed, outcome) = job.map_or_else(
                |(cell, seed, error)| (cell, seed, Err(error)),
                |job| (job.cell, job.seed, job.train(&gpu, options.interrupt)),
            );
            if !outcome.as_ref().is_ok_and(|results| results.report.status == Status::Interrupted) {
                finish(cell, seed, outcome)?;
            }
        }
        Ok(())
    };
    (options.progress)(0, total);
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..options.jobs.min(total)).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a run does not panic"))
    })
}

fn jobs<'a>(
    plan: &Plan,
    cell: &'a Cell,
    seeds: &[u64],
    gpu: &Gpu,
    interrupt: &AtomicBool,
) -> Result<Vec<Job<'a>>> {
    let problem = plan.problem(cell)?;
    let truth = Truth::new(&problem)?;
    let (loaded, start) = (Arc::new((problem, truth)), Instant::now());
    // If they cannot be trained together, each run meets the cause by itself.
    let mut journals =
        train::adam_together(&loaded.0, seeds, gpu, interrupt).unwrap_or_default().into_iter();
    let share = start.elapsed() / seeds.len() as u32;
    Ok(seeds
        .iter()
        .map(|&seed| Job {
            loaded: loaded.clone(),
            cell,
            seed,
            head_start: journals.next().map(|journal| (journal, share)),
        })
        .collect())
}

impl Job<'_> {
    fn train(self, gpu: &Gpu, interrupt: &AtomicBool) -> Result<crate::Results> {
        let ((problem, truth), (journal, spent)) = (&*self.loaded, self.head_start.unzip());
        let start =
            Instant::now().checked_sub(spent.unwrap_or_default()).unwrap_or_else(Instant::now);
        Run::new(problem, truth, self.seed, start)?
            .train(gpu, Control { progress: None, interrupt: Some(interrupt), journal })
    }
}
