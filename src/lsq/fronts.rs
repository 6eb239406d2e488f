//! The Cholesky factor of the normal equations of blocks that are linked in pairs, by the
//! multifrontal method (Liu, 1992).

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::ordering::{Cost, Dissection, Front, Graph};
use crate::backend::host::{cholesky, parallelism, product};
use crate::deadline::Deadline;
use crate::error::{Error, Result};

/// Rows that hold a few blocks. The columns are those of one block after another.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub blocks: &'a [usize],
    pub matrix: MatRef<'a, f64>,
}

/// The matrix J: a diagonal for each block, and the links.
pub struct Sparse<'a> {
    pub diagonals: Vec<&'a [f64]>,
    pub links: Vec<Link<'a>>,
}

/// The number of a front, and what its pivots leave on its later blocks.
type Update = (usize, Mat<f64>);

pub struct Fronts {
    graph: Graph,
    fronts: Vec<Front>,
    /// Each front's columns of the factor.
    lowers: Vec<Mat<f64>>,
    /// Where each block's unknowns start, and where the last one's end.
    starts: Vec<usize>,
}

impl Fronts {
    /// The order of elimination. Nothing large is allocated until [`Fronts::factor`].
    pub fn plan(sparse: &Sparse, dissection: &Dissection) -> Self {
        let sizes = sparse.diagonals.iter().map(|diagonal| diagonal.len());
        let graph =
            Graph::new(sizes.clone().collect(), sparse.links.iter().map(|link| link.blocks));
        Self {
            fronts: graph.cheapest_fronts(dissection),
            graph,
            lowers: Vec::new(),
            starts: starts(sizes),
        }
    }

    pub fn range(&self, block: usize) -> Range<usize> {
        self.starts[block]..self.starts[block + 1]
    }

