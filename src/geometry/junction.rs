//! Makes the outlines that end at one point meet there exactly. They were cut by looking a few
//! roundings to either side, so they end that far from it.

use glam::{DVec2, DVec3};
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::Outline;
use super::stretch::Stretch;
use crate::site::Site;

/// Ends this many roundings apart belong to one junction.
pub const JUNCTION: f64 = 24.0;
/// The sine of the least angle at which two lines show where they cross.
const LEAST_SINE: f64 = 0.02;

impl Outline {
    pub fn join<'a>(outlines: impl Iterator<Item = &'a mut Outline>, rounding: f64) {
        let stretches = outlines.flat_map(|outline| &mut outline.stretches);
        let long = stretches.filter(|it| !it.is_closed() && it.reach() > 2.0 * JUNCTION * rounding);
        let mut stretches: Vec<&mut Stretch> = long.collect();
        let ends: Vec<Site> = stretches.iter().flat_map(|stretch| stretch.corners()).collect();
        let places =
            ends.iter().enumerate().map(|(ix, end)| GeomWithData::new(end.point.to_array(), ix));
        let tree = RTree::bulk_load(places.collect());
        for (ix, end) in ends.iter().enumerate() {
            let near =
                tree.locate_within_distance(end.point.to_array(), (JUNCTION * rounding).powi(2));
            let fan: Vec<Site> = near.map(|it| ends[it.data]).collect();
            let is_on =
                |apex: DVec3, it: &Site| (apex - it.point).dot(it.normal).abs() < rounding / 2.0;
            let is_apex = |&apex: &DVec3| {
                apex.distance(end.point) < JUNCTION * rounding
                    && fan.iter().all(|it| is_on(apex, it))
            };
            if let Some(apex) = crossing(*end, &fan).filter(is_apex) {
                stretches[ix / 2].move_end(ix % 2, apex);
            }
        }
    }
}

/// Where the tangent at an end meets that of the other which is most nearly across it.
fn crossing(end: Site, others: &[Site]) -> Option<DVec3> {
    let tangent = DVec2::perp(end.normal.truncate()).extend(0.0);
    let sine = |other: &Site| tangent.dot(other.normal);
    let other = others.iter().max_by(|a, b| sine(a).abs().total_cmp(&sine(b).abs()))?;
    let along = (other.point - end.point).dot(other.normal) / sine(other);
    (sine(other).abs() > LEAST_SINE).then_some(end.point + along * tangent)
}
