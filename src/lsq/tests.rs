//! Standard test functions (Moré, Garbow and Hillstrom, 1981), and closed forms.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::ridge::Spectrum;
use super::*;
use crate::backend::algebra::Algebra;
use crate::backend::device::{Device, Gpu};
use crate::deadline::Deadline;
use crate::placement::Place;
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
fn the_primal_and_the_dual_form_give_the_same_step() {
    let entry =
        |row: usize, column: usize| ((7 * row + 3 * column * column + row * column) as f64).sin();
    let [j, r, g] =
        [(4, 7), (4, 2), (7, 2)].map(|(rows, columns)| Mat::from_fn(rows, columns, entry));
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
    }
}

/// With J = diag(s), parameters of deviation 2 and noise of 0.01, the right ridge is 2.5e-5.
#[test]
fn the_evidence_finds_the_ratio_of_noise_to_prior() {
    let rng = &mut seed::stream(1, Purpose::RowErrors);
    let (rows, mut modes, mut unmet) = (4000, Vec::new(), 0.0);
    for row in 0..rows {
        let [weight, noise] = [2.0, 0.01].map(|sd| sd * rng.sample::<f64, _>(StandardNormal));
        let size = 0.99f64.powi(row as i32);
        match row < 1000 {
            true => modes.push((size * size, (size * weight + noise).powi(2))),
            false => unmet += noise * noise,
        }
    }
    let choice =
        Spectrum { modes, prior: &[], unmet, copies: 1, rows, ridges: [1e-15, 1.0], stated: 0.0 }
            .choose();
    assert!((0.7..2.0).contains(&(choice.ridge / 2.5e-5)), "{choice:?}");
    assert!((choice.deviation / 0.01 - 1.0).abs() < 0.05, "{choice:?}");
}

