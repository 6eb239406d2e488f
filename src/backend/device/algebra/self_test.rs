//! Each kernel of dense algebra against faer.

use faer::{Mat, Side};
use rand::RngExt;

use super::{Device, Plan};
use crate::error::Result;
use crate::seed::{self, Purpose};

/// The sizes fill no block evenly, and need more than one.
pub fn passes(device: Device) -> Result<bool> {
    Ok(errors(device, 45, 35)?.is_some_and(|all| all.iter().all(|&it| it < 100.0)))
}

/// The errors of a product, a Cholesky factor, a triangular solve, QR and the leading directions, on
/// random matrices of this shape, in units of the rounding. `None` if the run fails.
pub fn errors(device: Device, rows: usize, columns: usize) -> Result<Option<[f64; 5]>> {
    let rng = &mut seed::stream((rows * columns) as u64, Purpose::Probes);
    let mut random =
        |rows, columns| Mat::from_fn(rows, columns, |_, _| rng.random_range(-1.0..1.0));
    // The ridge keeps the factors well conditioned.
    let ridge = (rows.max(columns) as f64).sqrt() * Mat::<f64>::identity(columns, columns);
    let (matrix, rank) = (random(rows, columns), rows.min(columns).div_ceil(2));
    let flat = random(columns, rank) * random(rank, rows.min(2 * columns));

    let mut plan = Plan::default();
    let given = [&matrix, &ridge, &flat].map(Mat::as_ref);
    let [a, upper, spanned] = given.map(|it| plan.give(it));
    let gram = plan.result(columns, columns);
    plan.product(gram, a.transpose(), a, [1.0, 0.0]);
    plan.product(gram, upper, upper, [1.0, 1.0]);
    let lower = plan.bring_back(gram);
    plan.cholesky(lower);
    let solved = plan.bring_back(a.transpose());
    plan.solve_upper(lower.transpose(), solved);
    plan.absorb(upper, a);
    plan.bring_back(upper);
    let basis = plan.result(columns, columns.min(rank + 2));
    let sizes = plan.leading_directions(basis, spanned, 1e-6);
    plan.bring_back(sizes);
    let Some(Ok([gram, lower, solved, upper, basis, sizes])) =
        device.run(plan, &given)?.map(<[_; 6]>::try_from)
    else {
        return Ok(None);
    };

    let expected = matrix.transpose() * &matrix + &ridge * &ridge;
    let Ok(factor) = expected.llt(Side::Lower) else { return Ok(None) };
    let mut inverse = matrix.transpose().to_owned();
    factor.L().transpose().solve_upper_triangular_in_place(&mut inverse);
    let half = |it: &dyn Fn(usize, usize) -> f64| {
        Mat::from_fn(columns, columns, |i, j| if i >= j { it(i, j) } else { 0.0 })
    };
    let gap = |found: &Mat<f64>, expected: faer::MatRef<f64>| {
        (found - expected).norm_l2() / expected.norm_l2()
    };
    let (shares, ones) = (basis.transpose() * &flat, |i, j| f64::from(i == j && i < rank));
    let norms = Mat::from_fn(sizes.nrows(), 1, |i, _| shares.row(i).norm_l2());
    let identity = Mat::from_fn(basis.ncols(), basis.ncols(), ones);
    let errors = [
        gap(&gram, expected.as_ref()),
        gap(&half(&|i, j| lower[(i, j)]), factor.L()),
        gap(&solved, inverse.as_ref()),
        // R is the Cholesky factor's transpose, but for the sign of each row.
        gap(&half(&|i, j| upper[(j, i)] * upper[(j, j)].signum()), factor.L()),
        gap(&(&basis * &shares), flat.as_ref())
            + gap(&sizes, norms.as_ref())
            + gap(&(basis.transpose() * &basis), identity.as_ref()),
    ];
    Ok(Some(errors.map(|it| it / device.rounding())))
}
