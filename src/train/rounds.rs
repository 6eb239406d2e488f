//! Levenberg-Marquardt in rounds, on one size of network, with a look at the fit after each.

use super::early::Early;
use super::judge::Fit;
use super::lm::Descent;
use super::monitor::Monitor;
use super::refine;
use super::task::Task;
use super::verdict::Stop;
use crate::collocation::Role;
use crate::error::Result;

/// Iterations between two looks at the fit.
pub(super) const ROUND: usize = 15;
/// A network is left after two rounds in a row that shrink the loss by less than the first
/// factor, if a larger one would follow. Otherwise it is the second factor.
const SLOW: f64 = 0.6;
const STALLED: f64 = 0.8;
/// Rounds before poles are added.
const PLAIN_ROUNDS: usize = 2;

/// `has_next` says whether a larger network would follow a fit.
pub(super) fn descend(
    task: &mut Task,
    descent: &mut Descent,
    steps: usize,
    tolerance: f64,
    has_next: &dyn Fn(&Task, &Fit) -> bool,
    monitor: &mut Monitor,
) -> Result<(Fit, Stop)> {
    let mut best: Option<Fit> = None;
    let (mut round, mut slow_rounds, mut early) = (0, 0, Early::new(task, descent));
    loop {
        let left = steps - round * ROUND;
        let few = early.samples(task).filter(|_| left > ROUND);
        let run =
            descent.run(task, few.as_ref().unwrap_or(&task.samples), ROUND.min(left), monitor)?;
        round += 1;
        let fit = Fit::with_uncertainty(task, &descent.solution, few.is_some())?;
        let refined = !monitor.out_of_time()
            && refine::add_points(task, &fit, descent.solution.count() + round)?;
        rescale(task, &fit, descent);
        let at_noise = fit.is_noisy();
        let reweighted = at_noise && task.trust_the_equation();

        let gain = run.after / run.before;
        let is_slow = gain > slow_gain(task, at_noise, has_next(task, &fit)) || gain.is_nan();
        slow_rounds = if is_slow && !reweighted && few.is_none() { slow_rounds + 1 } else { 0 };
        if few.is_some() {
            early.review(fit.loss / run.after, is_slow || at_noise, descent);
        }
        let stop = if let Some(stop) = fit.is_good_enough(task, tolerance) {
            Some(stop)
        } else if monitor.out_of_time() {
            Some(Stop::Time)
        } else if (run.stuck && !refined && few.is_none()) || slow_rounds >= 2 {
            Some(if at_noise { Stop::Noise } else { Stop::Stalled })
        } else {
            (round * ROUND >= steps).then_some(if at_noise { Stop::Noise } else { Stop::Steps })
        };
        // The later fit wins a near tie: it has had more of the weight decay's pull.
        let kept = best
            .filter(|best| {
                let is_surer = best.deviation.is_some() && fit.deviation.is_none();
                (is_surer || best.score() < 0.9 * fit.score())
                    && !matches!(stop, Some(Stop::Tolerance(_)))
            })
            .unwrap_or(fit);
        match stop {
            Some(stop) => return Ok((kept, stop)),
            None => best = Some(kept),
        }
        // Most fields need no poles, and are nearly done by now.
        let is_far = round >= PLAIN_ROUNDS
            && best.as_ref().is_some_and(|fit| fit.error() > 10.0 * tolerance);
        if is_far && refine::add_poles(task, &mut descent.solution)? {
            (best, slow_rounds) = (None, 0);
        }
    }
}

/// A round is slow if it multiplies the loss by more than this.
fn slow_gain(task: &Task, at_noise: bool, has_next: bool) -> f64 {
    match (at_noise, has_next) {
        (true, _) => 1.0 - 2.0 / task.samples.count(Role::Data) as f64,
        (false, true) => SLOW,
        (false, false) => STALLED,
    }
}

/// Corrects the guesses at the sizes of u and of the unknown constants, once a fit shows them to
/// be far off. Data fix the size of u.
fn rescale(task: &mut Task, fit: &Fit, descent: &mut Descent) {
    let solution = &mut descent.solution;
    for constant in solution.constants.iter_mut() {
        constant.scale = constant.scale.max(constant.value.abs());
    }
    task.adopt_constants(solution);
    let ratio = fit.variation / fit.unit;
    let is_sound = fit.score() < 0.1 * fit.variation && fit.variation > 1e-9 * fit.size;
    if task.is_balanced()
        && task.problem.data.is_empty()
        && is_sound
        && !(0.3..3.0).contains(&ratio)
    {
        task.scales.rescale(ratio);
        task.align(solution);
    }
}
