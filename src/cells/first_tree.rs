//! The cells that a problem needs before anything is solved: at its walls and corners, its narrow
//! features, its waves and its boundary layers.

use glam::DVec3;
use num_complex::Complex64 as C;

use super::cell::{Cell, Detail, Plane};
use super::partition::Partition;
use super::rates::exponents;
use crate::adapt::POLICY;
use crate::analysis::{Scales, sharp_corners};
use crate::geometry::{Bounds, Shape, Solid};
use crate::problem::Problem;
use crate::space::{Family, Terms};

/// The cell round the whole domain, with all that later cuts will need.
pub fn root(problem: &Problem, terms: &[Vec<(Terms, f64)>]) -> Cell {
    let mut flat = problem.switch_planes();
    let (mut outlines, mut details) = (Vec::new(), narrow_features(problem));
    if problem.dims == 2 {
        details.extend(terms.iter().flat_map(|terms| among_holes(terms)));
        details.extend(terms.iter().flatten().filter_map(at_corner));
        let mut points = sharp_corners(problem, POLICY.cells.sharp_turn);
        for border in &problem.borders {
            let (outline, breaks) = problem.broken_outline(border);
            flat.extend(border.outline.edges());
            points.extend(breaks);
            outlines.push(outline);
        }
        flat.extend(points.into_iter().map(|point| Bounds::around([point])));
    } else {
        let shapes = [&problem.domain.shape].into_iter().chain(&problem.sides.interfaces);
        for solid in shapes.chain(problem.selecting_regions()).flat_map(Shape::solids) {
            flat.extend(solid.flat_faces());
            details.extend(curved(solid));
        }
    }
    for smear in problem.sources.smears() {
        let reach = |&(marker, _): &(DVec3, C)| {
            problem
                .domain
                .bounds
                .grown(1.0)
                .intersection(Bounds::around([marker]).widened(2.0 * smear.h))
        };
        let size = DVec3::splat(POLICY.cells.smeared_widths * smear.h);
        details.extend(smear.markers.iter().map(|marker| Detail { bounds: reach(marker), size }));
        if let [marker] = &smear.markers[..] {
            let Bounds { min, max } = reach(marker);
            flat.extend(Solid::Box { min, max }.flat_faces());
        }
    }
    let planes = flat.into_iter().flat_map(|bounds| {
        let is_flat = move |&axis: &usize| bounds.extent()[axis] <= problem.sides.rounding / 4.0;
        (0..problem.dims).filter(is_flat).map(move |axis| Plane { axis, bounds })
    });
    Cell::root(problem, outlines, planes.collect(), details)
}

/// The spots of the equation and of the conditions.
fn narrow_features(problem: &Problem) -> Vec<Detail> {
    let inside = problem.spots.iter().map(|spot| (spot.bounds, spot.bounds.extent()));
    let on_borders = problem.borders.iter().flat_map(|border| &border.spots);
    let on_borders = on_borders.map(|spot| (spot.bounds, DVec3::splat(spot.bounds.size())));
    let detail = |(bounds, size): (Bounds, DVec3)| Detail {
        bounds: bounds.widened(4.0 * problem.sides.rounding),
        size: POLICY.cells.spot_widths * size,
    };
    inside.chain(on_borders).map(detail).collect()
}

/// Cells small enough to have the terms of a corner at which the gradient is infinite.
fn at_corner((terms, room): &(Terms, f64)) -> Option<Detail> {
    let Family::Corner { powers, .. } = &terms.family else { return None };
    let (bounds, size) =
        (Bounds::around([terms.center]), DVec3::splat(POLICY.cells.term_room * room));
    (powers.first()?.0 < POLICY.cells.singular_power).then_some(Detail { bounds, size })
}

