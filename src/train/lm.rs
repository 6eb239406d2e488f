//! Levenberg-Marquardt on |r|^2 + decay |weights|^2. `docs/method.md` gives the rules' reasons.

use faer::Mat;

use super::algebra::Algebra;
use super::monitor::Monitor;
use super::normal::{Damped, Steps, column};
use super::sessions::Sessions;
use super::task::Task;
use crate::backend::device::Purpose;
use crate::collocation::{Role, Samples, System};
use crate::deadline::unless_overdue;
use crate::error::Result;
use crate::placement::Place;
use crate::space::Solution;

/// The first damping, as a share of the trace of J'J: with data, whose field is continued best by
/// a slow descent, and without.
const FIRST_DAMPING: [f64; 2] = [1e-2, 1e-3];
/// Without data, a first try that shrinks the objective to this share relaxes the damping faster.
const GOOD_GAIN: f64 = 0.7;
/// Below this share of the trace, damping is lost in the rounding of f64.
const LEAST_DAMPING: f64 = 1e-19;
/// Rejected steps in a row after which no step will do.
const MOST_RETRIES: usize = 16;
/// A step that raises the objective by less than this factor is taken all the same.
const UPHILL: f64 = 1.05;
const MOST_CORRECTIONS: usize = 4;
/// Corrections go on while each multiplies the objective by less than this.
const CORRECTION_GAIN: f64 = 0.97;
/// Below this loss, f32 residuals are too coarse to judge steps by, and the host takes over.
const F32_LOSS: f64 = 1e-8;
/// With fewer rows, the host has the residuals as soon as a device would.
const MANY_ROWS: usize = 16_000;

/// What one run of iterations hands to the next.
pub(super) struct Descent {
    pub solution: Solution,
    /// `None` before the first step.
    pub damping: Option<f64>,
}

/// How a run of iterations went.
pub(super) struct Run {
    /// The objective at its start, and the least that it met.
    pub before: f64,
    pub after: f64,
    /// Whether it ended because no step, however short, would do.
    pub stuck: bool,
}

impl Descent {
    /// Takes up to `steps` iterations on the samples, and keeps the best solution among them.
    pub fn run(
        &mut self,
        task: &Task,
        samples: &Samples,
        steps: usize,
        monitor: &mut Monitor,
    ) -> Result<Run> {
        if let Some(piece) = monitor.recall(self.solution.count())
            && let [before, after, damping] = piece.state.numbers()[..]
        {
            self.solution = self.solution.with(&piece.parameters.numbers());
            self.damping = Some(damping).filter(|damping| !damping.is_nan());
            return Ok(Run { before, after, stuck: piece.ended });
        }
        let mut run = Run { before: f64::NAN, after: f64::NAN, stuck: false };
        let was_finished =
            unless_overdue(self.iterate(task, samples, steps, &mut run, monitor))?.is_some();
        // A round that was cut short is done again, so that a resumed run is the same run.
        if was_finished && !monitor.is_interrupted() {
            monitor.keep(
                &self.solution.parameters(),
                &[run.before, run.after, self.damping.unwrap_or(f64::NAN)],
                run.stuck,
            );
        }
        Ok(run)
    }

    fn iterate(
        &mut self,
        task: &Task,
        samples: &Samples,
        steps: usize,
        run: &mut Run,
        monitor: &mut Monitor,
    ) -> Result<()> {
        let system = task.system_of(samples, &self.solution);
        let sessions = Sessions::new(task, &system, &self.solution, Purpose::Jacobian)?;
        let mut lm = Lm::new(task, &sessions, system, &self.solution)?;
        monitor.on_device(sessions.schedule(), lm.algebra.place());
        run.before = lm.objective(&lm.state);
        run.after = run.before;
        let mut factor = Mat::new();
        for _ in 0..steps {
            run.stuck = !lm.step(&mut self.damping, &mut factor)?;
            monitor.step(lm.state.loss);
            if lm.objective(&lm.state) < run.after {
                run.after = lm.objective(&lm.state);
                self.solution.clone_from(&lm.state.solution);
            }
            if run.stuck || monitor.out_of_time() {
                break;
            }
        }
        Ok(())
    }
}

/// The weight decay: the data's mean squared misfit over their count. It is what a unit normal
/// prior on the weights asks for if the misfit is noise, and it fades with clean data.
pub(super) fn decay(system: &System, residuals: &[f64]) -> f64 {
    // With few points or a poor start, the rule would pull so hard that the misfit never fell.
    const MOST_NOISE: f64 = 0.01;
    const LEAST_COUNT: usize = 1000;
    system.loss(Role::Data, residuals).min(MOST_NOISE)
        / system.count(Role::Data).max(LEAST_COUNT) as f64
}

/// The parameters, with zeros for the constants: nothing says that those are small.
fn decaying(solution: &Solution) -> Vec<f64> {
    let mut parameters = solution.parameters();
    parameters[solution.constant_range()].fill(0.0);
    parameters
}

