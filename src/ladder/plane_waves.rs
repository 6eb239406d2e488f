//! A first fit for short waves, which trained layers are slow to find: one layer of fixed plane
//! waves, and a linear solve for their amplitudes.

use faer::Mat;

use super::linear::{Design, LEAST_RIDGE, Solved};
use super::wave_layers;
use crate::adapt::{Assessment, Fit};
use crate::analysis;
use crate::backend::host::column;
use crate::collocation::{Role, System};
use crate::deadline::unless_overdue;
use crate::error::Result;
use crate::progress::Monitor;
use crate::space::{Family, Solution};
use crate::stages::{Linearised, Trainer};

/// They pay from this wavenumber on, which is about 1.6 wavelengths across the domain.
const LEAST_WAVENUMBER: f64 = 5.0;
/// Relative residuals below this leave a lattice nothing to gain.
const ENOUGH: f64 = 1e-4;
/// The most by which the prior is widened.
const MOST_CANCELLATION: f64 = 8.0;
/// Gauss-Newton steps for the unknown constants, and the relative change that ends them.
const CONSTANT_STEPS: (usize, f64) = (8, 1e-7);

/// The best fit that fixed waves give to a linear problem. `None` if it has no short waves or too
/// many. `deviations` are those of the constants that the search has settled.
pub(super) fn fit(
    trainer: &mut Trainer,
    deviations: Vec<f64>,
    monitor: &mut Monitor,
) -> Result<Option<Fit>> {
    if trainer.rows.scales.wavenumber() < LEAST_WAVENUMBER {
        return Ok(None);
    }
    let is_settled = |fit: &Fit, monitor: &Monitor| {
        (fit.assessment.is_noisy() && !fit.assessment.flawed_data)
            || fit.assessment.relative_score() < ENOUGH
            || monitor.out_of_time()
    };
    let mut best = None;
    // Plane waves are built for one k, so unknown constants stay fixed here; only the scan changes them.
    if let Some(rings) = exact_rings(trainer)
        .filter(|_| trainer.initialiser.guess.space.constants.len() == deviations.len())
    {
        best = solve(trainer, rings, true, 1, monitor)?.map(|fit| Fit {
            assessment: Assessment { constant_deviations: deviations, ..fit.assessment },
            ..fit
        });
    }
    if let Some(plain) = best.as_ref().filter(|fit| !is_settled(fit, monitor))
        && let Some(rings) = rings_with_poles(trainer)
        && let Some(fit) = solve(trainer, rings, true, 1, monitor)?
        && fit.assessment.score() < plain.assessment.score()
    {
        best = Some(fit);
    }
    if best.as_ref().is_some_and(|fit| is_settled(fit, monitor)) {
        return Ok(best);
    }
    // Data that stray from the equation are followed better by waves that may do so too.
    let flawed = best.as_ref().is_some_and(|fit| fit.assessment.flawed_data);
    let Some(lattices) = wave_layers::lattices(trainer, !flawed) else { return Ok(best) };
    let steps = if flawed || lattices.space.constants.is_empty() { 1 } else { CONSTANT_STEPS.0 };
    Ok(match (best, solve(trainer, lattices, false, steps, monitor)?) {
        (Some(rings), Some(fit)) if flawed && fit.assessment.score() < rings.assessment.score() => {
            Some(fit.no_surer_than(rings))
        }
        (best, Some(fit))
            if best
                .as_ref()
                .is_none_or(|best| fit.assessment.score() < best.assessment.score()) =>
        {
            trainer.adopt_constants(&fit.field.solution);
            Some(fit)
        }
        (best, _) => best,
    })
}

impl Fit {
    /// A fit that has bent to flawed data has not removed their error, which `rings` show.
    fn no_surer_than(mut self, rings: Fit) -> Self {
        let (own, least) = (&mut self.assessment, rings.assessment);
        if let Some((deviation, least)) =
            own.deviation.zip(least.deviation).filter(|(own, least)| own < least)
        {
            self.field.posterior =
                self.field.posterior.map(|samples| samples * (least / deviation));
            own.deviation = Some(least);
        }
        (own.flawed_data, own.misfit, own.constant_deviations) =
            (true, least.misfit, least.constant_deviations);
        self
    }
}

/// Whether rings of waves can form every solution, so that what they leave is the data's fault:
/// the domain is convex, and only data hold the field.
fn rings_are_complete(trainer: &Trainer) -> bool {
    trainer.problem.borders.is_empty() && trainer.problem.domain.is_convex()
}

