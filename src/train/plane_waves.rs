//! A first fit for short waves, which trained layers are slow to find: one layer of fixed plane
//! waves, and a linear solve for their amplitudes.

use faer::Mat;

use super::judge::Fit;
use super::linear::{Design, LEAST_RIDGE, Solved};
use super::monitor::Monitor;
use super::normal::column;
use super::posterior::Linearised;
use super::task::Task;
use super::wave_layers;
use crate::analysis;
use crate::collocation::{Role, System};
use crate::deadline::unless_overdue;
use crate::error::Result;
use crate::space::{Family, Solution};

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
    task: &mut Task,
    deviations: Vec<f64>,
    monitor: &mut Monitor,
) -> Result<Option<Fit>> {
    if task.scales.wavenumber() < LEAST_WAVENUMBER {
        return Ok(None);
    }
    let is_settled = |fit: &Fit, monitor: &Monitor| {
        (fit.is_noisy() && !fit.flawed_data)
            || fit.relative_score() < ENOUGH
            || monitor.out_of_time()
    };
    let mut best = None;
    // The rings fix the constants, which only a search for each alone can move.
    if let Some(rings) =
        exact_rings(task).filter(|_| task.blank.constants.len() == deviations.len())
    {
        best = solve(task, rings, true, 1, monitor)?
            .map(|fit| Fit { constant_deviations: deviations, ..fit });
    }
    if let Some(plain) = best.as_ref().filter(|fit| !is_settled(fit, monitor))
        && let Some(rings) = rings_with_poles(task)
        && let Some(fit) = solve(task, rings, true, 1, monitor)?
        && fit.score() < plain.score()
    {
        best = Some(fit);
    }
    if best.as_ref().is_some_and(|fit| is_settled(fit, monitor)) {
        return Ok(best);
    }
    // Data that stray from the equation are followed better by waves that may do so too.
    let flawed = best.as_ref().is_some_and(|fit| fit.flawed_data);
    let Some(lattices) = wave_layers::lattices(task, !flawed) else { return Ok(best) };
    let steps = if flawed || lattices.constants.is_empty() { 1 } else { CONSTANT_STEPS.0 };
    Ok(match (best, solve(task, lattices, false, steps, monitor)?) {
        (Some(rings), Some(fit)) if flawed && fit.score() < rings.score() => {
            Some(fit.no_surer_than(rings))
        }
        (best, Some(fit)) if best.as_ref().is_none_or(|best| fit.score() < best.score()) => {
            task.adopt_constants(&fit.field.solution);
            Some(fit)
        }
        (best, _) => best,
    })
}

impl Fit {
    /// A fit that has bent to flawed data has not removed their error, which `rings` show.
    fn no_surer_than(mut self, rings: Fit) -> Self {
        if let Some((own, least)) =
            self.deviation.zip(rings.deviation).filter(|(own, least)| own < least)
        {
            (self.field.spread, self.deviation) =
                (self.field.spread.map(|spread| spread * (least / own)), Some(least));
        }
        Self {
            flawed_data: true,
            misfit: rings.misfit,
            constant_deviations: rings.constant_deviations,
            ..self
        }
    }
}

/// Whether rings of waves can form every solution, so that what they leave is the data's fault:
/// the domain is convex, and only data hold the field.
fn rings_are_complete(task: &Task) -> bool {
    task.problem.borders.is_empty() && task.problem.domain.is_convex()
}

/// The rings, if the equation has no source that their sum would lack. An offset is one too.
pub(super) fn exact_rings(task: &Task) -> Option<Solution> {
    let mut samples = task.samples.clone();
    samples.blocks.retain(|block| block.role == Role::Equation);
    let mut blank = task.blank.clone();
    blank
        .patches
        .iter_mut()
        .zip(&task.scales.gauges)
        .for_each(|(patch, gauge)| patch.frame = gauge.frame);
    let system = System::new(&samples, &blank, Some(&task.balance()));
    let sources = system.unweighted(Role::Equation, &system.residuals(&blank));
    wave_layers::rings(task, &[]).filter(|_| sources.iter().all(|source| source.abs() < 1e-7))
}

