//! Chains of straight pieces, open or closed: polylines, and curves followed so finely that the
//! difference is below rounding.

use glam::DVec2;

use super::{Bounds, Polygon, Region, Shape, distance_to_edge};
use crate::limits;

/// How far a curve may stray from its pieces, as a share of its size.
const CURVE_TOLERANCE: f64 = 2e-8;
/// How far, in radians, its normal may stray from one interpolated along a piece.
const NORMAL_TOLERANCE: f64 = 5e-7;
/// A curve starts as this many pieces, and each is halved until it is flat.
const FIRST_PIECES: usize = 1024;
/// Halving stops here, which is where a curve has a corner or a gap.
const MOST_HALVINGS: u32 = 30;
/// The gap that a closed track may leave between its ends, as a share of its size.
const GAP: f64 = 1e-4;

#[derive(Clone, Debug)]
pub struct Track {
    pub vertices: Vec<DVec2>,
    /// For a curve, its exact unit tangent and its parameter at each vertex; otherwise empty.
    pub(super) tangents: Vec<DVec2>,
    pub(super) parameters: Vec<f64>,
}

/// A point of a curve that is being followed.
struct Knot {
    parameter: f64,
    point: DVec2,
    tangent: DVec2,
    /// How often the piece that ends here has been halved.
    halvings: u32,
}

impl Track {
    pub fn through(mut vertices: Vec<DVec2>) -> Self {
        vertices.dedup();
        Self { vertices, tangents: Vec::new(), parameters: Vec::new() }
    }

    /// Follows a curve, which gives its point and its velocity for a parameter, from the first
    /// value of that to the last. `None` means more than [`limits::CURVE_PIECES`] pieces.
    pub fn along<E>(
        [first, last]: [f64; 2],
        curve: impl Fn(f64) -> Result<(DVec2, DVec2), E>,
    ) -> Result<Option<Self>, E> {
        let knot = |parameter: f64, halvings: u32| {
            let (point, velocity) = curve(parameter)?;
            let tangent = ((last - first) * velocity).normalize_or_zero();
            Ok(Knot { parameter, point, tangent, halvings })
        };
        let mut ahead = (0..=FIRST_PIECES)
            .rev()
            .map(|ix| knot(first + (last - first) * (ix as f64 / FIRST_PIECES as f64), 0))
            .collect::<Result<Vec<_>, E>>()?;
        let size = Bounds::around_plane(ahead.iter().map(|knot| knot.point)).size();

        let mut track = Self::through(Vec::new());
        while let Some(here) = ahead.pop() {
            if track.vertices.len() > limits::CURVE_PIECES {
                return Ok(None);
            }
            while let Some(next) = ahead.last_mut().filter(|next| next.halvings < MOST_HALVINGS) {
                let middle = knot(here.parameter.midpoint(next.parameter), next.halvings + 1)?;
                let turn = middle.tangent.perp_dot(here.tangent.midpoint(next.tangent));
                let strays = distance_to_edge(middle.point, (here.point, next.point));
                if turn.abs() <= NORMAL_TOLERANCE && strays <= CURVE_TOLERANCE * size {
                    break;
                }
                next.halvings += 1;
                ahead.push(middle);
            }
            if track.vertices.last() != Some(&here.point) {
                track.vertices.push(here.point);
                track.tangents.push(here.tangent);
                track.parameters.push(here.parameter);
            }
        }
        Ok(Some(track))
    }

    pub fn ends(&self) -> [DVec2; 2] {
        [self.vertices[0], self.vertices[self.vertices.len() - 1]]
    }

    /// The polygon that it bounds, if it ends where it starts.
    pub fn closed(&self) -> Option<Polygon> {
        let [start, end] = self.ends();
        let size = Bounds::around_plane(self.vertices.iter().copied()).size();
        (start.distance(end) <= GAP * size).then(|| {
            let mut track = self.clone();
            track.vertices[self.vertices.len() - 1] = start;
            Polygon::closed(track)
        })
    }

    /// All that lies to its left, if the track runs right across the domain.
    pub fn left_in(&self, domain: &Region) -> Option<Shape> {
        let corners = [domain.bounds.min, domain.bounds.max].map(|corner| corner.truncate());
        let bounds = Bounds::around_plane(self.vertices.iter().copied().chain(corners));
        let (center, radius) = (bounds.center().truncate(), 4.0 * bounds.size());
        let count = self.vertices.len();
        let [start, end] = [(0, 1), (count - 1, count - 2)].map(|(end, before)| {
            let (end, before) = (self.vertices[end], self.vertices[before]);
            way_out(domain, end, (end - before).normalize())
                .map(|direction| end + radius * direction)
        });
        let (start, end) = (start? - center, end? - center);
        // Anticlockwise round the outside, from the end back to the start.
        let turn = end.angle_to(start).rem_euclid(std::f64::consts::TAU);
        let arc = (0..8).map(|ix| DVec2::from_angle(turn * f64::from(ix) / 8.0).rotate(end));
        let added: Vec<DVec2> =
            arc.chain([start]).map(|offset| center + offset).chain([self.vertices[0]]).collect();
        let mut track = self.clone();
        if let Some(&last) = self.parameters.last() {
            track.tangents.resize(count + added.len(), DVec2::ZERO);
            track.parameters.resize(count + added.len(), last);
        }
        track.vertices.extend(added);
        Some(Shape::Polygon(Polygon::closed(track)))
    }
}

/// A direction in which a line from `point` never meets the domain, as near to `ahead` as any.
fn way_out(domain: &Region, point: DVec2, ahead: DVec2) -> Option<DVec2> {
    const STEPS: u32 = 2048;
    let (size, rounding) = (domain.bounds.size(), domain.bounds.rounding());
    let reach = 2.0 * size + point.distance(domain.bounds.center().truncate());
    let is_free = |direction: &DVec2| {
        (0..STEPS)
            .map(|ix| 8.0 * rounding + reach * f64::from(ix) / f64::from(STEPS))
            .all(|distance| !domain.covers((point + distance * *direction).extend(0.0)))
    };
    let turns = (0..12).flat_map(|ix| [1.0, -1.0].map(|sign| sign * 0.25 * f64::from(ix)));
    turns.map(|turn| DVec2::from_angle(turn).rotate(ahead)).find(is_free)
}
