//! One cell for a field that data hold. Ever richer layers are tried, and their evidence decides.

use super::assess::Solved;
use super::discretisation::Discretisation;
use super::layers::{self, Layering};
use super::local::Builder;
use super::newton::{Newton, Step};
use super::one::One;
use super::partition::Partition;
use super::rows::Emphasis;
use super::setting::Setting;
use super::sifting::Tried;
use super::surprise::Surprise;
use crate::adapt::{Assessment, Assessor, Fit, Misfit, Outlier, POLICY};
use crate::collocation::{Role, System};
use crate::deadline::unless_overdue;
use crate::error::Result;
use crate::lsq::ridge::DECISIVE;
use crate::progress::Monitor;
use crate::space::{SineLayer, Solution};

/// The growths of evanescent waves that are tried, and the factor from one lattice's radius to the next.
const GROWTHS: [f64; 6] = [0.0, 3.0, 6.0, 12.0, 24.0, 48.0];
const WIDENING: [f64; 2] = [1.28, 1.2];
/// The radius of the first lattice for a field without waves, and the most neurons of the last.
const FIRST_RADIUS: [f64; 2] = [6.1, 3.05];
const MOST_NEURONS: usize = 2800;
/// The equation's weights that are tried: for data that stray from it, and for data that do not.
const EQUATION_WEIGHTS: [f64; 2] = [1.0, 100.0];

/// By bending the equation, a lattice leaves no less than this share of the misfit of exact waves.
const BENDING: f64 = 3e-3;

const DIGIT: f64 = 10.0;

/// A smaller relative residual is rounding, which richer layers would only amplify.
const ROUNDING: f64 = 1e-14;

/// A layering, with the weight of the equation's rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    pub layering: Layering,
    pub equation: f64,
}

impl Setting<'_> {
    /// Whether each side has waves that solve the equation, which has no source that they would lack.
    pub fn has_exact_waves(&self) -> bool {
        let (equation, mut zero) =
            (self.collocation.only(|it| it.role == Role::Equation), self.guess.clone());
        (0..zero.space.sides).for_each(|side| zero.frame_mut(side).offset = 0.0);
        (0..zero.space.sides).all(|side| self.waves(side, 0.0).is_some()) && {
            let system = System::new(&equation, &zero, Some(&self.scales.row_scaling(1.0)));
            system
                .unweighted(Role::Equation, &system.residuals(&zero))
                .iter()
                .all(|source| source.abs() < 1e-7)
        }
    }

    /// Whether nothing but data hold the field, and they are fewer than the waves that it may have.
    /// Many cells would pass through them all, and take that for a small error.
    pub fn has_few_data(&self) -> bool {
        let rows: usize = self.data.iter().map(|block| block.points.len()).sum();
        let waves = || self.waves(0, 0.0).map_or(0, |it| it.neurons() * it.outputs);
        self.problem.borders.is_empty() && rows < waves() && self.has_exact_waves()
    }

    /// The radius of the least lattice that spans the waves and the source with room to spare.
    pub fn first_radius(&self) -> f64 {
        let fastest =
            self.scales.source_frequencies.iter().fold(self.scales.wavenumber(), |a, &b| a.max(b));
        let (first, dims) = (FIRST_RADIUS[self.problem.dims - 2], self.problem.dims);
        let reach = |radius: f64| radius * layers::spacing(dims, radius, glam::DVec3::ZERO).x;
        let radii = (0..).map(|step| first * 1.05f64.powi(step));
        radii
            .take(200)
            .find(|&radius| reach(radius) >= POLICY.cells.wave_margin * fastest)
            .unwrap_or(f64::INFINITY)
    }

    /// `None` if the layers would be too large.
    pub fn discretise(
        &self,
        root: &Partition,
        layering: Layering,
    ) -> Result<Option<Discretisation>> {
        let (dims, pieces) = (self.problem.dims, root.pieces());
        if pieces == 0 {
            return Ok(None);
        }
        let nodes = match layering {
            Layering::Lattice(radius) => {
                let neurons = || SineLayer::lattice(dims, 1, radius, glam::DVec3::ONE).neurons();
                (radius < 100.0 && pieces * neurons() <= MOST_NEURONS)
                    .then(|| layers::nodes(radius))
            }
            Layering::Waves(growth) => {
                let neurons = (0..self.problem.parts.len())
                    .map(|side| Some(self.waves(side, growth)?.neurons()));
                let most =
                    neurons.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
                most.map(|most| (0.7 * most as f64).powf(1.0 / (dims - 1) as f64) as usize)
            }
        };
        nodes
            .map(|nodes| {
                Discretisation::new(Builder { setting: self, layering, nodes }, root.clone(), None)
            })
            .transpose()
    }

    pub fn newton<'a>(
        &'a self,
        discretisation: &'a Discretisation,
        linear: &'a One,
        equation: f64,
    ) -> Newton<'a> {
        let rows: usize = self.data.iter().map(|block| block.points.len()).sum();
        let data = (self.outputs() as f64 / rows.max(1) as f64).sqrt();
        Newton {
            setting: self,
            discretisation,
            linear,
            emphasis: Emphasis { equation, data, mean: 0.0 },
        }
    }
}