/// The rings, and waves from poles that solve the equation as well, if there are any.
fn rings_with_poles(task: &Task) -> Option<Solution> {
    let poles = analysis::poles_of_waves(task.problem);
    let mut all = poles.iter().flat_map(|terms| terms.iter()).peekable();
    (all.peek().is_some() && all.all(|terms| matches!(terms.family, Family::Waves { .. })))
        .then(|| wave_layers::rings(task, &poles))?
}

/// The task's rows. If the waves are `exact`, the equation's hold whatever the amplitudes. Left
/// in, they would pass for noiseless data.
pub(super) fn rows(task: &Task, solution: &Solution, exact: bool) -> System {
    let mut samples = task.samples.clone();
    samples.blocks.retain(|block| !exact || block.role != Role::Equation);
    System::new(&samples, solution, Some(&task.balance()))
}

/// Draws points for a layer of waves.
pub(super) fn sample_for(task: &mut Task, layers: &Solution) -> Result<()> {
    task.sample_for(layers, |patch| 2 * patch.network.architecture.width + patch.amplitudes.len())
}

/// `exact` says that every one of the waves solves the equation. Steps past the first move the
/// unknown constants too.
fn solve(
    task: &mut Task,
    mut solution: Solution,
    exact: bool,
    steps: usize,
    monitor: &mut Monitor,
) -> Result<Option<Fit>> {
    monitor.begin("plane waves", &solution, steps);
    sample_for(task, &solution)?;
    for step in 0.. {
        let system = rows(task, &solution, exact);
        // The output's bias is no wave, so it takes part only if the equation's rows can object.
        let design = Design::new(&system, &solution, !exact, step > 0, &task.gpu.deadline);
        let Some(design) = unless_overdue(design)? else { break };
        let Some(solved) = design.solve() else { break };
        let moves = solved.solution.constants.iter().zip(&solution.constants);
        let settled = moves
            .into_iter()
            .all(|(new, old)| (new.value - old.value).abs() <= CONSTANT_STEPS.1 * new.scale);
        monitor.step(column(&solved.residuals).squared_norm_l2());
        if step + 1 == steps || (step > 0 && (settled || monitor.out_of_time())) {
            let flawed = exact && solved.has_floor && rings_are_complete(task);
            return judge(task, design, solved, flawed).map(Some);
        }
        solution = solved.solution;
    }
    Ok(None)
}

fn judge(task: &Task, design: Design, solved: Solved, flawed: bool) -> Result<Fit> {
    let mut fit = Fit::of(task, &solved.solution);
    fit.flawed_data = flawed && !fit.is_noisy();
    let to_weights = |changes: Mat<f64>| {
        let mut all = Mat::zeros(solved.solution.count(), changes.ncols());
        design
            .free
            .iter()
            .zip(changes.row_iter())
            .for_each(|(&ix, row)| all.row_mut(ix).copy_from(row));
        all
    };
    // Amplitudes far larger than the field cancel to mimic a nearby source. Such a field has more
    // in its high orders than equal amplitudes in all directions would suggest.
    let cancellation = if fit.is_noisy() || fit.variation == 0.0 {
        1.0
    } else {
        (solved.norm.sqrt() * fit.unit / fit.variation).clamp(1.0, MOST_CANCELLATION)
    };
    let linearised = Linearised {
        system: design.system,
        residuals: &solved.residuals,
        normal: &design.normal,
        project: &|columns| design.project(columns),
        to_weights: &to_weights,
        decay: solved.ridge,
        data_factor: cancellation,
        least_damping: LEAST_RIDGE / 10.0,
        is_at_minimum: fit.is_noisy(),
        // The prior is the size of the amplitudes that the rows determine (MacKay, 1992).
        prior: cancellation * (solved.norm / solved.determined.max(1.0)).sqrt().max(1e-3),
    };
    unless_overdue(linearised.set_uncertainty(task, &mut fit))?;
    Ok(fit)
}
