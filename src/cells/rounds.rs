//! Rounds of solving and refining, from one cell to as many as the tolerance needs.

use std::sync::Arc;

use super::assess::Solved;
use super::balance::balance;
use super::discretisation::Discretisation;
use super::layers::{self, Layering};
use super::local::Builder;
use super::many::Many;
use super::newton::{Newton, Step};
use super::partition::Partition;
use super::rows::Emphasis;
use super::setting::Setting;
use super::{first_tree, marking};
use crate::adapt::{Assessment, Assessor, CellRound, Comparison, Fit, Goal, Move, POLICY, Stop};
use crate::deadline::unless_overdue;
use crate::error::Result;
use crate::limits;
use crate::progress::Monitor;
use crate::space::Solution;

/// The last round that was finished.
struct Reached {
    solved: Solved,
    assessment: Assessment,
    /// For each patch: its indicator, and its change by a widening that made it.
    indicators: Vec<f64>,
    changes: Vec<f64>,
}

pub struct Rounds<'a, 'b> {
    pub setting: &'a mut Setting<'b>,
    pub assessor: &'a Assessor<'a>,
    /// The standard deviation of the data's noise so far, in the rows' units.
    pub noise: f64,
}

impl Rounds<'_, '_> {
    fn goal(&self) -> Goal {
        let (problem, stated) = (self.setting.problem, self.setting.problem.training.tolerance);
        Goal {
            dims: problem.dims,
            tolerance: stated.unwrap_or(POLICY.aim),
            is_stated: stated.is_some(),
            ended: None,
        }
    }

    /// There is no fit if not even the first round was finished.
    pub fn run(
        &mut self,
        root: Partition,
        mut start: Solution,
        monitor: &mut Monitor,
    ) -> Result<(Option<Fit>, Stop)> {
        let (mut goal, policy) = (self.goal(), &POLICY.cells);
        let (mut rounds, mut reached) = (Vec::<CellRound>::new(), None::<Reached>);
        let is_plain = root.cells().iter().any(|cell| cell.details.is_empty())
            && !self.setting.problem.is_continuation();
        let mut next = (!is_plain || self.has_short_waves()).then_some(Move::Plant);
        let stop = loop {
            let last = reached.as_ref().zip(rounds.last());
            let (partition, level) = self.space_after(next, &root, last);
            let nodes = last.map(|it| it.0.solved.discretisation.partition.nodes());
            let is_stuck =
                matches!(next, Some(Move::Split { .. })) && nodes == Some(partition.nodes());
            let earlier = last
                .filter(|it| it.1.level == level && it.1.cells > 1 && self.setting.data.is_empty());
            let solve = || {
                self.solve(
                    partition,
                    level,
                    earlier.map(|it| &it.0.solved.discretisation),
                    &start,
                    monitor,
                )
            };
            let solved = match unless_overdue((!is_stuck).then(solve).unwrap_or(Ok(None)))? {
                Some(Some(solved)) if !solved.step.squares.iter().all(|it| it.is_finite()) => {
                    break Stop::Stalled;
                }
                Some(Some(solved)) => solved,
                None => break Stop::Time,
                Some(None) => {
                    let stop =
                        *goal.ended.insert(if is_stuck { Stop::Stalled } else { Stop::Memory });
                    match Some(next)
                        .filter(|&it| last.is_some() && it != Some(Move::Check))
                        .map(|_| policy.next(&rounds, &goal))
                    {
                        Some(Ok(Move::Check)) => next = Some(Move::Check),
                        _ => break stop,
                    }
                    continue;
                }
            };
            let mut new = self.review(solved, next, level);
            let mut other = reached.take().zip(rounds.last().copied());
            if let (Some(Move::Check), Some(kept)) = (next, &mut other) {
                rounds.pop();
                std::mem::swap(&mut new, kept);
            }
            let (mut now, mut round) = new;
            if let (Some(Move::Check | Move::Widen(_)), Some((narrower, before))) = (next, other) {
                now.changes = now.solved.changes(&narrower.solved.step.solution);
                let change = now.solved.mean(now.changes.iter().map(|it| it * it)).sqrt();
                round.comparison = Some(Comparison {
                    levels: round.level - before.level,
                    indicator: before.indicator,
                    change,
                });
            }
            rounds.push(round);
            if round.indicator < round.yardstick {
                start = now.solved.step.solution.clone();
            }
            reached = Some(now);
            match policy.next(&rounds, &goal) {
                Err(stop) => break stop,
                Ok(_) if monitor.out_of_time() => break Stop::Time,
                Ok(chosen) => next = Some(chosen),
            }
        };
        Ok((reached.map(|reached| self.finish(reached, &rounds)).transpose()?, stop))
    }

