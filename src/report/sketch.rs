//! The picture of `gpupinn check`.

use glam::DVec3;

use super::plot::{Map, Scenery, side_by_side};
use crate::collocation::Collocation;
use crate::error::Result;
use crate::problem::Problem;
use crate::site::Site;
use crate::space::Terms;

/// Normals on the domain's outline, and on each interface.
const NORMALS: usize = 72;

/// The points of each statement, whatever sides they are on.
pub fn points_by_name(samples: &Collocation) -> Vec<(&str, Vec<DVec3>)> {
    let mut sets: Vec<(&str, Vec<DVec3>)> = Vec::new();
    for block in samples.blocks.iter().filter(|block| block.part == 0) {
        match sets.iter_mut().find(|(name, _)| *name == block.name) {
            Some((_, points)) => points.extend(&block.points),
            None => sets.push((&block.name, block.points.clone())),
        }
    }
    sets
}

/// The domain, the regions, the interfaces, their normals, the points of each statement and the
/// centres of the terms, as a PNG.
pub fn sketch<'a>(
    problem: &Problem,
    samples: &Collocation,
    terms: impl Iterator<Item = &'a Terms>,
) -> Result<Vec<u8>> {
    let mut sets: Vec<(String, Vec<DVec3>)> = Vec::new();
    for (name, points) in points_by_name(samples) {
        // The conditions of one entry share their points.
        if let (entry, "0") = name.split_once(".holds.").unwrap_or((name, "0")) {
            sets.push((entry.into(), points));
        }
    }
    for (name, sites) in &problem.sources.sites {
        sets.push((name.clone(), sites.iter().map(|site| site.point).collect()));
    }
    let centers: Vec<DVec3> = terms.map(|terms| terms.center).collect();
    if !centers.is_empty() {
        sets.push(("singular terms".into(), centers));
    }

    let normals = normals(problem);
    let scenery = Scenery {
        domain: &problem.domain,
        regions: &problem.outlined_regions(),
        interfaces: &problem.sides.interfaces,
    };
    side_by_side(
        Map::all(&scenery).iter().map(|map| map.sketch("points and normals", &normals, &sets)),
    )
}

/// Of the domain's outline, the interfaces and the sources.
fn normals(problem: &Problem) -> Vec<Site> {
    let seams =
        problem.borders.iter().filter(|border| border.is_interface()).map(|border| &border.outline);
    let (size, whole) = (problem.domain.bounds.size(), problem.domain.outline.measure());
    let count = |share: f64| ((NORMALS as f64 * share) as usize).clamp(6, NORMALS);
    let outlines = [&problem.domain.outline].into_iter().chain(seams);
    let normals =
        outlines.flat_map(|outline| outline.sites(count(outline.measure() / whole), size, || 0.5));
    let sources = problem.sources.sites.iter();
    let along = sources.flat_map(|(_, sites)| sites.iter().step_by(sites.len().div_ceil(16)));
    normals.chain(along.copied()).collect()
}
