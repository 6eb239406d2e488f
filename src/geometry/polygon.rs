//! Polygons, and closed curves as polygons so fine that the difference is below rounding.

use std::sync::Arc;

use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::{Bounds, Overlap, Segment, Track};
use crate::site::Site;

/// The points that a closed chain of edges winds around an odd number of times.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Vec<DVec2>", into = "Vec<DVec2>")]
pub struct Polygon(Arc<Chain>);

#[derive(Debug)]
struct Chain {
    /// Ends with the first vertex again.
    vertices: Vec<DVec2>,
    /// For a curve, its exact unit tangent at each vertex; otherwise empty.
    tangents: Vec<DVec2>,
    /// For a curve, its parameter at each vertex.
    parameters: Vec<f64>,
    /// The length of the chain up to each vertex.
    lengths: Vec<f64>,
    bounds: Bounds,
    /// The edges that reach into each of some horizontal bands of equal height.
    bands: Vec<Vec<u32>>,
}

impl From<Vec<DVec2>> for Polygon {
    fn from(mut vertices: Vec<DVec2>) -> Self {
        vertices.extend(vertices.first().copied());
        Self::closed(Track::through(vertices))
    }
}

impl From<Polygon> for Vec<DVec2> {
    fn from(polygon: Polygon) -> Self {
        polygon.edges().map(|(start, _)| start).collect()
    }
}

impl Polygon {
    pub fn rectangle(min: DVec2, max: DVec2) -> Self {
        vec![min, DVec2::new(max.x, min.y), max, DVec2::new(min.x, max.y)].into()
    }

    /// Closes a track. It gives its tangents and parameters to the sites of the outline.
    pub(super) fn closed(Track { vertices, tangents, parameters }: Track) -> Self {
        let bounds = Bounds::around_plane(vertices.iter().copied());
        let mut lengths = vec![0.0];
        let mut climb = 0.0;
        for (ix, edge) in vertices.windows(2).enumerate() {
            lengths.push(lengths[ix] + edge[0].distance(edge[1]));
            climb += (edge[1].y - edge[0].y).abs();
        }
        // With this many bands an edge lies in three of them on average, however it zigzags.
        let count = (2.0 * vertices.len() as f64 * bounds.extent().y / climb) as usize;
        let bands = vec![Vec::new(); count.clamp(1, vertices.len() + 1)];
        let mut chain = Chain { vertices, tangents, parameters, lengths, bounds, bands };
        for ix in 1..chain.vertices.len() {
            let (a, b) = (chain.vertices[ix - 1].y, chain.vertices[ix].y);
            for band in chain.band(a.min(b))..=chain.band(a.max(b)) {
                chain.bands[band].push(ix as u32 - 1);
            }
        }
        Self(Arc::new(chain))
    }

    /// A point at which two edges cross, if any do. Edges that only touch do not count.
    pub fn crossing(&self) -> Option<DVec2> {
        let rounding = self.0.bounds.rounding();
        let cross = |(a, b): (DVec2, DVec2), (c, d): (DVec2, DVec2)| {
            // The distances of two points from a line, if they lie on its two sides.
            let apart = |from: DVec2, to: DVec2, points: [DVec2; 2]| {
                let [first, second] = points.map(|point| (to - from).perp_dot(point - from));
                (first * second < 0.0
                    && first.abs().min(second.abs()) > rounding * from.distance(to))
                .then_some((first, second))
            };
            let (first, second) = apart(a, b, [c, d])?;
            apart(c, d, [a, b]).map(|_| c.lerp(d, first / (first - second)))
        };
        self.0.bands.iter().find_map(|band| {
            (0..band.len()).find_map(|ix| {
                band[..ix]
                    .iter()
                    .find_map(|&other| cross(self.0.edge(band[ix]), self.0.edge(other)))
            })
        })
    }

    pub(super) fn is_curve(&self) -> bool {
        !self.0.tangents.is_empty()
    }

    pub fn bounds(&self) -> Bounds {
        self.0.bounds
    }

    pub(super) fn length(&self) -> f64 {
        self.0.lengths[self.0.lengths.len() - 1]
    }

    pub(super) fn edges(&self) -> impl Iterator<Item = (DVec2, DVec2)> {
        self.0.vertices.windows(2).map(|edge| (edge[0], edge[1]))
    }

