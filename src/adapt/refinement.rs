//! The tuned constants of cells, and the decision to split them, to widen their layers, or to stop.

use super::policy::{POLICY, Stop};

/// Where there is a pair, the first is for the plane and the second for space.
pub struct CellPolicy {
    /// The radius of the lattice at each level. One cell may reach all levels.
    pub radii: [&'static [f64]; 2],
    /// The level at which one cell starts, many start, and many with short waves start; and the
    /// highest of many.
    pub lone_level: [usize; 2],
    pub first_level: [usize; 2],
    pub wave_level: [usize; 2],
    pub last_level: [usize; 2],
    /// The lattice's spacing at radius 0 and its growth with the radius, and the most that it gets.
    pub spacing: [[f64; 2]; 2],
    pub widest_spacing: f64,
    /// The lattice reaches this many times as far as the equation's waves.
    pub wave_margin: f64,
    /// The share of the lattice's reach at which rows are measured.
    pub typical_wave: f64,

    /// Gauss nodes along an axis for each unit of the radius, and the most in a volume.
    pub nodes_per_radius: f64,
    pub most_nodes: [usize; 2],
    /// The share of those that a trace gets.
    pub trace_nodes: f64,
    /// The nodes of a piece at which fields are compared.
    pub glimpse: usize,

    /// The factor on a group's mean, and the most that a contrast multiplies it by.
    pub mean_weight: f64,
    pub most_boost: f64,
    /// A group that holds values counts as if it had at least this share of its full measure.
    pub least_share: f64,
    /// The ridges of a lone cell's amplitudes, of those of many, and of the constants.
    pub ridges: [f64; 2],
    pub constant_ridge: f64,
    /// See `Blocks::unshared`.
    pub unshared: f64,
    /// The factor on each row of the data among many cells: clean, and noisy.
    pub data_weight: [f64; 2],

    /// A singular term joins the pieces within this share of their size, up to so many functions on
    /// each, if they are at most `term_room` times as large as the room round its centre.
    pub term_reach: [f64; 2],
    pub most_terms: usize,
    pub term_room: f64,
    /// For each Gauss node along an axis: the orders of a hole, and the degree along an edge.
    pub orders_per_node: f64,
    pub edge_degree: f64,
    /// The nodes that a line gains for each term; in space, for the root of their count.
    pub term_nodes: [f64; 2],

    /// The first tree cuts at turns of over this many radians.
    pub sharp_turn: f64,
    /// Its cells span at most so many spots, widths of a smeared delta, radii of a ball, distances
    /// between crowded holes, and decay lengths of a boundary layer.
    pub spot_widths: f64,
    pub smeared_widths: f64,
    pub curved_radii: f64,
    pub hole_spacings: f64,
    pub layer_widths: f64,
    /// Away from such a detail they may grow by this many times the distance.
    pub grading: f64,
    /// They are small enough for the terms of each corner whose lowest power is below this.
    pub singular_power: f64,
    /// The radians of a wave from a cell's centre to its face, for each unit of the radius.
    pub radians: f64,
    /// It stops past so many cells.
    pub first_cells: usize,

    /// Gauss-Newton's steps in a round, and the halvings of one step.
    pub newton_steps: usize,
    pub most_halvings: usize,
    /// After so many rounds in a row in which it fails, the problem is taken to have no solution.
    pub most_failures: usize,

    /// A residual counts by its cell's share of the domain to this power.
    pub reach: [f64; 2],
    /// A cell is split if its indicator is this share of the largest. Once those cells fill the share
    /// `widespread` of the domain, wider layers are tried in the place of splits.
    pub marked: [f64; 2],
    pub widespread: [f64; 2],
    /// It is split along each axis that is this share as rough as the roughest.
    pub rough: [f64; 2],
    /// The even order of the derivatives that show that.
    pub rough_order: [i32; 2],
    /// What a level is expected to divide the indicator by, and the least that makes it worth going on.
    pub expected_gain: [f64; 2],
    pub good_gain: [f64; 2],
    /// A widening that gains less for each level is taken back.
    pub poor_gain: f64,
    /// A widening shows that gain until the indicator has fallen by this factor.
    pub stale: f64,
    /// The error for each unit of the indicator: until a check shows it, and if none can be made.
    pub usual_effectivity: f64,
    pub unchecked_effectivity: f64,

    /// A check's level, and the least nodes that it has beyond the round's along each axis.
    pub check_level: usize,
    pub check_nodes: [usize; 2],
    /// Its factor on the equation's rows. Under the round's own weights, the residuals would be
    /// orthogonal to all that its layers can form.
    pub check_equation: f64,
    /// The waves that a layer leaves unresolved are this many times as short as its typical one. From a
    /// border they decay as fast, and fill the share `skin` of a square piece.
    pub unresolved_wave: f64,
    pub skin: f64,
    /// Above this amplification, a check is only one level below its round, and each round is compared
    /// with the one before.
    pub stable: f64,

    /// With no `tolerance`, a round may take this many operations for an error at the aim, and more
    /// as the root of the error.
    pub operations: [f64; 2],
    /// The factor on that after a round that gained a digit.
    pub haste: [f64; 2],
    pub most_rounds: usize,
}

pub(super) const CELLS: CellPolicy = CellPolicy {
    radii: [&[3.2, 4.3, 5.1, 6.1, 7.3, 8.6, 10.1, 13.0], &[1.8, 2.3, 3.05, 3.5, 4.15, 4.7, 5.5]],
    lone_level: [3, 1],
    first_level: [1, 1],
    wave_level: [4, 3],
    last_level: [6, 5],
    spacing: [[0.2, 0.075], [0.43, 0.075]],
    widest_spacing: 1.85,
    wave_margin: 1.2,
    typical_wave: 0.6,
    nodes_per_radius: 2.3,
    most_nodes: [64, 16],
    trace_nodes: 0.8,
    glimpse: 40,
    mean_weight: 100.0,
    most_boost: 1e4,
    least_share: 1e-4,
    ridges: [1e-14, 1e-10],
    constant_ridge: 1e-12,
    unshared: 5.0,
    data_weight: [0.1, 0.01],
    term_reach: [0.75, 4.0],
    most_terms: 120,
    orders_per_node: 0.7,
    term_nodes: [0.3, 0.4],
    edge_degree: 0.5,
    term_room: 3.0,
    hole_spacings: 1.5,
    sharp_turn: 0.35,
    spot_widths: 2.0,
    smeared_widths: 2.0,
    curved_radii: 2.0,
    layer_widths: 8.0,
    first_cells: 12_000,
    grading: 2.5,
    singular_power: 0.9,
    radians: 1.1,
    newton_steps: 25,
    most_halvings: 8,
    most_failures: 6,
    reach: [0.2, 0.35],
    marked: [0.03, 0.2],
    widespread: [0.5, 0.0],
    rough: [0.1, 0.3],
    rough_order: [6, 4],
    expected_gain: [15.0, 4.0],
    good_gain: [8.0, 3.0],
    poor_gain: 2.8,
    stale: 1e4,
    usual_effectivity: 0.05,
    unchecked_effectivity: 0.15,
    check_level: 1,
    check_nodes: [2, 1],
    check_equation: 2.0,
    unresolved_wave: 3.8,
    skin: 0.04,
    stable: 30.0,
    operations: [3e11, 2e10],
    haste: [f64::INFINITY, 2.0],
    most_rounds: 60,
};

/// What makes the next round's space.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    /// Raises the level of the layers by so many, on the same tree.
    Widen(usize),
    /// Solves the error's own equation, and keeps the space.
    Check,
    /// The first tree, in the place of one cell.
    Plant,
    /// Splits cells until their indicators would together be the `target`, and solves at this level.
    Split { target: f64, level: usize },
}

