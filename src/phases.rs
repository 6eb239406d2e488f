//! The time that each kind of work takes, and where.

use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use serde::Serialize;

use crate::placement::Place;

#[derive(Clone, Debug, Serialize)]
pub struct Phase {
    pub name: &'static str,
    pub place: Place,
    pub seconds: f64,
    /// The part of those in which the device ran kernels, where it has timestamps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_seconds: Option<f64>,
}

/// Those of one run. A phase within another counts only for itself.
#[derive(Default)]
pub struct Phases(Mutex<State>);

#[derive(Default)]
struct State {
    all: Vec<Phase>,
    /// The places in `all` of those under way, and when the last was last counted.
    open: Vec<usize>,
    since: Option<Instant>,
}

impl State {
    fn count(&mut self) {
        let now = Instant::now();
        if let Some((&ix, since)) = self.open.last().zip(self.since.replace(now)) {
            self.all[ix].seconds += (now - since).as_secs_f64();
        }
    }
}

impl Phases {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics under this lock")
    }

    pub fn time<T>(&self, name: &'static str, place: Place, work: impl FnOnce() -> T) -> T {
        {
            let mut state = self.state();
            state.count();
            let known = state.all.iter().position(|it| (it.name, it.place) == (name, place));
            let ix = known.unwrap_or(state.all.len());
            let new = Phase { name, place, seconds: 0.0, busy_seconds: None };
            state.all.extend(known.is_none().then_some(new));
            state.open.push(ix);
        }
        let result = work();
        let mut state = self.state();
        state.count();
        state.open.pop();
        result
    }

    /// Notes that the device has run kernels for so long.
    pub fn add_busy(&self, seconds: f64) {
        let mut state = self.state();
        if let Some(&ix) = state.open.last() {
            *state.all[ix].busy_seconds.get_or_insert(0.0) += seconds;
        }
    }

    pub fn all(&self) -> Vec<Phase> {
        self.state().all.clone()
    }
}

#[test]
fn an_inner_phase_takes_its_share_from_the_outer() {
    let phases = Phases::default();
    phases.time("outer", Place::Host, || {
        for _ in 0..2 {
            phases.time("inner", Place::Device, || phases.add_busy(0.25));
        }
    });
    let found = phases.all().into_iter().map(|it| (it.name, it.busy_seconds));
    assert_eq!(Vec::from_iter(found), [("outer", None), ("inner", Some(0.5))]);
}
