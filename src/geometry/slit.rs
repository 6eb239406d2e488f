//! The two banks of a slit that runs right through a box in the plane.

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};

use super::{Bounds, Segment, Shape};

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
