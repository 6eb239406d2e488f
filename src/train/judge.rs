//! How good a solution is, by all that can be known without the exact solution.

use glam::DVec3;
use num_complex::Complex64 as C;

use super::noise::Misfit;
use super::normal::{column, root_mean_square};
use super::posterior;
use super::task::Task;
use super::verdict::Stop;
use crate::collocation::{BlockRows, Role, Samples, Sizes, System};
use crate::deadline::unless_overdue;
use crate::error::Result;
use crate::space::{Field, Solution};

/// What a residual of the equation does to u, beside an equal one in a value.
const EQUATION_HARM: f64 = 0.3;
/// A field that leaves this share of the data has explained none of it, noise or not.
pub(super) const UNEXPLAINED: f64 = 0.9;

/// An error that is this share of the smearing's adds nothing to it.
const NEGLIGIBLE: f64 = 0.02;
/// A misfit below this is the solver's own rounding.
const ROUNDING: f64 = 1e-7;
/// No estimate of the relative error is below this: sums in f64 hide what is smaller.
const LEAST_ESTIMATE: f64 = 1e-12;
/// A problem that turns residuals into errors this many times as large is unstable.
const UNSTABLE: f64 = 300.0;

/// Residuals at fresh points, each as the size of a wave that would cause it, in the units of
/// [`Task::scales`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Residual {
    pub root_mean_square: f64,
    /// Less swayed by a singular corner.
    pub mean: f64,
    /// The root mean square at the training points.
    pub trained: f64,
}

/// Where the residuals at fresh points weigh most.
#[derive(Clone, Debug, Default)]
pub(super) struct Worst {
    /// Of the statement.
    pub name: String,
    pub point: DVec3,
    /// Whether the statement has spots. The point is then the worst of theirs.
    pub is_in_spot: bool,
}

impl Worst {
    fn of(system: &System, residuals: &[f64]) -> Option<Self> {
        let loss = |rows: &BlockRows| column(&residuals[rows.rows.clone()]).norm_l2();
        let rows = system.blocks.iter().max_by(|a, b| loss(a).total_cmp(&loss(b)))?;
        let (block, own) = (&rows.block, &residuals[rows.rows.clone()]);
        let is_in_spot = block.shares.iter().any(|&share| share < 1.0);
        let candidates = (0..own.len()).filter(|&row| (block.shares[row] < 1.0) == is_in_spot);
        let row = candidates.max_by(|&a, &b| own[a].abs().total_cmp(&own[b].abs()))?;
        Some(Self { name: block.name.clone(), point: block.points[row], is_in_spot })
    }
}

#[derive(Clone)]
pub(super) struct Fit {
    pub field: Field,
    pub samples: Samples,
    /// The loss that training saw.
    pub loss: f64,
    pub equation: Residual,
    pub boundary: Residual,
    /// The block of the boundary with the largest mean residual at fresh points, and that mean.
    pub worst_boundary: Option<(String, f64)>,
    pub worst: Worst,
    pub misfit: Misfit,
    /// Whether the misfit, though neighbours share it, is known to be the data's own error.
    pub flawed_data: bool,
    /// The root mean squares of u, of u less the frame's offset, of u less its mean, and of u's
    /// uncertainty.
    pub size: f64,
    pub variation: f64,
    pub fluctuation: f64,
    pub deviation: Option<f64>,
    /// One standard deviation of each unknown constant, where that is known.
    pub constant_deviations: Vec<f64>,
    /// The unit of the residuals and of the misfit.
    pub unit: f64,
}

impl Fit {
    /// Judges a solution, but for its uncertainty.
    pub fn of(task: &Task, solution: &Solution) -> Self {
        let system = System::new(&task.samples, solution, Some(&task.balance()));
        Self::from_rows(task, solution, &system, &system.residuals(solution))
    }

    /// Judges a solution whose weights were all trained. It `is_early` if that was on some of the rows.
    pub fn with_uncertainty(task: &Task, solution: &Solution, is_early: bool) -> Result<Self> {
        let system = System::new(&task.samples, solution, Some(&task.balance()));
        let residuals = system.residuals(solution);
        let mut fit = Self::from_rows(task, solution, &system, &residuals);
        unless_overdue(posterior::of_networks(task, &mut fit, &system, &residuals, is_early))?;
        Ok(fit)
    }