/// What a round on cells found. Sizes are in the units of u.
#[derive(Clone, Copy, Debug)]
pub struct CellRound {
    /// `None` for the one cell that is tried first.
    pub made_by: Option<Move>,
    pub level: usize,
    pub cells: usize,
    /// The norm of the cells' indicators.
    pub indicator: f64,
    /// The root mean squares of the error that a check found, and of that which the problem's own
    /// instability may add.
    pub checked: Option<f64>,
    pub instability: f64,
    /// Whether it has no solution or many, to within rounding.
    pub is_singular: bool,
    /// What errors are shares of.
    pub yardstick: f64,
    /// An error that no refinement lowers, and that makes a smaller one pointless.
    pub floor: Option<(f64, Stop)>,
    /// The error of smearing.
    pub blur: f64,
    /// Whether Gauss-Newton found no solution of the rows, or the cells are too coarse to see a detail.
    pub has_failed: bool,
    /// Where there are data: the equation's residual, as the problem's own waves measure it.
    pub bend: Option<f64>,
    /// The share of the domain whose cells would be split.
    pub marked: f64,
    pub operations: f64,
}

pub struct Goal {
    pub dims: usize,
    pub tolerance: f64,
    /// Whether the scenario states that, so that cost is no reason to stop.
    pub is_stated: bool,
    /// Why no more refinement is possible, if none is.
    pub ended: Option<Stop>,
}

