//! Adam with all its state on the device. Two submits are in flight at a time, so the device
//! works on one while the host reads the losses of the other.

mod state;

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use wgpu::Buffer;

use super::gpu::Dispatch;
use super::gradient::Gradient;
use super::kernel::Kernel;
use super::session::Session;
use super::submit::Work;
use crate::error::Result;
pub use state::AdamState;

pub(super) const BETA_1: f64 = 0.9;
pub(super) const BETA_2: f64 = 0.999;
const EPSILON: f64 = 1e-8;
pub(super) const THREADS: usize = 256;

/// How long a submit should take.
const SUBMIT_TIME: Duration = Duration::from_millis(100);
/// The most batches, and so steps, in one submit.
const MOST_BATCHES: usize = 1024;
/// Holds the records of one submit, and the one before them.
const RING: usize = MOST_BATCHES + 1;
/// Dynamic offsets are multiples of 256 bytes.
const STEP_STRIDE: usize = 256 / size_of::<Step>();

/// Mirrors `Step` in `shaders/adam.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Step {
    pub rate: f32,
    pub epsilon: f32,
    pub number: u32,
    pub unused: u32,
}

/// Mirrors `Record` in `shaders/adam.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Record {
    pub loss_bits: u32,
    pub least_bits: u32,
}

pub struct Adam<'a> {
    gradient: Gradient<'a>,
    update: Dispatch,
    steps: Buffer,
    state: Buffer,
    records: Buffer,
    /// The steps whose updates are encoded, and the batch that comes next.
    encoded: usize,
    next_batch: usize,
    /// The batches of a submit.
    size: usize,
    least: Vec<f64>,
}

impl<'a> Adam<'a> {
    /// There is a state for each of the session's copies, and all have taken as many steps.
    pub fn new(session: &'a Session, from: &[AdamState]) -> Self {
        let (gpu, len) = (session.gpu, session.layout.len());
        let gradient = Gradient::new(session);
        let steps = gpu.uniform("steps", &vec![Step::zeroed(); MOST_BATCHES * STEP_STRIDE]);
        let state = gpu.storage::<f32>("Adam's state", 3 * from.len() * len);
        let records = gpu.storage::<Record>("losses", RING * from.len());
        let all = |part: fn(&AdamState) -> &[f64]| {
            from.iter().flat_map(|state| session.scatter(part(state))).collect::<Vec<_>>()
        };
        gpu.write(&session.weights, &all(|state| &state.current[0]));
        gpu.write(
            &state,
            &[
                all(|state| &state.best),
                all(|state| &state.current[1]),
                all(|state| &state.current[2]),
            ]
            .concat(),
        );
        let least: Vec<f64> = from.iter().map(|state| state.least).collect();
        let first: Vec<Record> = least
            .iter()
            .map(|&least| Record { least_bits: (least as f32).to_bits(), ..Record::zeroed() })
            .collect();
        gpu.write(&records, &first.repeat(RING));
        let buffers = [&steps, &session.weights, &gradient.total.values, &state, &records];
        let update =
            gpu.dispatch(Kernel::Adam, &buffers, [(len / 4).div_ceil(THREADS), from.len()]);
        Self {
            gradient,
            update,
            steps,
            state,
            records,
            encoded: from[0].steps,
            next_batch: 0,
            size: 1,
            least,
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
        let session = self.gradient.session;
        let (gpu, copies) = (session.gpu, session.copies);
        let mut stagings = [(); 2].map(|()| gpu.staging::<Record>(RING * copies));
        let mut in_flight = VecDeque::new();
        let (mut clock, mut stopped) = (Instant::now(), false);
        loop {
            while in_flight.len() < stagings.len() && self.encoded < steps && !stopped {
                let first = self.encoded + 1;
                let work = self.encode(self.size, steps, &rate);
                stagings.rotate_left(1);
                let pending =
                    gpu.submit_reading::<Record>(work, &self.records, RING * copies, &stagings[0]);
                in_flight.push_back((pending, first..=self.encoded, self.size));
            }
            let Some((pending, numbers, batches)) = in_flight.pop_front() else { break };
            let records = gpu.finish(pending, <[Record]>::to_vec)?;
            for number in numbers {
                let records = &records[number % RING * copies..][..copies];
                let numbers = |bits: fn(&Record) -> u32| {
                    records
                        .iter()
                        .map(|record| f32::from_bits(bits(record)).into())
                        .collect::<Vec<f64>>()
                };
                self.least = numbers(|record| record.least_bits);
                stopped |= observe(&numbers(|record| record.loss_bits)).is_break();
            }
            let fitting = batches as f64 * SUBMIT_TIME.div_duration_f64(clock.elapsed());
            self.size = (fitting as usize).clamp(1, MOST_BATCHES.min(4 * batches));
            clock = Instant::now();
        }
        let len = session.layout.len();
        let state = gpu.read(&Dispatch::default(), &self.state, 3 * copies * len)?;
        let weights = gpu.read(&Dispatch::default(), &session.weights, copies * len)?;
        let one = |(copy, &least): (usize, &f64)| {
            let [best, first, second] =
                [0, 1, 2].map(|ix| session.gather(&state[(ix * copies + copy) * len..]));
            AdamState {
                steps: self.encoded,
                best,
                least,
                current: [session.gather(&weights[copy * len..]), first, second],
            }
        };
        Ok(self.least.iter().enumerate().map(one).collect())
    }

    /// The next `batches` batches, with an update after the last batch of each step.
    fn encode(&mut self, batches: usize, steps: usize, rate: impl Fn(usize) -> f64) -> Work {
        let gpu = self.gradient.session.gpu;
        let mut work = gpu.work();
        let mut uniforms: Vec<Step> = Vec::new();
        work.pass(|pass| {
            for _ in 0..batches {
                self.gradient.batches[self.next_batch].record(pass, &[]);
                self.next_batch = (self.next_batch + 1) % self.gradient.batches.len();
                if self.next_batch == 0 {
                    self.gradient.reduce.record(pass, &[]);
                    self.update.record(pass, &[size_of_val(&uniforms[..]) as u32]);
                    uniforms.extend([Step::new(self.encoded + 1, rate(self.encoded)); STEP_STRIDE]);
                    self.encoded += 1;
                    if self.encoded == steps {
                        break;
                    }
                }
            }
        });
        gpu.write(&self.steps, &uniforms);
        work
    }
}

impl Step {
    fn new(number: usize, rate: f64) -> Self {
        let first = 1.0 - BETA_1.powf(number as f64);
        let second = (1.0 - BETA_2.powf(number as f64)).sqrt();
        Self {
            rate: (rate * second / first) as f32,
            epsilon: (EPSILON * second) as f32,
            number: number as u32,
            unused: 0,
        }
    }
}
