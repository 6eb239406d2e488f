//! The points at which a plane problem's borders meet, and the powers r^p that the field has there.
//!
//! Near such a point the field in each sector is a multiple of Re z^p and Im z^p. The leading part
//! of each border's conditions ties those multiples together, and p is where that system is
//! singular. One rule so covers re-entrant corners, changes of condition and corners of interfaces.

use std::f64::consts::{PI, TAU};

use faer::Mat;
use glam::{DVec2, DVec3};
use num_complex::Complex64 as C;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use crate::formula::Face;
use crate::geometry::End;
use crate::scenario::{Border, Form, Problem};

/// Only the sharpest of a polygon's many corners are looked at.
const MOST_JUNCTIONS: usize = 128;
/// Radians below which a turn is none, and a sector is a cusp.
const LEAST_ANGLE: f64 = 1e-3;
/// The step in which powers are scanned.
const STEP: f64 = 0.004;

/// A border as it leaves a junction.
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

/// `unit` is the size of u.
pub(super) fn junctions(problem: &Problem, highest: f64, unit: f64) -> Vec<Junction> {
    let rounding = problem.sides.rounding;
    let rays: Vec<(End, &Border)> = problem
        .borders
        .iter()
        .flat_map(|border| border.outline.ends(rounding).map(move |end| (end, border)))
        .collect();
    let points =
        rays.iter().enumerate().map(|(ix, ray)| GeomWithData::new(ray.0.point.to_array(), ix));
    let (tree, mut taken) = (RTree::bulk_load(points.collect()), vec![false; rays.len()]);
    let mut fans = Vec::new();
    for (first, _) in &rays {
        let near = tree.locate_within_distance(first.point.to_array(), (24.0 * rounding).powi(2));
        let near = near.filter(|found| !std::mem::replace(&mut taken[found.data], true));
        let mut fan: Vec<Ray> =
            near.map(|found| Ray { end: rays[found.data].0, border: rays[found.data].1 }).collect();
        fan.sort_by(|a, b| a.end.direction.to_angle().total_cmp(&b.end.direction.to_angle()));
        let turn = match &fan[..] {
            [] | [_] => 0.0,
            [a, b] if std::ptr::eq(a.border, b.border) => {
                a.end.direction.angle_to(-b.end.direction).abs()
            }
            _ => PI,
        };
        fans.extend((turn > LEAST_ANGLE).then_some((turn, fan)));
    }
    fans.sort_by(|a, b| b.0.total_cmp(&a.0));
    fans.iter()
        .take(MOST_JUNCTIONS)
        .filter_map(|(_, fan)| junction(problem, fan, highest, unit))
        .collect()
}

/// The complex axes in which a second-order part of this shape is the Laplacian.
pub(super) fn isotropic_axes(form: &Form) -> Option<[C; 2]> {
    let (_, shape) = form.principal(2)?;
    let root = shape.x_axis.x.sqrt();
    Some([C::new(root.recip(), -shape.x_axis.y / root), C::new(0.0, root)])
}

pub(super) fn along(axes: [C; 2], direction: DVec2) -> C {
    axes[0] * direction.x + axes[1] * direction.y
}

/// `None` where the borders do not close round the point with one condition for each face.
fn junction(problem: &Problem, fan: &[Ray], highest: f64, unit: f64) -> Option<Junction> {
    let (point, mut sectors) = (fan[0].end.point, Vec::new());
    // For each ray, the sectors that it bounds: the face, the sector, and ln z on the ray.
    let mut flanks = vec![Vec::new(); fan.len()];
    for (ix, ray) in fan.iter().enumerate() {
        let next = (ix + 1) % fan.len();
        let (first, last) = match (ray.face(true), fan[next].face(false)) {
            (None, None) => continue,
            (first, last) => first.zip(last).filter(|(first, last)| first.1 == last.1)?,
        };
        let directions = [ray, &fan[next]].map(|ray| ray.end.direction);
        let opening = Some(directions[0].angle_to(directions[1]).rem_euclid(TAU))
            .filter(|&opening| opening > LEAST_ANGLE)?;
        let middle = DVec2::from_angle(opening / 2.0).rotate(directions[0]).extend(0.0);
        let axes = isotropic_axes(
            &problem.equation_at(point + 64.0 * problem.sides.rounding * middle).ok()?,
        )?;
        let [start, end] = directions.map(|direction| along(axes, direction));
        let turned = C::new(end.norm().ln(), start.arg() + (end / start).arg().rem_euclid(TAU));
        flanks[ix].push((first.0, sectors.len(), start.ln()));
        flanks[next].push((last.0, sectors.len(), turned));
        sectors.push(Sector { side: first.1, from: directions[0].to_angle(), opening, axes });
    }

    // Each row is a sum over flanks of a (Re z^p, Im z^p), or of their derivatives.
    let (mut rows, mut values, mut jumps) = (Vec::new(), Vec::new(), false);
    for (ray, flanks) in fan.iter().zip(&flanks) {
        for condition in ray.border.holds.iter().filter(|condition| matches!(condition[0].variables[0], crate::formula::Variable::Field(slot, _) if slot.field == 0)) {
            const FACES: [Face; 3] = [Face::Here, Face::Behind, Face::Ahead];
            let (forms, residual) = problem.forms_at(condition, ray.end.beside.into(), FACES).ok()?;
            let form = |face: Face| forms[face as usize];
            let is_flux = forms.iter().any(|form| form.drift() > 0.0);
            rows.push((is_flux, flanks.iter().map(|&(face, sector, log)| (form(face), sector, log)).collect::<Vec<_>>()));
            let value = -residual / form(flanks.first()?.0).value();
            values.extend((!is_flux && !ray.border.is_interface()).then_some(value));
            jumps |= !is_flux && ray.border.is_interface() && value.norm() > 1e-3 * unit;
        }
    }
    if rows.len() != 2 * sectors.len() {
        return None;
    }
    let determinant = |power: f64| {
        let mut matrix = Mat::<C>::zeros(rows.len(), rows.len());
        for (row, (is_flux, flanks)) in rows.iter().enumerate() {
            for &(form, sector, log) in flanks {
                let value = (power * log).exp();
                let [x, y] = sectors[sector].axes.map(|axis| axis * value / log.exp());
                let entries = match is_flux {
                    true => [DVec3::new(x.re, y.re, 0.0), DVec3::new(x.im, y.im, 0.0)]
                        .map(|slope| form.along(slope)),
                    false => [value.re, value.im].map(|part| form.value() * part),
                };
                (0..2).for_each(|part| matrix[(row, 2 * sector + part)] += entries[part]);
            }
            let size = matrix.row(row).norm_l2();
            matrix.row_mut(row).iter_mut().for_each(|entry| *entry /= size);
        }
        matrix.determinant().norm()
    };
    jumps |= values.iter().any(|value| (value - values[0]).norm() > 1e-3 * unit);
    let powers = jumps.then_some(0.0).into_iter().chain(roots(determinant, highest)).collect();
    Some(Junction { point, sectors, powers })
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
            crate::minimum::within([near[0].0, near[2].0], 40, |at| Ok::<_, ()>(size(at))).ok()?;
        (least < 1e-3 * near[0].1.max(near[2].1)).then_some(at)
    };
    dips.filter_map(root).collect()
}
