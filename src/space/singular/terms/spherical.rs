//! The multipoles of a hole in space.

use glam::{DMat3, DVec3};

use crate::space::taylor::Taylor;

/// S_lm(d) G_l(|d|^2) for l up to `orders`, at the `offset` d in units of the hole's `radius`.
///
/// S_lm is a solid harmonic in Schmidt's norm, and G_l the l-th derivative of cos(k √q) / √q by q.
/// Each product solves Δu + k² u = 0 (Hobson, 1931), and has about size 1 on the hole.
pub fn multipoles(offset: DVec3, radius: f64, k: f64, orders: u8, mut emit: impl FnMut(Taylor)) {
    let (at, orders) = (offset / radius, usize::from(orders));
    let [x, y, z] = DVec3::AXES.map(|axis| Taylor {
        value: at.dot(axis),
        gradient: axis / radius,
        ..Taylor::ZERO
    });
    let (q, square) = (at.length_squared(), x * x + y * y + z * z);

    // The equation gives 4 q G_(l+2) + (4 l + 6) G_(l+1) + k² G_l = 0.
    let (sine, cosine) = (k * q.sqrt()).sin_cos();
    let mut slopes = vec![cosine / q.sqrt(), -(cosine / q.sqrt() + k * sine) / (2.0 * q)];
    for l in 0..=orders {
        slopes.push(-((4 * l + 6) as f64 * slopes[l + 1] + k * k * slopes[l]) / (4.0 * q));
    }
    let radial = |l: usize| {
        let size = (0..l).map(|it| it as f64 + 0.5).product::<f64>() + (k / 2.0).powi(l as i32);
        let Taylor { gradient, hessian, .. } = square;
        let outer =
            DMat3::from_cols(gradient * gradient.x, gradient * gradient.y, gradient * gradient.z);
        let hessian = slopes[l + 1] * hessian + slopes[l + 2] * outer;
        Taylor { value: slopes[l], gradient: slopes[l + 1] * gradient, hessian }.times(size.recip())
    };
    let radials: Vec<Taylor> = (0..=orders).map(radial).collect();

    let mut sectoral = [Taylor { value: 1.0, ..Taylor::ZERO }, Taylor::ZERO];
    for m in 0..=orders {
        for &first in &sectoral[..1 + usize::from(m > 0)] {
            let (mut last, mut harmonic) = (Taylor::ZERO, first);
            for (l, &radial) in radials.iter().enumerate().skip(m) {
                emit(harmonic * radial);
                let root = |l: usize| ((l * l - m * m) as f64).sqrt();
                let next =
                    (z * harmonic).times((2 * l + 1) as f64) + (square * last).times(-root(l));
                (last, harmonic) = (harmonic, next.times(root(l + 1).recip()));
            }
        }
        let [re, im] = sectoral;
        sectoral = [re * x + (im * y).times(-1.0), re * y + im * x];
    }
}

#[test]
fn multipoles_solve_the_equation() {
    for k in [0.0, 2.5] {
        let mut count = 0;
        multipoles(DVec3::new(0.3, -0.5, 0.4), 0.5, k, 4, |Taylor { value, hessian, .. }| {
            let laplacian = hessian.x_axis.x + hessian.y_axis.y + hessian.z_axis.z;
            assert!(
                (laplacian + (k / 0.5).powi(2) * value).abs() < 1e-11 && value != 0.0,
                "{count}"
            );
            count += 1;
        });
        assert_eq!(count, 25);
    }
}
