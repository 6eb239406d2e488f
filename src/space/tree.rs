//! The k-d tree of cells, which finds the patch that holds a point.

use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::geometry::{Bounds, HalfSpace};

/// The nodes in pre-order, so that the lower half of a cut follows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub bounds: Bounds,
    pub nodes: Vec<Node>,
    /// One for each of u's patches.
    pub supports: Vec<Support>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Node {
    Cut {
        axis: usize,
        at: f64,
        upper: usize,
    },
    /// With the numbers of its patches.
    Cell(std::ops::Range<usize>),
}

/// Where a patch holds: on one side, within a box, and on one bank of each slit through its cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Support {
    pub side: usize,
    pub bounds: Bounds,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub banks: Vec<HalfSpace>,
}

impl Support {
    /// A lower bound on the distance to a point.
    pub fn distance(&self, point: DVec3) -> f64 {
        let beyond = self.banks.iter().map(|bank| bank.excess(point));
        beyond.fold(self.bounds.distance(point), f64::max)
    }
}

impl Tree {
    /// The nearest patch of a side, and the point brought within that patch's reach. A layer means
    /// nothing far beyond its support.
    pub fn place(&self, side: usize, point: DVec3) -> Option<(usize, DVec3)> {
        let patch = self.locate(side, point)?;
        let bounds = self.supports[patch].bounds;
        let margin = 0.02 * bounds.extent();
        Some((patch, Bounds { min: bounds.min - margin, max: bounds.max + margin }.nearest(point)))
    }

    fn locate(&self, side: usize, point: DVec3) -> Option<usize> {
        let (mut nearest, mut least) = (None, f64::INFINITY);
        let mut open = vec![(0, 0.0)];
        while let Some((ix, distance)) = open.pop() {
            match self.nodes[ix] {
                _ if distance >= least => {}
                Node::Cut { axis, at, upper } => {
                    let beyond = point[axis] - at;
                    let (near, far) = if beyond <= 0.0 { (ix + 1, upper) } else { (upper, ix + 1) };
                    open.extend([(far, beyond.abs().max(distance)), (near, distance)]);
                }
                Node::Cell(ref patches) => {
                    for patch in patches.clone().filter(|&it| self.supports[it].side == side) {
                        let distance = self.supports[patch].distance(point);
                        if distance < least {
                            (nearest, least) = (Some(patch), distance);
                        }
                    }
                }
            }
        }
        nearest
    }

    /// The box and the patches of each cell that has any.
    pub fn cells(&self) -> Vec<(Bounds, std::ops::Range<usize>)> {
        let (mut cells, mut open) = (Vec::new(), vec![(0, self.bounds)]);
        while let Some((ix, bounds)) = open.pop() {
            match &self.nodes[ix] {
                &Node::Cut { axis, at, upper } => {
                    let [below, above] = bounds.split(axis, at);
                    open.extend([(upper, above), (ix + 1, below)]);
                }
                Node::Cell(patches) if patches.is_empty() => {}
                Node::Cell(patches) => cells.push((bounds, patches.clone())),
            }
        }
        cells
    }

    /// Whether the nodes are a tree in pre-order, whose cells have all patches in turn.
    pub fn is_sound(&self, sides: usize) -> bool {
        let (mut open, mut next) = (vec![0], 0);
        let is_tree = self.nodes.iter().enumerate().all(|(ix, node)| {
            open.pop() == Some(ix)
                && match *node {
                    Node::Cut { axis, upper, .. } => {
                        open.extend([upper, ix + 1]);
                        axis < 3
                    }
                    Node::Cell(ref patches) => {
                        std::mem::replace(&mut next, patches.end) == patches.start
                            && patches.start <= next
                    }
                }
        });
        let is_sound = |Support { side, bounds, .. }: &Support| {
            *side < sides && bounds.min.cmple(bounds.max).all()
        };
        is_tree
            && open.is_empty()
            && next == self.supports.len()
            && self.supports.iter().all(is_sound)
    }
}