/// A solution with its residuals.
struct State {
    solution: Solution,
    residuals: Vec<f64>,
    loss: f64,
}

struct Lm<'a> {
    sessions: &'a Sessions<'a>,
    system: System,
    algebra: Algebra<'a>,
    residuals_at: Place,
    state: State,
    decay: f64,
}

impl<'a> Lm<'a> {
    fn new(
        task: &Task<'a>,
        sessions: &'a Sessions,
        system: System,
        solution: &Solution,
    ) -> Result<Self> {
        let state =
            State { solution: solution.clone(), residuals: Vec::new(), loss: f64::INFINITY };
        let algebra = Algebra::new(task, sessions, &system, solution, 1)?;
        let on_device = algebra.place() == Place::Device
            && system.count_rows() >= MANY_ROWS
            && system.is_one_network(solution)
            && sessions.all[0].has_right_residuals()?;
        let residuals_at = if on_device { Place::Device } else { Place::Host };
        let mut lm = Self { sessions, system, residuals_at, algebra, state, decay: 0.0 };
        lm.settle(lm.evaluate(solution.clone())?)?;
        Ok(lm)
    }

    fn settle(&mut self, mut state: State) -> Result<()> {
        if self.residuals_at == Place::Device && state.loss < F32_LOSS {
            self.residuals_at = Place::Host;
            state = self.evaluate(state.solution)?;
        }
        self.decay = decay(&self.system, &state.residuals);
        self.state = state;
        Ok(())
    }

    /// One iteration. Returns false if no step would do.
    fn step(&mut self, last_damping: &mut Option<f64>, factor: &mut Mat<f64>) -> Result<bool> {
        if self.system.varies() {
            self.system.relinearise(&self.state.solution);
            self.sessions.set_rows(&self.system);
        }
        self.sessions.set_weights(&self.state.solution);
        let normal = self.algebra.linearise(&self.system, self.sessions.all[0].deadline())?;
        let projection = self.algebra.project(&self.system, column(&self.state.residuals))?;
        let bold = self.system.count(Role::Data) == 0;
        let mut damping = last_damping
            .unwrap_or(FIRST_DAMPING[usize::from(bold)] * normal.trace)
            .max(LEAST_DAMPING * normal.trace);
        let current = self.objective(&self.state);
        for retry in 0..MOST_RETRIES {
            let damped = normal.damped(damping + self.decay, factor)?;
            match damped.map(|damped| self.try_step(&damped, &projection)).transpose()? {
                Some(state) if self.objective(&state) < UPHILL * current => {
                    *last_damping = Some(
                        damping
                            * match self.objective(&state) / current {
                                gain if bold && retry == 0 && gain < GOOD_GAIN => 1.0 / 30.0,
                                ..1.0 => 0.25,
                                _ => 2.0,
                            },
                    );
                    self.settle(state)?;
                    return Ok(true);
                }
                _ => damping *= 4.0,
            }
        }
        Ok(false)
    }

    fn objective(&self, state: &State) -> f64 {
        state.loss + self.decay * column(&decaying(&state.solution)).squared_norm_l2()
    }

    /// The damped step, corrected for the curvature that the residuals at its end reveal.
    fn try_step(&self, damped: &Damped, projection: &Mat<f64>) -> Result<State> {
        let parameters = self.state.solution.parameters();
        let pull = self.decay * column(&decaying(&self.state.solution));
        let after = |uphill: &Steps| {
            let moved = column(&parameters) - &uphill.changes;
            self.evaluate(self.state.solution.with(moved.col_as_slice(0)))
        };

        let mut uphill = damped.solve(projection.as_ref(), pull.as_ref());
        let mut best = after(&uphill)?;
        for _ in 0..MOST_CORRECTIONS {
            if !best.loss.is_finite() {
                break;
            }
            // The same system, for the residuals that the linear model would have needed at the
            // start to predict those found at the step's end.
            let needed =
                self.algebra.project(&self.system, column(&best.residuals))? + &uphill.effects;
            uphill = damped.solve(needed.as_ref(), pull.as_ref());
            let (before, corrected) = (self.objective(&best), after(&uphill)?);
            let gain = self.objective(&corrected) / before;
            if gain < 1.0 {
                best = corrected;
            }
            if gain.is_nan() || gain > CORRECTION_GAIN {
                break;
            }
        }
        Ok(best)
    }

    fn evaluate(&self, solution: Solution) -> Result<State> {
        let residuals = match self.residuals_at {
            Place::Host => self.system.residuals(&solution),
            Place::Device => {
                self.sessions.set_weights(&solution);
                let residuals = self.sessions.all[0].residuals()?;
                self.sessions.set_weights(&self.state.solution);
                residuals
            }
        };
        // A device may turn a NaN among the weights into a finite residual.
        let finite = solution.parameters().iter().all(|&weight| (weight as f32).is_finite());
        let loss = if finite { column(&residuals).squared_norm_l2() } else { f64::NAN };
        Ok(State { solution, residuals, loss })
    }
}
