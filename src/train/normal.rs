//! Normal equations: their sums, their damped factors, and a few helpers on columns.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatRef, Par};
use rayon::prelude::*;

use crate::deadline::Deadline;
use crate::error::Result;

/// A matrix of fewer rows is factored in less time than it takes to share out the work.
const SMALL: usize = 600;
/// One of more rows may take so long that the deadline has to be watched meanwhile.
pub const LARGE: usize = 1500;

/// The equations (J'J + damping I) d = J'r + g, in one of two spaces.
pub struct Normal {
    /// Symmetric. Only its lower half is read.
    pub square: Mat<f64>,
    pub space: Space,
    /// The trace of J'J.
    pub trace: f64,
    pub deadline: Deadline,
}

/// What a [`Normal`]'s square is, and what the projection of residuals r is.
pub enum Space {
    /// J'J and J'r.
    Parameters,
    /// J J' and r itself, which are smaller if rows are fewer than parameters. It holds J'.
    Rows(Mat<f64>),
}

/// A [`Normal`] with one damping, factored.
pub struct Damped<'a> {
    normal: &'a Normal,
    /// Cholesky's, in the lower half.
    factor: MatRef<'a, f64>,
    pub damping: f64,
}

/// Solutions d, a column each.
pub struct Steps {
    pub changes: Mat<f64>,
    /// The projection of J d.
    pub effects: Mat<f64>,
}

impl Normal {
    pub fn new(square: Mat<f64>, space: Space, deadline: &Deadline) -> Self {
        Self {
            trace: square.diagonal().column_vector().sum(),
            square,
            space,
            deadline: deadline.clone(),
        }
    }

    pub fn unknowns(&self) -> usize {
        match &self.space {
            Space::Rows(slopes) => slopes.nrows(),
            Space::Parameters => self.square.nrows(),
        }
    }

    /// `None` unless rounding leaves it positive definite. A new `factor` each time would cost a
    /// fifth more.
    pub fn damped<'a>(
        &'a self,
        damping: f64,
        factor: &'a mut Mat<f64>,
    ) -> Result<Option<Damped<'a>>> {
        let is_definite = self.factor(damping, factor)?;
        Ok(is_definite.then(|| Damped { normal: self, factor: Mat::as_ref(factor), damping }))
    }

    fn factor(&self, damping: f64, factor: &mut Mat<f64>) -> Result<bool> {
        let count = self.square.nrows();
        factor.resize_with(count, count, |_, _| 0.0);
        factor.par_col_iter_mut().with_min_len(SMALL / 2).enumerate().for_each(
            |(ix, mut column)| {
                column.as_mut().get_mut(ix..).copy_from(self.square.get(ix.., ix));
                column[ix] += damping;
            },
        );
        let mut owned = std::mem::replace(factor, Mat::new());
        let work = move || (cholesky(&mut owned), owned);
        let is_definite;
        (is_definite, *factor) =
            if count < LARGE { work() } else { self.deadline.wait_for(work)? };
        Ok(is_definite)
    }

    /// [`Normal::damped`], with the damping raised until it works.
    pub fn damped_at_least<'a>(
        &'a self,
        damping: f64,
        factor: &'a mut Mat<f64>,
    ) -> Result<Option<Damped<'a>>> {
        for damping in (0..16).map(|tries| damping * 4f64.powi(tries)) {
            if self.factor(damping, factor)? {
                return Ok(Some(Damped { normal: self, factor: Mat::as_ref(factor), damping }));
            }
        }
        Ok(None)
    }
}

fn cholesky(matrix: &mut Mat<f64>) -> bool {
    let (count, settings) = (matrix.nrows(), Default::default());
    let par = if count < SMALL { Par::Seq } else { faer::get_global_parallelism() };
    let mut scratch =
        MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(count, par, settings));
    let stack = MemStack::new(&mut scratch);
    llt::factor::cholesky_in_place(matrix.as_mut(), Default::default(), par, stack, settings)
        .is_ok()
}

impl Damped<'_> {
    /// Solves for the projections of some residuals r, and as many gradients g.
    pub fn solve(&self, projections: MatRef<f64>, gradients: MatRef<f64>) -> Steps {
        match &self.normal.space {
            Space::Parameters => {
                let changes = self.solve_square(projections + gradients);
                Steps { effects: projections + gradients - self.damping * &changes, changes }
            }
            // d = g / damping + J'y, where (J J' + damping I) y = r - J g / damping.
            Space::Rows(slopes) => {
                let drift = gradients / self.damping;
                let y = self.solve_square(projections - slopes.transpose() * &drift);
                Steps { effects: projections - self.damping * &y, changes: drift + slopes * y }
            }
        }
    }

    /// The logarithm of the determinant of the damped square over the damping.
    pub fn log_volume(&self) -> f64 {
        let roots = self.factor.diagonal().column_vector();
        roots.iter().map(|root| (root * root / self.damping).ln()).sum()
    }

    /// The x for which the damped square times x is this.
    pub fn solve_square(&self, mut x: Mat<f64>) -> Mat<f64> {
        let par = faer::get_global_parallelism();
        llt::solve::solve_in_place(self.factor, x.as_mut(), par, MemStack::new(&mut []));
        x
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

/// Numbers as a matrix of one column.
pub fn column(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

pub fn root_mean_square(values: &[f64]) -> f64 {
    column(values).norm_l2() / (values.len().max(1) as f64).sqrt()
}

#[test]
fn both_spaces_give_the_same_step() {
    let entry =
        |row: usize, column: usize| ((7 * row + 3 * column * column + row * column) as f64).sin();
    let [j, r, g] =
        [(4, 7), (4, 2), (7, 2)].map(|(rows, columns)| Mat::from_fn(rows, columns, entry));
    let cases = [
        (
            Normal::new(j.transpose() * &j, Space::Parameters, &Deadline::default()),
            j.transpose().to_owned(),
        ),
        (
            Normal::new(
                &j * j.transpose(),
                Space::Rows(j.transpose().to_owned()),
                &Deadline::default(),
            ),
            Mat::identity(4, 4),
        ),
    ];
    for (normal, project) in cases {
        let Steps { changes, effects } = normal
            .damped(0.3, &mut Mat::new())
            .unwrap()
            .unwrap()
            .solve((&project * &r).as_ref(), g.as_ref());
        let left = j.transpose() * (&j * &changes - &r) + 0.3 * &changes - &g;
        assert!(left.norm_max() < 1e-12 && (effects - &project * &j * changes).norm_max() < 1e-12);
    }
}