/// The rings, if the equation has no source that their sum would lack. An offset is one too.
pub(super) fn exact_rings(trainer: &Trainer) -> Option<Solution> {
    let (samples, mut blank) = (
        trainer.rows.collocation.only(|it| it.role == Role::Equation),
        trainer.initialiser.guess.clone(),
    );
    trainer
        .rows
        .scales
        .patches
        .iter()
        .enumerate()
        .for_each(|(ix, it)| *blank.frame_mut(ix) = it.frame);
    let system = System::new(&samples, &blank, Some(&trainer.rows.scaling()));
    let sources = system.unweighted(Role::Equation, &system.residuals(&blank));
    wave_layers::rings(trainer, &[]).filter(|_| sources.iter().all(|source| source.abs() < 1e-7))
}

/// The rings, and waves from poles that solve the equation as well, if there are any.
fn rings_with_poles(trainer: &Trainer) -> Option<Solution> {
    let poles = analysis::poles_of_waves(trainer.problem);
    let mut all = poles.iter().flat_map(|terms| terms.iter()).peekable();
    (all.peek().is_some() && all.all(|terms| matches!(terms.family, Family::Waves { .. })))
        .then(|| wave_layers::rings(trainer, &poles))?
}

/// The trainer's rows. If the waves are `exact`, the equation's hold whatever the amplitudes. Left
/// in, they would pass for noiseless data.
pub(super) fn rows(trainer: &Trainer, solution: &Solution, exact: bool) -> System {
    let samples = trainer.rows.collocation.only(|block| !exact || block.role != Role::Equation);
    System::new(&samples, solution, Some(&trainer.rows.scaling()))
}

/// `exact` says that every one of the waves solves the equation. Steps past the first move the
/// unknown constants too.
fn solve(
    trainer: &mut Trainer,
    mut solution: Solution,
    exact: bool,
    steps: usize,
    monitor: &mut Monitor,
) -> Result<Option<Fit>> {
    monitor.begin("plane waves", &solution.space, steps);
    trainer
        .rows
        .draw_for(&solution.space, |patch| 2 * patch.network.width + patch.bases()[1].1.len())?;
    for step in 0.. {
        let system = rows(trainer, &solution, exact);
        // A constant does not solve Helmholtz's equation. Fit the bias only if the equation's rows are in the system.
        let design =
            Design::new(&system, &solution, !exact, step > 0, &trainer.backend.gpu.deadline);
        let Some(design) = unless_overdue(design)? else { break };
        let Some(solved) = design.solve() else { break };
        let moves = |ix: usize| (solved.solution.parameters[ix] - solution.parameters[ix]).abs();
        let settled = solution.space.constant_range().all(|ix| moves(ix) <= CONSTANT_STEPS.1);
        monitor.step(column(&solved.residuals).squared_norm_l2());
        if step + 1 == steps || (step > 0 && (settled || monitor.out_of_time())) {
            let flawed = exact && solved.has_floor && rings_are_complete(trainer);
            return judge(trainer, design, solved, flawed).map(Some);
        }
        solution = solved.solution;
    }
    Ok(None)
}

fn judge(trainer: &Trainer, design: Design, solved: Solved, flawed: bool) -> Result<Fit> {
    let mut fit = trainer.assess_rows(&solved.solution).0;
    fit.assessment.flawed_data = flawed && !fit.assessment.is_noisy();
    let to_weights = |changes: Mat<f64>| {
        let mut all = Mat::zeros(solved.solution.space.count(), changes.ncols());
        design
            .free
            .iter()
            .zip(changes.row_iter())
            .for_each(|(&ix, row)| all.row_mut(ix).copy_from(row));
        all
    };
    // Amplitudes far larger than the field cancel to mimic a nearby source. Such a field has more
    // in its high orders than equal amplitudes in all directions would suggest.
    let cancellation = if fit.assessment.is_noisy() || fit.assessment.variation == 0.0 {
        1.0
    } else {
        (solved.norm.sqrt() * fit.assessment.unit / fit.assessment.variation)
            .clamp(1.0, MOST_CANCELLATION)
    };
    let linearised = Linearised {
        system: design.system,
        residuals: &solved.residuals,
        normal: &design.normal,
        right_sides: &|columns| design.right_sides(columns),
        to_parameters: &to_weights,
        ridge: solved.ridge,
        data_factor: cancellation,
        least_damping: LEAST_RIDGE / 10.0,
        is_at_minimum: fit.assessment.is_noisy(),
        // The prior is the size of the amplitudes that the rows determine (MacKay, 1992).
        prior: cancellation * (solved.norm / solved.determined.max(1.0)).sqrt().max(1e-3),
    };
    unless_overdue(linearised.add_to(&mut fit, (&trainer.assessor, trainer.seed)))?;
    Ok(fit)
}
