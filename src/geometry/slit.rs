//! Slits in the plane: a polygon's that have no width, and the two banks of one that runs through a box.

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};

use super::{Bounds, Polygon, Segment, Shape, Sides};

/// Lines along each axis that look for gaps.
const LINES: usize = 8;

/// The points p with `normal` . p <= `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HalfSpace {
    pub normal: DVec3,
    pub offset: f64,
}

impl HalfSpace {
    /// How far a point lies beyond it.
    pub fn excess(self, point: DVec3) -> f64 {
        self.normal.dot(point) - self.offset
    }

    pub fn opposite(self) -> Self {
        Self { normal: -self.normal, offset: -self.offset }
    }

    /// Its border, from well before a box to well after it.
    fn border(self, bounds: Bounds) -> Segment {
        let middle = bounds.center() - self.excess(bounds.center()) * self.normal;
        let along = 2.0 * bounds.size() * self.normal.truncate().perp().extend(0.0);
        Segment { from: middle - along, to: middle + along }
    }

    /// A shape that is the same within a box that its border crosses.
    pub fn shape(self, bounds: Bounds) -> Shape {
        let (Segment { from, to }, depth) =
            (self.border(bounds), 4.0 * bounds.size() * self.normal);
        let corners: Vec<DVec2> = [from, to, to - depth, from - depth].map(DVec3::truncate).into();
        Shape::Polygon(corners.into())
    }
}

impl Shape {
    /// A half plane that holds some but not all of what the shape has in a box, and whose border
    /// runs in the shape for no more than `slack` at a time. That proves the two parts apart.
    pub fn bank(&self, bounds: Bounds, slack: f64) -> Option<HalfSpace> {
        (0..2).find_map(|axis| {
            let gap = |line: Segment| match self.chords(line, slack / 8.0)[..] {
                [first, second, ..] => Some(line.at(first[1].midpoint(second[0]))),
                _ => None,
            };
            let gaps: Vec<DVec3> =
                bounds.lines(axis, LINES.into()).filter_map(|it| gap(it.0)).collect();
            let (&first, &last) = gaps.first().zip(gaps.last())?;
            let normal = (last - first).truncate().perp().try_normalize()?.extend(0.0);
            let bank = HalfSpace { normal, offset: normal.dot(first) };
            let [enter, leave] =
                bounds.clip(bank.border(bounds))?.map(|t| bank.border(bounds).at(t));
            let is_short = |[from, to]: &[f64; 2]| (to - from) * enter.distance(leave) <= slack;
            let chords = self.chords(Segment { from: enter, to: leave }, 0.0);
            chords.iter().all(is_short).then_some(bank)
        })
    }
}

impl Polygon {
    /// Where the outline runs inwards and comes back the same way, its two banks move a few roundings
    /// apart. With no gap between them they would be no outline.
    pub fn with_open_slits(mut vertices: Vec<DVec2>) -> Self {
        let (closed, first) = (Polygon::from(vertices.clone()), vertices[0]);
        let rounding = closed.bounds().rounding();
        vertices.dedup_by(|a, b| a.distance(*b) <= rounding);
        vertices.pop_if(|last| last.distance(first) <= rounding);
        let count = vertices.len();
        let at = |ix: usize| vertices[ix % count];
        // For the edge from each vertex: the normal to its left, and how far it moves that way.
        let normals: Vec<DVec2> =
            (0..count).map(|ix| (at(ix + 1) - at(ix)).perp().normalize()).collect();
        let inwards = (0..count)
            .map(|ix| (at(ix) - at(0)).perp_dot(at(ix + 1) - at(0)))
            .sum::<f64>()
            .signum();
        let mut shifts = vec![0.0; count];
        for tip in count..2 * count {
            let comes_back = |&step: &usize| {
                let [out, back] = [(tip - step - 1) % count, (tip + step) % count];
                let [start, end] = [at(out), at(back + 1)];
                let beside = |sign: f64| {
                    at(back).lerp(end, 1e-3) + sign * Sides::CLEAR * rounding * normals[back]
                };
                at(out + 1).distance(at(back)) <= rounding
                    && normals[out].dot(normals[back]) < 0.0
                    && (end - start)
                        .dot(normals[out])
                        .abs()
                        .min((end - start).dot(normals[back]).abs())
                        <= rounding
                    && [-1.0, 1.0].into_iter().all(|sign| closed.contains(beside(sign)))
            };
            for step in (0..count / 2).take_while(comes_back) {
                for edge in [tip - step - 1, tip + step] {
                    shifts[edge % count] = inwards * 0.6 * Sides::CLEAR * rounding;
                }
            }
        }
        let moved = |ix: usize| {
            let before = (ix + count - 1) % count;
            let ([a, b], [first, second]) =
                ([normals[before], normals[ix]], [shifts[before], shifts[ix]]);
            match a.perp_dot(b).abs() > 0.01 {
                true => at(ix) + (second * a.perp() - first * b.perp()) / a.perp_dot(b),
                false => at(ix) + (first * a).midpoint(second * b),
            }
        };
        if shifts.iter().all(|&shift| shift == 0.0) {
            closed
        } else {
            Vec::from_iter((0..count).map(moved)).into()
        }
    }
}
