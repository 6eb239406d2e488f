//! The fronts on the host.

use std::sync::Mutex;

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::{Fronts, Layout, Link, Sparse};
use crate::backend::host::{cholesky, parallelism, product};
use crate::error::{Error, Result};

/// The number of a front, and what its pivots leave on its later blocks.
type Update = (usize, Mat<f64>);

impl Fronts<'_> {
    /// Each front's columns of the factor. A thread starts at a leaf, and goes on to each front whose
    /// last update it brings, so few updates are held at a time.
    pub(super) fn lowers(&self, sparse: &Sparse) -> Result<Vec<Mat<f64>>> {
        let (fronts, links) = (&self.fronts, self.links(sparse));
        let (later, mut leaves) = (&self.later, Vec::new());
        let mut open: Vec<usize> = (0..fronts.len()).filter(|&ix| later[ix].is_none()).collect();
        while let Some(ix) = open.pop() {
            leaves.extend(fronts[ix].earlier.is_empty().then_some(ix));
            open.extend(&fronts[ix].earlier);
        }
        let updates: Vec<Mutex<Vec<Update>>> = fronts.iter().map(|_| Mutex::default()).collect();
        let climb = |&leaf: &usize| {
            let (mut done, mut next) = (Vec::new(), Some((leaf, Vec::new())));
            while let Some((ix, mut taken)) = next.take() {
                self.algebra.gpu.deadline.check()?;
                taken.sort_by_key(|update: &(usize, _)| update.0);
                let taken =
                    taken.into_iter().map(|(earlier, update)| (fronts[earlier].border(), update));
                let own = links[ix].iter().map(|&it| sparse.links[it]);
                let own = own
                    .map(|Link { blocks, matrix }| (blocks, product(matrix.transpose(), matrix)));
                let (lower, update) = eliminate(sparse, &self.layout(ix), taken.chain(own))?;
                done.push((ix, lower));
                if let Some(later) = later[ix] {
                    let mut all = updates[later].lock().expect("nothing panics under this lock");
                    all.push((ix, update));
                    next = (all.len() == fronts[later].earlier.len())
                        .then(|| (later, std::mem::take(&mut *all)));
                }
            }
            Ok(done)
        };
        let mut lowers: Vec<_> = leaves
            .par_iter()
            .map(climb)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        lowers.sort_by_key(|lower| lower.0);
        Ok(lowers.into_iter().map(|lower| lower.1).collect())
    }

    pub(super) fn forward_on_host(&self, lowers: &[Mat<f64>], mut columns: MatMut<f64>) {
        for (front, lower) in self.fronts.iter().zip(lowers) {
            let (mut local, count) = (self.rows_of(&front.blocks, columns.rb()), lower.ncols());
            let ((mut own, rest), (corner, below)) =
                (local.split_at_row_mut(count), lower.split_at_row(count));
            solve_lower_triangular_in_place(corner, own.rb_mut(), Par::Seq);
            matmul(rest, Accum::Add, below, own, -1.0, Par::Seq);
            self.scatter(&front.blocks, local.as_ref(), columns.rb_mut());
        }
    }

    pub(super) fn backward_on_host(&self, lowers: &[Mat<f64>], mut columns: MatMut<f64>) {
        for (front, lower) in self.fronts.iter().zip(lowers).rev() {
            let (mut local, count) = (self.rows_of(&front.blocks, columns.rb()), lower.ncols());
            let ((mut own, rest), (corner, below)) =
                (local.split_at_row_mut(count), lower.split_at_row(count));
            matmul(own.rb_mut(), Accum::Add, below.transpose(), rest, -1.0, Par::Seq);
            solve_upper_triangular_in_place(corner.transpose(), own, Par::Seq);
            self.scatter(front.own(), local.as_ref(), columns.rb_mut());
        }
    }
}

/// The lower half of a front's matrix, in two parts: the pivots' columns, and the rest.
struct Assembly<'a> {
    layout: &'a Layout<'a>,
    lower: Mat<f64>,
    update: Mat<f64>,
}

impl Assembly<'_> {
    /// Adds a symmetric matrix on some blocks. Its part below the front's diagonal must be filled.
    fn add(&mut self, blocks: &[usize], matrix: MatRef<f64>) {
        let (runs, pivots) = (self.layout.runs(blocks), self.layout.own);
        for &[left, source, width] in &runs {
            let (target, shift) =
                if left < pivots { (&mut self.lower, 0) } else { (&mut self.update, pivots) };
            for column in 0..width {
                let (target, added) =
                    (target.col_as_slice_mut(left - shift + column), matrix.col(source + column));
                let added = added.try_as_col_major().expect("it is dense").as_slice();
                for &[top, from, height] in runs.iter().filter(|run| run[0] >= left) {
                    let skipped = if top == left { column.min(height) } else { 0 };
                    let pairs = target[top - shift..][skipped..height]
                        .iter_mut()
                        .zip(&added[from + skipped..]);
                    pairs.for_each(|(sum, entry)| *sum += entry);
                }
            }
        }
    }
}

/// A front's columns of the factor, and what its pivots leave on its later blocks. `parts` are the
/// symmetric matrices that it sums, each on its blocks.
fn eliminate<'a>(
    sparse: &Sparse,
    layout: &Layout,
    parts: impl Iterator<Item = (&'a [usize], Mat<f64>)>,
) -> Result<(Mat<f64>, Mat<f64>)> {
    let Layout { own, all, .. } = *layout;
    let mut assembly =
        Assembly { layout, lower: Mat::zeros(all, own), update: Mat::zeros(all - own, all - own) };
    parts.for_each(|(blocks, matrix)| assembly.add(blocks, matrix.as_ref()));
    let Assembly { mut lower, mut update, .. } = assembly;
    layout.diagonal(sparse).enumerate().for_each(|(ix, square)| lower[(ix, ix)] += square);

    let (mut corner, mut below) = lower.split_at_row_mut(own);
    corner.copy_from(shifted_cholesky(corner.rb())?);
    let par = parallelism(all);
    solve_lower_triangular_in_place(corner.rb(), below.rb_mut().transpose_mut(), par);
    let (half, whole, below) =
        (BlockStructure::TriangularLower, BlockStructure::Rectangular, below.rb());
    triangular::matmul(
        &mut update,
        half,
        Accum::Add,
        below,
        whole,
        below.transpose(),
        whole,
        -1.0,
        par,
    );
    Ok((lower, update))
}

/// The factor of a matrix whose entries are of size 1 or more, with the least shift that has one.
fn shifted_cholesky(matrix: MatRef<f64>) -> Result<Mat<f64>> {
    let factor = |shift: f64| {
        let mut factor = matrix.to_owned();
        (0..factor.nrows())
            .for_each(|ix| factor[(ix, ix)] += shift * (1.0 + factor[(ix, ix)].abs()));
        cholesky(&mut factor).then_some(factor)
    };
    let found = (0..8).find_map(|step| factor(1e-15 * 1e3f64.powi(step)));
    found.ok_or_else(|| Error::Run("the rows of the cells are not finite".into()))
}
