//! Standard test functions (Moré, Garbow and Hillstrom, 1981), and closed forms.

use faer::{Mat, MatRef};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::ridge::Spectrum;
use super::{LeastSquares, Lm, Normal, Pace, Posterior, Samples};
use crate::deadline::Deadline;
use crate::error::Result;
use crate::seed::{self, Purpose};

const PACE: Pace = Pace { first_damping: 1e-3, good_gain: 0.7 };

/// Its Jacobian is by central differences.
struct Function {
    residuals: fn(&[f64]) -> Vec<f64>,
    jacobian: Mat<f64>,
    ridge: f64,
}

impl LeastSquares for Function {
    fn residuals(&mut self, parameters: &[f64]) -> Result<Vec<f64>> {
        Ok((self.residuals)(parameters))
    }

    fn linearise(&mut self, parameters: &[f64]) -> Result<Normal> {
        let moved = |row: usize, ix: usize, by: f64| {
            let mut parameters = parameters.to_vec();
            parameters[ix] += by;
            (self.residuals)(&parameters)[row]
        };
        let rows = (self.residuals)(parameters).len();
        self.jacobian = Mat::from_fn(rows, parameters.len(), |row, ix| {
            (moved(row, ix, 1e-6) - moved(row, ix, -1e-6)) / 2e-6
        });
        Ok(Normal::new(self.jacobian.transpose() * &self.jacobian, &Deadline::default()))
    }

    fn right_sides(&self, residuals: MatRef<f64>) -> Result<Mat<f64>> {
        Ok(self.jacobian.transpose() * residuals)
    }

    fn ridge(&self, _: &[f64]) -> f64 {
        self.ridge
    }

    fn unpenalised(&self) -> usize {
        1
    }
}

#[track_caller]
fn assert_finds(
    residuals: fn(&[f64]) -> Vec<f64>,
    ridge: f64,
    start: &[f64],
    minimum: &[f64],
    steps: usize,
) {
    let problem = Function { residuals, jacobian: Mat::new(), ridge };
    let mut lm = Lm::new(problem, start.to_vec(), None, PACE).unwrap();
    (0..steps).for_each(|_| _ = lm.step().unwrap());
    let is_near = lm
        .parameters()
        .iter()
        .zip(minimum)
        .all(|(found, expected)| (found - expected).abs() < 1e-5);
    assert!(is_near, "{:?}", lm.parameters());
}

#[test]
fn lm_finds_the_minima_of_rosenbrock_beale_and_powell() {
    assert_finds(
        |w| vec![10.0 * (w[1] - w[0] * w[0]), 1.0 - w[0]],
        0.0,
        &[-1.2, 1.0],
        &[1.0, 1.0],
        12,
    );
    let beale = |w: &[f64]| {
        [1.5, 2.25, 2.625].iter().zip(1..).map(|(y, n)| y - w[0] * (1.0 - w[1].powi(n))).collect()
    };
    assert_finds(beale, 0.0, &[1.0, 1.0], &[3.0, 0.5], 15);
    let powell = |w: &[f64]| {
        vec![
            w[0] + 10.0 * w[1],
            5f64.sqrt() * (w[2] - w[3]),
            (w[1] - 2.0 * w[2]).powi(2),
            10f64.sqrt() * (w[0] - w[3]).powi(2),
        ]
    };
    assert_finds(powell, 0.0, &[3.0, -1.0, 0.0, 1.0], &[0.0; 4], 30);
}

#[test]
fn the_ridge_pulls_on_all_but_the_unpenalised() {
    assert_finds(|w| vec![w[0] - 2.0, w[1] - 2.0], 3.0, &[0.0, 0.0], &[0.5, 2.0], 60);
}

#[test]
fn the_primal_and_the_dual_form_give_the_same_step_and_determinant() {
    let entry =
        |row: usize, column: usize| ((7 * row + 3 * column * column + row * column) as f64).sin();
    let [j, r, g] =
        [(4, 7), (4, 2), (7, 2)].map(|(rows, columns)| Mat::from_fn(rows, columns, entry));
    let determinant = (Mat::<f64>::identity(4, 4) + &j * j.transpose() / 0.3).determinant();
    for (normal, to_right) in [
        (Normal::new(j.transpose() * &j, &Deadline::default()), j.transpose().to_owned()),
        (Normal::dual(j.transpose().to_owned(), &Deadline::default()), Mat::identity(4, 4)),
    ] {
        let mut lower = Mat::new();
        let factor = normal.factor([0.3], &mut lower).unwrap().unwrap();
        let steps = factor.solve((&to_right * &r).as_ref(), g.as_ref());
        let left = j.transpose() * (&j * &steps.changes - &r) + 0.3 * &steps.changes - &g;
        assert!(
            left.norm_max() < 1e-12
                && (steps.effects - &to_right * &j * steps.changes).norm_max() < 1e-12
        );
        assert!((factor.log_determinant() - determinant.ln()).abs() < 1e-12);
    }
}

/// With J = diag(s), parameters of deviation 2 and noise of 0.01, the right ridge is 2.5e-5.
#[test]
fn the_evidence_finds_the_ratio_of_noise_to_prior() {
    let rng = &mut seed::stream(1, Purpose::RowErrors);
    let (rows, least, mut modes) = (4000, 1e-15, Vec::new());
    let (mut misfit, mut norm) = (0.0, 0.0);
    for row in 0..rows {
        let size = if row < 1000 { 0.99f64.powi(row as i32) } else { 0.0 };
        let [weight, noise] = [2.0, 0.01].map(|sd| sd * rng.sample::<f64, _>(StandardNormal));
        let (value, target) = (size * size, size * weight + noise);
        modes.extend((row < 1000).then_some((value, size * target)));
        misfit += (target * least / (value + least)).powi(2);
        norm += (size * target / (value + least)).powi(2);
    }
    let choice = Spectrum { modes, rows, least, misfit, norm }.choose();
    assert!((0.7..1.4).contains(&(choice.likeliest / 2.5e-5)), "{}", choice.likeliest);
}

/// A parameter with the factor s in one row has the variance 1 / (s^2 / noise^2 + 1 / prior^2).
#[test]
fn the_samples_have_the_variance_of_the_posterior() {
    let (sizes, noise, prior, count) = ([10.0, 0.05, 0.0], 0.1, 2.0, 20_000);
    let rng = &mut seed::stream(1, Purpose::RowErrors);
    let jacobian = Mat::from_fn(3, 3, |row, ix| f64::from(row == ix) * sizes[ix]);
    let errors = Mat::from_fn(3, count, |_, _| if rng.random() { noise } else { -noise });
    let normal = Normal::new(&jacobian * &jacobian, &Deadline::default());
    let posterior = Posterior {
        normal: &normal,
        right_sides: &jacobian * errors,
        variance: noise * noise,
        prior,
        ridge: 0.0,
        least_damping: 1e-14,
    };
    let samples =
        posterior.samples(rng, |changes| Some(Samples { changes, size: 1.0 })).unwrap().unwrap();
    for (row, size) in samples.changes.row_iter().zip(sizes) {
        let expected = ((size / noise).powi(2) + prior.powi(-2)).recip();
        assert!((row.squared_norm_l2() / expected - 1.0).abs() < 0.05, "{size}");
    }
}