pub struct Continuation<'a, 'b> {
    pub setting: &'a mut Setting<'b>,
    pub assessor: &'a Assessor<'a>,
    pub root: &'a Partition,
    /// Those of the constants that a scan has settled.
    pub deviations: Vec<f64>,
    /// The first trial, once it has been solved.
    pub plainest: Option<(Tried, Assessment)>,
}

struct Candidate {
    trial: Trial,
    solved: Solved,
    assessment: Assessment,
}

/// How much likelier the second makes the observations, as a fall of -2 ln(evidence).
fn gain(first: &Step, second: &Step) -> f64 {
    let both = first.evidence.zip(second.evidence);
    both.map_or(0.0, |(a, b)| (a.cost / a.rows - b.cost / b.rows) * a.rows.min(b.rows))
}

/// Whether the data cover the domain, so that the `plain` waves are about as good as their misfit, and
/// yet the `rich` ones have gained no digit. These then swing between the rows to follow a near source,
/// which lattices do better.
fn swings(plain: &Assessment, rich: &Assessment) -> bool {
    plain.error() < (DIGIT * plain.relative_score()).min(DIGIT.recip())
        && rich.is_unstable()
        && DIGIT * rich.error() > plain.error().max(POLICY.accepted)
}

impl Continuation<'_, '_> {
    /// The fit, and the outliers that steer it.
    pub fn run(&mut self, monitor: &mut Monitor) -> Result<Option<(Fit, Vec<Outlier>)>> {
        let (problem, mut best) = (self.setting.problem, None);
        // Plane waves are built for one k, so unknown constants stay fixed with them; only the scan changes them.
        if self.deviations.len() == self.setting.guess.space.constants.len()
            && self.setting.has_exact_waves()
        {
            // Laplace's equation has only evanescent waves.
            let growths =
                &GROWTHS[usize::from(self.setting.laplacians.iter().any(Option::is_some))..];
            let trials = growths
                .iter()
                .map(|&growth| Trial { layering: Layering::Waves(growth), equation: 1.0 });
            self.climb(trials, &mut best, monitor)?;
            best = best.filter(|it: &Candidate| {
                !self.plainest.as_ref().is_some_and(|plain| swings(&plain.1, &it.assessment))
            });
        }
        let waves = best.as_ref().map(|it: &Candidate| it.assessment.clone());
        // In a convex domain waves can form every solution.
        let is_complete =
            waves.is_some() && problem.borders.is_empty() && problem.domain.is_convex();
        if !waves.as_ref().is_some_and(|it| it.is_noisy() || it.relative_score() < POLICY.aim) {
            let (first, factor) = (self.setting.first_radius(), WIDENING[problem.dims - 2]);
            let lattice = |step, equation| Trial {
                layering: Layering::Lattice(first * factor.powi(step)),
                equation,
            };
            let mut lattices = None;
            let last = self.climb(
                (0..if is_complete { 1 } else { i32::MAX })
                    .map(|step| lattice(step, EQUATION_WEIGHTS[0])),
                &mut lattices,
                monitor,
            )?;
            if lattices.as_ref().is_some_and(|it| it.assessment.is_noisy()) {
                self.climb(
                    (last..).map(|step| lattice(step, EQUATION_WEIGHTS[1])),
                    &mut lattices,
                    monitor,
                )?;
            }
            best = match (best, lattices) {
                (Some(best), Some(other))
                    if gain(&best.solved.step, &other.solved.step) < DECISIVE =>
                {
                    Some(best)
                }
                (best, other) => other.or(best),
            };
        }
        let Some(Candidate { trial, mut solved, mut assessment }) = best else { return Ok(None) };
        self.setting.adopt_constants(&solved.step.solution);
        // What they leave, and the lattice cannot remove but by bending the equation, is the data's own error.
        let flawed = waves.filter(|it| {
            is_complete
                && !it.is_noisy()
                && assessment.relative_score() > POLICY.accepted
                && assessment.score() > BENDING * it.score()
        });
        if let Some(waves) = flawed {
            if let Some((own, least)) =
                assessment.deviation.zip(waves.deviation).filter(|it| it.0 < it.1)
            {
                solved.step.posterior =
                    solved.step.posterior.map(|samples| samples * (least / own));
                assessment.deviation = Some(least);
            }
            (assessment.flawed_data, assessment.misfit) = (true, waves.misfit);
        }
        if assessment.constant_deviations.is_empty() {
            assessment.constant_deviations.clone_from(&self.deviations);
        }
        let (field, Surprise { suspects, excess }) =
            (solved.field(self.setting), &solved.step.surprise);
        let outliers = match assessment.is_unresolved() {
            true => Vec::new(),
            false => self.outliers(Tried { trial, field: field.clone() }, suspects, monitor)?,
        };
        assessment.deviation = assessment.deviation.map(|it| excess * it);
        solved.step.posterior = field.posterior.map(|samples| *excess * samples);
        let fit = solved.fit(self.setting, assessment, Vec::new())?;
        Ok(Some((fit, outliers)))
    }