    /// `system` is the task's samples, balanced.
    fn from_rows(task: &Task, solution: &Solution, system: &System, residuals: &[f64]) -> Self {
        let fresh = System::new(&task.fresh, solution, Some(&task.balance()));
        let unseen = fresh.residuals(solution);
        // A complex statement has two rows for each point.
        let both = if solution.is_complex() { 2f64.sqrt() } else { 1.0 };
        let [equation, boundary] = [Role::Equation, Role::Boundary].map(|role| {
            let unseen = fresh.sizes(role, &unseen);
            Residual {
                root_mean_square: both * unseen.root_mean_square,
                mean: both * unseen.mean,
                trained: both * system.sizes(role, residuals).root_mean_square,
            }
        });
        let mean = |rows: &BlockRows| (rows.block.name.clone(), Sizes::of([rows], &unseen).mean);
        let misfits: Vec<f64> =
            system.unweighted(Role::Data, residuals).iter().map(|misfit| both * misfit).collect();
        let loss = |residuals: &[f64]| column(residuals).squared_norm_l2();
        let field = task.field(solution.clone());
        let values = field.values(0, &task.probes);
        let size = |offset: C| {
            root_mean_square(
                &values.iter().map(|value: &C| (value - offset).norm()).collect::<Vec<_>>(),
            )
        };
        Self {
            loss: if task.is_balanced() {
                loss(residuals)
            } else {
                loss(&task.system(solution).residuals(solution))
            },
            samples: task.samples.clone(),
            equation,
            boundary,
            worst_boundary: fresh
                .with_role(Role::Boundary)
                .map(mean)
                .max_by(|a, b| a.1.total_cmp(&b.1)),
            misfit: task.neighbours.split(&misfits),
            flawed_data: false,
            size: size(C::ZERO),
            variation: size(task.scales.offset().into()),
            fluctuation: size(values.iter().sum::<C>() / values.len() as f64),
            worst: Worst::of(&fresh, &unseen).unwrap_or_default(),
            deviation: None,
            constant_deviations: Vec::new(),
            unit: task.scales.unit,
            field,
        }
    }

    /// What fits are compared by: the residuals at fresh points and the misfit, in u's units.
    pub fn score(&self) -> f64 {
        let score = self.unit
            * (EQUATION_HARM * self.equation.mean)
                .hypot(self.boundary.root_mean_square)
                .hypot(self.misfit.total);
        if score.is_nan() { f64::INFINITY } else { score }
    }

    /// Residuals decide if they differ much. Otherwise the estimates do, which also see how well
    /// the field is determined.
    pub fn beats(&self, other: &Fit) -> bool {
        let ratio = self.score() / other.score();
        if (1.0 / 3.0..3.0).contains(&ratio) { self.error() < other.error() } else { ratio < 1.0 }
    }

    /// The field's variation, or for a constant field the rounding of its size.
    fn yardstick(&self) -> f64 {
        self.variation.min(self.size).max(1e-9 * self.size)
    }

    /// The score as a share of the field's variation.
    pub fn relative_score(&self) -> f64 {
        if self.score() == 0.0 { 0.0 } else { self.score() / self.yardstick() }
    }

    /// The estimated error over the field's variation, so that an offset does not flatter it.
    pub fn error(&self) -> f64 {
        match self.deviation {
            Some(_) if self.size == 0.0 && self.score() == 0.0 => 0.0,
            Some(deviation) if self.size > 0.0 => deviation / self.yardstick(),
            _ => f64::INFINITY,
        }
    }

    /// Whether the error comes from how little the problem determines, and not from the residuals.
    pub fn is_unstable(&self) -> bool {
        self.error() > UNSTABLE * self.relative_score()
    }

    /// The relative L2 error to report, with the root mean square `blur` that smearing adds.
    pub fn estimate(&self, blur: f64) -> Option<f64> {
        // A zero field that misses its statements is all error.
        let error = self.deviation?.hypot(blur).max(LEAST_ESTIMATE * self.size);
        self.relative(if self.size == 0.0 { self.score() } else { error })
    }

    /// An error as a share of the true field, which is as large as the fit and that error together.
    pub fn relative(&self, error: f64) -> Option<f64> {
        Some(error / self.size.hypot(error)).filter(|share| share.is_finite())
    }

    /// Why no more training is needed, if none is.
    pub fn is_good_enough(&self, task: &Task, tolerance: f64) -> Option<Stop> {
        if self.error() <= tolerance
            && (task.blur == 0.0 || self.error().hypot(task.blur / self.yardstick()) <= tolerance)
        {
            Some(if self.size == 0.0 { Stop::Zero } else { Stop::Tolerance(tolerance) })
        } else {
            self.deviation
                .is_some_and(|deviation| deviation < NEGLIGIBLE * task.blur)
                .then_some(Stop::Smearing)
        }
    }

    /// The root mean square of an unknown field's uncertainty, over that of the field.
    pub fn field_deviation(&self, task: &Task, field: usize) -> Option<f64> {
        let sizes: Vec<f64> =
            self.field.values(field, &task.probes).iter().map(|value| value.norm()).collect();
        Some(
            root_mean_square(&self.field.uncertainties(field, &task.probes)?)
                / root_mean_square(&sizes),
        )
    }

    /// The standard deviation of the data's error, in each part, if that is what the misfit is.
    pub fn noise(&self) -> Option<f64> {
        let share = if self.flawed_data { 1.0 } else { self.misfit.white / self.misfit.total };
        let misfits = self
            .samples
            .with_role(Role::Data)
            .flat_map(|block| block.residuals(&self.field.solution));
        self.is_noisy().then(|| share * root_mean_square(&misfits.collect::<Vec<_>>()))
    }

    /// Whether what is left of the misfit is the data's noise.
    pub fn is_noisy(&self) -> bool {
        let own = self
            .misfit
            .shared
            .hypot(EQUATION_HARM * self.equation.trained)
            .hypot(self.boundary.trained);
        (self.flawed_data || self.misfit.white > (2.0 * own).max(ROUNDING))
            && self.misfit.total < UNEXPLAINED
    }
}