impl CellPolicy {
    /// What a level divides the indicator by, as the last widening of this tree shows.
    fn gain(&self, rounds: &[CellRound]) -> Option<f64> {
        let last = &rounds[rounds.len() - 1];
        let mut pairs = of_last_tree(rounds).array_windows().rev();
        let [narrower, wider] = pairs.find(|[_, it]| matches!(it.made_by, Some(Move::Widen(_))))?;
        let is_near = wider.indicator <= self.stale * last.indicator
            && last.cells as f64 <= self.stale.cbrt() * wider.cells as f64;
        let levels = (wider.level - narrower.level) as f64;
        is_near.then(|| (narrower.indicator / wider.indicator).powf(levels.recip()))
    }

    /// The error of the last round for each unit of its indicator, as the last check shows it.
    pub fn effectivity(&self, rounds: &[CellRound]) -> f64 {
        let mut checks = of_last_tree(rounds).iter().rev();
        let shown = checks.find_map(|it| Some(it.checked? / it.indicator));
        shown.filter(|it| it.is_finite()).unwrap_or(self.usual_effectivity)
    }

    /// The root mean square of the last round's error.
    pub fn estimate(&self, rounds: &[CellRound]) -> f64 {
        let last = &rounds[rounds.len() - 1];
        let least = if last.has_failed { last.yardstick } else { 0.0 };
        (self.effectivity(rounds) * last.indicator).hypot(last.instability).max(least)
    }

