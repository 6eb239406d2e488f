//! The small and the thin parts of a region, which need no search: its outline shows them.

use crate::geometry::{Bounds, Region, Segment, Spot};
use crate::seed::golden;
use crate::site::Site;

const MARKS: usize = 128;

/// A point on each of some chords across the region, wherever that is under `width` thick.
pub fn thin_parts(region: &Region, width: f64) -> Vec<Spot> {
    let sites = region.outline.sites_by_piece(MARKS, region.bounds.size()).concat();
    let share = region.outline.measure() / sites.len() as f64;
    let spot = |(ix, site): (usize, &Site)| {
        let across = Segment { from: site.point, to: site.point - width * site.normal };
        let reach = region.shape.reach(across, region.bounds.rounding());
        (reach > 0.0 && reach < 1.0).then(|| Spot {
            bounds: Bounds::around([across.from, across.at(reach)]),
            sites: vec![across.at(reach * (0.05 + 0.9 * golden(ix))).into()],
            // The chords from the two faces of a layer each stand for half of it.
            cell: (share * reach * width / 2.0).min(region.measure / sites.len() as f64),
        })
    };
    sites.iter().enumerate().filter_map(spot).collect()
}