    /// Tries one after another while each beats the `best`. Returns the number of the last that did.
    fn climb(
        &mut self,
        trials: impl IntoIterator<Item = Trial>,
        best: &mut Option<Candidate>,
        monitor: &mut Monitor,
    ) -> Result<i32> {
        let mut last = 0;
        for (trial, number) in trials.into_iter().zip(0..) {
            let start =
                best.as_ref().map_or(&self.setting.guess, |it| &it.solved.step.solution).clone();
            let Some(solved) = unless_overdue(self.solve(trial, &start, monitor))?.flatten() else {
                break;
            };
            let found = self.assess(trial, solved);
            self.plainest.get_or_insert_with(|| {
                (Tried { trial, field: found.solved.field(self.setting) }, found.assessment.clone())
            });
            let gained = best
                .as_ref()
                .map_or(f64::INFINITY, |best| gain(&best.solved.step, &found.solved.step));
            let (score, before) = (
                found.assessment.relative_score(),
                best.as_ref().map(|it| it.assessment.relative_score()),
            );
            if gained < DECISIVE || before.is_some_and(|before| POLICY.is_hopeless(before, score)) {
                break;
            }
            // Past some size, many cells serve better than layers that gain little. Noise hides the gain.
            let is_large = found.solved.step.solution.space.largest().width > 500;
            let is_slow = found.assessment.is_unresolved()
                || (!found.assessment.is_noisy() && before.is_some_and(|it| score > it / 3.0));
            let is_done = found.assessment.error() < if is_large { POLICY.aim } else { 1e-12 }
                || score < ROUNDING
                || (is_large && is_slow);
            (*best, last) = (Some(found), number);
            if is_done || monitor.out_of_time() {
                break;
            }
        }
        Ok(last)
    }

    pub fn solve(
        &self,
        Trial { layering, equation }: Trial,
        start: &Solution,
        monitor: &mut Monitor,
    ) -> Result<Option<Solved>> {
        let setting = &*self.setting;
        let Some(discretisation) = setting.discretise(self.root, layering)? else {
            return Ok(None);
        };
        let is_lattice = matches!(layering, Layering::Lattice(_));
        monitor.begin_or_continue(
            if is_lattice { "cells" } else { "plane waves" },
            &discretisation.zero.space,
            setting.layers.place(),
        );
        let linear = One { moves_constants: is_lattice, is_final: true };
        let step = setting.newton(&discretisation, &linear, equation).run(start, monitor)?;
        Ok(step.map(|step| Solved::new(discretisation, step)))
    }

    fn assess(&self, trial: Trial, mut solved: Solved) -> Candidate {
        let mut assessment = solved.assessment(self.setting, self.assessor);
        // What neighbouring rows share of the misfit is as many errors as the fit has parameters, so it
        // does not average out over the rows. Without data, all of it is shared.
        let Misfit { total, shared, .. } = assessment.misfit;
        let share = if self.setting.data.is_empty() {
            1.0
        } else {
            (shared / total.max(f64::MIN_POSITIVE)).powi(2)
        };
        let each = solved.step.evidence.map_or(1.0, |it| it.rows / it.determined.max(1.0));
        let factor = (1.0 - share + share * each).sqrt();
        let Step { posterior, scatter, .. } = &mut solved.step;
        let both = posterior.take().zip(scatter.take());
        *posterior = both.map(|(all, scatter)| all + (factor - 1.0) * scatter);
        assessment.deviation = self.assessor.deviation(&solved.field(self.setting), 0);
        Candidate { trial, solved, assessment }
    }
}
