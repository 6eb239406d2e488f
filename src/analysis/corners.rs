//! The points at which a plane problem's borders meet, and the powers r^p that the field has there.
//!
//! Near such a point the field in each sector is a multiple of Re z^p and Im z^p. The leading part
//! of each border's conditions ties those multiples together, and p is where that system is
//! singular. One rule so covers re-entrant corners, changes of condition and corners of interfaces.

use std::f64::consts::{PI, TAU};

use faer::Mat;
use glam::{DVec2, DVec3};
use num_complex::Complex64 as C;
use rayon::prelude::*;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use crate::formula::{Face, Variable};
use crate::geometry::{End, JUNCTION};
use crate::problem::{Border, Form, Problem, Statement};

/// Only the sharpest of a polygon's many corners are looked at: for cells, and for networks.
const MOST_JUNCTIONS: [usize; 2] = [1024, 128];
/// Radians below which a turn is none, and a sector is a cusp.
const LEAST_ANGLE: f64 = 1e-3;
/// The step in which powers are scanned.
const STEP: f64 = 0.004;

/// A border as it leaves a junction.
#[derive(Clone, Copy)]
struct Ray<'a> {
    end: End,
    border: &'a Border,
}

impl Ray<'_> {
    /// The face that lies anticlockwise of it, or clockwise, with its side if it is in the domain.
    fn face(&self, anticlockwise: bool) -> Option<(Face, usize)> {
        let is_ahead =
            (self.end.direction.perp_dot(self.end.beside.normal.truncate()) > 0.0) == anticlockwise;
        match (self.border.is_interface(), is_ahead) {
            (false, true) => None,
            (false, false) => Some((Face::Here, self.border.sides[0])),
            (true, true) => Some((Face::Ahead, self.border.sides[1])),
            (true, false) => Some((Face::Behind, self.border.sides[0])),
        }
    }
}

/// The part of one side between two rays.
pub(super) struct Sector {
    pub side: usize,
    /// Its first direction, as an angle, and how far it opens anticlockwise.
    pub from: f64,
    pub opening: f64,
    /// z = `axes[0]` dx + `axes[1]` dy makes the equation's second-order part the Laplacian.
    pub axes: [C; 2],
}

pub(super) struct Junction {
    pub point: DVec3,
    pub sectors: Vec<Sector>,
    /// Rising, up to the limit asked for. It starts with 0 if the stated values of u jump here.
    pub powers: Vec<f64>,
}

/// Where a sector meets a ray.
#[derive(Clone, Copy)]
struct Flank {
    face: Face,
    sector: usize,
    /// ln z on the ray, in the sector's axes.
    log: C,
}

/// The leading part of one condition on one ray: a sum over its flanks of multiples of Re z^p and
/// Im z^p, or of their derivatives.
struct Tie {
    is_flux: bool,
    terms: Vec<(Flank, Form)>,
    is_interface: bool,
    /// Unless it is a flux, what it states of u or of its jump.
    value: C,
}

/// The sharpest first. `unit` is the size of u.
pub(super) fn junctions(problem: &Problem, highest: f64, unit: f64) -> Vec<Junction> {
    let mut fans = fans(problem);
    fans.retain(|fan| turn(fan) > LEAST_ANGLE);
    fans.sort_by(|a, b| turn(b).total_cmp(&turn(a)));
    fans.truncate(MOST_JUNCTIONS[usize::from(problem.network.is_trained)]);
    fans.par_iter().filter_map(|fan| junction(problem, fan, highest, unit)).collect()
}

/// The points at which the outline turns by more than this angle, or different borders meet.
pub fn sharp_corners(problem: &Problem, least_turn: f64) -> Vec<DVec3> {
    let sharp = fans(problem).into_iter().filter(|fan| turn(fan) > least_turn);
    sharp.map(|fan| apex(&fan)).collect()
}

