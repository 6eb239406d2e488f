//! The clock, the history of the loss, the account of each stage, and the checkpoints.

use std::sync::atomic::AtomicBool;
use std::time::Instant;

use serde::Serialize;

use super::journal::{Bits, Journal, Piece};
use crate::deadline::Deadline;
use crate::error::Error;
use crate::placement::{Place, Schedule};
use crate::space::{Architecture, Space};

/// Where training stands.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub stage: &'a StageReport,
    /// The most steps that the stage may take.
    pub limit: usize,
    pub loss: f64,
}

/// One line of the history. Steps count through all stages.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub step: usize,
    pub stage: usize,
    pub method: &'static str,
    pub depth: usize,
    pub width: usize,
    pub seconds: f64,
    pub loss: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct StageReport {
    pub method: &'static str,
    pub depth: usize,
    pub width: usize,
    pub steps: usize,
    pub seconds: f64,
    /// Where the network's derivatives were computed.
    pub ran_on: Place,
    pub kernels: Option<Schedule>,
    /// Where the optimiser's own sums and products were.
    pub algebra: Place,
}

/// Whether the history keeps this step of a stage: each up to 1,000, every tenth up to 10,000, and
/// so on, and the last.
pub fn is_kept(step: usize, limit: usize) -> bool {
    step.is_multiple_of(10usize.pow(step.ilog10().saturating_sub(2))) || step == limit
}

/// How a caller follows training, stops it, and has it saved.
#[derive(Default)]
pub struct Control<'a> {
    /// Is called after every step.
    pub progress: Option<&'a dyn Fn(Progress)>,
    /// Once it is set, training ends after the step under way.
    pub interrupt: Option<&'static AtomicBool>,
    pub journal: Option<Journal>,
}

pub struct Monitor<'a> {
    start: Instant,
    /// What a resumed run had spent.
    earlier: f64,
    deadline: Deadline,
    control: Control<'a>,
    stages: Vec<StageReport>,
    stage_start: f64,
    limit: usize,
    steps: usize,
    history: Vec<Record>,
    /// The steps and the records before the piece under way.
    piece: (usize, usize),
}

impl<'a> Monitor<'a> {
    pub fn new(max_seconds: Option<f64>, mut control: Control<'a>) -> Self {
        // From here on, a checkpoint of some other run would only mislead.
        control.journal.iter_mut().for_each(Journal::save);
        let earlier = control.journal.as_ref().map_or(0.0, Journal::seconds);
        // A resumed run needs its grace to judge what it recalls.
        let is_resumed = control.journal.as_ref().is_some_and(Journal::is_replaying);
        let least = if is_resumed { 0.0 } else { f64::NEG_INFINITY };
        Self {
            start: Instant::now(),
            earlier,
            deadline: Deadline::new(
                max_seconds.map(|limit| (limit - earlier).max(least)),
                control.interrupt,
            ),
            control,
            stages: Vec::new(),
            stage_start: 0.0,
            limit: 0,
            steps: 0,
            history: Vec::new(),
            piece: (0, 0),
        }
    }

    pub fn is_interrupted(&self) -> bool {
        self.deadline.is_interrupted()
    }

    pub fn deadline(&self) -> Deadline {
        self.deadline.clone()
    }

    /// Goes back to the first stage. What the journal has will be recalled.
    pub fn rewind(&mut self) {
        self.control.journal.iter_mut().for_each(Journal::rewind);
        (self.stages, self.history, self.steps) = (Vec::new(), Vec::new(), 0);
    }

    fn spent(&self) -> f64 {
        self.earlier + self.start.elapsed().as_secs_f64()
    }

    /// Whether training must end now.
    pub fn out_of_time(&self) -> bool {
        let replaying = self.control.journal.as_ref().is_some_and(Journal::is_replaying);
        !replaying && self.deadline.is_due()
    }

    /// Starts a piece of work. If a checkpoint has it, its steps go into the history.
    pub fn recall(&mut self, parameters: usize) -> Option<Piece> {
        self.piece = (self.steps, self.history.len());
        let piece = self.control.journal.as_mut()?.recall(parameters)?;
        if let Some((kernels, on_device)) = piece.ran {
            self.on_device(kernels, if on_device { Place::Device } else { Place::Host });
        }
        let mut losses = piece.losses.iter().peekable();
        for step in 1..=piece.steps.min(self.limit) {
            self.step(
                losses
                    .next_if(|kept| kept.0 == step)
                    .map_or(f64::NAN, |kept| f64::from_bits(kept.1)),
            );
        }
        Some(piece)
    }