    pub fn unknowns(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub fn cost(&self) -> Cost {
        self.graph.cost(&self.fronts)
    }

    /// For each front, the links whose first block to be eliminated is among its pivots.
    fn links(&self, sparse: &Sparse) -> Vec<Vec<usize>> {
        let (mut homes, mut links) =
            (vec![0; self.graph.sizes.len()], vec![Vec::new(); self.fronts.len()]);
        for (ix, front) in self.fronts.iter().enumerate() {
            front.blocks[..front.pivots].iter().for_each(|&block| homes[block] = ix);
        }
        for (ix, link) in sparse.links.iter().enumerate() {
            links[link.blocks.iter().map(|&block| homes[block]).min().unwrap_or(0)].push(ix);
        }
        links
    }

    /// Factors J'J. Where rounding makes a front indefinite, its diagonal is raised, so the factor
    /// is only a preconditioner. A thread starts at a leaf, and goes on to each front whose last
    /// update it brings, so few updates are held at a time.
    pub fn factor(&mut self, sparse: &Sparse, deadline: &Deadline) -> Result<()> {
        let (fronts, links) = (&self.fronts, self.links(sparse));
        let (mut later, mut leaves) = (vec![None; fronts.len()], Vec::new());
        fronts
            .iter()
            .enumerate()
            .for_each(|(ix, it)| it.earlier.iter().for_each(|&earlier| later[earlier] = Some(ix)));
        let mut open: Vec<usize> = (0..fronts.len()).filter(|&ix| later[ix].is_none()).collect();
        while let Some(ix) = open.pop() {
            leaves.extend(fronts[ix].earlier.is_empty().then_some(ix));
            open.extend(&fronts[ix].earlier);
        }
        let updates: Vec<Mutex<Vec<Update>>> = fronts.iter().map(|_| Mutex::default()).collect();
        let climb = |&leaf: &usize| {
            let (mut done, mut next) = (Vec::new(), Some((leaf, Vec::new())));
            while let Some((ix, mut taken)) = next.take() {
                deadline.check()?;
                taken.sort_by_key(|update: &(usize, _)| update.0);
                let border = |earlier: usize| &fronts[earlier].blocks[fronts[earlier].pivots..];
                let taken = taken.into_iter().map(|(earlier, update)| (border(earlier), update));
                let own = links[ix].iter().map(|&it| sparse.links[it]);
                let own = own
                    .map(|Link { blocks, matrix }| (blocks, product(matrix.transpose(), matrix)));
                let (lower, update) = eliminate(sparse, &fronts[ix], taken.chain(own))?;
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
        self.lowers = lowers.into_iter().map(|lower| lower.1).collect();
        Ok(())
    }

    /// Multiplies by the inverse of the factor L.
    pub fn forward(&self, mut columns: MatMut<f64>) {
        for (front, lower) in self.fronts.iter().zip(&self.lowers) {
            let (mut local, count) = (self.rows_of(&front.blocks, columns.rb()), lower.ncols());
            let ((mut own, rest), (corner, below)) =
                (local.split_at_row_mut(count), lower.split_at_row(count));
            solve_lower_triangular_in_place(corner, own.rb_mut(), Par::Seq);
            matmul(rest, Accum::Add, below, own, -1.0, Par::Seq);
            self.scatter(&front.blocks, local.as_ref(), columns.rb_mut());
        }
    }

    /// Multiplies by the inverse of L'.
    pub fn backward(&self, mut columns: MatMut<f64>) {
        for (front, lower) in self.fronts.iter().zip(&self.lowers).rev() {
            let (mut local, count) = (self.rows_of(&front.blocks, columns.rb()), lower.ncols());
            let ((mut own, rest), (corner, below)) =
                (local.split_at_row_mut(count), lower.split_at_row(count));
            matmul(own.rb_mut(), Accum::Add, below.transpose(), rest, -1.0, Par::Seq);
            solve_upper_triangular_in_place(corner.transpose(), own, Par::Seq);
            self.scatter(&front.blocks[..front.pivots], local.as_ref(), columns.rb_mut());
        }
    }

    /// The rows of some blocks, one after another.
    pub fn rows_of(&self, blocks: &[usize], columns: MatRef<f64>) -> Mat<f64> {
        let rows: Vec<usize> = blocks.iter().flat_map(|&block| self.range(block)).collect();
        Mat::from_fn(rows.len(), columns.ncols(), |row, column| columns[(rows[row], column)])
    }

    fn scatter(&self, blocks: &[usize], mut local: MatRef<f64>, mut columns: MatMut<f64>) {
        for range in blocks.iter().map(|&block| self.range(block)) {
            let own;
            (own, local) = local.split_at_row(range.len());
            columns.rb_mut().get_mut(range, ..).copy_from(own);
        }
    }
}

fn starts(sizes: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut starts = vec![0];
    sizes.for_each(|size| starts.push(starts[starts.len() - 1] + size));
    starts
}

/// The lower half of a front's matrix, in two parts: the pivots' columns, and the rest.
struct Assembly<'a> {
    sparse: &'a Sparse<'a>,
    /// Where each of its blocks starts.
    places: HashMap<usize, usize>,
    lower: Mat<f64>,
    update: Mat<f64>,
}

impl Assembly<'_> {
    /// Adds a symmetric matrix on some blocks. Its part below the front's diagonal must be filled.
    fn add(&mut self, blocks: &[usize], matrix: MatRef<f64>) {
        // Blocks that follow each other in both make one run: its start here, there, and its length.
        let (mut runs, mut from) = (Vec::<[usize; 3]>::new(), 0);
        let pivots = self.lower.ncols();
        for &block in blocks {
            let (to, size) = (self.places[&block], self.sparse.diagonals[block].len());
            match runs.last_mut() {
                Some(last) if last[0] + last[2] == to && to != pivots => last[2] += size,
                _ => runs.push([to, from, size]),
            }
            from += size;
        }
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
    front: &Front,
    parts: impl Iterator<Item = (&'a [usize], Mat<f64>)>,
) -> Result<(Mat<f64>, Mat<f64>)> {
    let starts = starts(front.blocks.iter().map(|&block| sparse.diagonals[block].len()));
    let (own, all) = (starts[front.pivots], starts[front.blocks.len()]);
    let mut assembly = Assembly {
        sparse,
        places: front.blocks.iter().copied().zip(starts).collect(),
        lower: Mat::zeros(all, own),
        update: Mat::zeros(all - own, all - own),
    };
    parts.for_each(|(blocks, matrix)| assembly.add(blocks, matrix.as_ref()));
    let Assembly { mut lower, mut update, .. } = assembly;
    let diagonal = front.blocks[..front.pivots].iter().flat_map(|&block| sparse.diagonals[block]);
    diagonal.enumerate().for_each(|(ix, entry)| lower[(ix, ix)] += entry * entry);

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
