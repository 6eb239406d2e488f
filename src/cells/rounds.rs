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
use super::rows::Emphasis;
use super::setting::Setting;
use super::{first_tree, marking};
use crate::adapt::{Assessment, Assessor, CellRound, Fit, Goal, Move, POLICY, Stop};
use crate::backend::host::column;
use crate::deadline::unless_overdue;
use crate::error::{Result, unless_refused};
use crate::limits;
use crate::progress::Monitor;
use crate::space::{Field, Solution};

/// The last round that was finished.
struct Reached {
    solved: Solved,
    assessment: Assessment,
    /// For each patch: its indicator, and its error if it has been checked.
    indicators: Vec<f64>,
    errors: Option<Vec<f64>>,
}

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
                self.check(reached, round)?;
            } else {
                match self.advance(
                    next,
                    &root,
                    reached.as_ref().zip(rounds.last()),
                    &start,
                    monitor,
                )? {
                    Ok((now, round)) => {
                        if round.indicator < round.yardstick {
                            start = now.solved.step.solution.clone();
                        }
                        rounds.push(round);
                        reached = Some(now);
                        // A check takes less time than its round.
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
        Ok(match unless_overdue(self.solve(partition, level, earlier, start, monitor))? {
            None => Err(Stop::Time),
            Some(None) => Err(Stop::Memory),
            Some(Some(it)) if !it.step.squares.iter().all(|it| it.is_finite()) => {
                Err(Stop::Stalled)
            }
            Some(Some(solved)) => Ok(self.review(solved, (made_by, level), last)),
        })
    }

    /// Without the time or the memory for it, the residuals must do.
    fn check(&self, reached: &mut Reached, round: &mut CellRound) -> Result<()> {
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
        let found = unless_refused(unless_overdue(check::run(builder, solved, linear, emphasis)))?
            .flatten()
            .flatten();
        let Some(Checked { errors, local }) = found else {
            round.checked = Some(policy.unchecked_effectivity * round.indicator);
            return Ok(());
        };
        let each = solved.indicators(setting, &local).into_iter().zip(&mut reached.indicators);
        // A residual that the round's own nodes missed marks its cell from now on.
        each.for_each(|(local, it)| *it = it.max(local / policy.unchecked_effectivity));
        round.indicator = column(&reached.indicators).norm_l2();
        (round.checked, reached.errors) =
            (Some(solved.discretisation.root_mean_square(&errors)), Some(errors));
        Ok(())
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

    fn review(
        &mut self,
        solved: Solved,
        (made_by, level): (Option<Move>, usize),
        last: Option<(&Reached, &CellRound)>,
    ) -> (Reached, CellRound) {
        self.setting.adopt_constants(&solved.step.solution);
        let setting = &*self.setting;
        let mut assessment = solved.assessment(setting, self.assessor);
        let indicators = solved.indicators(setting, &solved.residuals(setting));
        assessment.deviation = solved
            .step
            .posterior
            .as_ref()
            .and_then(|_| self.assessor.deviation(&solved.field(setting), 0));
        self.noise = if assessment.is_noisy() { assessment.misfit.white } else { 0.0 };
        let splits =
            POLICY.cells.splits(&marking::by_cell(&solved, &indicators), 0.0, setting.problem.dims);
        let (shares, patches) =
            (solved.discretisation.shares(), |cell| solved.discretisation.patches_of(cell));
        let noise = assessment
            .deviation
            .filter(|_| assessment.is_noisy())
            .map(|it| (0.3 * it, Stop::Noise));
        let smearing = (POLICY.negligible * assessment.blur, Stop::Smearing);
        let distance = |rival: &Field| self.assessor.distance(rival, &solved.field(setting));
        let rival = self.rival.map(|it| (POLICY.reference_error[0] * distance(it), Stop::Enough));
        let floors = noise.into_iter().chain([smearing]).chain(rival).filter(|it| it.0 > 0.0);
        let (solvability, has_waves) = (assessment.solvability, setting.scales.wavenumber() > 0.0);
        let is_singular = solvability.is_singular(POLICY.singular[1]);
        // Only near a resonance is most of the residual that of the mode.
        let is_near_resonance = has_waves && solvability.amplification > POLICY.singular[0];
        let damping =
            f64::from(is_near_resonance) * solvability.leeway.powi(2) * assessment.yardstick();
        // A check may miss what an unstable problem amplifies, so the last round is compared too.
        let indicator = column(&indicators).norm_l2();
        let is_unstable =
            solvability.amplification > POLICY.cells.stable || setting.problem.is_continuation();
        let drift = last.filter(|_| is_unstable).map_or(0.0, |it| {
            let removed = (it.1.indicator - indicator).max(indicator);
            distance(&it.0.solved.field(setting)) * indicator / removed.max(f64::MIN_POSITIVE)
        });
        let round = CellRound {
            made_by,
            level,
            cells: splits.len(),
            indicator,
            checked: None,
            instability: damping.hypot(drift),
            is_singular,
            blur: assessment.blur,
            has_failed: (solved.step.has_failed && assessment.relative_score() > POLICY.accepted)
                || is_singular
                || solved.discretisation.partition.cells().iter().any(|cell| cell.is_blind()),
            bend: (!setting.data.is_empty()).then_some(assessment.equation.mean),
            yardstick: assessment.yardstick(),
            floor: floors.max_by(|a, b| a.0.total_cmp(&b.0)),
            marked: (0..splits.len())
                .filter(|&ix| splits[ix])
                .flat_map(patches)
                .map(|ix| shares[ix])
                .sum(),
            operations: solved.step.operations,
        };
        (Reached { solved, assessment, indicators, errors: None }, round)
    }

    /// Gives each piece its uncertainty.
    fn finish(
        &self,
        Reached { solved, mut assessment, errors, .. }: Reached,
        rounds: &[CellRound],
    ) -> Result<Fit> {
        let (estimate, last) = (POLICY.cells.estimate(rounds), &rounds[rounds.len() - 1]);
        let shape = errors.unwrap_or_else(|| solved.residuals(self.setting));
        // What the instability adds, or a failure, may lie anywhere.
        let (whole, own) = (
            solved.discretisation.root_mean_square(&shape),
            POLICY.cells.effectivity(rounds) * last.indicator,
        );
        let rest = (estimate - own).max(0.0).sqrt() * (estimate + own).sqrt();
        let deviation = |size: &f64| rest.hypot(if whole > 0.0 { own * size / whole } else { own });
        let deviations = shape.iter().map(deviation).collect();
        assessment.deviation = Some(estimate.hypot(assessment.deviation.unwrap_or(0.0)));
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