    /// Whether the first layer of one cell could not span them.
    fn has_short_waves(&self) -> bool {
        let (setting, policy, space) =
            (&*self.setting, &POLICY.cells, self.setting.problem.dims - 2);
        let radians = |side: usize| {
            (setting.scales.wavenumbers(side) * setting.scales.patches[side].frame.half)
                .max_element()
        };
        (0..setting.problem.parts.len()).any(|side| {
            radians(side) > policy.radians * policy.radii[space][policy.wave_level[space]]
        })
    }

    fn space_after(
        &self,
        next: Option<Move>,
        root: &Partition,
        last: Option<(&Reached, &CellRound)>,
    ) -> (Partition, usize) {
        let (setting, policy, space) =
            (&*self.setting, &POLICY.cells, self.setting.problem.dims - 2);
        let same = |reached: &Reached| reached.solved.discretisation.partition.clone();
        match (next, last) {
            (Some(Move::Widen(levels)), Some((reached, round))) => {
                (same(reached), round.level + levels)
            }
            (Some(Move::Check), Some((reached, round))) => (same(reached), round.level - 1),
            (
                Some(Move::Split { target, level }),
                Some((Reached { solved, indicators, .. }, _)),
            ) => {
                let splits = policy.splits(
                    &marking::by_cell(solved, indicators),
                    target,
                    setting.problem.dims,
                );
                (marking::split(setting, solved, indicators, &splits), level)
            }
            (None, _) => (root.clone(), policy.lone_level[space]),
            _ => {
                // Waves are cheaper on a few wide layers than on many narrow ones.
                let level =
                    if self.has_short_waves() { policy.wave_level } else { policy.first_level }
                        [space];
                let waves = policy.radians * policy.radii[space][level];
                (first_tree::plant(setting.problem, &setting.scales, root.clone(), waves), level)
            }
        }
    }

