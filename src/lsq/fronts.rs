//! The Cholesky factor of the normal equations of blocks that are linked in pairs, by the
//! multifrontal method (Liu, 1992) in an order of nested dissection (George, 1973).

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};

use crate::backend::host::{cholesky, parallelism, product};
use crate::deadline::Deadline;
use crate::error::{Error, Result};

/// A run of blocks, and the two into which few links part it.
pub struct Dissection {
    pub blocks: Range<usize>,
    pub halves: Option<Box<[Dissection; 2]>>,
}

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

/// The blocks that are eliminated at one node of the dissection.
struct Front {
    /// Its pivots, and then the later blocks that they touch, in the order of elimination.
    blocks: Vec<usize>,
    pivots: usize,
    /// The links whose first block to be eliminated is among the pivots.
    links: Vec<usize>,
    earlier: Vec<Front>,
    /// Its columns of the factor.
    lower: Mat<f64>,
}

/// What a factor costs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub operations: f64,
    pub bytes: f64,
}

pub struct Fronts {
    root: Front,
    /// Where each block's unknowns start, and where the last one's end.
    starts: Vec<usize>,
}

impl Fronts {
    /// The order of elimination. Nothing large is allocated until [`Fronts::factor`].
    pub fn plan(sparse: &Sparse, dissection: &Dissection) -> Self {
        let mut planner = Planner { sparse, depths: vec![None; sparse.diagonals.len()] };
        let root = planner.front(dissection, (0..sparse.links.len()).collect(), 0);
        Self { root, starts: starts(sparse.diagonals.iter().map(|diagonal| diagonal.len())) }
    }

    pub fn range(&self, block: usize) -> Range<usize> {
        self.starts[block]..self.starts[block + 1]
    }

    pub fn unknowns(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub fn cost(&self) -> Cost {
        let (mut cost, mut largest) = (Cost::default(), 0f64);
        for front in self.root.in_order() {
            let size = |blocks: &[usize]| blocks.iter().map(|&it| self.range(it).len() as f64).sum();
            let (own, all): (f64, f64) = (size(&front.blocks[..front.pivots]), size(&front.blocks));
            cost.operations += (all.powi(3) - (all - own).powi(3)) / 3.0;
            cost.bytes += 8.0 * own * all;
            largest = largest.max(all - own);
        }
        // Each thread holds the updates of a few levels.
        Cost { bytes: cost.bytes + 4.0 * 8.0 * largest * largest, ..cost }
    }

    /// Factors J'J. Where rounding makes a front indefinite, its diagonal is raised, so the factor
    /// is only a preconditioner.
    pub fn factor(&mut self, sparse: &Sparse, deadline: &Deadline) -> Result<()> {
        self.root.factor(sparse, deadline).map(drop)
    }

    /// Multiplies by the inverse of the factor L.
    pub fn forward(&self, mut columns: MatMut<f64>) {
        for front in self.root.in_order() {
            let (mut local, count) = (self.gather(front, columns.rb()), front.lower.ncols());
            let ((mut own, rest), (corner, below)) =
                (local.split_at_row_mut(count), front.lower.split_at_row(count));
            solve_lower_triangular_in_place(corner, own.rb_mut(), Par::Seq);
            matmul(rest, Accum::Add, below, own, -1.0, Par::Seq);
            self.scatter(&front.blocks, local.as_ref(), columns.rb_mut());
        }
    }

    /// Multiplies by the inverse of L'.
    pub fn backward(&self, mut columns: MatMut<f64>) {
        for front in self.root.in_order().into_iter().rev() {
            let (mut local, count) = (self.gather(front, columns.rb()), front.lower.ncols());
            let ((mut own, rest), (corner, below)) =
                (local.split_at_row_mut(count), front.lower.split_at_row(count));
            matmul(own.rb_mut(), Accum::Add, below.transpose(), rest, -1.0, Par::Seq);
            solve_upper_triangular_in_place(corner.transpose(), own, Par::Seq);
            self.scatter(&front.blocks[..front.pivots], local.as_ref(), columns.rb_mut());
        }
    }

    fn gather(&self, front: &Front, columns: MatRef<f64>) -> Mat<f64> {
        self.rows_of(&front.blocks, columns)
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

struct Planner<'a> {
    sparse: &'a Sparse<'a>,
    /// The depth of the front that eliminates each block, once that is settled.
    depths: Vec<Option<usize>>,
}

impl Planner<'_> {
    fn open(&self, link: usize) -> impl Iterator<Item = usize> {
        self.sparse.links[link].blocks.iter().copied().filter(|&it| self.depths[it].is_none())
    }

    /// `links` are those whose open blocks all lie in the dissection's.
    fn front(&mut self, dissection: &Dissection, links: Vec<usize>, depth: usize) -> Front {
        let pivots: Vec<usize> = match &dissection.halves {
            Some(halves) => self.separator(&links, halves[1].blocks.start, depth),
            None => dissection.blocks.clone().filter(|&it| self.depths[it].is_none()).collect(),
        };
        pivots.iter().for_each(|&block| self.depths[block] = Some(depth));
        let closed = links.iter().copied().filter(|&it| self.open(it).next().is_none()).collect();
        let mut front = Front { pivots: pivots.len(), blocks: pivots, links: closed, earlier: Vec::new(), lower: Mat::new() };
        for half in dissection.halves.iter().flat_map(|halves| halves.iter()) {
            let is_within = |&link: &usize| self.open(link).any(|it| half.blocks.contains(&it));
            let links = links.iter().copied().filter(is_within).collect();
            front.earlier.push(self.front(half, links, depth + 1));
        }
        let linked = front.links.iter().flat_map(|&link| self.sparse.links[link].blocks);
        front.blocks.extend(linked.chain(front.earlier.iter().flat_map(|it| &it.blocks[it.pivots..])));
        front.blocks.sort_by_key(|&block| (Reverse(self.depths[block]), block));
        front.blocks.dedup();
        front
    }

    /// Blocks that together take one end of each link across the `middle`. Of a link's two ends it
    /// takes the one with more such links, so a large block stands for its many small neighbours.
    fn separator(&mut self, links: &[usize], middle: usize, depth: usize) -> Vec<usize> {
        let ends = |planner: &Self, link: usize| -> (Vec<usize>, Vec<usize>) {
            planner.open(link).partition(|&block| block < middle)
        };
        let mut degrees = HashMap::<usize, usize>::new();
        let crossing: Vec<usize> = (links.iter().copied())
            .filter(|&link| self.open(link).any(|it| it < middle) && self.open(link).any(|it| it >= middle))
            .collect();
        for block in crossing.iter().flat_map(|&link| self.open(link)) {
            *degrees.entry(block).or_default() += 1;
        }
        let mut separator = Vec::new();
        for &link in &crossing {
            let (lower, upper) = ends(self, link);
            let degree = |end: &[usize]| end.iter().map(|it| degrees[it]).max().unwrap_or(usize::MAX);
            for block in if degree(&upper) > degree(&lower) { upper } else { lower } {
                self.depths[block] = Some(depth);
                separator.push(block);
            }
        }
        separator
    }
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
                let (target, added) = (target.col_as_slice_mut(left - shift + column), matrix.col(source + column));
                let added = added.try_as_col_major().expect("it is dense").as_slice();
                for &[top, from, height] in runs.iter().filter(|run| run[0] >= left) {
                    let skipped = if top == left { column.min(height) } else { 0 };
                    let pairs = target[top - shift..][skipped..height].iter_mut().zip(&added[from + skipped..]);
                    pairs.for_each(|(sum, entry)| *sum += entry);
                }
            }
        }
    }
}

