//! The ridge of min |J w - f|^2 + ridge |w|^2.
//!
//! With normal errors in the rows and a normal prior on w, it is the ratio of their variances.
//! Where those are not known, it is the one under which f is likeliest: that of the greatest
//! evidence (MacKay, 1992).

/// Cross-validation may raise the ridge by at most this factor.
const MOST_CAUTION: f64 = 30.0;
/// One model is preferred to another if it lowers -2 ln(evidence) by this much.
pub const DECISIVE: f64 = 10.0;
/// The determined parameters that make a [`Spectrum::tail`].
const TAIL: f64 = 6.0;
/// The ridges that are tried in each decade.
const STEPS: f64 = 8.0;

pub fn for_noise(variance: f64, prior: f64) -> f64 {
    variance / prior.powi(2)
}

/// A linear problem in the singular vectors u of J. It may have several right sides.
pub struct Spectrum<'a> {
    /// The square of the singular value, and the sum of the squares of u'f, for each.
    pub modes: Vec<(f64, f64)>,
    /// The squares of the singular values of those rows that are no observations.
    pub prior: &'a [f64],
    /// The sum of the squares of what no u holds of f.
    pub unmet: f64,
    pub copies: usize,
    /// The observations in each copy.
    pub rows: usize,
    /// The least and the greatest to try.
    pub ridges: [f64; 2],
    /// The variance that the observations are said to have, or 0.
    pub stated: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub ridge: f64,
    /// -2 ln(evidence) at its greatest, but for a constant.
    pub cost: f64,
    /// The standard deviation of a row's error.
    pub deviation: f64,
    /// The observations, and how many parameters they determine.
    pub rows: f64,
    pub determined: f64,
}

impl Spectrum<'_> {
    /// A sum over the modes, less that over the prior's.
    fn observed(&self, term: impl Fn(f64) -> f64) -> f64 {
        let all: f64 = self.modes.iter().map(|mode| term(mode.0)).sum();
        self.copies as f64 * (all - self.prior.iter().map(|&value| term(value)).sum::<f64>())
    }

    fn determined(&self, ridge: f64) -> f64 {
        self.observed(|value| value / (value + ridge))
    }

    /// The least objective for a `power` of 1, and the misfit there for 2.
    fn squares(&self, ridge: f64, power: i32) -> f64 {
        let left = |(value, load): &(f64, f64)| load * (ridge / (value + ridge)).powi(power);
        (self.unmet + self.modes.iter().map(left).sum::<f64>()).max(f64::MIN_POSITIVE)
    }

    fn count(&self) -> f64 {
        (self.copies * self.rows) as f64
    }

    /// The likeliest of the rows' variances from the `least` up.
    fn variance(&self, ridge: f64, least: f64) -> f64 {
        (self.squares(ridge, 1) / self.count().max(1.0)).max(least)
    }

    /// For that variance.
    fn cost(&self, ridge: f64, least: f64) -> f64 {
        let (variance, count) = (self.variance(ridge, least), self.count());
        count * ((count * variance).ln() - 1.0)
            + self.squares(ridge, 1) / variance
            + self.observed(|value| (value / ridge).ln_1p())
    }

    /// Generalised cross-validation (Golub, Heath and Wahba, 1979).
    fn validation(&self, ridge: f64) -> f64 {
        self.squares(ridge, 2) / (self.count() - self.determined(ridge)).max(1e-9).powi(2)
    }

    /// The size of the last few parameters that the observations determine, over what the prior expects.
    /// If they are larger, so are probably the next, which nothing determines.
    pub fn tail(&self, Choice { ridge, deviation, .. }: Choice) -> f64 {
        let mut modes = self.modes.clone();
        modes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut squares, mut determined) = (0.0, 0.0);
        for (value, load) in modes {
            if determined < TAIL {
                squares += load * value / (value + ridge).powi(2);
                determined += self.copies as f64 * value / (value + ridge);
            }
        }
        (squares / determined * ridge).sqrt() / deviation
    }

    /// The evidence takes the rows' errors for independent. Those of real measurements are not,
    /// and cross-validation then asks for more. Their stated variance holds unless they refute it.
    pub fn choose(&self) -> Choice {
        let [least, most] = self.ridges;
        let best = |cost: &dyn Fn(f64) -> f64| {
            let steps = 0..=(STEPS * (most / least).log10()) as u32;
            let ridges = steps.map(|step| least * 10f64.powf(f64::from(step) / STEPS));
            let costs = ridges.map(|ridge| (ridge, cost(ridge)));
            costs.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are ridges")
        };
        let [free, bound] =
            [0.0, self.stated].map(|least| (best(&|it| self.cost(it, least)), least));
        let ((likeliest, cost), least) = if bound.0.1 < free.0.1 + DECISIVE { bound } else { free };
        let ridge = likeliest.max(best(&|it| self.validation(it)).0.min(MOST_CAUTION * likeliest));
        let deviation = self.variance(ridge, least).sqrt();
        Choice { ridge, cost, deviation, rows: self.count(), determined: self.determined(ridge) }
    }
}
