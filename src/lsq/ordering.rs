//! The order in which linked blocks are eliminated, and the fronts that follow from it.
//!
//! Nested dissection (George, 1973) is best on even cells. Where cells are graded towards a point,
//! each cut runs through all their sizes, and the minimum degree (Amestoy, Davis and Duff, 1996) is
//! many times cheaper. Both are planned, and the cheaper is taken.

use std::ops::Range;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

/// A front absorbs an earlier one while at most this share of its entries are zeros.
const PADDING: f64 = 0.12;

/// A run of blocks, and the two into which few links part it.
pub struct Dissection {
    pub blocks: Range<usize>,
    pub halves: Option<Box<[Dissection; 2]>>,
}

/// Blocks that are eliminated together.
#[derive(Default)]
pub struct Front {
    /// Those, and then the later blocks that they touch, in the order of elimination.
    pub blocks: Vec<usize>,
    pub pivots: usize,
    /// The fronts whose updates it takes.
    pub earlier: Vec<usize>,
}

impl Front {
    pub fn own(&self) -> &[usize] {
        &self.blocks[..self.pivots]
    }

    pub fn border(&self) -> &[usize] {
        &self.blocks[self.pivots..]
    }
}

/// What a factor costs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub operations: f64,
    pub bytes: f64,
}

pub struct Graph {
    pub sizes: Vec<usize>,
    /// For each block, rising.
    neighbours: Vec<Vec<usize>>,
}

impl Graph {
    pub fn new<'a>(sizes: Vec<usize>, links: impl Iterator<Item = &'a [usize]>) -> Self {
        let mut neighbours = vec![Vec::new(); sizes.len()];
        for blocks in links {
            for &block in blocks {
                neighbours[block].extend(blocks.iter().filter(|&&other| other != block));
            }
        }
        for list in &mut neighbours {
            list.sort_unstable();
            list.dedup();
        }
        Self { sizes, neighbours }
    }

    /// Each front comes after its earlier ones.
    pub fn cheapest_fronts(&self, dissection: &Dissection) -> Vec<Front> {
        let dissected = || {
            let mut order = Vec::new();
            self.dissect(dissection, &mut vec![false; self.sizes.len()], &mut order);
            self.fronts(&order)
        };
        let (first, second) = rayon::join(dissected, || self.fronts(&self.minimum_degree()));
        if self.cost(&first).operations <= self.cost(&second).operations { first } else { second }
    }

    pub fn size(&self, blocks: &[usize]) -> usize {
        blocks.iter().map(|&block| self.sizes[block]).sum()
    }

    pub fn cost(&self, fronts: &[Front]) -> Cost {
        let (mut cost, mut largest) = (Cost::default(), 0f64);
        for front in fronts {
            let [own, all] = [front.own(), &front.blocks].map(|it| self.size(it) as f64);
            cost.operations += (all.powi(3) - (all - own).powi(3)) / 3.0;
            cost.bytes += 8.0 * own * all;
            largest = largest.max(all - own);
        }
        // A few updates are held at a time.
        Cost { bytes: cost.bytes + 3.0 * 8.0 * largest * largest, ..cost }
    }

    fn minimum_degree(&self) -> Vec<usize> {
        let (count, rows, mut starts) = (self.sizes.len(), self.neighbours.concat(), vec![0]);
        self.neighbours.iter().for_each(|list| starts.push(starts[starts.len() - 1] + list.len()));
        let pattern = SymbolicSparseColMatRef::new_checked(count, count, &starts, None, &rows);
        let [mut order, mut ranks] = [(); 2].map(|()| vec![0; count]);
        let scratch = &mut MemBuffer::new(amd::order_scratch::<usize>(count, rows.len()));
        amd::order(&mut order, &mut ranks, pattern, Default::default(), MemStack::new(scratch))
            .expect("the indices are as wide as the memory");
        order
    }

    /// Each half, and then blocks that take one end of each link between them. Of a link's two ends
    /// that is the one with more such links, so a large block stands for its many small neighbours.
    fn dissect(&self, dissection: &Dissection, taken: &mut [bool], order: &mut Vec<usize>) {
        let Some([lower, upper]) = dissection.halves.as_deref() else {
            return order.extend(dissection.blocks.clone().filter(|&block| !taken[block]));
        };
        let across = |block: usize, taken: &[bool]| -> Vec<usize> {
            let other = if lower.blocks.contains(&block) { upper } else { lower };
            let all = self.neighbours[block].iter().copied();
            all.filter(|&it| other.blocks.contains(&it) && !taken[it] && !taken[block]).collect()
        };
        let mut separator = Vec::new();
        for block in lower.blocks.clone() {
            let others = across(block, taken);
            let is_larger = |&other: &usize| across(other, taken).len() > others.len();
            separator.extend(if others.iter().all(is_larger) { others } else { vec![block] });
        }
        separator.retain(|&block| !std::mem::replace(&mut taken[block], true));
        self.dissect(lower, taken, order);
        self.dissect(upper, taken, order);
        order.extend(separator);
    }

    /// Symbolic elimination with relaxed supernodes (Ashcraft and Grimes, 1989).
    fn fronts(&self, order: &[usize]) -> Vec<Front> {
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        // By rank: the fronts that wait for each block, and each front's entries that are no padding.
        let (mut waiting, mut entries) =
            (vec![Vec::<usize>::new(); order.len()], vec![0; order.len()]);
        let mut fronts: Vec<Front> = Vec::new();
        for (rank, &block) in order.iter().enumerate() {
            let earlier = std::mem::take(&mut waiting[rank]);
            let mut blocks: Vec<usize> =
                self.neighbours[block].iter().copied().filter(|&it| ranks[it] > rank).collect();
            blocks.extend(earlier.iter().flat_map(|&it| fronts[it].border()).chain([&block]));
            blocks.sort_unstable_by_key(|&it| ranks[it]);
            blocks.dedup();
            blocks.get(1).into_iter().for_each(|&next| waiting[ranks[next]].push(rank));
            let (own, all) = (self.sizes[block], self.size(&blocks));
            let mut front = Front { blocks, pivots: 1, earlier };
            entries[rank] = own * (2 * all - own);
            let border = |&ix: &usize| self.size(fronts[front.earlier[ix]].border());
            if let Some(ix) = (0..front.earlier.len()).max_by_key(border) {
                let widest = front.earlier[ix];
                let added = self.size(fronts[widest].own());
                let (needed, padded) =
                    (entries[rank] + entries[widest], (own + added) * (2 * all + added - own));
                if needed as f64 >= (1.0 - PADDING) * padded as f64 {
                    let Front { blocks, pivots, earlier } = std::mem::take(&mut fronts[widest]);
                    front.blocks.splice(0..0, blocks[..pivots].iter().copied());
                    front.earlier.splice(ix..=ix, earlier);
                    (front.pivots, entries[rank]) = (pivots + 1, needed);
                }
            }
            fronts.push(front);
        }
        let kept: Vec<usize> = (0..fronts.len()).filter(|&ix| fronts[ix].pivots > 0).collect();
        fronts.retain(|front| front.pivots > 0);
        let renumber = |ix: &mut usize| *ix = kept.partition_point(|it| it < ix);
        fronts.iter_mut().flat_map(|front| &mut front.earlier).for_each(renumber);
        fronts
    }
}
