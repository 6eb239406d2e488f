//! Adam with all its state on the device. Two submits are in flight at a time, so the device
//! works on one while the host reads the losses of the other.

pub(super) mod state;

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use minijinja::context;

use super::network::{Gradient, Session};
use super::runtime::{Buffer, Dispatch, Kernel, Pending, Resource};
use crate::error::Result;
pub use state::AdamState;
use state::{BETA_1, BETA_2, Step};

const THREADS: usize = 256;
/// How long a submit should take.
const SUBMIT_TIME: Duration = Duration::from_millis(100);
/// The most batches, and so steps, in one submit.
const MOST_BATCHES: usize = 1024;
/// Holds the records of one submit, and the one before them.
const RING: usize = MOST_BATCHES + 1;
/// Bindings start at multiples of 256 bytes.
const STEP_STRIDE: usize = 256 / size_of::<Step>();

/// Mirrors `Record` in `shaders/adam.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Record {
    pub loss_bits: u32,
    pub least_bits: u32,
}

pub(super) fn kernel() -> Kernel {
    Kernel::new("adam.wgsl", context! { beta_1 => BETA_1, beta_2 => BETA_2, threads => THREADS })
}

pub struct Adam<'a> {
    session: &'a Session<'a>,
    gradient: Gradient<'a>,
    /// The n-th update of a submit reads the n-th of the `steps`.
    updates: Vec<Dispatch>,
    steps: Buffer<Step>,
    /// The best weights of all copies, then their m, then their v.
    state: Buffer<f32>,
    records: Buffer<Record>,
    /// The steps whose updates are submitted, and the batch that comes next.
    submitted: usize,
    next_batch: usize,
    /// The batches of a submit.
    size: usize,
    least: Vec<f64>,
}

impl<'a> Adam<'a> {
    /// There is a state for each of the session's copies, and all have taken as many steps.
    pub fn new(session: &'a Session, from: &[AdamState]) -> Self {
        let gpu = session.gpu;
        let all = |part: fn(&AdamState) -> &[f64]| {
            from.iter().flat_map(|state| session.scatter(part(state))).collect::<Vec<_>>()
        };
        gpu.write(&session.weights, &all(|state| &state.weights));
        let state = [all(|state| &state.best), all(|state| &state.m), all(|state| &state.v)];
        let record =
            |it: &AdamState| Record { loss_bits: 0, least_bits: (it.least as f32).to_bits() };
        Self {
            session,
            gradient: Gradient::new(session),
            updates: Vec::new(),
            steps: gpu.uniform("steps", &vec![Step::zeroed(); MOST_BATCHES * STEP_STRIDE]),
            state: gpu.upload("Adam's state", &state.concat()),
            records: gpu.upload("losses", &Vec::from_iter(from.iter().map(record)).repeat(RING)),
            submitted: from[0].steps,
            next_batch: 0,
            size: 1,
            least: from.iter().map(|state| state.least).collect(),
        }
    }

    /// Goes on until `steps` steps are done in all.
    /// `rate` gives the rate of each step, counted from 0. `observe` gets the losses before each
    /// step, in order, and may stop the run; steps already submitted are still taken and observed.
    pub fn run(
        &mut self,
        steps: usize,
        rate: impl Fn(usize) -> f64,
        mut observe: impl FnMut(&[f64]) -> ControlFlow<()>,
    ) -> Result<Vec<AdamState>> {
        let copies = self.least.len();
        let (mut in_flight, mut clock, mut stopped) = (VecDeque::new(), Instant::now(), false);
        loop {
            while in_flight.len() < 2 && self.submitted < steps && !stopped {
                let first = self.submitted + 1;
                in_flight.push_back((self.submit(steps, &rate), first..=self.submitted, self.size));
            }
            let Some((pending, numbers, batches)) = in_flight.pop_front() else { break };
            let records = self.session.gpu.finish(pending, <[Record]>::to_vec)?;
            for number in numbers {
                let records = records[number % RING * copies..][..copies].iter();
                let loss = |bits: u32| f64::from(f32::from_bits(bits));
                self.least = records.clone().map(|record| loss(record.least_bits)).collect();
                let losses = Vec::from_iter(records.map(|record| loss(record.loss_bits)));
                stopped |= observe(&losses).is_break();
            }
            let fitting = batches as f64 * SUBMIT_TIME.div_duration_f64(clock.elapsed());
            self.size = (fitting as usize).clamp(1, MOST_BATCHES.min(4 * batches));
            clock = Instant::now();
        }
        self.states()
    }

    /// Submits the next batches, with an update after the last batch of each step.
    fn submit(&mut self, steps: usize, rate: impl Fn(usize) -> f64) -> Pending<Record> {
        let (Session { gpu, layout, weights, .. }, gradient) = (self.session, &self.gradient);
        for ix in self.updates.len()..self.size {
            let step = self.steps.items(ix * STEP_STRIDE..ix * STEP_STRIDE + 1);
            let bound: [&dyn Resource; _] =
                [&step, weights, &gradient.total, &self.state, &self.records];
            let workgroups = [(layout.len() / 4).div_ceil(THREADS), self.least.len()];
            self.updates.push(gpu.dispatch(&kernel(), &bound, workgroups));
        }
        let (mut work, mut uniforms) = (Vec::new(), Vec::new());
        for _ in 0..self.size {
            work.push(&gradient.batches[self.next_batch]);
            self.next_batch = (self.next_batch + 1) % gradient.batches.len();
            if self.next_batch == 0 {
                work.extend([&gradient.reduce, &self.updates[uniforms.len() / STEP_STRIDE]]);
                uniforms.extend([Step::new(self.submitted + 1, rate(self.submitted)); STEP_STRIDE]);
                self.submitted += 1;
                if self.submitted == steps {
                    break;
                }
            }
        }
        gpu.write(&self.steps, &uniforms);
        gpu.submit(&work, &self.records)
    }

    fn states(&self) -> Result<Vec<AdamState>> {
        let (session, len, copies) = (self.session, self.session.layout.len(), self.least.len());
        let state = session.gpu.read([], &self.state)?;
        let weights = session.gpu.read([], &session.weights)?;
        let one = |(copy, &least): (usize, &f64)| {
            let [best, m, v] =
                [0, 1, 2].map(|ix| session.gather(&state[(ix * copies + copy) * len..]));
            let weights = session.gather(&weights[copy * len..]);
            AdamState { steps: self.submitted, best, least, weights, m, v }
        };
        Ok(self.least.iter().enumerate().map(one).collect())
    }
}