/// Eight rows for eight modes could be all noise, or have none.
#[test]
fn a_stated_variance_holds_unless_the_rows_refute_it() {
    let deviation = |rows: usize, unmet: f64| {
        let modes = Vec::from_iter((0..8).map(|ix| (0.3f64.powi(ix), 0.3f64.powi(ix))));
        let spectrum = Spectrum {
            modes,
            prior: &[],
            unmet,
            copies: 1,
            rows,
            ridges: [1e-15, 1.0],
            stated: 0.01,
        };
        spectrum.choose().deviation
    };
    assert!((deviation(8, 0.0) - 0.1).abs() < 1e-9);
    assert!((deviation(1008, 1e-3) / 1e-3 - 1.0).abs() < 0.05);
    assert!((deviation(1008, 1e3) - 1.0).abs() < 0.05);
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

fn random(rows: usize, columns: usize, seed: u64) -> Mat<f64> {
    normal_draws(rows, columns, &mut seed::stream(seed, Purpose::RowErrors))
}

#[test]
fn absorbing_rows_keeps_their_gram_matrix() {
    for (rows, columns) in [(1, 1), (3, 7), (40, 13), (90, 50), (330, 201)] {
        let (mut factor, matrix) = (Mat::zeros(columns, columns), random(rows, columns, 2));
        for part in [0..rows / 2, rows / 2..rows] {
            absorb(factor.as_mut(), matrix.get(part, ..).to_owned().as_mut(), faer::Par::Seq);
        }
        let gap = factor.transpose() * &factor - matrix.transpose() * &matrix;
        assert!(gap.norm_max() < 1e-13 * rows as f64, "{rows} x {columns}");
        assert!((1..columns).all(|ix| factor[(ix, ix - 1)] == 0.0));
    }
}

/// Twelve rows leave eight of twenty unknowns free, and the traces see those.
#[test]
fn a_reduction_shares_what_its_own_rows_leave_free() {
    let rows = random(12, 21, 3);
    let (matrix, right) = rows.split_at_col(20);
    let blocks = || Blocks {
        rows: rows.clone(),
        right_sides: 1,
        ridges: (0..20).map(|ix| if ix < 19 { 1e-9 } else { 1e-10 }).collect(),
        traces: random(20, 15, 4),
        unshared: 1e3,
    };
    let gpu = Gpu::open(None).unwrap();
    let device = Device::new(&gpu).unwrap().expect("it passes its self-test");
    let on_device = Blocks::reduce_all(vec![blocks()], device).unwrap().unwrap().remove(0);
    // A device may have only pairs of f32s.
    for (mut all, bound) in [(blocks().reduce(), 1e-12), (on_device, 1e-11)] {
        let Reduction { shared, particular, .. } = all.remove(0);
        assert_eq!(shared.weights.len(), 8);
        assert!((matrix * particular - right).norm_max() < bound);
        assert!((matrix * &shared.basis).norm_max() < 1e-9 * shared.basis.norm_max());
    }
}

#[test]
fn dense_rows_give_the_same_solution_in_either_place_and_in_strips() {
    let (gpu, rows) = (Gpu::with_room(30_000), random(1200, 42, 5));
    let [host, device] = [Place::Host, Place::Device].map(|place| {
        let algebra = Algebra::new(&gpu, Some(place));
        let mut dense = Dense::new(40, 2, &algebra);
        [0..3, 3..1200].into_iter().for_each(|it| dense.add(rows.get(it, ..).to_owned()).unwrap());
        assert_eq!(algebra.take_use(), place == Place::Device);
        dense.modes().unwrap().unwrap().solve(1e-3)
    });
    assert!((&host - device).norm_max() < 1e-11 * host.norm_max());
}

/// Blocks of uneven sizes on a grid, with a link between each pair of neighbours.
#[test]
fn fronts_solve_sparse_least_squares_under_either_ordering() {
    use faer::linalg::solvers::SolveLstsq;
    fn halved(blocks: std::ops::Range<usize>) -> Dissection {
        let middle = blocks.start.midpoint(blocks.end);
        let halves = (blocks.len() > 1)
            .then(|| Box::new([halved(blocks.start..middle), halved(middle..blocks.end)]));
        Dissection { blocks, halves }
    }
    // The small device takes the fronts in several batches, and leaves the largest to the host.
    let (roomy, small) = (Gpu::open(None).unwrap(), Gpu::with_room(30_000));
    for (count, width, scale) in [(1, 1, 1), (12, 3, 1), (100, 10, 2), (40, 39, 1), (6, 2, 45)] {
        let diagonals: Vec<Vec<f64>> =
            (0..count).map(|ix| vec![0.3; scale * ((ix * ix + 2) % 5)]).collect();
        let pairs = (0..count).flat_map(|ix| [[ix, ix + 1], [ix + width, ix]]);
        let pairs: Vec<[usize; 2]> =
            pairs.filter(|pair| pair.iter().all(|&it| it < count)).collect();
        let size = |pair: &[usize; 2]| diagonals[pair[0]].len() + diagonals[pair[1]].len();
        let all: Vec<Mat<f64>> =
            pairs.iter().zip(0..).map(|(pair, ix)| random(4, size(pair) + 1, ix)).collect();
        let links =
            pairs.iter().zip(&all).map(|(blocks, it)| Link { blocks, matrix: it.get(.., 1..) });
        let sparse = Sparse {
            diagonals: diagonals.iter().map(Vec::as_slice).collect(),
            links: links.collect(),
        };
        let algebra = Algebra::new(&roomy, Some(Place::Host));
        let fronts = Fronts::plan(&sparse, &halved(0..count), &algebra);

        let unknowns = fronts.unknowns();
        let mut dense = Mat::from_fn(unknowns + 4 * pairs.len(), unknowns + 1, |i, j| {
            0.3 * f64::from(i + 1 == j && i < unknowns)
        });
        for (ix, (pair, link)) in pairs.iter().zip(&all).enumerate() {
            let columns = [0]
                .into_iter()
                .chain(pair.iter().flat_map(|&it| fronts.range(it)).map(|it| it + 1));
            columns.zip(link.col_iter()).for_each(|(to, from)| {
                dense.col_mut(to).subrows_mut(unknowns + 4 * ix, 4).copy_from(from)
            });
        }
        let expected = dense.get(.., 1..).qr().solve_lstsq(dense.get(.., ..1));
        let right = RowValues {
            diagonal: Mat::zeros(unknowns, 1),
            links: all.iter().map(|it| it.get(.., ..1).to_owned()).collect(),
        };
        let gram = dense.get(.., 1..).transpose() * dense.get(.., 1..);
        for (gpu, place) in
            [(&roomy, Place::Host), (&roomy, Place::Device), (&small, Place::Device)]
        {
            let algebra = Algebra::new(gpu, Some(place));
            let mut fronts = Fronts::plan(&sparse, &halved(0..count), &algebra);
            fronts.factor(&sparse).unwrap();
            let fits = scale < 45 || std::ptr::eq(gpu, &roomy);
            assert_eq!(algebra.take_use(), place == Place::Device && fits, "{count}");
            let found = sparse.solve(&fronts, right.clone()).unwrap().0;
            assert!((found - &expected).norm_max() < 1e-11, "{count} on the {place:?}");
            // Iterations would make up for a wrong factor.
            let sought = random(unknowns, 11, 1);
            let mut columns = &gram * &sought;
            fronts.forward(columns.as_mut()).unwrap();
            fronts.backward(columns.as_mut()).unwrap();
            assert!((columns - sought).norm_max() < 1e-7, "{count} on the {place:?}");
        }
    }
}
