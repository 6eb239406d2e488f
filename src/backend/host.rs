//! Dense algebra on the host, in f64, by faer.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatRef, Par};

/// A matrix of fewer rows is factored in less time than it takes to share out the work.
pub const SMALL: usize = 600;

/// faer cuts some sums into a piece a task. A fixed count keeps their order, and so the bits of a
/// result, the same on any number of cores.
pub fn fix_summation_order() {
    faer::set_global_parallelism(faer::Par::rayon(8));
}

/// For work on a matrix of this many rows.
pub fn parallelism(rows: usize) -> Par {
    if rows < SMALL { Par::Seq } else { faer::get_global_parallelism() }
}

/// On one thread.
pub fn product(left: MatRef<f64>, right: MatRef<f64>) -> Mat<f64> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    matmul(&mut product, Accum::Replace, left, right, 1.0, Par::Seq);
    product
}

/// Runs work that is inlined with the widest instructions that the processor has.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

#[inline(always)]
pub fn dot(first: &[f64], second: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (first.as_chunks::<16>(), second.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let four = |ix: usize| (sums[ix] + sums[ix + 4]) + (sums[ix + 8] + sums[ix + 12]);
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    (four(0) + four(2)) + (four(1) + four(3)) + rest
}

#[inline(always)]
pub fn add_multiple(sums: &mut [f64], factor: f64, added: &[f64]) {
    sums.iter_mut().zip(added).for_each(|(sum, entry)| *sum += factor * entry);
}

/// Some rows of a Jacobian, transposed, for one run of parameters.
#[derive(Clone, Copy)]
pub struct Band<'a> {
    /// The number of the run's first parameter.
    pub first: usize,
    pub entries: MatRef<'a, f64>,
}

/// Adds the rows' share of J'J to the lower half of `gram`. The bands do not overlap, and all
/// other derivatives are zero.
pub fn add_gram(gram: &mut Mat<f64>, bands: &[Band]) {
    use BlockStructure::{Rectangular, TriangularLower};
    for left in bands {
        for right in bands.iter().filter(|right| right.first <= left.first) {
            triangular::matmul(
                gram.submatrix_mut(
                    left.first,
                    right.first,
                    left.entries.nrows(),
                    right.entries.nrows(),
                ),
                if right.first == left.first { TriangularLower } else { Rectangular },
                Accum::Add,
                left.entries,
                Rectangular,
                right.entries.transpose(),
                Rectangular,
                1.0,
                faer::get_global_parallelism(),
            );
        }
    }
}

/// Adds the rows' share of J'R to `gradient`.
pub fn add_gradient(gradient: &mut Mat<f64>, bands: &[Band], residuals: MatRef<f64>) {
    for &Band { first, entries } in bands {
        let (own, par) =
            (gradient.subrows_mut(first, entries.nrows()), faer::get_global_parallelism());
        matmul(own, Accum::Add, entries, residuals, 1.0, par);
    }
}

/// Replaces the lower half by its Cholesky factor. False unless it is positive definite.
pub fn cholesky(matrix: &mut Mat<f64>) -> bool {
    let (count, settings) = (matrix.nrows(), Default::default());
    let par = parallelism(count);
    let mut scratch =
        MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(count, par, settings));
    let stack = MemStack::new(&mut scratch);
    llt::factor::cholesky_in_place(matrix.as_mut(), Default::default(), par, stack, settings)
        .is_ok()
}

/// The X with L L' X = `right`, for the Cholesky `factor` L.
pub fn cholesky_solve(factor: MatRef<f64>, mut right: Mat<f64>) -> Mat<f64> {
    let par = faer::get_global_parallelism();
    llt::solve::solve_in_place(factor, right.as_mut(), par, MemStack::new(&mut []));
    right
}

/// Numbers as a matrix of one column.
pub fn column(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

pub fn root_mean_square(values: &[f64]) -> f64 {
    column(values).norm_l2() / (values.len().max(1) as f64).sqrt()
}
