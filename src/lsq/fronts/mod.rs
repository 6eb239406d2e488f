//! The Cholesky factor of the normal equations of blocks that are linked in pairs, by the
//! multifrontal method (Liu, 1992).

mod device;
mod host;

use std::collections::HashMap;
use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{Mat, MatMut, MatRef};

use super::ordering::{Cost, Dissection, Front, Graph};
use crate::backend::algebra::{Algebra, Work};
use crate::error::Result;
use crate::placement::Place;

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

pub struct Fronts<'a> {
    algebra: &'a Algebra<'a>,
    graph: Graph,
    fronts: Vec<Front>,
    /// The front that takes the update of each.
    later: Vec<Option<usize>>,
    factor: Factor<'a>,
    /// Where each block's unknowns start, and where the last one's end.
    starts: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Direction {
    Forward,
    Backward,
}

enum Factor<'a> {
    /// Each front's columns.
    Host(Vec<Mat<f64>>),
    Device(device::Factor<'a>),
}

/// The rows of a front's matrix: `own` of its pivots, and `all` with those of its later blocks.
struct Layout<'a> {
    front: &'a Front,
    sizes: &'a [usize],
    /// Where each of its blocks starts.
    places: HashMap<usize, usize>,
    own: usize,
    all: usize,
}

impl Layout<'_> {
    /// Blocks that follow each other both here and among `blocks` make one run: its start here, there,
    /// and its length. No run spans the end of the pivots.
    fn runs(&self, blocks: &[usize]) -> Vec<[usize; 3]> {
        let (mut runs, mut from) = (Vec::<[usize; 3]>::new(), 0);
        for &block in blocks {
            let (to, size) = (self.places[&block], self.sizes[block]);
            match runs.last_mut() {
                Some(last) if last[0] + last[2] == to && to != self.own => last[2] += size,
                _ => runs.push([to, from, size]),
            }
            from += size;
        }
        runs
    }

    /// What the diagonals of J add to that of the pivots.
    fn diagonal(&self, sparse: &Sparse) -> impl Iterator<Item = f64> {
        self.front.own().iter().flat_map(|&block| sparse.diagonals[block]).map(|it| it * it)
    }
}

impl<'a> Fronts<'a> {
    /// The order of elimination. Nothing large is allocated until [`Fronts::factor`].
    pub fn plan(sparse: &Sparse, dissection: &Dissection, algebra: &'a Algebra) -> Self {
        let sizes = sparse.diagonals.iter().map(|diagonal| diagonal.len());
        let graph =
            Graph::new(sizes.clone().collect(), sparse.links.iter().map(|link| link.blocks));
        let fronts = graph.cheapest_fronts(dissection);
        let mut later = vec![None; fronts.len()];
        for (ix, front) in fronts.iter().enumerate() {
            front.earlier.iter().for_each(|&earlier| later[earlier] = Some(ix));
        }
        let factor = Factor::Host(Vec::new());
        Self { algebra, graph, fronts, later, factor, starts: starts(sizes) }
    }

    fn layout(&self, ix: usize) -> Layout<'_> {
        let (front, sizes) = (&self.fronts[ix], &self.graph.sizes);
        let starts = starts(front.blocks.iter().map(|&block| sizes[block]));
        let (own, all) = (starts[front.pivots], starts[front.blocks.len()]);
        Layout {
            front,
            sizes,
            places: front.blocks.iter().copied().zip(starts).collect(),
            own,
            all,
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
            front.own().iter().for_each(|&block| homes[block] = ix);
        }
        for (ix, link) in sparse.links.iter().enumerate() {
            links[link.blocks.iter().map(|&block| homes[block]).min().unwrap_or(0)].push(ix);
        }
        links
    }

    /// Factors J'J. Its diagonal is raised against rounding, so the factor is only a preconditioner.
    pub fn factor(&mut self, sparse: &Sparse) -> Result<()> {
        let entries = sparse.links.iter().map(|it| (it.matrix.nrows() * it.matrix.ncols()) as f64);
        let work = Work { operations: self.cost().operations, entries: entries.sum() };
        let attempt = |device| device::Factor::new(device, self, sparse);
        self.factor = match self.algebra.on_device("fronts", work, attempt)? {
            Some(factor) => Factor::Device(factor),
            None => Factor::Host(self.algebra.on_host("fronts", || self.lowers(sparse))?),
        };
        Ok(())
    }

    /// Multiplies by the inverse of the factor L.
    pub fn forward(&self, columns: MatMut<f64>) -> Result<()> {
        self.substitute(Direction::Forward, columns)
    }

    /// Multiplies by the inverse of L'.
    pub fn backward(&self, columns: MatMut<f64>) -> Result<()> {
        self.substitute(Direction::Backward, columns)
    }

    fn substitute(&self, direction: Direction, columns: MatMut<f64>) -> Result<()> {
        let place =
            if matches!(self.factor, Factor::Host(_)) { Place::Host } else { Place::Device };
        self.algebra.gpu.phases.time("substitutions", place, || {
            match (&self.factor, direction) {
                (Factor::Host(lowers), Direction::Forward) => self.forward_on_host(lowers, columns),
                (Factor::Host(lowers), Direction::Backward) => {
                    self.backward_on_host(lowers, columns)
                }
                (Factor::Device(factor), _) => factor.substitute(self, direction, columns)?,
            }
            Ok(())
        })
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
