//! The connected components of a shape.
//!
//! Anchors are placed just inside all of the outline. Two points are connected if the segment
//! between them stays inside, so a component is a set of anchors that see each other in turn, and
//! any other point belongs to an anchor that it sees. No gap, however thin, is ever bridged.

use std::sync::Arc;

use disjoint::DisjointSet;
use glam::DVec3;
use rayon::prelude::*;
use rstar::RTree;
use rstar::primitives::GeomWithData;
use serde::{Deserialize, Serialize};

use super::{Bounds, Region, Segment, Shape};
use crate::site::Site;

/// Anchors on a whole outline, besides the few that each piece of it gets.
const ANCHORS: usize = 768;
/// The nearest anchors that a point tries to see.
const NEIGHBOURS: usize = 8;

/// Tells which component of a shape a point is in. Model files hold this type as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Components {
    pub shape: Shape,
    /// Each with the number of its component.
    anchors: RTree<GeomWithData<[f64; 3], usize>>,
    rounding: f64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    shape: Shape,
    anchors: Vec<(DVec3, usize)>,
    rounding: f64,
}

impl From<Stored> for Components {
    fn from(Stored { shape, anchors, rounding }: Stored) -> Self {
        let anchor = |(point, number): (DVec3, usize)| GeomWithData::new(point.to_array(), number);
        Self {
            shape,
            anchors: RTree::bulk_load(anchors.into_iter().map(anchor).collect()),
            rounding,
        }
    }
}

impl From<Components> for Stored {
    fn from(Components { shape, anchors, rounding }: Components) -> Self {
        let anchors = anchors.iter().map(|anchor| ((*anchor.geom()).into(), anchor.data));
        Self { shape, anchors: anchors.collect(), rounding }
    }
}

impl Components {
    /// `None` if the region is connected.
    pub fn of(region: &Region) -> Option<Self> {
        let (shape, rounding) = (region.shape.clone(), region.bounds.rounding() / 4.0);
        if shape.operands().is_empty() {
            return None;
        }
        let pieces = region.outline.sites_by_piece(ANCHORS, region.bounds.size());
        let sites = pieces.concat();
        let points: Vec<DVec3> = sites.par_iter().map(|&site| anchor(region, site)).collect();
        let anchors = points.iter().copied().zip(0..).collect();
        let each_alone = Self::from(Stored { shape: shape.clone(), anchors, rounding });

        let mut sets = DisjointSet::with_len(points.len());
        join_along_outline(region, &pieces, &mut sets);
        for (ix, &point) in points.iter().enumerate() {
            each_alone.join(ix, point, &mut sets);
        }
        if sets.sets().len() > 1 {
            each_alone.join_through_necks(region.bounds, &points, &sites, &mut sets);
        }
        let sets = sets.sets();
        let members = sets.iter().enumerate().flat_map(|(number, set)| {
            set.iter().map(|&ix| points[ix]).map(move |point| (point, number))
        });
        (sets.len() > 1).then(|| Stored { shape, anchors: members.collect(), rounding }.into())
    }

    pub fn count(&self) -> usize {
        self.anchors.iter().map(|anchor| anchor.data.saturating_add(1)).max().unwrap_or(0)
    }

    /// The component that holds a point. One outside the shape gets that of the nearest anchor.
    pub fn at(&self, point: DVec3) -> usize {
        let near = || self.anchors.nearest_neighbor_iter(point.to_array());
        let tried = if self.shape.contains(point) { usize::MAX } else { NEIGHBOURS };
        let seen = near().take(tried).find(|anchor| self.sees(point, (*anchor.geom()).into()));
        seen.or_else(|| near().next()).map_or(0, |anchor| anchor.data)
    }

