//! Keeps worker threads on cores of their own.
//!
//! Workers here run in bursts of a millisecond. Linux can leave all of a pool's threads on the
//! core that wakes them for seconds on end: on a two-core virtual machine, half of all runs of
//! lavapipe's Adam step took twice as long for it.

use std::sync::atomic::{AtomicBool, Ordering};

/// With this many cores, waking the workers takes longer than many a burst.
const MANY_CORES: usize = 8;

/// Whether the process is our own. As a library, we leave the threads of others where they are.
static PINS: AtomicBool = AtomicBool::new(false);

/// Starts the host's worker threads, a core each. Without this call no thread is pinned.
///
/// If the caller `is_busy` itself, and does not wait for threads of its own, it may become one of
/// the workers. It then starts on each burst while the others wake, and none is pinned.
pub fn start_workers(is_busy: bool) {
    const PREFIX: &str = "gpupinn-";
    PINS.store(true, Ordering::Relaxed);
    let pool = rayon::ThreadPoolBuilder::new().thread_name(|ix| format!("{PREFIX}{ix}"));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    if is_busy && cores >= MANY_CORES {
        pool.use_current_thread().build_global().ok();
    } else if pool.build_global().is_ok() {
        // A thread has its name once it runs.
        rayon::broadcast(|_| ());
        spread(PREFIX, 0);
    }
}

/// Does the same for the threads that run lavapipe's compute shaders, if there are any. They have
/// no names, but Mesa starts them right after as many rasterisers, which do (`lp_screen.c`).
pub(crate) fn spread_lavapipe() {
    if PINS.load(Ordering::Relaxed) {
        spread("llvmpipe-", 1);
    }
}

/// If the process has a thread named `prefix...` for each core that it may use, gives a core each
/// to the pool of that size that was started `pools_later`. It is a hint: where it fails, the
/// threads stay as they were.
#[cfg(target_os = "linux")]
fn spread(prefix: &str, pools_later: usize) {
    use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

    let (Ok(allowed), Ok(tasks)) = (sched_getaffinity(None), std::fs::read_dir("/proc/self/task"))
    else {
        return;
    };
    let cores: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    let thread = |task: std::fs::DirEntry| {
        let named = std::fs::read_to_string(task.path().join("comm")).ok()?.starts_with(prefix);
        Some((Pid::from_raw(task.file_name().to_str()?.parse().ok()?)?, named))
    };
    // The kernel lists threads in the order in which they were started.
    let threads: Vec<(Pid, bool)> = tasks.flatten().filter_map(thread).collect();
    if threads.iter().filter(|(_, named)| *named).count() != cores.len() {
        return;
    }
    let pool = threads.iter().skip_while(|(_, named)| !named).skip(pools_later * cores.len());
    for (&(thread, _), &core) in pool.zip(&cores) {
        let mut own = CpuSet::new();
        own.set(core);
        sched_setaffinity(Some(thread), &own).ok();
    }
}

#[cfg(not(target_os = "linux"))]
fn spread(_prefix: &str, _pools_later: usize) {}
