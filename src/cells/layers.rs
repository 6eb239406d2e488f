//! The frozen layers that pieces get: a lattice of wave vectors, or waves that solve the equation.

use std::f64::consts::{PI, TAU};

use glam::{DMat3, DVec2, DVec3};

use crate::adapt::POLICY;
use crate::geometry::sphere_points;
use crate::limits;
use crate::seed::golden;
use crate::space::{Run, SineLayer};

/// Directions in space past which the tail of high orders is cut short.
const MANY_DIRECTIONS: f64 = 1100.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layering {
    /// The integer vectors within this radius.
    Lattice(f64),
    /// Plane waves, and evanescent ones that grow by up to this exponent over half the frame.
    Waves(f64),
}

/// The spacing of a lattice along each axis, for a field with these wavenumbers in the frame. It is
/// rounded up to a few values, so that cells share their layers.
pub fn spacing(dims: usize, radius: f64, wavenumbers: DVec3) -> DVec3 {
    let policy = &POLICY.cells;
    let [first, slope] = policy.spacing[dims - 2];
    let usual = (first + slope * radius).min(policy.widest_spacing);
    let steps =
        (policy.wave_margin * wavenumbers / (radius * usual)).map(|it| (8.0 * it.log2()).ceil());
    usual * (steps.max(DVec3::ZERO) / 8.0).map(f64::exp2)
}

/// The Gauss nodes along each axis that pin a lattice down.
pub fn nodes(radius: f64) -> usize {
    (POLICY.cells.nodes_per_radius * radius).round() as usize
}

/// Solutions of `shape` : Hessian u + k^2 u = 0, all in the frame, where `corner` is that of the side's
/// box. `None` if they are too many.
///
/// Plane waves alone need huge amplitudes to form a field whose source is near. Evanescent ones
/// form it stably (Parolin, Huybrechs and Moiola, 2023).
pub fn waves(
    shape: DMat3,
    k: f64,
    corner: DVec3,
    outputs: usize,
    growth: f64,
) -> Option<SineLayer> {
    let (dims, along) = (if corner.z > 0.0 { 3 } else { 2 }, isotropic_axes(shape));
    // The longest vector along each axis that a unit vector is taken to.
    let reach =
        DVec3::from([0, 1, 2].map(|ix| if ix < dims { along.row(ix).length() } else { 0.0 }));
    // A field has about k r angular orders within the radius r, and a tail past them.
    let orders = (k * reach * corner).length();
    let [least, wanted] =
        [orders + 2.0, orders + 2.0 * orders.cbrt() + 8.0].map(|it| it * it / 2.0);
    let plain = if dims == 2 {
        orders + 6.0 * orders.cbrt() + 12.0
    } else {
        wanted.min(least.max(MANY_DIRECTIONS))
    };
    let growing = if growth > 0.0 { 1.5 * plain + 5.0 * growth.powi(dims as i32 - 1) } else { 0.0 };
    if 2.0 * (plain + growing) > limits::DENSE_NEURONS as f64 {
        return None;
    }
    let (plain, growing) = (if k > 0.0 { plain as usize } else { 0 }, growing as usize);
    let flat = |angle: f64| DVec2::from_angle(angle).extend(0.0);
    let mut units: Vec<(DVec3, DVec3)> = match dims {
        2 => (0..plain).map(|ix| (k * flat(PI * ix as f64 / plain as f64), DVec3::ZERO)).collect(),
        _ => sphere_points(2 * plain).take(plain).map(|unit| (k * unit, DVec3::ZERO)).collect(),
    };
    let directions: Vec<DVec3> = sphere_points(growing).collect();
    units.extend((0..growing).map(|ix| {
        // With |w|^2 - |g|^2 = k^2 and w . g = 0, the wave solves the equation.
        let (unit, across, share) = if dims == 2 {
            let angle = TAU * golden(ix);
            (flat(angle), flat(angle + PI / 2.0), (ix as f64 + 0.5) / growing as f64)
        } else {
            let (first, second) = directions[ix].any_orthonormal_pair();
            let (sine, cosine) = (TAU * (ix as f64 * 2f64.sqrt())).sin_cos();
            (
                directions[ix],
                cosine * first + sine * second,
                ((ix as f64 + 0.5) * 3f64.sqrt()).fract(),
            )
        };
        let rate = growth * share / reach.max_element();
        (rate.hypot(k) * unit, rate * across)
    }));
    let run = |(wave, growth)| Run { wave: along * wave, growth: along * growth, count: 1 };
    Some(SineLayer {
        dims,
        outputs,
        runs: units.into_iter().map(run).collect(),
        step: 0.0,
        is_affine: k == 0.0,
    })
}

/// L'^-1 for a matrix L L'. It takes wave vectors of the Laplacian to those of that operator.
fn isotropic_axes(ratio: DMat3) -> DMat3 {
    let first = ratio.x_axis / ratio.x_axis.x.sqrt();
    let second = (ratio.y_axis - first.y * first).with_x(0.0);
    let second = second / second.y.sqrt();
    let third = DVec3::Z * (ratio.z_axis.z - first.z * first.z - second.z * second.z).sqrt();
    DMat3::from_cols(first, second, third).transpose().inverse()
}