impl Front {
    fn in_order(&self) -> Vec<&Front> {
        let (mut order, mut open) = (Vec::new(), vec![self]);
        while let Some(front) = open.pop() {
            order.push(front);
            open.extend(&front.earlier);
        }
        order.reverse();
        order
    }

    /// Returns what its pivots and all earlier ones leave on the later blocks.
    fn factor(&mut self, sparse: &Sparse, deadline: &Deadline) -> Result<Mat<f64>> {
        let updates = match &mut self.earlier[..] {
            [a, b] => Vec::from(<[_; 2]>::from(rayon::join(
                || a.factor(sparse, deadline),
                || b.factor(sparse, deadline),
            ))),
            _ => Vec::new(),
        };
        deadline.check()?;
        let starts = starts(self.blocks.iter().map(|&block| sparse.diagonals[block].len()));
        let (own, all) = (starts[self.pivots], starts[self.blocks.len()]);
        let mut assembly = Assembly {
            sparse,
            places: self.blocks.iter().copied().zip(starts).collect(),
            lower: Mat::zeros(all, own),
            update: Mat::zeros(all - own, all - own),
        };
        for (earlier, update) in self.earlier.iter().zip(updates) {
            assembly.add(&earlier.blocks[earlier.pivots..], update?.as_ref());
        }
        for Link { blocks, matrix } in self.links.iter().map(|&link| sparse.links[link]) {
            assembly.add(blocks, product(matrix.transpose(), matrix).as_ref());
        }
        let Assembly { mut lower, mut update, .. } = assembly;
        let diagonal = self.blocks[..self.pivots].iter().flat_map(|&block| sparse.diagonals[block]);
        diagonal.enumerate().for_each(|(ix, entry)| lower[(ix, ix)] += entry * entry);

        let (mut corner, mut below) = lower.split_at_row_mut(own);
        corner.copy_from(shifted_cholesky(corner.rb())?);
        let par = parallelism(all);
        solve_lower_triangular_in_place(corner.rb(), below.rb_mut().transpose_mut(), par);
        let (half, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        let below = below.rb();
        triangular::matmul(&mut update, half, Accum::Add, below, whole, below.transpose(), whole, -1.0, par);
        self.lower = lower;
        Ok(update)
    }
}

/// The factor of a matrix whose entries are of size 1 or more, with the least shift that has one.
fn shifted_cholesky(matrix: MatRef<f64>) -> Result<Mat<f64>> {
    let factor = |shift: f64| {
        let mut factor = matrix.to_owned();
        (0..factor.nrows()).for_each(|ix| factor[(ix, ix)] += shift * (1.0 + factor[(ix, ix)].abs()));
        cholesky(&mut factor).then_some(factor)
    };
    let found = (0..8).find_map(|step| factor(1e-15 * 1e3f64.powi(step)));
    found.ok_or_else(|| Error::Run("the rows of the cells are not finite".into()))
}