/// Cells about as wide as the holes of a side lie apart, if one cell could not have all their terms.
fn among_holes(terms: &[(Terms, f64)]) -> Vec<Detail> {
    let holes: Vec<&Terms> = terms.iter().map(|it| &it.0).filter(|terms| terms.is_pole()).collect();
    let detail = |hole: &&Terms| {
        let distances =
            holes.iter().map(|other| other.center.distance(hole.center)).filter(|&it| it > 0.0);
        let size =
            DVec3::splat(POLICY.cells.hole_spacings * distances.fold(f64::INFINITY, f64::min));
        Detail { bounds: Bounds::around([hole.center]), size }
    };
    let is_crowded = holes.iter().map(|hole| hole.count()).sum::<usize>() > POLICY.cells.most_terms;
    holes.iter().filter(|_| is_crowded).map(detail).collect()
}

/// Cells about as wide as a ball or a cylinder, so that their lines cannot miss it.
fn curved(solid: &Solid) -> Vec<Detail> {
    let (from, to, radius) = match *solid {
        Solid::Box { .. } => return Vec::new(),
        Solid::Ball { center, radius } => (center, center, radius),
        Solid::Cylinder { from, to, radius } => (from, to, radius),
    };
    let (width, along) = (POLICY.cells.curved_radii * radius, (to - from).abs());
    // Along its own axis a cell may be as long as that strays by the width.
    let size = width * (along / (along.element_sum() - along)).max(DVec3::ONE);
    let count = (along / size).max_element().ceil().clamp(1.0, POLICY.cells.first_cells as f64);
    let at = |ix: usize| from.lerp(to, ix as f64 / count);
    let detail = |ix| Detail { bounds: Bounds::around([at(ix), at(ix + 1)]).widened(radius), size };
    (0..count as usize).map(detail).collect()
}

/// Cuts until each cell has what it needs. `waves` is the most radians from a cell's centre to a face.
pub fn plant(
    problem: &Problem,
    scales: &Scales,
    mut partition: Partition,
    waves: f64,
) -> Partition {
    loop {
        let wish = |_, cell: &Cell| Vec::from_iter(next_axis(problem, scales, cell, waves));
        let next = partition.refined(problem, &wish);
        if next.nodes() == partition.nodes() || next.nodes() > 2 * POLICY.cells.first_cells {
            return next;
        }
        partition = next;
    }
}

fn next_axis(problem: &Problem, scales: &Scales, cell: &Cell, waves: f64) -> Option<usize> {
    if let Some(plane) = cell.best_plane(None) {
        return Some(plane.axis);
    }
    let wavenumbers = cell.pieces.iter().map(|piece| scales.wavenumbers(piece.support.side));
    let sizes = cell.details.iter().map(|detail| detail.allowed(cell.bounds));
    let sizes =
        sizes.chain(wavenumbers.map(|k| 2.0 * waves / k)).chain([layer_size(problem, cell)]);
    let (extent, size) = (cell.bounds.extent(), sizes.fold(DVec3::INFINITY, DVec3::min));
    let too_long = (0..problem.dims).filter(|&axis| extent[axis] > 1.001 * size[axis]);
    let all = too_long.chain(cell.planes.iter().filter_map(|&plane| cell.too_long_for(plane)));
    all.filter(|&axis| cell.can_halve(axis)).max_by(|&a, &b| extent[a].total_cmp(&extent[b]))
}

/// The size along each axis that resolves the boundary layers at a cell's walls. Until a layer is
/// resolved the residual is large everywhere upstream, so adaptivity would not find it.
fn layer_size(problem: &Problem, cell: &Cell) -> DVec3 {
    let mut size = DVec3::INFINITY;
    for piece in &cell.pieces {
        for (border, rule) in cell.borders(problem, piece, cell.bounds, 2.into()) {
            let signs =
                if problem.borders[border].is_interface() { &[1.0, -1.0][..] } else { &[1.0] };
            for (&site, &sign) in
                rule.sites.iter().flat_map(|site| signs.iter().map(move |it| (site, it)))
            {
                let all = exponents(problem, problem.sides.beside(site, -sign), sign * site.normal);
                let rate = all.map(|exponent| exponent.re).fold(0.0, f64::max);
                size = size.min(POLICY.cells.layer_widths / (rate * site.normal.abs()));
            }
        }
    }
    size
}