    fn builder(&self, level: usize) -> Builder<'_> {
        let radius = POLICY.cells.radii[self.setting.problem.dims - 2][level];
        Builder {
            setting: self.setting,
            layering: Layering::Lattice(radius),
            nodes: layers::nodes(radius),
        }
    }

    /// `None` if it would pass the memory budget.
    fn solve(
        &self,
        partition: Partition,
        level: usize,
        earlier: Option<&Discretisation>,
        start: &Solution,
        monitor: &mut Monitor,
    ) -> Result<Option<Solved>> {
        let (setting, policy, cells) = (&*self.setting, &POLICY.cells, partition.count());
        let builder = self.builder(level);
        let bytes =
            limits::CELL_BYTES as f64 - partition.pieces() as f64 * builder.bytes_of_a_piece();
        if cells == 0 {
            let message =
                "the domain is too thin for the cells to find it; make its thinnest parts wider";
            return Err(setting.problem.source.general_error(message));
        } else if bytes <= 0.0 {
            return Ok(None);
        }
        let discretisation = Discretisation::new(builder, partition, earlier)?;
        monitor.begin_or_continue("cells", &discretisation.zero.space, setting.layers.place());
        if let Some(piece) = monitor
            .recall(discretisation.zero.parameters.len())
            .filter(|_| !setting.problem.is_continuation())
        {
            let step = Step::recalled(
                discretisation.zero.with(&piece.parameters.numbers()),
                &piece.state.numbers(),
            );
            return Ok(Some(Solved::new(discretisation, step)));
        }
        let data = policy.data_weight[usize::from(self.noise > 0.0)];
        let linear = &Many {
            ridge: policy.ridges[usize::from(cells > 1)].max(data * self.noise / 3.0),
            noise: setting.problem.is_continuation().then_some(data * self.noise),
            bytes,
        };
        let emphasis = Emphasis { equation: 1.0, data, mean: policy.mean_weight };
        let step = Newton { setting, discretisation: &discretisation, linear, emphasis }
            .run(start, monitor)?;
        step.iter().for_each(|step| monitor.keep(&step.solution.parameters, &step.state(), false));
        Ok(step.map(|step| Solved::new(discretisation, step)))
    }

    fn review(
        &mut self,
        solved: Solved,
        made_by: Option<Move>,
        level: usize,
    ) -> (Reached, CellRound) {
        self.setting.adopt_constants(&solved.step.solution);
        let setting = &*self.setting;
        let (mut assessment, indicators) =
            (solved.assessment(setting, self.assessor), solved.indicators(setting));
        assessment.deviation = solved
            .step
            .posterior
            .as_ref()
            .and_then(|_| self.assessor.deviation(&solved.field(setting), 0));
        self.noise = if assessment.is_noisy() { assessment.misfit.white } else { 0.0 };
        let splits =
            POLICY.cells.splits(&marking::by_cell(&solved, &indicators), 0.0, setting.problem.dims);
        let (shares, patches) = (solved.shares(), |cell| solved.discretisation.patches_of(cell));
        let noise = assessment
            .deviation
            .filter(|_| assessment.is_noisy())
            .map(|it| (0.3 * it, Stop::Noise));
        let round = CellRound {
            made_by,
            level,
            cells: splits.len(),
            indicator: indicators.iter().fold(0.0, |sum, it| it.hypot(sum)),
            residual: assessment.unit * assessment.equation.root_mean_square,
            comparison: None,
            blur: assessment.blur,
            has_failed: (solved.step.has_failed && assessment.relative_score() > POLICY.accepted)
                || solved.discretisation.partition.cells().iter().any(|cell| cell.is_blind()),
            bend: (!setting.data.is_empty()).then_some(assessment.equation.mean),
            yardstick: assessment.yardstick(),
            floor: noise.or((assessment.blur > 0.0)
                .then_some((POLICY.negligible * assessment.blur, Stop::Smearing))),
            marked: (0..splits.len())
                .filter(|&ix| splits[ix] > 0)
                .flat_map(patches)
                .map(|ix| shares[ix])
                .sum(),
            operations: solved.step.operations,
        };
        (Reached { solved, assessment, indicators, changes: Vec::new() }, round)
    }

    /// Shares the estimated error out among the pieces: as the last widening changed them, and as
    /// their residuals are.
    fn finish(
        &self,
        Reached { solved, mut assessment, changes, .. }: Reached,
        rounds: &[CellRound],
    ) -> Result<Fit> {
        let (estimate, residuals) = (POLICY.cells.estimate(rounds), solved.residuals(self.setting));
        let shape = |sizes: &[f64], ix: usize, whole: f64| {
            sizes.get(ix).filter(|_| whole > 0.0).map_or(1.0, |it| it / whole)
        };
        let last = &rounds[rounds.len() - 1];
        let deviation = |ix: usize| {
            estimate
                * shape(&changes, ix, last.comparison.map_or(0.0, |it| it.change)).hypot(shape(
                    &residuals,
                    ix,
                    last.residual,
                ))
                / 2f64.sqrt()
        };
        assessment.deviation = Some(estimate.hypot(assessment.deviation.unwrap_or(0.0)));
        if !self.setting.gpu.deadline.is_due() {
            assessment.balance =
                balance(self.builder(last.level), &solved.discretisation, &solved.step.solution);
        }
        solved.fit(self.setting, assessment, (0..residuals.len()).map(deviation).collect())
    }
}

pub fn root(setting: &Setting) -> Partition {
    Partition::Cell(Arc::new(first_tree::root(setting.problem, &setting.terms)))
}
