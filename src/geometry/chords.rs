//! Where a straight segment runs inside a shape.

use glam::DVec3;

use super::Shape;

/// The points `from` + t (`to` - `from`), for t from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub from: DVec3,
    pub to: DVec3,
}

impl Segment {
    pub fn at(self, t: f64) -> DVec3 {
        self.from + t * self.step()
    }

    pub fn step(self) -> DVec3 {
        self.to - self.from
    }
}

/// The two t at which `start` + t `step` has length 1, if there are any.
pub(super) fn unit_crossings(start: DVec3, step: DVec3) -> Option<[f64; 2]> {
    let nearest = -start.dot(step) / step.length_squared();
    let half = ((1.0 - (start + nearest * step).length_squared()) / step.length_squared()).sqrt();
    half.is_finite().then_some([nearest - half, nearest + half])
}

impl Shape {
    /// The ranges of t in which the segment is inside, rising. A gap of less than `rounding`, as
    /// between two boxes that share a face, counts as inside.
    pub fn chords(&self, segment: Segment, rounding: f64) -> Vec<[f64; 2]> {
        let mut cuts = vec![0.0, 1.0];
        self.add_crossings(segment, &mut cuts);
        cuts.retain(|t| (0.0..=1.0).contains(t));
        cuts.sort_by(f64::total_cmp);
        let least = rounding / segment.step().length();
        let mut chords: Vec<[f64; 2]> = Vec::new();
        for &[from, to] in cuts.array_windows() {
            if to > from && self.contains(segment.at(from.midpoint(to))) {
                match chords.last_mut() {
                    Some(last) if from - last[1] <= least => last[1] = to,
                    _ => chords.push([from, to]),
                }
            }
        }
        chords
    }

    /// The share of the segment that runs inside before it first leaves. It may start up to
    /// `rounding` outside.
    pub fn reach(&self, segment: Segment, rounding: f64) -> f64 {
        let least = rounding / segment.step().length();
        self.chords(segment, rounding)
            .first()
            .filter(|first| first[0] <= least)
            .map_or(0.0, |first| first[1])
    }

    /// Adds each t at which the segment's line may cross the outline of a primitive.
    pub(super) fn add_crossings(&self, segment: Segment, cuts: &mut Vec<f64>) {
        match self {
            Shape::Ellipse(ellipse) => {
                cuts.extend(ellipse.crossings(segment).into_iter().flatten())
            }
            Shape::Polygon(polygon) => cuts.extend(polygon.crossings(segment)),
            Shape::Solid(solid) => cuts.extend(solid.crossings(segment).into_iter().flatten()),
            _ => self.operands().iter().for_each(|operand| operand.add_crossings(segment, cuts)),
        }
    }
}
