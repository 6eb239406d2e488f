//! Dense linear least squares in its singular vectors, for any ridge.

use faer::{Mat, MatRef, Side};

use super::qr::absorb;
use super::reduction::triangular;
use super::ridge::Spectrum;
use crate::backend::algebra::{Algebra, Work};
use crate::backend::device::{Device, Plan};
use crate::backend::host::{Band, SMALL, add_gram, parallelism};
use crate::error::Result;

/// With more columns the normal equations take the place of QR. They are four times as fast, and
/// give half the digits.
const MOST_FOR_QR: usize = 1200;
/// Below these shares of the largest, a singular value is the rounding of f64: after QR, and after the normal
/// equations.
const ROUNDING: [f64; 2] = [1e-15, 3e-8];

/// The rows [A F] so far.
pub struct Dense<'a> {
    columns: usize,
    /// Their R, or the lower half of their Gram matrix.
    sum: Mat<f64>,
    rows: usize,
    /// The squares of the singular values of those rows that belong to the prior.
    prior: Vec<f64>,
    /// The relative error of an operation on its numbers.
    rounding: f64,
    algebra: &'a Algebra<'a>,
}

/// A = U S V'.
pub struct Modes {
    values: Vec<f64>,
    vectors: Mat<f64>,
    /// U'F, and a matrix whose columns have the inner products of the rest of F.
    loads: Mat<f64>,
    unmet: Mat<f64>,
    rows: usize,
    prior: Vec<f64>,
    rounding: f64,
}

impl<'a> Dense<'a> {
    pub fn new(columns: usize, right_sides: usize, algebra: &'a Algebra) -> Self {
        let sum = Mat::zeros(columns + right_sides, columns + right_sides);
        Self { columns, sum, rows: 0, prior: Vec::new(), rounding: f64::EPSILON, algebra }
    }

    fn is_gram(&self) -> bool {
        self.columns > MOST_FOR_QR
    }

    pub fn add(&mut self, mut rows: Mat<f64>) -> Result<()> {
        self.rows += rows.nrows();
        let [count, width] = [rows.nrows(), rows.ncols()].map(|it| it as f64);
        let operations = if self.is_gram() { 1.0 } else { 2.0 } * count * width * width;
        let (algebra, work) =
            (self.algebra, Work { operations, entries: (count + 2.0 * width) * width });
        match algebra.on_device("dense rows", work, |device| self.added(device, rows.as_ref()))? {
            Some((sum, rounding)) => (self.sum, self.rounding) = (sum, rounding),
            None => algebra.on_host("dense rows", || match self.is_gram() {
                true => add_gram(&mut self.sum, &[Band { first: 0, entries: rows.transpose() }]),
                false => absorb(self.sum.as_mut(), rows.as_mut(), parallelism(2 * self.columns)),
            }),
        }
        algebra.gpu.deadline.check()
    }

    /// The sum with more rows, and the device's rounding.
    fn added(&self, device: Device, rows: MatRef<f64>) -> Result<Option<(Mat<f64>, f64)>> {
        let (mut sum, width) = (self.sum.clone(), rows.ncols());
        let height = (device.room / width).saturating_sub(2 * width + 100).max(1);
        for first in (0..rows.nrows()).step_by(height) {
            let given = [sum.as_ref(), rows.get(first..rows.nrows().min(first + height), ..)];
            let mut plan = Plan::default();
            let [earlier, strip] = given.map(|it| plan.give(it));
            let whole = plan.bring_back(earlier);
            match self.is_gram() {
                true => plan.add_lower_product(whole, strip.transpose(), strip, 1.0),
                false => plan.absorb(whole, strip),
            }
            let Some(found) = device.run(plan, &given)?.and_then(|mut it| it.pop()) else {
                return Ok(None);
            };
            sum = found;
        }
        Ok(Some((sum, device.rounding())))
    }

    /// Work that cannot look at the clock.
    fn wait_for<T: Send + 'static>(
        &self,
        work: impl FnOnce(Mat<f64>) -> T + Send + 'static,
    ) -> Result<T> {
        let matrix = self.sum.get(..self.columns, ..self.columns).to_owned();
        self.algebra.on_host("singular vectors", || match self.columns < SMALL {
            true => Ok(work(matrix)),
            false => self.algebra.gpu.deadline.wait_for(|| work(matrix)),
        })
    }

    /// Makes the rows so far part of the prior, so that the evidence is that of the later ones alone.
    pub fn take_as_prior(&mut self) -> Result<()> {
        let is_gram = self.is_gram();
        if std::mem::take(&mut self.rows) > 0 {
            self.prior = self.wait_for(move |matrix| match is_gram {
                true => matrix.self_adjoint_eigenvalues(Side::Lower).unwrap_or_default(),
                false => {
                    matrix.singular_values().unwrap_or_default().iter().map(|it| it * it).collect()
                }
            })?;
        }
        Ok(())
    }

    /// `None` if the rows are not finite.
    pub fn modes(self) -> Result<Option<Modes>> {
        let (count, coarseness) = (self.columns, self.rounding / f64::EPSILON);
        let rounding =
            if self.is_gram() { ROUNDING[1] * coarseness.sqrt() } else { ROUNDING[0] * coarseness };
        let (_, met, crossed, rest) = self.sum.split_at(count, count);
        if !self.sum.is_all_finite() {
            return Ok(None);
        }
        let (values, vectors, loads, unmet);
        if self.is_gram() {
            let Ok(eigen) = self.wait_for(|gram| gram.self_adjoint_eigen(Side::Lower))? else {
                return Ok(None);
            };
            let least = rounding * rounding * eigen.S()[count - 1];
            values = Vec::from_iter(
                eigen
                    .S()
                    .column_vector()
                    .iter()
                    .map(|&it| if it > least { it.sqrt() } else { 0.0 }),
            );
            let products = (crossed * eigen.U()).transpose().to_owned();
            loads = Mat::from_fn(count, rest.ncols(), |i, j| {
                if values[i] > 0.0 { products[(i, j)] / values[i] } else { 0.0 }
            });
            (vectors, unmet) = (eigen.U().to_owned(), root(rest, loads.as_ref(), rounding));
        } else {
            let Ok(svd) = self.wait_for(|factor| factor.svd())? else { return Ok(None) };
            (values, vectors) =
                (svd.S().column_vector().iter().copied().collect(), svd.V().to_owned());
            (loads, unmet) = (svd.U().transpose() * met, triangular(rest));
        }
        Ok(Some(Modes {
            values,
            vectors,
            loads,
            unmet,
            rows: self.rows,
            prior: self.prior,
            rounding,
        }))
    }
}