    /// Each component of the region that these were found in.
    pub fn regions(self: &Arc<Self>, whole: &Region) -> Option<Vec<Region>> {
        let number = |site: Site| self.at(site.point - self.rounding * site.normal);
        let mut outlines = whole.outline.partition(whole.bounds, (&[], &[]), number);
        let region = |number: usize| {
            Region::with_outline(Shape::Component(self.clone(), number), outlines.remove(&number)?)
        };
        (0..self.count()).map(region).collect()
    }

    fn sees(&self, from: DVec3, to: DVec3) -> bool {
        from == to || self.shape.reach(Segment { from, to }, self.rounding) == 1.0
    }

    /// Joins an anchor to those that are seen from a point of its component.
    fn join(&self, anchor: usize, point: DVec3, sets: &mut DisjointSet) {
        for other in self.anchors.nearest_neighbor_iter(point.to_array()).take(NEIGHBOURS) {
            if !sets.is_joined(anchor, other.data) && self.sees(point, (*other.geom()).into()) {
                sets.join(anchor, other.data);
            }
        }
    }

    /// Neighbours do not see across a wide space, nor out of a narrow channel. So each anchor
    /// also looks from the far end of some rays: across, along the axes, and along its own wall.
    fn join_through_necks(
        &self,
        bounds: Bounds,
        points: &[DVec3],
        sites: &[Site],
        sets: &mut DisjointSet,
    ) {
        let ends = |(ix, &from): (usize, &DVec3)| {
            let along = points[ix.checked_sub(1).unwrap_or(1)] - from;
            let lines = DVec3::AXES[..bounds.dims()].iter().copied().chain(along.try_normalize());
            let end = |direction: DVec3| {
                let ray = Segment { from, to: from + bounds.extent().length() * direction };
                ray.at(0.98 * self.shape.reach(ray, self.rounding))
            };
            lines.flat_map(|line| [line, -line]).chain([-sites[ix].normal]).map(end).collect()
        };
        let ends: Vec<Vec<DVec3>> = points.par_iter().enumerate().map(ends).collect();
        for (ix, ends) in ends.iter().enumerate() {
            ends.iter().for_each(|&end| self.join(ix, end, sets));
        }
        for Segment { from, to } in overlaps(&self.shape) {
            if self.shape.contains(from) && self.sees(from, to) {
                sets.join(self.at(from), self.at(to));
            }
        }
    }
}

/// The point behind a site, by a small share of the region's size or halfway across it.
fn anchor(region: &Region, site: Site) -> DVec3 {
    let inward =
        Segment { from: site.point, to: site.point - 0.02 * region.bounds.size() * site.normal };
    inward.at(region.shape.reach(inward, region.bounds.rounding() / 4.0) / 2.0)
}

/// In the plane, a stretch bounds one component, and so do two that alone meet at a point.
fn join_along_outline(region: &Region, pieces: &[Vec<Site>], sets: &mut DisjointSet) {
    let mut firsts = Vec::new();
    let mut first = 0;
    for piece in pieces.iter().filter(|_| region.bounds.dims() == 2) {
        (first..first + piece.len()).for_each(|ix| _ = sets.join(first, ix));
        firsts.push(first);
        first += piece.len();
    }
    for [a, b] in region.outline.corners(region.bounds.rounding()) {
        sets.join(firsts[a], firsts[b]);
    }
}

/// Two solids that barely overlap leave an opening with no wall of its own. These segments pass
/// through it: between the centres of both, directly and by way of the box that they share.
fn overlaps(shape: &Shape) -> Vec<Segment> {
    let solids = shape.primitives().into_iter().filter(|primitive| primitive.dims() == 3);
    let boxes: Vec<Bounds> = solids.map(Shape::rough_bounds).collect();
    let mut segments = Vec::new();
    for (ix, a) in boxes.iter().enumerate() {
        for b in boxes[..ix].iter().filter(|b| a.meets(**b, 0.0)) {
            let (a, b, shared) = (a.center(), b.center(), a.intersection(*b).center());
            segments
                .extend([[a, b], [a, shared], [b, shared]].map(|[from, to]| Segment { from, to }));
        }
    }
    segments
}
