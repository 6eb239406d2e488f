//! Terms for the places where a side's field would be singular, if it were continued past the
//! outline: behind bends that bulge into the side, behind necks, and opposite point sources.
//!
//! As in the multiple multipole method, poles lie at the centres of the largest discs that
//! touch the outline from outside.

use std::f64::consts::TAU;
use std::sync::Arc;

use glam::DVec3;
use rayon::prelude::*;

use super::side::Side;
use crate::problem::Problem;
use crate::site::Site;
use crate::space::{Family, Terms};

/// A network follows what is farther from its side than this share of the side's size.
const FAR: f64 = 0.15;
/// A pole stands in for another if it is this near to that one's centre and foot, in depths.
const NEAR: f64 = 0.95;
const NEAR_FOOT: f64 = 1.35;
/// The terms of a corner stand in for a pole within this many times its depth.
const NEAR_CORNER: f64 = 2.5;
/// The orders of a pole that the outline surrounds, if there are no waves.
const ORDERS: f64 = 12.0;
/// The least depth, as a share of the side's size. It doubles until the terms are few enough.
const SHALLOWEST: f64 = 1.0 / 1024.0;
/// Terms for all sides together.
const MOST_BESIDE_NETWORKS: usize = 400;
const MOST_BESIDE_WAVES: usize = 800;

/// For each side, the poles that its `known` terms do not stand in for.
pub fn poles_beside(problem: &Problem, known: &[Arc<[Terms]>]) -> Vec<Arc<[Terms]>> {
    let is_needed = |ix: usize, side: &Side, pole: &Pole| {
        let stands_in = |terms: &Terms| match terms.family {
            Family::Corner { .. } => pole.is_within(NEAR_CORNER, terms.center.extend(0.0)),
            _ => pole.is_served_from(terms.center.extend(0.0)),
        };
        pole.depth < FAR * side.size() && !known[ix].iter().any(stands_in)
    };
    choose(problem, is_needed, MOST_BESIDE_NETWORKS)
}

/// For each side, the poles that a sum of plane waves lacks.
pub fn poles_of_waves(problem: &Problem) -> Vec<Arc<[Terms]>> {
    choose(problem, |_, side, pole| pole.depth < side.size() / 2.0, MOST_BESIDE_WAVES)
}

fn choose(
    problem: &Problem,
    is_needed: impl Fn(usize, &Side, &Pole) -> bool,
    most: usize,
) -> Vec<Arc<[Terms]>> {
    let sides = Side::all(problem);
    let ends = |sites: &[Site]| [sites.first(), sites.last()].map(|end| Some(end?.point));
    let sources: Vec<DVec3> =
        problem.sources.sites.iter().flat_map(|(_, sites)| ends(sites)).flatten().collect();
    let wanted: Vec<Vec<Pole>> = sides.iter().map(|side| wanted(side, &sources)).collect();
    // For each side, the centres with their orders.
    let plan = |(orders, shallowest): (f64, f64)| {
        let thinned = |ix: usize, poles: &[Pole]| {
            let is_kept = |pole: &&Pole| {
                pole.depth >= shallowest * sides[ix].size() && is_needed(ix, &sides[ix], pole)
            };
            thinned(poles.iter().filter(is_kept))
        };
        let own: Vec<Vec<Pole>> = (0..sides.len()).map(|ix| thinned(ix, &wanted[ix])).collect();
        let of_side = |(ix, side): (usize, &Side)| {
            let borrowed = own.iter().flatten().filter_map(|pole| pole.across_neck(side));
            let poles = thinned(ix, &own[ix].iter().copied().chain(borrowed).collect::<Vec<_>>());
            poles.iter().map(|pole| (pole.center, pole.orders(side, orders))).collect()
        };
        sides.iter().enumerate().map(of_side).collect::<Vec<Vec<(DVec3, f64)>>>()
    };
    let leaner = (0..10).map(|doublings| (ORDERS / 2.0, SHALLOWEST * f64::from(1 << doublings)));
    let fitting = [(ORDERS, SHALLOWEST)].into_iter().chain(leaner).map(plan).find(|plan| {
        plan.iter().flatten().map(|(_, orders)| 2.0 * orders + 1.0).sum::<f64>() <= most as f64
    });
    let terms = |(side, poles): (&Side, Vec<(DVec3, f64)>)| {
        poles.into_iter().filter_map(|(at, orders)| side.multipole(at, orders as usize)).collect()
    };
    sides.iter().zip(fitting.unwrap_or_default()).map(terms).collect()
}

/// As few of the poles as stand in for them all. Earlier ones are preferred.
fn thinned<'a>(poles: impl Iterator<Item = &'a Pole>) -> Vec<Pole> {
    let mut kept: Vec<Pole> = Vec::new();
    for pole in poles {
        if !kept.iter().any(|known| pole.is_served_from(known.center)) {
            kept.push(*pole);
        }
    }
    kept
}

