//! Trains the runs of a sweep that are not yet done, several at a time on one device.

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::layout;
use super::plan::{Cell, Plan, RunId, Shard};
use super::record::Record;
use super::summary::Summary;
use crate::adapt::Status;
use crate::backend::device::Gpu;
use crate::error::Result;
use crate::problem::Problem;
use crate::progress::{Control, Journal};
use crate::report::{Folder, Truth};
use crate::run::Run;
use crate::stages;

/// Seeds of one cell whose Adam stage may share its dispatches.
const MOST_TOGETHER: usize = 32;

pub struct Options<'a> {
    pub adapter: Option<&'a str>,
    pub shard: Option<Shard>,
    /// Runs that are under way at a time.
    pub jobs: usize,
    pub interrupt: &'static AtomicBool,
    /// Is told how many runs are done, and of how many.
    pub progress: &'a (dyn Fn(usize, usize) + Sync),
}

/// What the runs of a cell share, or why each of them fails.
type Loaded = Result<Arc<(Problem, Truth)>>;

/// A run that is ready for a thread.
struct Job {
    loaded: Loaded,
    seed: u64,
    folder: PathBuf,
    /// Its first stage, if that is done, and its share of the time that took.
    head_start: Option<(Journal, Duration)>,
}

/// Trains what the survey `found` not to be finished. An error means that results cannot be kept.
/// A run that fails is recorded as that.
pub fn run(plan: &Plan, found: &[Summary], options: &Options) -> Result<()> {
    let wanted: Vec<(&Cell, Vec<u64>)> = found
        .iter()
        .map(|summary| (&summary.cell, open_seeds(summary, options.shard)))
        .filter(|(_, seeds)| !seeds.is_empty())
        .collect();
    let total = wanted.iter().map(|(_, seeds)| seeds.len()).sum();
    if total == 0 {
        return Ok(());
    }

    // Closing the device would wait for work that a run has given up.
    let gpu = &*ManuallyDrop::new(Gpu::open(options.adapter)?);
    let goes_on = || !options.interrupt.load(Ordering::Relaxed);
    // It is lazy, so only the cells under way are in memory.
    let queue = Mutex::new(wanted.iter().take_while(|_| goes_on()).flat_map(|(cell, seeds)| {
        let loaded = load(plan, cell);
        let groups = seeds.chunks(MOST_TOGETHER).take_while(move |_| goes_on());
        groups.flat_map(move |seeds| jobs(&loaded, cell, seeds, gpu, options.interrupt))
    }));
    // A shared Adam stage runs under the lock, since it fills the device alone. Jobs do not.
    let next = || queue.lock().expect("a run does not panic").next().filter(|_| goes_on());
    let done = Mutex::new(0);
    let work = || {
        while let Some(job) = next() {
            job.run(gpu, options.interrupt)?;
            let mut done = done.lock().expect("counting does not panic");
            *done += 1;
            (options.progress)(*done, total);
        }
        Ok(())
    };
    (options.progress)(0, total);
    let jobs = if gpu.takes_threads() { options.jobs.min(total) } else { 1 };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a run does not panic"))
    })
}

/// Of the shard's runs that are missing or have failed.
fn open_seeds(summary: &Summary, shard: Option<Shard>) -> Vec<u64> {
    let is_ours = |run: RunId| shard.is_none_or(|shard| run.shard(shard.count) == shard);
    let open = summary.runs().filter(|&(run, record)| is_ours(run) && record.report().is_none());
    open.map(|(run, _)| run.seed).collect()
}

fn load(plan: &Plan, cell: &Cell) -> Loaded {
    let problem = plan.problem(cell)?;
    let truth = Truth::new(&problem)?;
    Ok(Arc::new((problem, truth)))
}

/// The jobs of some seeds, after the Adam stage that they can share.
fn jobs(
    loaded: &Loaded,
    cell: &Cell,
    seeds: &[u64],
    gpu: &Gpu,
    interrupt: &'static AtomicBool,
) -> Vec<Job> {
    let start = Instant::now();
    // If they cannot be trained together, each run meets the cause by itself.
    let journals = match loaded.as_deref() {
        Ok((problem, _)) => {
            stages::adam_together(problem, seeds, gpu, interrupt).unwrap_or_default()
        }
        Err(_) => Vec::new(),
    };
    let share = start.elapsed() / seeds.len() as u32;
    let mut head_starts = journals.into_iter().map(|journal| (journal, share));
    let job = |&seed: &u64| Job {
        loaded: loaded.clone(),
        seed,
        folder: layout::run_folder(&cell.folder, seed),
        head_start: head_starts.next(),
    };
    seeds.iter().map(job).collect()
}

impl Job {
    /// Trains the run, and records its results or its failure. An interrupted run stays missing.
    fn run(self, gpu: &Gpu, interrupt: &'static AtomicBool) -> Result<()> {
        let (problem, truth) = match self.loaded.as_deref() {
            Ok(loaded) => loaded,
            Err(cause) => return Record::write_failure(&self.folder, cause),
        };
        let folder = Folder::open(self.folder.clone(), problem)?;
        let (journal, spent) = self.head_start.unzip();
        let now = Instant::now();
        let start = now.checked_sub(spent.unwrap_or_default()).unwrap_or(now);
        let control = Control { progress: None, interrupt: Some(interrupt), journal };
        let outcome = Run::new(problem, truth, self.seed, start)
            .and_then(|run| run.train(gpu, control))
            .and_then(|mut results| Ok((results.files(None)?, results.report)));
        match outcome {
            Ok((_, report)) if report.status == Status::Interrupted => Ok(()),
            Ok((files, mut report)) => Record::write(folder, &mut report, &files),
            Err(cause) => Record::write_failure(&self.folder, &cause),
        }
    }
}