/// An outline ends a rounding away from the interface that cuts it.
fn apex(fan: &[Ray]) -> DVec3 {
    fan.iter().find(|ray| ray.border.is_interface()).unwrap_or(&fan[0]).end.point
}

/// The groups of rays that leave one point, each in anticlockwise order.
fn fans(problem: &Problem) -> Vec<Vec<Ray<'_>>> {
    let rounding = problem.sides.rounding;
    let rays: Vec<Ray> = (problem.borders.iter())
        .flat_map(|border| border.outline.ends(rounding).map(move |end| Ray { end, border }))
        .collect();
    let points =
        rays.iter().enumerate().map(|(ix, ray)| GeomWithData::new(ray.end.point.to_array(), ix));
    let (tree, mut taken) = (RTree::bulk_load(points.collect()), vec![false; rays.len()]);
    let mut fans = Vec::new();
    for first in &rays {
        let near =
            tree.locate_within_distance(first.end.point.to_array(), (JUNCTION * rounding).powi(2));
        let free = near.filter(|found| !std::mem::replace(&mut taken[found.data], true));
        let mut fan: Vec<Ray> = free.map(|found| rays[found.data]).collect();
        fan.sort_by(|a, b| a.end.direction.to_angle().total_cmp(&b.end.direction.to_angle()));
        fans.push(fan);
    }
    fans
}

/// How sharp a fan is, in radians. None is sharper than one where different borders meet.
fn turn(fan: &[Ray]) -> f64 {
    match fan {
        [] | [_] => 0.0,
        [a, b] if std::ptr::eq(a.border, b.border) => {
            a.end.direction.angle_to(-b.end.direction).abs()
        }
        _ => PI,
    }
}

/// The complex axes in which the equation's second-order part at a point is the Laplacian.
pub(super) fn isotropic_axes(problem: &Problem, point: DVec3) -> Option<[C; 2]> {
    let shape = problem.equation_at(point).ok()?.elliptic(2)?.shape;
    let root = shape.x_axis.x.sqrt();
    Some([C::new(root.recip(), -shape.x_axis.y / root), C::new(0.0, root)])
}

pub(super) fn along(axes: [C; 2], direction: DVec2) -> C {
    axes[0] * direction.x + axes[1] * direction.y
}

/// `None` where the borders do not close round the point with one condition for each face.
fn junction(problem: &Problem, fan: &[Ray], highest: f64, unit: f64) -> Option<Junction> {
    let (sectors, flanks) = sectors(problem, fan)?;
    let mut ties = Vec::new();
    for (ray, flanks) in fan.iter().zip(&flanks) {
        ties.extend(ties_on(problem, ray, flanks)?);
    }
    if ties.len() != 2 * sectors.len() {
        return None;
    }
    let roots = roots(|power| determinant(&ties, &sectors, power), highest);
    let powers = values_jump(&ties, unit).then_some(0.0).into_iter().chain(roots).collect();
    Some(Junction { point: apex(fan), sectors, powers })
}

/// The sectors between the rays of a fan, and the flanks of each ray.
fn sectors(problem: &Problem, fan: &[Ray]) -> Option<(Vec<Sector>, Vec<Vec<Flank>>)> {
    let (mut sectors, mut flanks) = (Vec::new(), vec![Vec::new(); fan.len()]);
    for (ix, ray) in fan.iter().enumerate() {
        let next = (ix + 1) % fan.len();
        let ((first, side), (last, _)) = match (ray.face(true), fan[next].face(false)) {
            (None, None) => continue,
            (Some(first), Some(last)) if first.1 == last.1 => (first, last),
            _ => return None,
        };
        let directions = [ray, &fan[next]].map(|ray| ray.end.direction);
        let opening = Some(directions[0].angle_to(directions[1]).rem_euclid(TAU))
            .filter(|&opening| opening > LEAST_ANGLE)?;
        let middle = DVec2::from_angle(opening / 2.0).rotate(directions[0]).extend(0.0);
        let inside = fan[0].end.point + 64.0 * problem.sides.rounding * middle;
        let axes = isotropic_axes(problem, inside)?;
        let [start, end] = directions.map(|direction| along(axes, direction));
        let turned = C::new(end.norm().ln(), start.arg() + (end / start).arg().rem_euclid(TAU));
        flanks[ix].push(Flank { face: first, sector: sectors.len(), log: start.ln() });
        flanks[next].push(Flank { face: last, sector: sectors.len(), log: turned });
        sectors.push(Sector { side, from: directions[0].to_angle(), opening, axes });
    }
    Some((sectors, flanks))
}

