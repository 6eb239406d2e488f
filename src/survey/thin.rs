//! The small and the thin parts of a region, which need no search: its outline shows them.

use crate::geometry::{Bounds, Mark, Region, Segment, Spot};
use crate::seed::golden;

const MARKS: usize = 128;

/// A point on each of some chords across the region, wherever that is under `width` thick.
pub fn thin_parts(region: &Region, width: f64) -> Vec<Spot> {
    let marks = region.outline.marks_by_piece(MARKS, region.bounds.size()).concat();
    let share = region.outline.measure() / marks.len() as f64;
    let spot = |(ix, mark): (usize, &Mark)| {
        let across = Segment { from: mark.point, to: mark.point - width * mark.normal };
        let reach = region.shape.reach(across, region.bounds.rounding());
        (reach > 0.0 && reach < 1.0).then(|| Spot {
            bounds: Bounds::around([across.from, across.at(reach)]),
            marks: vec![across.at(reach * (0.05 + 0.9 * golden(ix))).into()],
            // The chords from the two faces of a layer each stand for half of it.
            cell: (share * reach * width / 2.0).min(region.measure / marks.len() as f64),
        })
    };
    marks.iter().enumerate().filter_map(spot).collect()
}