    pub fn next(&self, rounds: &[CellRound], goal: &Goal) -> Result<Move, Stop> {
        let (last, space) = (&rounds[rounds.len() - 1], goal.dims - 2);
        let (floor, floored) = last.floor.unwrap_or((0.0, Stop::Stalled));
        let aim = goal.tolerance * last.yardstick;
        let error = self.estimate(rounds);
        let (excess, gain) =
            (error / aim.max(floor), self.gain(rounds).unwrap_or(self.expected_gain[space]));
        let end = |stop: Stop| if last.checked.is_some() { Err(stop) } else { Ok(Move::Check) };
        let met =
            if error.max(last.blur) <= aim { Stop::Tolerance(goal.tolerance) } else { floored };
        if last.indicator == 0.0 {
            return Err(if last.yardstick == 0.0 { Stop::Zero } else { met });
        } else if last.is_singular {
            return Err(Stop::Stalled);
        } else if rounds.iter().all(|it| it.made_by != Some(Move::Plant)) {
            let pays = last.level + 1 < self.radii[space].len()
                && gain >= self.good_gain[space]
                && last.indicator < 0.1 * last.yardstick;
            return match goal.ended {
                Some(stop) => end(stop),
                None if excess <= 1.0 && !(pays && last.operations < 1e8) => end(met),
                _ => Ok(if pays { Move::Widen(1) } else { Move::Plant }),
            };
        }
        let splits = rounds
            .iter()
            .rev()
            .take_while(|it| matches!(it.made_by, Some(Move::Split { .. })))
            .count();
        let has_stalled = splits >= 5
            && (0.7 * rounds[rounds.len() - 6].indicator..0.1 * last.yardstick)
                .contains(&last.indicator);
        let is_rounding = last.indicator < 10.0 * self.ridges[1] * last.yardstick
            && rounds
                .last_chunk()
                .is_some_and(|[before, _]| before.indicator < 2.0 * last.indicator);
        let failures = rounds.iter().rev().take_while(|it| it.has_failed).count();
        let bends = rounds.last_chunk::<4>().and_then(|recent| recent[0].bend.zip(last.bend));
        let has_no_solution = failures >= self.most_failures
            || bends.is_some_and(|(before, after)| POLICY.is_hopeless(before, after));
        if has_no_solution {
            return Err(Stop::Stalled);
        } else if excess <= 1.0 {
            return end(met);
        } else if let Some(stop) =
            goal.ended.or((has_stalled || is_rounding || rounds.len() >= self.most_rounds)
                .then_some(Stop::Stalled))
        {
            return end(stop);
        }
        let is_slow =
            rounds.len() < 2 || rounds[rounds.len() - 2].indicator < 10.0 * last.indicator;
        let haste = if is_slow { 1.0 } else { self.haste[space] };
        let allowed = if goal.is_stated {
            f64::INFINITY
        } else {
            haste * self.operations[space] * excess.sqrt()
        };
        let radii = self.radii[space];
        let growth = |levels: usize| {
            (radii[last.level + levels] / radii[last.level]).powi(3 * goal.dims as i32 - 2)
        };
        let room = (1..=2)
            .filter(|&it| {
                last.level + it <= self.last_level[space] && growth(it) * last.operations <= allowed
            })
            .count();
        let is_smooth = last.marked >= self.widespread[space]
            && last.indicator < 0.3 * last.yardstick
            && gain >= self.good_gain[space];
        let finishing = (1..=room).find(|&levels| gain.powi(levels as i32) >= excess);
        // Cells are split while their layers are narrow, and widened once for the last digits.
        let is_narrow = last.level == self.first_level[space];
        if let Some(levels) = finishing
            .filter(|_| is_narrow || last.marked > 0.1)
            .or((is_smooth && room > 0).then_some(room))
        {
            return Ok(Move::Widen(levels));
        } else if 3.0 * last.operations > allowed {
            return end(Stop::Enough);
        }
        // Halving a smooth field's cells gains several digits, so it can do without the last widening.
        let is_ample = last.marked > 0.5 && excess < gain * gain;
        let level = match last.made_by {
            Some(Move::Widen(levels)) if is_ample || (gain < self.poor_gain && excess > 10.0) => {
                last.level - levels
            }
            _ => last.level,
        };
        Ok(Move::Split {
            target: 0.5 * last.indicator / excess
                * if is_narrow { gain.max(1.0).powi(2) } else { 1.0 },
            level,
        })
    }

    /// Which cells to split, to bring the norm of the `indicators` to the target.
    pub fn splits(&self, indicators: &[f64], target: f64, dims: usize) -> Vec<bool> {
        let mut sorted = indicators.to_vec();
        sorted.sort_by(f64::total_cmp);
        let (largest, mut sum) = (sorted[sorted.len() - 1], 0f64);
        let too_many = |indicator: &f64| {
            sum = sum.hypot(*indicator);
            sum > target
        };
        let least = sorted
            .into_iter()
            .find(too_many)
            .unwrap_or(largest)
            .max(self.marked[dims - 2] * largest);
        indicators.iter().map(|&indicator| indicator >= least).collect()
    }
}