    /// Counts the edges that cross the ray to the right. An edge owns its lower end only, so a
    /// ray that is level with a vertex is counted right.
    pub(super) fn contains(&self, point: DVec2) -> bool {
        let crosses = |&(a, b): &(DVec2, DVec2)| {
            (a.y > point.y) != (b.y > point.y) && ((b - a).perp_dot(point - a) > 0.0) == (b.y > a.y)
        };
        self.0.bounds.reaches(point.extend(0.0), 0.0)
            && self.0.edges_near(point.y, 0.0).filter(crosses).count() % 2 == 1
    }

    pub(super) fn borders(&self, point: DVec2, rounding: f64) -> bool {
        self.0.bounds.reaches(point.extend(0.0), rounding)
            && self
                .0
                .edges_near(point.y, rounding)
                .any(|edge| distance_to_edge(point, edge) <= rounding)
    }

    /// Each t at which the segment crosses an edge; an edge may come more than once.
    pub(super) fn crossings(&self, segment: Segment) -> impl Iterator<Item = f64> {
        let (from, step) = (segment.from.truncate(), segment.step().truncate());
        let crossing = move |(a, b): (DVec2, DVec2)| {
            let sides = [a, b].map(|end| step.perp_dot(end - from));
            (sides[0] * sides[1] <= 0.0).then(|| (a - from).perp_dot(b - a) / step.perp_dot(b - a))
        };
        self.0.edges_in(Bounds::around([segment.from, segment.to])).filter_map(crossing)
    }

    pub(super) fn overlap(&self, bounds: Bounds) -> Overlap {
        let passes = |(a, b): (DVec2, DVec2)| {
            let range = bounds.clip(Segment { from: a.extend(0.0), to: b.extend(0.0) });
            range.is_some_and(|[enter, leave]| enter <= 1.0 && leave >= 0.0)
        };
        if self.0.edges_in(bounds).any(passes) {
            Overlap::Partly
        } else if self.contains(bounds.center().truncate()) {
            Overlap::Inside
        } else {
            Overlap::Outside
        }
    }

    /// The curve after this share of its length.
    pub(super) fn at(&self, share: f64) -> Site {
        let Chain { vertices, tangents, parameters, lengths, .. } = &*self.0;
        let length = share * self.length();
        let end = lengths.partition_point(|&reached| reached < length).clamp(1, vertices.len() - 1);
        let along = (length - lengths[end - 1]) / (lengths[end] - lengths[end - 1]);
        let chord = (vertices[end] - vertices[end - 1]).normalize_or_zero();
        // At a corner or a cusp the tangent says nothing of this piece, and the chord does.
        let smooth = |tangent: DVec2| if tangent.dot(chord) > 0.9999 { tangent } else { chord };
        let tangent = smooth(tangents[end - 1]).lerp(smooth(tangents[end]), along);
        let point = vertices[end - 1].lerp(vertices[end], along);
        Site {
            parameter: parameters[end - 1] + along * (parameters[end] - parameters[end - 1]),
            ..Site::plane(point, -tangent.perp().normalize_or_zero())
        }
    }
}

impl Chain {
    fn band(&self, y: f64) -> usize {
        let share = (y - self.bounds.min.y) / self.bounds.extent().y;
        ((share * self.bands.len() as f64) as usize).min(self.bands.len() - 1)
    }

    fn edges_near(&self, y: f64, margin: f64) -> impl Iterator<Item = (DVec2, DVec2)> {
        let bands = &self.bands[self.band(y - margin)..=self.band(y + margin)];
        bands.iter().flatten().map(|&ix| self.edge(ix))
    }

    /// All edges that reach into the box, and some others.
    fn edges_in(&self, bounds: Bounds) -> impl Iterator<Item = (DVec2, DVec2)> {
        let near = || self.edges_near(bounds.center().y, bounds.extent().y / 2.0);
        self.bounds.meets(bounds, 0.0).then(near).into_iter().flatten()
    }

    fn edge(&self, ix: u32) -> (DVec2, DVec2) {
        (self.vertices[ix as usize], self.vertices[ix as usize + 1])
    }
}

pub fn distance_to_edge(point: DVec2, (a, b): (DVec2, DVec2)) -> f64 {
    let along = if a == b { 0.0 } else { (point - a).dot(b - a) / a.distance_squared(b) };
    point.distance(a.lerp(b, along.clamp(0.0, 1.0)))
}