/// A square root of F'F less what the `loads` explain of it, which is known only to `rounding`.
fn root(whole: MatRef<f64>, loads: MatRef<f64>, rounding: f64) -> Mat<f64> {
    let Ok(eigen) = (whole - loads.transpose() * loads).self_adjoint_eigen(Side::Lower) else {
        return whole.to_owned();
    };
    let size = |ix: usize| eigen.S()[ix].abs().sqrt().max(rounding * whole.norm_max().sqrt());
    Mat::from_fn(whole.nrows(), whole.ncols(), |i, j| size(i) * eigen.U()[(j, i)])
}

impl Modes {
    /// For these combinations of the right sides, which share one ridge.
    pub fn spectrum(&self, combinations: MatRef<f64>, stated: f64) -> Spectrum<'_> {
        let (loads, largest) =
            (&self.loads * combinations, self.values.iter().fold(0f64, |a, &b| a.max(b)));
        let modes = self
            .values
            .iter()
            .zip(loads.row_iter())
            .map(|(value, load)| (value * value, load.squared_norm_l2()));
        Spectrum {
            modes: modes.collect(),
            prior: &self.prior,
            unmet: (&self.unmet * combinations).squared_norm_l2(),
            copies: combinations.ncols(),
            rows: self.rows,
            stated,
            ridges: [self.rounding * largest, 10.0 * largest].map(|it| (it * it).max(1e-200)),
        }
    }

    fn scaled(&self, columns: &Mat<f64>, factor: impl Fn(f64) -> f64) -> Mat<f64> {
        Mat::from_fn(columns.nrows(), columns.ncols(), |i, j| {
            factor(self.values[i]) * columns[(i, j)]
        })
    }

    /// The x of least |A x - f|^2 + ridge |x|^2 for each right side.
    pub fn solve(&self, ridge: f64) -> Mat<f64> {
        &self.vectors * self.scaled(&self.loads, |value| value / (value * value + ridge))
    }

    /// A matrix whose columns have the inner products of those objectives' residuals.
    pub fn residuals(&self, ridge: f64) -> Mat<f64> {
        faer::concat![
            [self.scaled(&self.loads, |value| (ridge / (value * value + ridge)).sqrt())],
            [self.unmet]
        ]
    }

    /// With M = A'A + ridge I: ridge M^-1 x for each right side, and from normal `draws` samples of the
    /// size that this may have by chance. A row's product with it is how far that row pulls x out along
    /// the directions that only the ridge holds.
    pub fn pulls(&self, ridge: f64, draws: Mat<f64>) -> (Mat<f64>, Mat<f64>) {
        let held = |value: f64| ridge.sqrt() / (value * value + ridge);
        let pulls = self.scaled(&self.loads, |value| value * held(value).powi(2));
        (&self.vectors * pulls, &self.vectors * self.scaled(&draws, held))
    }

    /// The share of each unknown that the rows determine.
    pub fn determined(&self, ridge: f64) -> Vec<f64> {
        let mut shares = vec![0.0; self.values.len()];
        for (vector, value) in self.vectors.col_iter().zip(&self.values) {
            let share = value * value / (value * value + ridge);
            shares.iter_mut().zip(vector.iter()).for_each(|(sum, it)| *sum += share * it * it);
        }
        shares
    }

    /// What the ridge holds back of each true x, given as x times the root of the ridge.
    pub fn held_back(&self, ridge: f64, truths: Mat<f64>) -> Mat<f64> {
        let along = self.vectors.transpose() * truths;
        &self.vectors * self.scaled(&along, |value| ridge.sqrt() / (value * value + ridge))
    }

    /// What errors of standard deviation 1 in the rows add to x, from normal `draws`.
    pub fn scatter(&self, ridge: f64, draws: Mat<f64>) -> Mat<f64> {
        &self.vectors * self.scaled(&draws, |value| value / (value * value + ridge))
    }

    /// Samples of the posterior for rows whose errors have a standard deviation of 1, from normal `draws`.
    pub fn samples(&self, ridge: f64, draws: Mat<f64>) -> Mat<f64> {
        &self.vectors * self.scaled(&draws, |value| (value * value + ridge).sqrt().recip())
    }
}
