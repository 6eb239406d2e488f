//! The tuned constants of training, and the decision to go on or to stop.

use std::fmt;

use super::assessment::Assessment;
use super::refinement::{CELLS, CellPolicy};
use crate::lsq::Pace;

pub struct Policy {
    pub cells: CellPolicy,
    /// Samples of the posterior. They give a standard deviation to about an eighth.
    pub samples: usize,

    /// With no `tolerance`: the estimated error to aim for, and the one that earns `converged`.
    pub aim: f64,
    pub accepted: f64,
    /// An error that is this share of the smearing's adds nothing to it.
    pub negligible: f64,
    /// The cells that check a trained network aim for the first share of its error, and serve up to the
    /// second. They are asked during training only once its score is within `near` times the tolerance.
    pub reference_error: [f64; 2],
    pub near: f64,
    /// They aim no lower than this share of u.
    pub least_aim: f64,
    /// The share of `max_seconds` that is kept for them.
    pub reference_time: f64,

    /// A misfit below this share of u is the solver's own rounding.
    pub rounding: f64,
    /// The most that the prior is widened for its tail, which a few parameters give only roughly.
    pub most_tail: f64,
    /// Chance explains a row that the others predict within so many standard deviations.
    pub suspect: f64,
    /// An outlier is off by so many of the noise, by so many of the field's uncertainty, whose tails are
    /// long near a source, and by the share `least_outlier` of u.
    pub outlying: [f64; 2],
    pub least_outlier: f64,
    /// Outliers are left out in at most so many passes, and up to this share of all rows.
    pub screenings: usize,
    pub most_outliers: f64,

    /// Iterations of Levenberg-Marquardt between two assessments.
    pub round: usize,
    /// Its rounds, where no stages are listed.
    pub rounds: usize,
    /// A field is continued from data best by a slow descent. Without data a fast one does.
    pub pace_with_data: Pace,
    pub pace: Pace,
    /// A round is slow if it multiplies the objective by more than this. Two slow rounds in a row
    /// end training.
    pub slow_gain: f64,
    /// An earlier fit is kept only if it has under this share of the later one's score. The later
    /// has had more of the ridge's pull.
    pub near_tie: f64,
    /// The ridge of a network takes the data's mean squared misfit as at most this, and their count
    /// as at least this. With few points or a poor start it would otherwise keep the misfit up.
    pub most_noise: f64,
    pub least_data: usize,

    /// The factor on the equation's rows, whose residuals are mostly of high frequency and do little
    /// harm. Beside noisy data it is the second, since a light equation would bend to the noise.
    pub equation_weight: [f64; 2],
    /// What a residual of the equation does to u, beside an equal one in a value.
    pub equation_harm: f64,
    /// A block gets points once its fresh residuals are `fresh_gap` times the trained ones. It grows
    /// by the share `growth`, up to `most_rows` for each parameter.
    pub fresh_gap: f64,
    pub growth: f64,
    pub most_rows: usize,

    /// A problem that turns residuals into errors this many times as large is unstable.
    pub unstable: f64,
    /// A field that leaves this share of the data has explained none of it, noise or not.
    pub unexplained: f64,

    /// A run is unreliable past these shares of the field. For mean residuals at fresh points: the
    /// equation's, all conditions', and any one condition's.
    pub large_residual: [f64; 3],
    /// For the misfit that neighbours share, and for all of it where the data are too sparse to tell.
    pub large_misfit: [f64; 2],
    /// For a boundary value problem's error: as a share of u's variation, and of u.
    pub large_error: [f64; 2],
    /// A problem with this leeway is singular: probably above the first amplification, and to within
    /// rounding above the second.
    pub large_leeway: f64,
    pub singular: [f64; 2],
    /// An unknown whose standard deviation is this share of its size is not determined.
    pub loose: f64,
}

