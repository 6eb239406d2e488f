//! Levenberg-Marquardt in rounds, on one size of network, with an assessment after each.

use super::early::Early;
use super::refine;
use super::rows::Rows;
use super::squares::{Backend, NetworkSquares, Sessions};
use super::trainer::Trainer;
use super::uncertainty::Trained;
use crate::adapt::{Action, Assessment, Fit, POLICY, Round, Stop};
use crate::backend::device::Purpose;
use crate::collocation::Collocation;
use crate::deadline::unless_overdue;
use crate::error::Result;
use crate::progress::Monitor;
use crate::space::Solution;

/// What one round hands to the next.
pub struct Descent {
    pub solution: Solution,
    /// `None` before the first step.
    pub damping: Option<f64>,
}

pub struct Plan {
    pub steps: usize,
    pub tolerance: f64,
}

/// How the iterations of a round went.
struct Progress {
    /// The objective at their start, and the least that they met.
    before: f64,
    after: f64,
    /// Whether they ended because no step, however short, would do.
    is_stuck: bool,
}

impl Trainer<'_> {
    pub fn descend(
        &mut self,
        descent: &mut Descent,
        plan: Plan,
        monitor: &mut Monitor,
    ) -> Result<(Fit, Stop)> {
        let (mut best, mut rounds) = (None::<Fit>, Vec::new());
        let mut early = Early::new(self.problem, &descent.solution.space);
        for number in 1.. {
            let left = plan.steps - (number - 1) * POLICY.round;
            let few = early.abridged(&self.rows.collocation).filter(|_| left > POLICY.round);
            let points = few.as_ref().unwrap_or(&self.rows.collocation);
            let progress =
                descent.run((self.backend, &self.rows, points), POLICY.round.min(left), monitor)?;
            let mut fit = self.assess(
                &descent.solution,
                if few.is_some() { Trained::OnSome } else { Trained::OnAll },
            )?;
            let Assessment { blur, .. } = fit.assessment;
            let wanted =
                (plan.tolerance * fit.assessment.yardstick()).max(POLICY.negligible * blur);
            if fit.assessment.score() <= POLICY.near * wanted {
                self.check(&mut fit)?;
            }
            let (assessment, is_late) = (&fit.assessment, monitor.out_of_time());
            let draw = seed_of(&descent.solution, number);
            let has_new_points =
                !is_late && refine::add_points(&mut self.rows, &fit, (self.seed, draw))?;
            self.rescale(assessment, &mut descent.solution);
            let round = Round {
                assessment: assessment.clone(),
                gain: progress.after / progress.before,
                is_stuck: progress.is_stuck && !has_new_points && few.is_none(),
                is_provisional: (assessment.is_noisy() && self.rows.trust_the_equation())
                    || few.is_some(),
                spent: if is_late {
                    Some(Stop::Time)
                } else {
                    (left <= POLICY.round).then_some(Stop::Steps)
                },
            };
            if few.is_some() {
                early.review(&round, assessment.loss / progress.after, &mut descent.damping);
            }
            rounds.push(round);
            let action = POLICY.next(&rounds, plan.tolerance);
            let is_met = matches!(action, Action::Stop(Stop::Tolerance(_)));
            let kept = best
                .filter(|best| {
                    let is_unjudged = self.reference.is_none()
                        && assessment.deviation.is_none()
                        && best.assessment.deviation.is_some();
                    !is_met && (is_unjudged || POLICY.prefers(&best.assessment, assessment))
                })
                .unwrap_or(fit);
            if let Action::Stop(stop) = action {
                return Ok((kept, stop));
            }
            best = Some(kept);
        }
        unreachable!("the steps run out")
    }

    /// Corrects the guesses at the sizes of u and of the unknown constants, once a fit shows them to
    /// be far off. Data fix the size of u.
    fn rescale(&mut self, assessment: &Assessment, solution: &mut Solution) {
        for ix in 0..solution.space.constants.len() {
            let value = solution.constant(ix);
            if value.abs() > solution.space.constants[ix].scale {
                solution.set_constant(ix, value, value.abs());
            }
        }
        self.adopt_constants(solution);
        let Assessment { variation, unit, size, .. } = *assessment;
        let is_sound = assessment.score() < 0.1 * variation && variation > 1e-9 * size;
        if self.rows.are_scaled()
            && self.problem.data.is_empty()
            && is_sound
            && !(0.3..3.0).contains(&(variation / unit))
        {
            self.rows.scales.rescale(variation / unit);
            self.initialiser.align(&self.rows.scales, solution);
        }
    }
}

/// A number that differs from round to round, and from one network to the next.
fn seed_of(solution: &Solution, round: usize) -> usize {
    solution.parameters.len() + round
}

type Setting<'a> = (Backend<'a>, &'a Rows<'a>, &'a Collocation);

impl Descent {
    /// Takes up to `steps` iterations, or recalls them, and keeps the best solution among them.
    fn run(&mut self, setting: Setting, steps: usize, monitor: &mut Monitor) -> Result<Progress> {
        if let Some(piece) = monitor.recall(self.solution.parameters.len())
            && let [before, after, damping] = piece.state.numbers()[..]
        {
            self.solution = self.solution.with(&piece.parameters.numbers());
            self.damping = Some(damping).filter(|damping| !damping.is_nan());
            return Ok(Progress { before, after, is_stuck: piece.ended });
        }
        let mut progress = Progress { before: f64::NAN, after: f64::NAN, is_stuck: false };
        let finished = unless_overdue(self.iterate(setting, steps, &mut progress, monitor))?;
        // A round that was cut short is done again, so that a resumed run is the same run.
        if finished.is_some() && !monitor.is_interrupted() {
            let state = [progress.before, progress.after, self.damping.unwrap_or(f64::NAN)];
            monitor.keep(&self.solution.parameters, &state, progress.is_stuck);
        }
        Ok(progress)
    }

    fn iterate(
        &mut self,
        (backend, rows, points): Setting,
        steps: usize,
        progress: &mut Progress,
        monitor: &mut Monitor,
    ) -> Result<()> {
        let system = rows.system(points, &self.solution);
        let sessions = Sessions::new(backend, &system, &self.solution, Purpose::Jacobian)?;
        let (mut lm, place) =
            NetworkSquares::descend(backend, &sessions, system, (&self.solution, self.damping))?;
        monitor.on_device(sessions.schedule(), place);
        (progress.before, progress.after) = (lm.objective(), lm.objective());
        for _ in 0..steps {
            progress.is_stuck = !lm.step()?;
            self.damping = lm.damping;
            monitor.step(lm.loss());
            if lm.objective() < progress.after {
                (progress.after, self.solution) =
                    (lm.objective(), self.solution.with(lm.parameters()));
            }
            if progress.is_stuck || monitor.out_of_time() {
                break;
            }
        }
        Ok(())
    }
}
