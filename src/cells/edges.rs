//! The singular terms of a piece in space, for each of its edges that is an edge of the domain or a
//! line at which the condition changes.

use std::f64::consts::SQRT_2;

use glam::DVec3;
use num_complex::Complex64 as C;

use crate::geometry::Bounds;
use crate::problem::Problem;
use crate::site::Site;
use crate::space::{Family, Terms};

/// Powers of the distance below this get terms.
const HIGHEST_POWER: f64 = 1.4;
/// The signs along the two axes across an edge, in turn round it.
const QUADRANTS: [[f64; 2]; 4] = [[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]];

/// For a piece of a side that fills these bounds. `degree` is that along an edge.
pub fn terms(problem: &Problem, side: usize, bounds: Bounds, degree: u8) -> Vec<Terms> {
    let edges = (0..3).flat_map(|axis| QUADRANTS.map(|signs| (axis, signs)));
    let of_edge = |(axis, [first, second]): (usize, [f64; 2])| {
        let across = [first * DVec3::AXES[(axis + 1) % 3], second * DVec3::AXES[(axis + 2) % 3]];
        let half = bounds.extent() / 2.0;
        let center = bounds.center() - (across[0] + across[1]) * half;
        let step = (1e-3 * half.min_element()).max(8.0 * problem.sides.rounding);
        let powers = powers(problem, side, center, across.map(|it| step * it))?;
        // The piece lies round the positive real axis, so the branch cut points away from it.
        let turn = C::new(1.0, -1.0) / (2.0 * SQRT_2 * ((across[0] + across[1]) * half).length());
        let family = Family::Edge { axis, length: half[axis], powers, degree };
        Some(Terms { center, axes: [first * turn, second * C::I * turn], family })
    };
    edges.filter_map(of_edge).collect()
}

/// Those of Laplace's equation in the wedge round a point (Grisvard, 1985), if it has any that a
/// layer lacks. The piece lies towards both vectors `across`.
fn powers(problem: &Problem, side: usize, point: DVec3, across: [DVec3; 2]) -> Option<Vec<f64>> {
    let way = |quadrant: usize| {
        QUADRANTS[quadrant % 4][0] * across[0] + QUADRANTS[quadrant % 4][1] * across[1]
    };
    let is_outside = |quadrant: &usize| !problem.parts[side].shape.contains(point + way(*quadrant));
    let (ahead, behind) = ((1..4).find(is_outside)?, (1..4).rev().find(is_outside)?);
    let wall = |inner: usize, outer: usize| {
        let (point, normal) =
            (point + way(inner).midpoint(way(outer)), (way(outer) - way(inner)).normalize());
        problem
            .border_at(Site { normal, ..point.into() }, side)
            .filter(|&it| !problem.borders[it].is_interface())
    };
    let walls = [wall(ahead - 1, ahead)?, wall(behind + 1, behind)?];
    let [first, second] = walls.map(|it| {
        problem.borders[it].holds.iter().all(|it| (0..3).all(|axis| it[0].order_along(axis) == 0))
    });
    // The wedge spans this many half turns. Between a value and a flux the powers are the odd halves.
    let (opening, shift) = ((ahead + 3 - behind) as f64 / 2.0, f64::from(first != second) / 2.0);
    let all = (1..).map(|m| (f64::from(m) - shift) / opening).take_while(|&it| it < HIGHEST_POWER);
    // A whole power has a logarithm only where the conditions disagree.
    Some(Vec::from_iter(all.filter(|power| power.fract() > 0.0 || walls[0] != walls[1])))
        .filter(|it| !it.is_empty())
}