pub const POLICY: Policy = Policy {
    cells: CELLS,
    samples: 32,
    aim: 1e-6,
    accepted: 1e-4,
    negligible: 0.02,
    reference_error: [0.2, 0.5],
    near: 30.0,
    least_aim: 1e-10,
    reference_time: 0.1,
    rounding: 1e-7,
    most_tail: 1.6,
    suspect: 4.0,
    outlying: [8.0, 25.0],
    least_outlier: 1e-3,
    screenings: 8,
    most_outliers: 0.2,
    round: 15,
    rounds: 20,
    pace_with_data: Pace { first_damping: 1e-2, good_gain: 0.0 },
    pace: Pace { first_damping: 1e-3, good_gain: 0.7 },
    slow_gain: 0.8,
    near_tie: 0.9,
    most_noise: 0.01,
    least_data: 1000,
    equation_weight: [0.2, 1.0],
    equation_harm: 0.3,
    fresh_gap: 2.0,
    growth: 0.15,
    most_rows: 5,
    unstable: 300.0,
    unexplained: 0.9,
    large_residual: [0.1, 0.05, 0.2],
    large_misfit: [0.1, 0.25],
    large_error: [1e-2, 1e-6],
    large_leeway: 0.1,
    singular: [1e4, 1e9],
    loose: 0.3,
};

/// What a round of training achieved.
#[derive(Clone, Debug, Default)]
pub struct Round {
    pub assessment: Assessment,
    /// The objective after it, over that before.
    pub gain: f64,
    /// The next round would be the same, and no step, however short, would do.
    pub is_stuck: bool,
    /// The rows or their weights changed, so its gain says nothing of the next round's.
    pub is_provisional: bool,
    /// What has run out.
    pub spent: Option<Stop>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Continue,
    Stop(Stop),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Tolerance(f64),
    /// The error is small, and more digits would cost far more time.
    Enough,
    /// The residuals are small, and the problem makes a large error of them.
    Unstable,
    Noise,
    /// What is left to gain is small beside the error of smearing.
    Smearing,
    /// Nothing in the problem differs from zero.
    Zero,
    Stalled,
    Steps,
    Time,
    Memory,
    Diverged,
    Interrupted,
}

impl Policy {
    /// What to do after these rounds, the latest last.
    pub fn next(&self, rounds: &[Round], tolerance: f64) -> Action {
        let Some(last) = rounds.last() else { return Action::Continue };
        let slow =
            rounds.iter().rev().take_while(|round| !round.is_provisional && self.is_slow(round));
        let ended =
            if last.is_stuck || slow.count() >= 2 { Some(Stop::Stalled) } else { last.spent };
        let stop = match self.is_good_enough(&last.assessment, tolerance) {
            Some(stop) => Some(stop),
            None if last.spent == Some(Stop::Time) => last.spent,
            None if last.assessment.is_noisy() => ended.and(Some(Stop::Noise)),
            None => ended,
        };
        stop.map_or(Action::Continue, Action::Stop)
    }

    /// Why no more training is needed, if none is.
    pub fn is_good_enough(&self, assessment: &Assessment, tolerance: f64) -> Option<Stop> {
        let Assessment { size, deviation, blur, .. } = *assessment;
        if assessment.error_with_blur() <= tolerance {
            Some(if size == 0.0 { Stop::Zero } else { Stop::Tolerance(tolerance) })
        } else {
            deviation
                .is_some_and(|deviation| deviation < self.negligible * blur)
                .then_some(Stop::Smearing)
        }
    }

    /// Why one cell is enough for a field that data hold, if it is.
    pub fn after_one_cell(&self, assessment: &Assessment, tolerance: Option<f64>) -> Option<Stop> {
        let is_close = assessment.relative_score() < tolerance.unwrap_or(self.accepted / 10.0);
        self.is_good_enough(assessment, tolerance.unwrap_or(self.aim)).or(match assessment {
            it if it.is_unresolved() => None,
            it if it.is_noisy() => Some(Stop::Noise),
            it if is_close && it.is_unstable() => Some(Stop::Unstable),
            it => (tolerance.is_none() && it.error() < self.accepted).then_some(Stop::Enough),
        })
    }

