//! How good a solution is, by all that can be known without the exact solution.

use glam::DVec3;

use super::noise::Misfit;
use super::policy::POLICY;

/// No estimate of the relative error is below this: sums in f64 hide what is smaller.
const LEAST_ESTIMATE: f64 = 1e-12;

/// Residuals at fresh points, each as the size of a wave that would cause it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Residual {
    pub root_mean_square: f64,
    /// Less swayed by a singular corner.
    pub mean: f64,
    /// The root mean square at the training points.
    pub trained: f64,
}

/// Where the residuals at fresh points weigh most.
#[derive(Clone, Debug, Default)]
pub struct Worst {
    /// Of the statement.
    pub name: String,
    pub point: DVec3,
    /// Whether the statement has spots. The point is then the worst of theirs.
    pub is_in_spot: bool,
}

/// The integral of a conservation law, in the units of the equation.
#[derive(Clone, Debug)]
pub struct Balance {
    pub sources: f64,
    /// What leaves through each `boundary` entry, and what each interface takes up.
    pub outflows: Vec<(String, f64)>,
    /// The difference of the two, as a share of all that flows.
    pub imbalance: f64,
}

/// What cells have seen of whether a boundary value problem has one solution.
#[derive(Clone, Copy, Debug, Default)]
pub struct Solvability {
    /// The size of the field that its statements hold least, over that of its residuals.
    pub amplification: f64,
    /// How much of that field the residuals could hide, as a share of u. Least squares damps a mode
    /// near resonance by the square of this.
    pub leeway: f64,
    /// Whether Gauss-Newton ended far from the residuals that it promised.
    pub has_diverged: bool,
}

impl Solvability {
    /// Whether some field meets the statements without their sources about as well as u meets them,
    /// and better by this factor than a field of its size usually does.
    pub fn is_singular(self, amplification: f64) -> bool {
        self.amplification > amplification && self.leeway > POLICY.large_leeway
    }
}

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    /// The loss that training saw.
    pub loss: f64,
    /// The unit of the residuals and of the misfit.
    pub unit: f64,
    pub equation: Residual,
    pub boundary: Residual,
    /// The condition with the largest mean residual at fresh points, and that mean.
    pub worst_boundary: Option<(String, f64)>,
    pub worst: Worst,
    pub misfit: Misfit,
    pub data_rows: usize,
    /// Whether the misfit, though neighbours share it, is known to be the data's own error.
    pub flawed_data: bool,
    /// The root mean squares of u, and of u less the frame's offset.
    pub size: f64,
    pub variation: f64,
    /// The root mean squares of u's uncertainty, and of the error that smearing adds.
    pub deviation: Option<f64>,
    pub blur: f64,
    /// As far as a reference shows them: the root mean square of the true field, and the largest error
    /// at a small feature, which hardly counts in the mean.
    pub true_size: Option<f64>,
    pub spot_error: f64,
    pub solvability: Solvability,
    /// How many parameters the data determine, where that is known.
    pub determined: Option<f64>,
    /// One standard deviation of each unknown constant, where that is known.
    pub constant_deviations: Vec<f64>,
    pub balance: Option<Balance>,
}

impl Assessment {
    /// What fits are compared by: the residuals at fresh points and the misfit, in u's units.
    pub fn score(&self) -> f64 {
        let score = self.unit * self.residuals().hypot(self.misfit.total);
        if score.is_nan() { f64::INFINITY } else { score }
    }

    fn residuals(&self) -> f64 {
        (POLICY.equation_harm * self.equation.mean).hypot(self.boundary.root_mean_square)
    }

    /// Whether the space is too poor for the statements, so that its misfit says nothing of the data.
    pub fn is_unresolved(&self) -> bool {
        self.residuals() > self.misfit.total.max(POLICY.large_error[0])
    }

    /// The field's variation, or for a constant field the rounding of its size.
    pub fn yardstick(&self) -> f64 {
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

    pub fn error_with_blur(&self) -> f64 {
        if self.blur == 0.0 {
            self.error()
        } else {
            self.error().hypot(self.blur / self.yardstick())
        }
    }

    /// Whether the error comes from how little the problem determines, and not from the residuals.
    pub fn is_unstable(&self) -> bool {
        self.error() > POLICY.unstable * self.relative_score()
    }

    /// The relative L2 error to report.
    pub fn estimate(&self) -> Option<f64> {
        let error = self.deviation?.hypot(self.blur).max(LEAST_ESTIMATE * self.size);
        // A zero field that misses its statements is all error.
        let is_blind = self.size == 0.0 && self.true_size.is_none_or(|it| it == 0.0);
        self.relative(if is_blind { self.score() } else { error })
    }

    /// An error as a share of the true field. Unless that is known, it is taken to be as large as the fit
    /// and the error together.
    pub fn relative(&self, error: f64) -> Option<f64> {
        Some(error / self.true_size.filter(|&it| it > 0.0).unwrap_or(self.size.hypot(error)))
            .filter(|share| share.is_finite())
    }

    /// Whether what is left of the misfit is the data's noise.
    pub fn is_noisy(&self) -> bool {
        let own = self
            .misfit
            .shared
            .hypot(POLICY.equation_harm * self.equation.trained)
            .hypot(self.boundary.trained);
        (self.flawed_data || self.misfit.white > (2.0 * own).max(POLICY.rounding))
            && self.misfit.total < POLICY.unexplained
    }
}
