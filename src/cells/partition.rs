//! The binary k-d tree of cells: how it is cut, and which cells touch.

use std::sync::Arc;

use glam::DVec3;

use super::cell::{Cell, Plane};
use crate::geometry::Bounds;
use crate::problem::Problem;

/// A plane may leave a sliver this many times as long as it is thick, unless it runs all along it.
const SLIVER: f64 = 8.0;

#[derive(Clone)]
pub enum Partition {
    Cell(Arc<Cell>),
    Cut { axis: usize, at: f64, halves: Box<[Partition; 2]> },
}

/// Two cells that share part of a face.
pub struct Contact<'a> {
    pub axis: usize,
    /// The numbers of the lower and the upper cell, with the cells.
    pub cells: [(usize, &'a Cell); 2],
}

impl Cell {
    /// The axis along which the cell is too long to be cut at a plane, if there is one.
    pub fn too_long_for(&self, plane: Plane) -> Option<usize> {
        let (extent, axis) = (self.bounds.extent(), plane.axis);
        let thickness =
            (plane.at() - self.bounds.min[axis]).min(self.bounds.max[axis] - plane.at());
        let mut own = plane.bounds.intersection(self.bounds).extent();
        own[axis] = 0.0;
        let is_long =
            |&other: &usize| extent[other] > SLIVER * thickness && 2.0 * own[other] < extent[other];
        (0..3).filter(is_long).max_by(|&a, &b| extent[a].total_cmp(&extent[b]))
    }

    /// Of the planes that it can be cut at, that which leaves the thickest halves.
    pub fn best_plane(&self, axis: Option<usize>) -> Option<Plane> {
        let thickness = |plane: &Plane| {
            (plane.at() - self.bounds.min[plane.axis]).min(self.bounds.max[plane.axis] - plane.at())
        };
        let along =
            self.planes.iter().copied().filter(|plane| axis.is_none_or(|it| it == plane.axis));
        let ready = along.filter(|&plane| self.too_long_for(plane).is_none());
        ready.max_by(|a, b| thickness(a).total_cmp(&thickness(b)))
    }

    /// Whether it is so much larger than a detail that its nodes may miss that.
    pub fn is_blind(&self) -> bool {
        self.details.iter().any(|detail| {
            let is_coarse = self.bounds.extent().cmpgt(SLIVER * detail.allowed(self.bounds));
            (0..3).any(|axis| is_coarse.test(axis) && self.can_halve(axis))
        })
    }

    pub fn can_halve(&self, axis: usize) -> bool {
        self.bounds.extent()[axis] >= self.smallest
    }

    fn cut_on(&self, axis: usize) -> Option<f64> {
        let middle = self.can_halve(axis).then(|| self.bounds.center()[axis]);
        self.best_plane(Some(axis)).map(Plane::at).or(middle)
    }
}

impl Partition {
    /// Cuts each cell along the axes that `wish` lists for it and its number, one after another.
    pub fn refined(
        &self,
        problem: &Problem,
        wish: &(impl Fn(usize, &Cell) -> Vec<usize> + Sync),
    ) -> Self {
        self.refined_from(0, problem, wish)
    }

    fn refined_from(
        &self,
        first: usize,
        problem: &Problem,
        wish: &(impl Fn(usize, &Cell) -> Vec<usize> + Sync),
    ) -> Self {
        match self {
            Self::Cell(cell) if cell.is_outside() => self.clone(),
            Self::Cell(cell) => Self::cut(cell.clone(), problem, &wish(first, cell)),
            Self::Cut { axis, at, halves } => {
                let (lower, upper) = rayon::join(
                    || halves[0].refined_from(first, problem, wish),
                    || halves[1].refined_from(first + halves[0].count(), problem, wish),
                );
                Self::Cut { axis: *axis, at: *at, halves: Box::new([lower, upper]) }
            }
        }
    }

    fn cut(cell: Arc<Cell>, problem: &Problem, axes: &[usize]) -> Self {
        let ([axis, later @ ..], false) = (axes, cell.is_outside()) else {
            return Self::Cell(cell);
        };
        let Some(at) = cell.cut_on(*axis) else { return Self::cut(cell, problem, later) };
        let halves =
            cell.halves(problem, *axis, at).map(|half| Self::cut(half.into(), problem, later));
        Self::Cut { axis: *axis, at, halves: Box::new(halves) }
    }

    pub fn nodes(&self) -> usize {
        match self {
            Self::Cell(_) => 1,
            Self::Cut { halves, .. } => 1 + halves[0].nodes() + halves[1].nodes(),
        }
    }

    /// Of the cells that hold any of the domain.
    pub fn count(&self) -> usize {
        match self {
            Self::Cell(cell) => usize::from(!cell.pieces.is_empty()),
            Self::Cut { halves, .. } => halves[0].count() + halves[1].count(),
        }
    }

    pub fn pieces(&self) -> usize {
        self.cells().iter().map(|cell| cell.pieces.len()).sum()
    }

    /// Those cells, from the lowest on. Their places here are their numbers.
    pub fn cells(&self) -> Vec<&Arc<Cell>> {
        let (mut cells, mut open) = (Vec::new(), vec![self]);
        while let Some(node) = open.pop() {
            match node {
                Self::Cell(cell) => cells.extend((!cell.pieces.is_empty()).then_some(cell)),
                Self::Cut { halves, .. } => open.extend(halves.iter().rev()),
            }
        }
        cells
    }

    pub fn bounds(&self) -> Bounds {
        match self {
            Self::Cell(cell) => cell.bounds,
            Self::Cut { halves, .. } => {
                Bounds { min: halves[0].bounds().min, max: halves[1].highest() }
            }
        }
    }

    fn highest(&self) -> DVec3 {
        match self {
            Self::Cell(cell) => cell.bounds.max,
            Self::Cut { halves, .. } => halves[1].highest(),
        }
    }

    pub fn contacts(&self) -> Vec<Contact<'_>> {
        let cells = self.cells();
        let boxes = cells.iter().enumerate().map(|(ix, cell)| {
            let Bounds { min, max } = cell.bounds;
            rstar::primitives::GeomWithData::new(
                rstar::primitives::Rectangle::from_corners(min.to_array(), max.to_array()),
                ix,
            )
        });
        let (tree, mut contacts) = (rstar::RTree::bulk_load(boxes.collect()), Vec::new());
        for (ix, &lower) in cells.iter().enumerate() {
            for axis in 0..lower.bounds.dims() {
                let face = lower.bounds.slice(axis, lower.bounds.max[axis]);
                let found = tree.locate_in_envelope_intersecting(rstar::AABB::from_corners(
                    face.min.to_array(),
                    face.max.to_array(),
                ));
                let mut uppers: Vec<usize> = found.map(|it| it.data).collect();
                uppers.retain(|&it| {
                    let shared = cells[it].bounds.intersection(face).extent().cmpgt(DVec3::ZERO);
                    cells[it].bounds.min[axis] == face.min[axis]
                        && shared == face.extent().cmpgt(DVec3::ZERO)
                });
                uppers.sort_unstable();
                let contact =
                    |it: usize| Contact { axis, cells: [(ix, &**lower), (it, &**cells[it])] };
                contacts.extend(uppers.into_iter().map(contact));
            }
        }
        contacts
    }
}
