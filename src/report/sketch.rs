//! The picture of `gpupinn check`.

use glam::DVec3;

use super::plot::{Map, Scenery, side_by_side};
use crate::error::Result;
use crate::geometry::Mark;
use crate::network::Terms;
use crate::rows::Samples;
use crate::scenario::Problem;

/// Normals on the domain's outline, and on each interface.
const NORMALS: usize = 72;

/// The domain, the regions, the interfaces, their normals, the points of each statement and the
/// centres of the terms, as a PNG.
pub fn sketch<'a>(
    problem: &Problem,
    samples: &Samples,
    terms: impl Iterator<Item = &'a Terms>,
) -> Result<Vec<u8>> {
    let mut sets: Vec<(String, Vec<DVec3>)> = Vec::new();
    // The conditions of one entry share their points.
    for block in samples.blocks.iter().filter(|block| block.part == 0) {
        let name = block.name.strip_suffix(".holds.0").unwrap_or(&block.name);
        match sets.iter_mut().find(|set| set.0 == name) {
            _ if name.contains(".holds.") => {}
            Some(set) => set.1.extend(&block.points),
            None => sets.push((name.into(), block.points.clone())),
        }
    }
    let sources = &problem.sources.marks;
    sets.extend(
        sources
            .iter()
            .map(|(name, marks)| (name.clone(), marks.iter().map(|mark| mark.point).collect())),
    );
    let centers: Vec<DVec3> = terms.map(|terms| terms.center.extend(0.0)).collect();
    sets.extend((!centers.is_empty()).then(|| ("singular terms".into(), centers)));

    let seams =
        problem.borders.iter().filter(|border| border.is_interface()).map(|border| &border.outline);
    let (size, whole) = (problem.domain.bounds.size(), problem.domain.outline.measure());
    let count = |share: f64| ((NORMALS as f64 * share) as usize).clamp(6, NORMALS);
    let outlines = [&problem.domain.outline].into_iter().chain(seams);
    let normals =
        outlines.flat_map(|outline| outline.marks(count(outline.measure() / whole), size, || 0.5));
    let along = sources
        .iter()
        .flat_map(|(_, marks)| marks.iter().step_by(marks.len().div_ceil(16)).copied());
    let normals: Vec<Mark> = normals.chain(along).collect();

    let scenery = Scenery {
        domain: &problem.domain,
        regions: &problem.outlined_regions(),
        interfaces: &problem.sides.interfaces,
    };
    side_by_side(
        Map::all(&scenery).iter().map(|map| map.sketch("points and normals", &normals, &sets)),
    )
}
