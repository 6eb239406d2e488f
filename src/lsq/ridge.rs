//! The ridge of min |J w - f|^2 + ridge |w|^2.
//!
//! With normal errors in the rows and a normal prior on w, it is the ratio of their variances.
//! Where those are not known, it is the one under which f is likeliest: that of the greatest
//! evidence (MacKay, 1992).

/// Cross-validation may raise the ridge by at most this factor.
const MOST_CAUTION: f64 = 30.0;

pub fn for_noise(variance: f64, prior: f64) -> f64 {
    variance / prior.powi(2)
}

/// A linear problem in the eigenvectors v of J'J.
pub struct Spectrum {
    /// The eigenvalue and v'J'f, for each.
    pub modes: Vec<(f64, f64)>,
    pub rows: usize,
    /// The least ridge that rounding allows, and |J w - f|^2 and |w|^2 there. All others are
    /// taken as changes from these, so that no digits cancel.
    pub least: f64,
    pub misfit: f64,
    pub norm: f64,
}

pub struct Choice {
    pub ridge: f64,
    /// That of the greatest evidence, and -2 ln(evidence) there.
    pub likeliest: f64,
    pub cost: f64,
}

/// -2 ln(evidence), but for a constant, with the rows' variance at its likeliest. `objective` is
/// the least |J w - f|^2 + ridge |w|^2, and the determinant is that of I + J'J / ridge.
pub fn cost(rows: usize, objective: f64, log_determinant: f64) -> f64 {
    rows as f64 * objective.ln() + log_determinant
}

impl Spectrum {
    /// How many parameters the rows determine.
    pub fn determined(&self, ridge: f64) -> f64 {
        self.modes.iter().map(|(value, _)| value / (value + ridge)).sum()
    }

    fn cost(&self, ridge: f64) -> f64 {
        let least = self.least;
        let rise = |(value, load): &(f64, f64)| {
            load.powi(2) * (ridge - least) / ((value + least) * (value + ridge))
        };
        let objective = self.misfit + least * self.norm + self.modes.iter().map(rise).sum::<f64>();
        cost(
            self.rows,
            objective,
            self.modes.iter().map(|(value, _)| (value / ridge).ln_1p()).sum(),
        )
    }

    /// Generalised cross-validation (Golub, Heath and Wahba, 1979).
    fn validation(&self, ridge: f64) -> f64 {
        let least = self.least;
        let rise = |(value, load): &(f64, f64)| {
            (load / ((value + least) * (value + ridge))).powi(2)
                * (ridge - least)
                * (value * (ridge + least) + 2.0 * ridge * least)
        };
        (self.misfit + self.modes.iter().map(rise).sum::<f64>())
            / (self.rows as f64 - self.determined(ridge)).powi(2)
    }

    /// The evidence takes the rows' errors for independent. Those of real measurements are not,
    /// and cross-validation then asks for more.
    pub fn choose(&self) -> Choice {
        let best = |cost: fn(&Self, f64) -> f64| {
            let ridges = (0..=256).map(|step| self.least * 10f64.powf(f64::from(step) / 16.0));
            let costs = ridges.map(|ridge| (ridge, cost(self, ridge)));
            costs.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are ridges")
        };
        let (likeliest, cost) = best(Self::cost);
        let ridge = likeliest.max(best(Self::validation).0.min(MOST_CAUTION * likeliest));
        Choice { ridge, likeliest, cost }
    }
}
