//! Samples of the linearised posterior, by randomised maximum likelihood (Oliver et al., 1996).
//!
//! Each sample gives the rows random errors e and the parameters a random start s from their
//! prior, and solves (J'J + ridge I) d = J'e + ridge s for the change d.

use faer::Mat;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::normal::Normal;
use super::ridge;
use crate::error::Result;

/// The two dampings from which a weaker one is extrapolated differ by this factor.
const LEVER: f64 = 100.0;

pub struct Posterior<'a> {
    pub normal: &'a Normal,
    /// The right sides for the rows' random errors, a column a sample.
    pub right_sides: Mat<f64>,
    /// The mean square of those errors.
    pub variance: f64,
    /// The standard deviation of each parameter before any row is seen.
    pub prior: f64,
    /// The ridge of the fit, which held it back however wide the prior is.
    pub ridge: f64,
    /// The share of the trace below which damping no longer hides the rounding of J'J.
    pub least_damping: f64,
}

/// Changes of the parameters, a column each. The squares of their effects sum to a variance.
pub struct Samples {
    pub changes: Mat<f64>,
    /// The `size` of their effects.
    pub size: f64,
}

impl Posterior<'_> {
    /// `finish` turns changes of the problem's parameters into samples, unless those are not finite.
    pub fn samples(
        &self,
        rng: &mut impl Rng,
        finish: impl Fn(Mat<f64>) -> Option<Samples>,
    ) -> Result<Option<Samples>> {
        let (wanted, count) =
            (ridge::for_noise(self.variance, self.prior).max(self.ridge), self.right_sides.ncols());
        let starts = Mat::from_fn(self.normal.parameters(), count, |_, _| {
            self.prior * rng.sample::<f64, _>(StandardNormal)
        });
        // The samples if the rows' errors were large enough to call for at least this damping.
        let mut lower = Mat::new();
        let mut at = |least: f64| -> Result<Option<(Samples, f64)>> {
            let dampings = (0..16).map(|tries| least * 4f64.powi(tries));
            let Some(factor) = self.normal.factor(dampings, &mut lower)? else { return Ok(None) };
            let inflation = if wanted > 0.0 { (factor.damping / wanted).sqrt() } else { 0.0 };
            let steps = factor.solve(
                (inflation * &self.right_sides).as_ref(),
                (factor.damping * &starts).as_ref(),
            );
            Ok(finish(steps.changes / (count as f64).sqrt())
                .map(|samples| (samples, factor.damping)))
        };
        let Some((samples, damping)) = at(wanted.max(self.least_damping * self.normal.trace))?
        else {
            return Ok(None);
        };
        // The size goes as a power of the rows' errors: 1 if the problem is well posed, and 0 where
        // nothing constrains the parameters. That power carries the estimate below the rounding.
        let mut shrink = 1.0;
        if damping > wanted
            && let Some((coarse, coarse_damping)) = at(LEVER * damping)?
        {
            let power = (coarse.size / samples.size).ln() / (coarse_damping / damping).sqrt().ln();
            shrink = (wanted / damping).sqrt().powf(if power > 0.0 { power.min(1.0) } else { 0.0 });
        }
        Ok(Some(Samples { changes: shrink * samples.changes, size: shrink * samples.size }))
    }
}

/// Normal numbers, scaled so that the squares of each row sum to about 1.
pub fn normal_draws(rows: usize, samples: usize, rng: &mut impl Rng) -> Mat<f64> {
    Mat::from_fn(rows, samples, |_, _| {
        rng.sample::<f64, _>(StandardNormal) / (samples as f64).sqrt()
    })
}