/// Whether a statement is about u, and not only about unknowns.
fn holds_u(statement: &Statement) -> bool {
    matches!(statement.variables[0], Variable::Field(slot, _) if slot.field == 0)
}

fn ties_on(problem: &Problem, ray: &Ray, flanks: &[Flank]) -> Option<Vec<Tie>> {
    const FACES: [Face; 3] = [Face::Here, Face::Behind, Face::Ahead];
    let mut ties = Vec::new();
    for condition in ray.border.holds.iter().filter(|condition| holds_u(&condition[0])) {
        let (forms, residual) = problem.forms_at(condition, ray.end.beside, FACES).ok()?;
        let form = |flank: &Flank| forms[flank.face as usize];
        ties.push(Tie {
            is_flux: forms.iter().any(|form| form.drift() > 0.0),
            terms: flanks.iter().map(|flank| (*flank, form(flank))).collect(),
            is_interface: ray.border.is_interface(),
            value: -residual / form(flanks.first()?).value(),
        });
    }
    Some(ties)
}

/// Whether the stated values of u differ between two rays, or across one.
fn values_jump(ties: &[Tie], unit: f64) -> bool {
    let stated = |is_interface: bool| {
        let own = ties.iter().filter(move |tie| !tie.is_flux && tie.is_interface == is_interface);
        own.map(|tie| tie.value)
    };
    let first = stated(false).next().unwrap_or_default();
    let mut gaps = stated(false).map(|value| value - first).chain(stated(true));
    gaps.any(|gap| gap.norm() > 1e-3 * unit)
}

/// The size of the determinant of the ties for one power, with each row scaled to a length of 1.
fn determinant(ties: &[Tie], sectors: &[Sector], power: f64) -> f64 {
    let mut matrix = Mat::<C>::zeros(ties.len(), ties.len());
    for (row, tie) in ties.iter().enumerate() {
        for &(Flank { sector, log, .. }, form) in &tie.terms {
            let value = (power * log).exp();
            let entries = if tie.is_flux {
                let [x, y] = sectors[sector].axes.map(|axis| axis * value / log.exp());
                [DVec3::new(x.re, y.re, 0.0), DVec3::new(x.im, y.im, 0.0)]
                    .map(|slope| form.along(slope))
            } else {
                [value.re, value.im].map(|part| form.value() * part)
            };
            (0..2).for_each(|part| matrix[(row, 2 * sector + part)] += entries[part]);
        }
        let size = matrix.row(row).norm_l2();
        matrix.row_mut(row).iter_mut().for_each(|entry| *entry /= size);
    }
    matrix.determinant().norm()
}

/// The zeros of a function that is never negative.
fn roots(size: impl Fn(f64) -> f64, highest: f64) -> Vec<f64> {
    let scanned: Vec<(f64, f64)> = (4..(highest / STEP) as usize)
        .map(|ix| (ix as f64 + 0.37) * STEP)
        .map(|at| (at, size(at)))
        .collect();
    let dips = scanned.windows(3).filter(|near| near[1].1 < near[0].1 && near[1].1 <= near[2].1);
    let root = |near: &[(f64, f64)]| {
        let (at, least) =
            crate::line::minimum([near[0].0, near[2].0], 40, |at| Ok::<_, ()>(size(at))).ok()?;
        (least < 1e-3 * near[0].1.max(near[2].1)).then_some(at)
    };
    dips.filter_map(root).collect()
}
