//! Normal equations: their sums, their damped factors, and a few helpers on columns.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::{Llt, Solve};
use faer::{Accum, Mat, MatRef, Side};

/// The equations (J'J + damping I) d = J'r + g, in one of three spaces.
pub struct Normal {
    /// Symmetric, with both halves filled.
    pub square: Mat<f64>,
    pub space: Space,
    /// The trace of J'J.
    pub trace: f64,
}

/// What a [`Normal`]'s square is, and what the projection of residuals r is.
pub enum Space {
    /// J'J and J'r.
    Parameters,
    /// Q'Q and Q'r, for Q = J T. It holds T, and at least the lower half of T'T.
    Basis(Mat<f64>, Mat<f64>),
    /// J J' and r itself, which are smaller if rows are fewer than parameters. It holds J'.
    Rows(Mat<f64>),
}

/// A [`Normal`] with one damping, factored.
pub struct Damped<'a> {
    normal: &'a Normal,
    pub factor: Llt<f64>,
    pub damping: f64,
}

/// Solutions d, a column each.
pub struct Steps {
    pub changes: Mat<f64>,
    /// The projection of J d.
    pub effects: Mat<f64>,
}

impl Normal {
    /// `space` has no basis, so the trace is the square's.
    pub fn new(square: Mat<f64>, space: Space) -> Self {
        Self { trace: square.diagonal().column_vector().sum(), square, space }
    }

    pub fn unknowns(&self) -> usize {
        match &self.space {
            Space::Rows(slopes) => slopes.nrows(),
            _ => self.square.nrows(),
        }
    }

    /// `None` unless rounding leaves it positive definite.
    pub fn damped(&self, damping: f64) -> Option<Damped<'_>> {
        let mut damped = self.square.clone();
        match &self.space {
            Space::Basis(_, metric) => damped += damping * metric,
            _ => (0..damped.nrows()).for_each(|ix| damped[(ix, ix)] += damping),
        }
        Some(Damped { normal: self, factor: damped.llt(Side::Lower).ok()?, damping })
    }

    /// [`Normal::damped`], with the damping raised until it works.
    pub fn damped_at_least(&self, damping: f64) -> Option<Damped<'_>> {
        (0..16).find_map(|tries| self.damped(damping * 4f64.powi(tries)))
    }
}

impl Damped<'_> {
    /// Solves for the projections of some residuals r, and as many gradients g.
    pub fn solve(&self, projections: MatRef<f64>, gradients: MatRef<f64>) -> Steps {
        let Normal { square, space, .. } = self.normal;
        match space {
            Space::Parameters => {
                let changes = self.factor.solve(projections + gradients);
                Steps { effects: square * &changes, changes }
            }
            Space::Basis(basis, _) => {
                let y = self.factor.solve(projections + basis.transpose() * gradients);
                Steps { effects: square * &y, changes: basis * y }
            }
            // d = g / damping + J'y, where (J J' + damping I) y = r - J g / damping.
            Space::Rows(slopes) => {
                let drift = gradients / self.damping;
                let effects = slopes.transpose() * &drift;
                let y = self.factor.solve(projections - &effects);
                Steps { effects: effects + square * &y, changes: drift + slopes * y }
            }
        }
    }
}

/// The Jacobian of some rows, a column a row, as runs of parameters: the number of each run's
/// first, and its matrix. The runs do not overlap, and all other derivatives are zero.
pub type Parts<'a> = Vec<(usize, MatRef<'a, f64>)>;

/// Adds the rows' share of J'J to the lower half of `square`.
pub fn add_square(square: &mut Mat<f64>, parts: &Parts) {
    use BlockStructure::{Rectangular, TriangularLower};
    for &(down, left) in parts {
        for &(across, right) in parts.iter().filter(|part| part.0 <= down) {
            triangular::matmul(
                square.submatrix_mut(down, across, left.nrows(), right.nrows()),
                if across == down { TriangularLower } else { Rectangular },
                Accum::Add,
                left,
                Rectangular,
                right.transpose(),
                Rectangular,
                1.0,
                faer::get_global_parallelism(),
            );
        }
    }
}

/// Adds the rows' share of J'R to `sum`.
pub fn add_projection(sum: &mut Mat<f64>, parts: &Parts, residuals: MatRef<f64>) {
    for &(start, part) in parts {
        let par = faer::get_global_parallelism();
        matmul(sum.subrows_mut(start, part.nrows()), Accum::Add, part, residuals, 1.0, par);
    }
}

pub fn mirror(square: &mut Mat<f64>) {
    for column in 1..square.ncols() {
        (0..column).for_each(|row| square[(row, column)] = square[(column, row)]);
    }
}

/// Numbers as a matrix of one column.
pub fn column(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

pub fn root_mean_square(values: &[f64]) -> f64 {
    column(values).norm_l2() / (values.len().max(1) as f64).sqrt()
}

#[test]
fn all_spaces_give_the_same_step() {
    let entry =
        |row: usize, column: usize| ((7 * row + 3 * column * column + row * column) as f64).sin();
    let (j, basis) =
        (Mat::from_fn(4, 7, entry), Mat::from_fn(7, 7, entry) + 5.0 * Mat::<f64>::identity(7, 7));
    let (r, g, q) = (Mat::from_fn(4, 2, entry), Mat::from_fn(7, 2, entry), &j * &basis);
    let in_basis = Space::Basis(basis.clone(), basis.transpose() * &basis);
    let cases = [
        (Normal::new(j.transpose() * &j, Space::Parameters), j.transpose().to_owned()),
        (Normal::new(q.transpose() * &q, in_basis), q.transpose().to_owned()),
        (
            Normal::new(&j * j.transpose(), Space::Rows(j.transpose().to_owned())),
            Mat::identity(4, 4),
        ),
    ];
    for (normal, project) in cases {
        let Steps { changes, effects } =
            normal.damped(0.3).unwrap().solve((&project * &r).as_ref(), g.as_ref());
        let left = j.transpose() * (&j * &changes - &r) + 0.3 * &changes - &g;
        assert!(left.norm_max() < 1e-12 && (effects - &project * &j * changes).norm_max() < 1e-12);
    }
}
