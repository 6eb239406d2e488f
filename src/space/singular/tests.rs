//! Potentials, against differences, their equations and their jumps.

use std::f64::consts::TAU;

use glam::{DMat3, DVec2, DVec3, dvec3};
use num_complex::Complex64 as C;

use super::{Charge, Charges, Green, Known, Panel, Potential};
use crate::geometry::sphere_points;
use crate::space::tests::{all_parts, assert_near, differences};
use crate::space::{Order, Taylor};

const SHAPE: DMat3 = DMat3::from_cols_array(&[2.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0]);

fn green(dims: usize, decay: C) -> Green {
    Green { dims, metric: SHAPE.inverse(), decay, length: 3.0 }
}

/// Layers on the segment from (-1, 0) to (1, 0), whose normal is -y.
fn segment(decay: C) -> Potential {
    let charge = |x: f64| {
        Ok::<_, ()>(Charge {
            point: dvec3(x, 0.0, 0.0),
            single: C::new(1.0 + x, 2.0),
            double: 0.5.into(),
            moment: SHAPE * -DVec3::Y,
        })
    };
    let panels = [[-1.0, 0.0], [0.0, 1.0]].map(|range| Panel::new(range, charge).unwrap());
    Potential::new(green(2, decay), Charges::Curve(panels.into()))
}

fn point(dims: usize, decay: C) -> Potential {
    Potential::new(
        green(dims, decay),
        Charges::Point(Charge { single: C::new(1.0, 2.0), ..Charge::default() }),
    )
}

const DECAYS: [C; 4] = [C::ZERO, C::new(0.0, -3.0), C::new(2.0, 0.0), C::new(0.5, -2.0)];

#[test]
fn the_derivatives_of_known_fields_match_differences() {
    for decay in DECAYS {
        for (dims, potentials) in
            [(2, vec![segment(decay), point(2, decay)]), (3, vec![point(3, decay)])]
        {
            let (known, center) =
                (Known::from_iter(potentials), dvec3(0.6, 0.45, 0.3 * (dims - 2) as f64));
            for (output, found) in known.at(center, Order::Full).iter().enumerate() {
                let expected =
                    differences(|point| known.at(point, Order::Value)[output].value, center);
                all_parts(dims)
                    .into_iter()
                    .for_each(|part| assert_near(found.part(part), expected.part(part), 1e-5));
            }
        }
    }
}

/// The complex value of a potential at a point, and its flux along a normal.
fn value_and_flux(potential: &Potential, point: DVec3, normal: DVec3) -> [C; 2] {
    let mut sums = [Taylor::ZERO; 2];
    potential.add_to(&mut sums, point, Order::Full);
    let values = sums.map(|part| part.value);
    let fluxes = sums.map(|part| part.gradient.dot(SHAPE * normal));
    [values, fluxes].map(|[re, im]| C::new(re, im))
}

#[test]
fn a_segment_has_its_jumps_right_up_to_it() {
    for decay in DECAYS {
        let [ahead, behind] =
            [-1e-7, 1e-7].map(|y| value_and_flux(&segment(decay), dvec3(0.3, y, 0.0), -DVec3::Y));
        assert!((ahead[0] - behind[0] - 0.5).norm() < 1e-5, "{decay}");
        assert!((ahead[1] - behind[1] - C::new(1.3, 2.0)).norm() < 1e-2, "{decay}");
    }
}

#[test]
fn a_point_source_has_its_strength_as_its_flux() {
    const RADIUS: f64 = 1e-5;
    let circle = (0..4000).map(|ix| DVec2::from_angle(f64::from(ix) * TAU / 4000.0).extend(0.0));
    let rims: [(usize, Vec<DVec3>, f64); 2] = [
        (2, circle.collect(), TAU * RADIUS),
        (3, sphere_points(4000).collect(), 2.0 * TAU * RADIUS * RADIUS),
    ];
    for (dims, normals, measure) in rims {
        for decay in DECAYS {
            let source = point(dims, decay);
            let flux = |&normal: &DVec3| value_and_flux(&source, RADIUS * normal, normal)[1];
            let total = normals.iter().map(flux).sum::<C>() * measure / normals.len() as f64;
            assert!((total - C::new(1.0, 2.0)).norm() < 1e-3, "{dims}, {decay}");
        }
    }
}
