//! Evenly spaced points over a box.

use glam::{DVec3, USizeVec3};

use crate::geometry::Bounds;

/// Its edges are included, and x changes fastest.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub bounds: Bounds,
    /// 1 along an axis on which the box has no extent, and otherwise at least 2.
    pub counts: USizeVec3,
}

impl Grid {
    /// `count` points along each axis on which the box has an extent.
    pub fn new(bounds: Bounds, count: usize) -> Self {
        let counts = bounds.extent().to_array().map(|extent| if extent > 0.0 { count } else { 1 });
        Self { bounds, counts: counts.into() }
    }

    pub fn count(self) -> usize {
        self.counts.to_array().into_iter().fold(1, usize::saturating_mul)
    }

    /// The steps along each axis, or 1 where there is none.
    pub(super) fn cells(self) -> USizeVec3 {
        (self.counts - 1).max(USizeVec3::ONE)
    }

    pub fn points(self) -> impl Iterator<Item = DVec3> + Clone {
        let USizeVec3 { x: columns, y: rows, .. } = self.counts;
        (0..self.count()).map(move |ix| {
            let node = USizeVec3::new(ix % columns, ix / columns % rows, ix / (columns * rows));
            self.bounds.at(node.as_dvec3() / self.cells().as_dvec3())
        })
    }
}
