//! When a run must end: at `max_seconds`, or on an interrupt.
//!
//! Training ends at the first step after it is *due*. Work that is still under way once it is
//! *overdue* is given up, so that no kernel's compilation and no large factor holds the run.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// From due to overdue: the time to finish a step, and to judge its result.
const GRACE: Duration = Duration::from_secs(1);
/// How often a wait looks at the deadline.
pub const GLANCE: Duration = Duration::from_millis(50);

/// The default one never comes.
#[derive(Clone, Default)]
pub struct Deadline {
    limit: Option<Instant>,
    interrupt: Option<&'static AtomicBool>,
    /// When the interrupt was first seen.
    noticed: Arc<OnceLock<Instant>>,
    /// The microseconds by which the limit is brought forward.
    reserved: Arc<AtomicU64>,
}

impl Deadline {
    /// It is due in this many `seconds`, which may be negative.
    pub fn new(seconds: Option<f64>, interrupt: Option<&'static AtomicBool>) -> Self {
        let limit = |seconds: f64| {
            let (now, span) = (Instant::now(), Duration::try_from_secs_f64(seconds.abs()).ok()?);
            if seconds < 0.0 { now.checked_sub(span).or(Some(now)) } else { now.checked_add(span) }
        };
        Self { limit: seconds.and_then(limit), interrupt, ..Self::default() }
    }

    /// Keeps this much time for what must follow, until the next call. That never makes it overdue.
    pub fn reserve(&self, time: Duration) {
        let left = self.limit.map(|limit| limit.saturating_duration_since(Instant::now()));
        let time = time.min(left.unwrap_or_default());
        self.reserved.store(time.as_micros() as u64, Ordering::Relaxed);
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// The time since it was due, if it is.
    fn lateness(&self) -> Option<Duration> {
        let noticed = self.is_interrupted().then(|| *self.noticed.get_or_init(Instant::now));
        let reserved = Duration::from_micros(self.reserved.load(Ordering::Relaxed));
        let limit = self.limit.map(|limit| limit.checked_sub(reserved).unwrap_or(limit));
        Instant::now().checked_duration_since(noticed.into_iter().chain(limit).min()?)
    }

    pub fn is_due(&self) -> bool {
        self.lateness().is_some()
    }

    /// An error once it is overdue, which [`unless_overdue`] catches.
    pub fn check(&self) -> Result<()> {
        match self.lateness() {
            Some(lateness) if lateness > GRACE => Err(Error::Interrupted("interrupted".into())),
            _ => Ok(()),
        }
    }

    /// Waits for work that cannot look at the clock. If it is overdue, the work runs on alone.
    pub fn wait_for<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        self.check()?;
        let (sender, result) = mpsc::channel();
        std::thread::spawn(move || sender.send(work()));
        loop {
            match result.recv_timeout(GLANCE) {
                Err(mpsc::RecvTimeoutError::Timeout) => self.check()?,
                result => return Ok(result.expect("the work does not panic")),
            }
        }
    }
}

/// `None` for work that was given up.
pub fn unless_overdue<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Interrupted(_)) => Ok(None),
        result => result.map(Some),
    }
}

#[test]
fn work_that_never_ends_is_given_up_and_other_work_is_waited_for() {
    let (_release, held) = mpsc::channel::<()>();
    let never = Deadline::new(Some(0.0), None).wait_for(move || held.recv());
    assert!(matches!(unless_overdue(never), Ok(None)));
    assert_eq!(Deadline::new(Some(1e300), None).wait_for(|| 7).unwrap(), 7);
    assert!(!Deadline::default().is_due() && Deadline::new(Some(-2.0), None).check().is_err());
}

#[test]
fn reserved_time_is_given_back() {
    let deadline = Deadline::new(Some(1000.0), None);
    deadline.clone().reserve(Duration::from_secs(2000));
    std::thread::sleep(Duration::from_millis(1));
    assert!(deadline.is_due() && deadline.check().is_ok());
    deadline.reserve(Duration::ZERO);
    assert!(!deadline.is_due());
}