    pub fn wants_checkpoint(&self) -> bool {
        self.control.journal.as_ref().is_some_and(Journal::is_due)
    }

    /// Keeps where the piece under way has got to.
    pub fn keep(&mut self, parameters: &[f64], state: &[f64], ended: bool) {
        let (seconds, urgent, (steps, records)) = (self.spent(), self.is_interrupted(), self.piece);
        let Some(journal) = &mut self.control.journal else { return };
        let losses = self.history[records..]
            .iter()
            .map(|record| (record.step - steps, record.loss.to_bits()));
        let piece = Piece {
            parameters: Bits::of(parameters),
            state: Bits::of(state),
            losses: losses.collect(),
            steps: self.steps - steps,
            ended,
            ran: self
                .stages
                .last()
                .and_then(|stage| Some((stage.kernels?, stage.algebra == Place::Device))),
        };
        journal.keep(piece, seconds, urgent);
    }

    /// Ends the stage under way, and starts one of at most `limit` steps.
    pub fn begin(&mut self, method: &'static str, space: &Space, limit: usize) {
        self.stage_start = self.clock();
        self.limit = limit;
        let Architecture { depth, width, .. } = space.largest();
        self.stages.push(StageReport {
            method,
            depth,
            width,
            steps: 0,
            seconds: 0.0,
            ran_on: Place::Host,
            kernels: None,
            algebra: Place::Host,
        });
    }

    /// Goes on with the stage under way, unless that has another method or other layers.
    pub fn begin_or_continue(&mut self, method: &'static str, space: &Space, ran_on: Place) {
        const STEPS: usize = 1000;
        let width = space.largest().width;
        if self.stages.last().is_none_or(|stage| (stage.method, stage.width) != (method, width)) {
            self.begin(method, space, STEPS);
        }
        self.stages.iter_mut().rev().take(1).for_each(|stage| stage.ran_on = ran_on);
    }

    /// Notes that the stage under way runs on the device.
    pub fn on_device(&mut self, kernels: Schedule, algebra: Place) {
        if let Some(stage) = self.stages.last_mut() {
            (stage.ran_on, stage.kernels, stage.algebra) = (Place::Device, Some(kernels), algebra);
        }
    }

    /// Notes that it has done dense algebra there.
    pub fn algebra_on_device(&mut self) {
        self.stages.iter_mut().rev().take(1).for_each(|stage| stage.algebra = Place::Device);
    }

    pub fn step(&mut self, loss: f64) {
        let (seconds, number) = (self.clock(), self.stages.len() - 1);
        let stage = &mut self.stages[number];
        stage.steps += 1;
        self.steps += 1;
        if is_kept(stage.steps, self.limit) {
            self.history.push(Record {
                step: self.steps,
                stage: number,
                method: stage.method,
                depth: stage.depth,
                width: stage.width,
                seconds,
                loss,
            });
        }
        self.control.progress.inspect(|show| show(Progress { stage, limit: self.limit, loss }));
    }

    /// After a failure of the device or the system, saves what there is, and says so.
    pub fn rescue(&mut self, error: Error) -> Error {
        let journal = self.control.journal.as_mut().filter(|journal| journal.has_work_to_keep());
        match (error, journal.map(Journal::write)) {
            (Error::Run(cause), Some(Ok(()))) => Error::Run(format!(
                "{cause}\nthe work so far is kept: the same command with --resume goes on"
            )),
            (error, _) => error,
        }
    }

    pub fn finish(mut self) -> (Vec<StageReport>, Vec<Record>) {
        self.clock();
        if self.is_interrupted() {
            self.control.journal.iter_mut().for_each(Journal::save);
        }
        (self.stages, self.history)
    }

    /// The seconds since the start. It also brings the stage's time up to date.
    fn clock(&mut self) -> f64 {
        let seconds = self.start.elapsed().as_secs_f64();
        if let Some(stage) = self.stages.last_mut() {
            stage.seconds = seconds - self.stage_start;
        }
        seconds
    }
}
