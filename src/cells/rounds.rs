//! Rounds of solving and refining, from one cell to as many as the tolerance needs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::assess::Solved;
use super::balance::balance;
use super::check::{self, Checked};
use super::discretisation::Discretisation;
use super::layers::{self, Layering};
use super::local::Builder;
use super::many::{Doubt, Many};
use super::newton::{Newton, Step};
use super::partition::Partition;
use super::review::{Reached, Review};
use super::rows::Emphasis;
use super::setting::Setting;
use super::{first_tree, marking};
use crate::adapt::{Assessor, CellRound, Fit, Goal, Move, POLICY, Stop};
use crate::deadline::unless_overdue;
use crate::error::{Result, unless_refused};
use crate::limits;
use crate::progress::Monitor;
use crate::space::{Field, Solution};

pub struct Rounds<'a, 'b> {
    pub setting: &'a mut Setting<'b>,
    pub assessor: &'a Assessor<'a>,
    /// Another solution, if its error is all that is wanted.
    pub rival: Option<&'a Field>,
    /// The standard deviation of the data's noise so far, in the rows' units.
    pub noise: f64,
}

impl Rounds<'_, '_> {
    fn goal(&self) -> Goal {
        let (problem, stated) = (self.setting.problem, self.setting.problem.training.tolerance);
        Goal {
            dims: problem.dims,
            tolerance: if self.rival.is_some() {
                POLICY.least_aim
            } else {
                stated.unwrap_or(POLICY.aim)
            },
            is_stated: stated.is_some() && self.rival.is_none(),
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
        let (mut goal, policy, deadline) = (self.goal(), &POLICY.cells, monitor.deadline());
        let (mut rounds, mut reached) = (Vec::<CellRound>::new(), None::<Reached>);
        let is_plain = root.cells().iter().any(|cell| cell.details.is_empty())
            && !self.setting.problem.is_continuation();
        let mut next = (!is_plain || self.has_short_waves()).then_some(Move::Plant);
        let stop = loop {
            let began = Instant::now();
            if let (Some(Move::Check), Some(reached), Some(round)) =
                (next, &mut reached, rounds.last_mut())
            {
                deadline.reserve(Duration::ZERO);
                let found = self.check(reached, round)?;
                reached.take_check(self.setting, found, round);
            } else {
                let last = reached.as_ref().zip(rounds.last());
                match self.advance(next, &root, last, &start, monitor)? {
                    Ok((now, round)) => {
                        if round.indicator < round.yardstick {
                            start = now.solved.step.solution.clone();
                        }
                        rounds.push(round);
                        reached = Some(now);
                        // A check takes no longer than its round.
                        deadline.reserve(began.elapsed());
                    }
                    Err(stop) if rounds.is_empty() => break stop,
                    Err(stop) => goal.ended = Some(stop),
                }
            }
            goal.ended = goal.ended.or(monitor.out_of_time().then_some(Stop::Time));
            match policy.next(&rounds, &goal) {
                Err(stop) => break stop,
                Ok(chosen) => next = Some(chosen),
            }
        };
        deadline.reserve(Duration::ZERO);
        Ok((reached.map(|reached| self.finish(reached, &rounds)).transpose()?, stop))
    }

    /// The round after the `last`, or why there is none.
    fn advance(
        &mut self,
        made_by: Option<Move>,
        root: &Partition,
        last: Option<(&Reached, &CellRound)>,
        start: &Solution,
        monitor: &mut Monitor,
    ) -> Result<Result<(Reached, CellRound), Stop>> {
        let (partition, level) = self.space_after(made_by, root, last);
        let nodes = last.map(|it| it.0.solved.discretisation.partition.nodes());
        if matches!(made_by, Some(Move::Split { .. })) && nodes == Some(partition.nodes()) {
            return Ok(Err(Stop::Stalled));
        }
        let earlier = last
            .filter(|it| it.1.level == level && it.1.cells > 1 && self.setting.data.is_empty())
            .map(|it| &it.0.solved.discretisation);
        let solved = match unless_overdue(self.solve(partition, level, earlier, start, monitor))? {
            None => return Ok(Err(Stop::Time)),
            Some(None) => return Ok(Err(Stop::Memory)),
            Some(Some(solved)) => solved,
        };
        if !solved.step.squares.iter().all(|it| it.is_finite()) {
            return Ok(Err(Stop::Stalled));
        }
        self.setting.adopt_constants(&solved.step.solution);
        let review =
            Review { setting: self.setting, assessor: self.assessor, rival: self.rival, last };
        let (reached, round) = review.of(solved, made_by, level);
        let Reached { assessment, .. } = &reached;
        self.noise = if assessment.is_noisy() { assessment.misfit.white } else { 0.0 };
        Ok(Ok((reached, round)))
    }

    /// `None` without the time or the memory for it.
    fn check(&self, reached: &Reached, round: &CellRound) -> Result<Option<Checked>> {
        let (setting, policy, solved) = (&*self.setting, &POLICY.cells, &reached.solved);
        // A problem that amplifies its residuals does so by fields that the narrowest layers would miss.
        let is_stable = reached.assessment.solvability.amplification < policy.stable;
        let level = (round.level - 1).min(if is_stable { policy.check_level } else { usize::MAX });
        let (own, narrow) = (self.builder(round.level), self.builder(level));
        // With an even count no node lies at a centre, where a formula may be 0/0.
        let builder = Builder {
            nodes: (own.nodes + policy.check_nodes[setting.problem.dims - 2]).next_multiple_of(2),
            ..narrow
        };
        let pieces = solved.step.squares.len() as f64;
        let bytes = limits::CELL_BYTES as f64
            - pieces * own.bytes_of_a_piece().midpoint(narrow.bytes_of_a_piece());
        let (linear, emphasis) = self.linear(round.cells, bytes);
        let found = unless_refused(unless_overdue(check::run(builder, solved, linear, emphasis)))?;
        Ok(found.flatten().flatten())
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

    fn linear(&self, cells: usize, bytes: f64) -> (Many, Emphasis) {
        let policy = &POLICY.cells;
        let data = policy.data_weight[usize::from(self.noise > 0.0)];
        let doubt = match self.setting.problem.is_continuation() {
            true => Doubt::Posterior(data * self.noise),
            false => Doubt::Amplification,
        };
        let ridge = policy.ridges[usize::from(cells > 1)].max(data * self.noise / 3.0);
        (Many { ridge, doubt, bytes }, Emphasis { equation: 1.0, data, mean: policy.mean_weight })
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
        let (setting, cells) = (&*self.setting, partition.count());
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
        let (linear, emphasis) = self.linear(cells, bytes);
        let step = Newton { setting, discretisation: &discretisation, linear: &linear, emphasis }
            .run(start, monitor)?;
        step.iter().for_each(|step| monitor.keep(&step.solution.parameters, &step.state(), false));
        Ok(step.map(|step| Solved::new(discretisation, step)))
    }

    fn finish(&self, reached: Reached, rounds: &[CellRound]) -> Result<Fit> {
        let (deviations, last) =
            (reached.deviations(self.setting, rounds), &rounds[rounds.len() - 1]);
        let Reached { solved, mut assessment, .. } = reached;
        assessment.deviation =
            Some(POLICY.cells.estimate(rounds).hypot(assessment.deviation.unwrap_or(0.0)));
        if !self.setting.gpu.deadline.is_due() {
            assessment.balance =
                balance(self.builder(last.level), &solved.discretisation, &solved.step.solution);
        }
        solved.fit(self.setting, assessment, deviations)
    }
}

pub fn root(setting: &Setting) -> Partition {
    Partition::Cell(Arc::new(first_tree::root(setting.problem, &setting.terms)))
}