    /// Whether a richer space has left a large relative residual about as it was, so that the data
    /// contradict the equation.
    pub fn is_hopeless(&self, before: f64, after: f64) -> bool {
        after > self.large_misfit[0] / 2.0 && after > self.slow_gain * before
    }

    /// Among noise, any gain of over two rows' worth counts.
    pub fn is_slow(&self, round: &Round) -> bool {
        let limit = match round.assessment.is_noisy() {
            true => 1.0 - 2.0 / round.assessment.data_rows as f64,
            false => self.slow_gain,
        };
        round.gain > limit || round.gain.is_nan()
    }

    /// Whether to keep an earlier fit in the place of a later one.
    pub fn prefers(&self, earlier: &Assessment, later: &Assessment) -> bool {
        earlier.score() < self.near_tie * later.score()
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Stop::Tolerance(tolerance) => write!(f, "the estimated error is within the tolerance of {tolerance:e}"),
            Stop::Enough => f.write_str("more digits would take far longer; `training.tolerance` asks for them"),
            Stop::Unstable => f.write_str("the residuals are small, and what limits the error is how little the problem determines"),
            Stop::Noise => f.write_str("what is left of the misfit is the data's own error"),
            Stop::Smearing => f.write_str("what limits the error is the smearing, and a smaller `h` lowers it"),
            Stop::Zero => f.write_str("u = 0 satisfies every statement; if the equation is nonlinear, other fields may too"),
            Stop::Stalled => f.write_str("the loss stopped falling"),
            Stop::Interrupted => f.write_str("it was stopped, and --resume goes on from here"),
            Stop::Steps => f.write_str("the steps ran out"),
            Stop::Time => f.write_str("the time in `training.max_seconds` ran out"),
            Stop::Memory => write!(f, "more cells would pass the limit of {} GiB of memory", crate::limits::CELL_BYTES >> 30),
            Stop::Diverged => f.write_str("the loss stopped being finite, so the best weights before that were kept; try a lower `rate`"),
        }
    }
}

#[test]
fn the_policy_stops_as_this_table_says() {
    use super::noise::Misfit;
    let round = |deviation: f64, gain: f64| Round {
        assessment: Assessment {
            size: 1.0,
            variation: 1.0,
            unit: 1.0,
            deviation: Some(deviation),
            data_rows: 100,
            ..Assessment::default()
        },
        gain,
        ..Round::default()
    };
    let (fast, slow) = (|| round(1e-3, 0.1), || round(1e-3, 0.9));
    let with = |mut round: Round, change: fn(&mut Round)| {
        change(&mut round);
        round
    };
    let noisy = |round: &mut Round| {
        round.assessment.misfit = Misfit { total: 0.01, white: 0.01, shared: 0.0 }
    };
    let table = [
        (vec![], None),
        (vec![round(1e-7, 0.1)], Some(Stop::Tolerance(1e-6))),
        (vec![with(round(1e-7, 0.1), |it| it.assessment.blur = 1e-3)], Some(Stop::Smearing)),
        (vec![with(round(0.0, 0.1), |it| it.assessment.size = 0.0)], Some(Stop::Zero)),
        (vec![slow(), fast(), slow()], None),
        (vec![fast(), slow(), slow()], Some(Stop::Stalled)),
        (vec![with(slow(), |it| it.is_provisional = true), slow()], None),
        (vec![with(fast(), |it| it.is_stuck = true)], Some(Stop::Stalled)),
        (vec![with(slow(), noisy); 2], None),
        (vec![with(round(1e-3, 0.99), noisy); 2], Some(Stop::Noise)),
        (vec![with(fast(), |it| it.spent = Some(Stop::Steps))], Some(Stop::Steps)),
        (vec![slow(), with(slow(), |it| it.spent = Some(Stop::Time))], Some(Stop::Time)),
    ];
    for (row, (rounds, stop)) in table.into_iter().enumerate() {
        assert_eq!(
            POLICY.next(&rounds, 1e-6),
            stop.map_or(Action::Continue, Action::Stop),
            "row {row}"
        );
    }
}