/// The poles that each site and each source call for, from the shallowest up.
fn wanted(side: &Side, sources: &[DVec3]) -> Vec<Pole> {
    let (rim, grain) = (&side.rim, side.size() * SHALLOWEST / 2.0);
    // The curvature of the largest empty disc along `sign` times the normal, and the other site
    // that it touches. Sites that are too close would give only the normals' rounding.
    let disc = |site: &Site, sign: f64| {
        let offsets = rim.iter().map(|other| other.point - site.point).zip(0..);
        offsets
            .filter(|(offset, _)| offset.length_squared() > grain * grain)
            .map(|(offset, ix)| {
                (2.0 * sign * offset.dot(site.normal) / offset.length_squared(), ix)
            })
            .fold((f64::MIN, 0), |best, next| if next.0 > best.0 { next } else { best })
    };
    let bulges: Vec<f64> = rim.par_iter().map(|site| disc(site, 1.0).0).collect();
    let behind = |ix: usize, depth: f64, at_neck: bool| {
        let (foot, center) = (rim[ix].point, rim[ix].point + depth * rim[ix].normal);
        // A disc may slip between the sites of a thin slit, and end in the side again.
        (depth > 0.0 && depth < side.size() && !side.region.shape.contains(center))
            .then_some(Pole { center, foot, depth, at_neck })
    };
    let of_site = |ix: usize| {
        let (curvature, across) = disc(&rim[ix], -1.0);
        // At a neck each border reflects the other, and the images gather at this depth.
        let (gap, opening) = (2.0 / curvature, bulges[ix] + bulges[across]);
        let depth = (gap * gap + 2.0 * gap / opening).sqrt();
        let at_neck = rim[ix].normal.dot(rim[across].normal) < -0.5
            && opening > 0.0
            && depth * bulges[ix] < 1.0
            && depth < FAR * side.size();
        behind(ix, if at_neck { depth } else { bulges[ix].recip() }, at_neck)
    };
    let of_source = |&point: &DVec3| {
        let (ix, depth) = (side.nearest(point)?, side.clearance(point));
        match side.region.shape.contains(point) {
            true => behind(ix, (depth.recip() + bulges[ix]).recip(), false),
            false => Some(Pole { center: point, foot: rim[ix].point, depth, at_neck: false }),
        }
    };
    let mut poles: Vec<Pole> = (0..rim.len()).into_par_iter().filter_map(of_site).collect();
    poles.extend(sources.iter().filter_map(of_source));
    poles.sort_by(|a, b| a.depth.total_cmp(&b.depth));
    poles
}

/// A point outside a side.
#[derive(Clone, Copy)]
struct Pole {
    center: DVec3,
    /// The point of the outline that calls for it, and its distance from that.
    foot: DVec3,
    depth: f64,
    at_neck: bool,
}

impl Pole {
    fn is_within(&self, depths: f64, point: DVec3) -> bool {
        self.center.distance(point) < depths * self.depth
    }

    /// Whether a pole at this point would stand in for it.
    fn is_served_from(&self, point: DVec3) -> bool {
        self.is_within(NEAR, point) && self.foot.distance(point) < NEAR_FOOT * self.depth
    }

    /// A neck's pole serves the side across the neck too.
    fn across_neck(&self, side: &Side) -> Option<Self> {
        let is_outside = self.at_neck && !side.region.shape.contains(self.center);
        let foot = side.rim[is_outside.then(|| side.nearest(self.center))??].point;
        let depth = foot.distance(self.center);
        (0.5..2.0).contains(&(depth / self.depth)).then_some(Self { foot, depth, ..*self })
    }

    /// They go by the share of directions in which the outline is close, and by its waves.
    fn orders(&self, side: &Side, usual: f64) -> f64 {
        let mut seen = [false; 32];
        for site in side.rim.iter().filter(|site| self.is_within(Terms::REACH, site.point)) {
            let turns = (site.point - self.center).truncate().to_angle() / TAU + 1.0;
            seen[(turns * seen.len() as f64) as usize % seen.len()] = true;
        }
        let share = seen.iter().filter(|&&seen| seen).count() as f64 / seen.len() as f64;
        let waves = side.wavenumber * self.depth;
        (share * (usual + waves + 6.0 * waves.cbrt())).ceil().max(2.0)
    }
}

#[test]
fn all_three_sides_of_a_neck_get_poles_where_the_images_gather() {
    let with_discs = |x: f64| {
        let text = format!(
            r#"(domain: Box(x: (-1, 1), y: (-1, 1)), equation: "lap(u) = 0", boundary: [(holds: "u = x")],
                interfaces: [(shape: Ball(center: (-{x}, 0), radius: 0.2)), (shape: Ball(center: ({x}, 0), radius: 0.2))])"#
        );
        let problem = Problem::from_text(&text).unwrap();
        let known: Vec<_> = super::terms::terms(&problem, 1.0).into_iter().map(Arc::from).collect();
        poles_beside(&problem, &known)
    };
    let limit = (0.205f64.powi(2) - 0.2f64.powi(2)).sqrt();
    let is_at_limit =
        |terms: &&Terms| (terms.center.abs() - glam::dvec2(limit, 0.0)).length() < 0.2 * limit;
    let mut counts: Vec<usize> =
        with_discs(0.205).iter().map(|poles| poles.iter().filter(is_at_limit).count()).collect();
    counts.sort();
    assert_eq!(counts, [1, 1, 2]);
    assert_eq!(Terms::count_all(&with_discs(0.4)), 0);
}

#[test]
fn no_pole_lies_in_the_domain_and_absurd_waves_get_none() {
    let round = |hole: &str, square: f64| {
        let text = format!(
            r#"(domain: Difference([Box(x: (-1, 1), y: (-1, 1)), {hole}]),
                equation: "lap(u) + {square} * u = 0", boundary: [(holds: "u = x")])"#
        );
        let problem = Problem::from_text(&text).unwrap();
        let poles = poles_of_waves(&problem).concat();
        assert!(poles.iter().all(|pole| !problem.domain.shape.contains(pole.center.extend(0.0))));
        poles.len()
    };
    round("Box(x: (-0.5, 0.5), y: (-1e-4, 1e-4))", 100.0);
    round("Ellipse(center: (0, 0), radii: (0.6, 2e-4))", 100.0);
    let thin = "Ellipse(center: (0, 0), radii: (0.6, 0.1))";
    assert!(round(thin, 100.0) > 4 && round(thin, 1e18) == 0);
}
