//! The terms that each side's network gets: for its corners, its holes and its point sources.

use std::f64::consts::TAU;

use glam::{DVec2, DVec3};
use num_complex::Complex64 as C;

use super::corners::{self, Junction, Sector, along};
use super::side::Side;
use crate::geometry::{Solid, sphere_points};
use crate::problem::Problem;
use crate::site::Site;
use crate::space::{Charges, Family, Terms};

/// Powers below this get terms. A network follows what is smoother to seven digits.
const HIGHEST_POWER: f64 = 3.7;
/// Terms for all corners together, and for all holes, beside trained networks. A cell has only those
/// that are near it.
const MOST_AT_CORNERS: usize = 400;
const MOST_AT_HOLES: usize = 400;
const HOLE_ORDERS: usize = 8;
const SOURCE_DEGREE: u8 = 4;

/// For each side. `unit` is the size of u.
pub fn terms(problem: &Problem, unit: f64) -> Vec<Vec<Terms>> {
    let sides = Side::all(problem);
    let mut terms = vec![Vec::new(); problem.parts.len()];
    if !sides.is_empty() {
        let families = [
            at_corners(problem, &sides, unit),
            at_holes(problem, &sides),
            at_sources(problem, &sides),
        ];
        families.into_iter().flatten().for_each(|(side, family)| terms[side].push(family));
    }
    at_balls(problem).into_iter().for_each(|(side, family)| terms[side].push(family));
    terms
}

/// On cells in space, a side gets the multipoles of each ball that it lies round.
fn at_balls(problem: &Problem) -> Families {
    let mut families = Vec::new();
    let has_any = problem.dims == 3 && problem.network.terms && !problem.network.is_trained;
    for (side, part) in problem.parts.iter().enumerate().filter(|_| has_any) {
        let square = problem.uniform_operator(part).map_or(0.0, |it| it.square.re);
        for solid in part.shape.solids() {
            let &Solid::Ball { center, radius } = solid else { continue };
            let reaches = |share: f64| {
                sphere_points(32).any(|way| part.shape.contains(center + share * radius * way))
            };
            let family = Family::Ball { wavenumber: square.max(0.0).sqrt() * radius, orders: 2 };
            let terms = (side, Terms { center, axes: [C::ONE / radius, C::I / radius], family });
            if reaches(1.001)
                && ![0.0, 0.5, 0.999].into_iter().any(reaches)
                && !families.contains(&terms)
            {
                families.push(terms);
            }
        }
    }
    families
}

/// Families of terms, each with the number of its side.
type Families = Vec<(usize, Terms)>;

fn at_corners(problem: &Problem, sides: &[Side], unit: f64) -> Families {
    let mut families = Vec::new();
    for junction in corners::junctions(problem, HIGHEST_POWER, unit) {
        for sector in &junction.sectors {
            let terms = sides[sector.side].corner(&junction, sector);
            families.extend(terms.map(|terms| (sector.side, terms)));
        }
    }
    if problem.network.is_trained {
        keep_the_most_singular(&mut families);
    }
    families
}

fn at_holes(problem: &Problem, sides: &[Side]) -> Families {
    let most = if problem.network.is_trained { MOST_AT_HOLES } else { usize::MAX };
    let holes: Vec<(usize, DVec3)> = (sides.iter().enumerate())
        .flat_map(|(ix, side)| side.holes().into_iter().map(move |(center, _)| (ix, center)))
        .take(most / 3)
        .collect();
    let orders = ((most / holes.len().max(1) - 1) / 2).min(HOLE_ORDERS);
    let terms =
        |(side, center): (usize, DVec3)| Some((side, sides[side].multipole(center, orders)?));
    holes.into_iter().filter_map(terms).collect()
}

/// Unless the equation is uniform, a known field leaves a remainder with weaker singularities.
fn at_sources(problem: &Problem, sides: &[Side]) -> Families {
    let mut families = Vec::new();
    for (side, known) in problem.sources.known.iter().filter(|(side, _)| !sides[*side].uniform) {
        let Charges::Point(charge) = known.charges else { continue };
        let family = Family::Source { degree: SOURCE_DEGREE };
        let terms = sides[*side].around(charge.point, f64::max, |_| family);
        families.extend(terms.map(|terms| (*side, terms)));
    }
    families
}

/// Drops the highest powers until the corners' terms are few enough.
fn keep_the_most_singular(families: &mut Families) {
    let order = |&(power, conjugates): &(f64, u8)| power + f64::from(conjugates);
    let mut orders = Vec::new();
    for (_, terms) in families.iter() {
        if let Family::Corner { powers, .. } = &terms.family {
            orders.extend(powers.iter().map(order));
        }
    }
    orders.sort_by(f64::total_cmp);
    let mut limit = orders.get(MOST_AT_CORNERS / 2).map_or(f64::INFINITY, |&order| order - 1e-6);
    // Equal corners tie. Their lowest power is worth four times the usual number of terms.
    if let Some(lowest) = orders.first()
        && orders.get(2 * MOST_AT_CORNERS).is_none_or(|&order| order > lowest + 1e-6)
    {
        limit = limit.max(lowest + 1e-6);
    }
    for (_, terms) in families.iter_mut() {
        if let Family::Corner { powers, .. } = &mut terms.family {
            powers.retain(|power| order(power) < limit);
        }
    }
    families.retain(|(_, terms)| terms.count() > 0);
}