/// The rounds since the first tree took the place of one cell.
fn of_last_tree(rounds: &[CellRound]) -> &[CellRound] {
    &rounds[rounds.iter().rposition(|it| it.made_by == Some(Move::Plant)).unwrap_or(0)..]
}

#[test]
fn cells_are_refined_as_this_table_says() {
    use Move::{Check, Plant, Split, Widen};
    let round = |made_by: Option<Move>, level: usize, indicator: f64, marked: f64| CellRound {
        made_by,
        level,
        cells: if made_by.is_some() { 100 } else { 1 },
        indicator,
        checked: None,
        instability: 0.0,
        is_singular: false,
        yardstick: 1.0,
        floor: None,
        blur: 0.0,
        has_failed: false,
        bend: None,
        marked,
        operations: 1e9,
    };
    let planted = |indicator: f64, marked: f64| round(Some(Plant), 1, indicator, marked);
    let widened = |indicator: f64| round(Some(Widen(2)), 3, indicator, 0.01);
    let checked = |round: CellRound, error: f64| CellRound { checked: Some(error), ..round };
    let split = |level| Ok(Split { target: 0.0, level });
    let table = [
        (vec![round(None, 3, 1e-3, 1.0)], Ok(Widen(1))),
        (vec![round(None, 3, 0.5, 1.0)], Ok(Plant)),
        (vec![planted(0.0, 0.0)], Err(Stop::Tolerance(1e-6))),
        (vec![planted(1e-6, 0.1)], Ok(Check)),
        (vec![planted(0.1, 0.1)], split(1)),
        (vec![planted(6e-10, 0.1), checked(widened(5e-10), 1e-4)], Err(Stop::Stalled)),
        (vec![CellRound { has_failed: true, ..planted(0.1, 0.1) }; 6], Err(Stop::Stalled)),
        (vec![CellRound { bend: Some(0.3), ..planted(0.1, 0.1) }; 4], Err(Stop::Stalled)),
        (vec![planted(0.1, 0.9), CellRound { marked: 0.9, level: 6, ..widened(1e-4) }], split(4)),
        (vec![planted(0.1, 0.9)], Ok(Widen(2))),
        (vec![planted(1e-4, 0.1)], Ok(Widen(1))),
        (vec![planted(1e-3, 0.1), widened(5e-6)], Ok(Check)),
        (vec![planted(1e-3, 0.1), checked(widened(5e-6), 5e-7)], Err(Stop::Tolerance(1e-6))),
        (vec![planted(1e-3, 0.1), checked(widened(5e-6), 5e-6)], split(3)),
        (vec![CellRound { instability: 1e-5, ..checked(planted(1e-6, 0.1), 1e-7) }], Ok(Widen(1))),
        (vec![CellRound { is_singular: true, ..planted(1e-6, 0.1) }], Err(Stop::Stalled)),
        (vec![planted(0.1, 0.9), widened(1e-3)], split(3)),
        (vec![planted(0.1, 0.9), widened(0.05)], split(1)),
        (
            vec![planted(0.1, 0.9), CellRound { operations: 1e14, ..checked(widened(0.05), 5e-3) }],
            Err(Stop::Enough),
        ),
        (
            vec![
                planted(0.1, 0.9),
                CellRound { floor: Some((0.01, Stop::Noise)), ..checked(widened(1e-3), 1e-4) },
            ],
            Err(Stop::Noise),
        ),
    ];
    for (row, (rounds, expected)) in table.into_iter().enumerate() {
        let found =
            CELLS.next(&rounds, &Goal { dims: 2, tolerance: 1e-6, is_stated: false, ended: None });
        let found =
            found.and_then(|it| if let Split { level, .. } = it { split(level) } else { Ok(it) });
        assert_eq!(found, expected, "row {row}");
    }
}