impl Side<'_> {
    /// The terms of one sector. Their branch cut runs through the gap that follows it.
    fn corner(&self, junction: &Junction, sector: &Sector) -> Option<Terms> {
        let own = junction.sectors.iter().filter(|other| other.side == sector.side);
        let gap = own
            .map(|other| (other.from - sector.from - sector.opening).rem_euclid(TAU))
            .reduce(f64::min)?;
        let way = DVec2::from_angle(sector.from + sector.opening + gap / 2.0);
        let end = self.cut_length(junction.point, way)?;
        let axes = sector.axes.map(|axis| -axis / along(sector.axes, way));
        let w = |site: &Site| {
            let z = along(axes, (site.point - junction.point).truncate());
            (z / (1.0 + z / end)).norm()
        };
        let size = self.rim.iter().map(w).fold(0.0, f64::max);
        Some(Terms {
            center: junction.point,
            axes: axes.map(|axis| axis / size),
            family: Family::Corner {
                bend: size / end,
                powers: self.with_higher_orders(&junction.powers),
            },
        })
    }

    /// A branch cut must end before it enters the side again, and best far from it. `None` if it
    /// enters at once.
    fn cut_length(&self, from: DVec3, way: DVec2) -> Option<f64> {
        const STEPS: u32 = 1024;
        let at = |distance: f64| from + distance * way.extend(0.0);
        let distance =
            |ix: u32| 1.5 * self.region.bounds.size() * (f64::from(ix) / f64::from(STEPS)).powi(2);
        let is_inside = |&distance: &f64| self.region.shape.contains(at(distance));
        match (8..=STEPS).map(distance).find(is_inside) {
            Some(entry) if entry <= distance(8) => None,
            Some(entry) => (1..16)
                .map(|ix| entry * f64::from(ix) / 16.0)
                .max_by(|&a, &b| self.clearance(at(a)).total_cmp(&self.clearance(at(b)))),
            None => Some(f64::INFINITY),
        }
    }

    /// The powers of [`Family::Corner`], rising: the leading ones, and the higher orders that curved
    /// borders, a bent cut and lower-order terms give each.
    fn with_higher_orders(&self, leading: &[f64]) -> Vec<(f64, u8)> {
        let mut powers = Vec::new();
        for &power in leading {
            let steps = if power == 0.0 { 0 } else { (HIGHEST_POWER - power) as u8 };
            for step in 0..=steps {
                let raised = ((power + f64::from(step)) * 1e8).round() / 1e8;
                let most_conjugates = if self.pure { 0 } else { steps - step };
                powers.extend((0..=most_conjugates).map(|conjugates| (raised, conjugates)));
            }
        }
        powers.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let mut distinct: Vec<(f64, u8)> = Vec::new();
        for power in powers {
            if !distinct.iter().any(|known| known.1 == power.1 && power.0 - known.0 < 1e-5) {
                distinct.push(power);
            }
        }
        distinct
    }

    /// The deepest point of each hole, and its distance from the side.
    fn holes(&self) -> Vec<(DVec3, f64)> {
        const CELLS: u32 = 9;
        let mut holes: Vec<(DVec3, f64)> = Vec::new();
        for primitive in self.region.shape.primitives() {
            let (bounds, own) = (primitive.rough_bounds(), self.region.bounds);
            if (bounds.min - own.min).min(own.max - bounds.max).truncate().min_element()
                < own.rounding()
            {
                continue;
            }
            let cell = |ix: u32| {
                bounds.at((DVec3::new((ix % CELLS).into(), (ix / CELLS).into(), 0.0) + 0.5)
                    / f64::from(CELLS))
            };
            let candidates = (0..CELLS * CELLS)
                .map(cell)
                .filter(|&point| primitive.contains(point) && !self.region.shape.contains(point));
            // Of nearly equal ones, that nearest the middle.
            let merit =
                |&(point, depth): &(DVec3, f64)| depth - 0.05 * point.distance(bounds.center());
            let deepest = candidates
                .map(|point| (point, self.clearance(point)))
                .max_by(|a, b| merit(a).total_cmp(&merit(b)));
            let is_new =
                |found: &(DVec3, f64)| holes.iter().all(|hole| hole.0.distance(found.0) > hole.1);
            holes.extend(deepest.filter(is_new));
        }
        holes
    }
}
