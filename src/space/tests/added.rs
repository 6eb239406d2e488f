//! Terms and potentials, against differences, their equations and their jumps.

use std::f64::consts::TAU;

use glam::{DMat3, DVec2, DVec3, dvec3};
use num_complex::Complex64 as C;

use super::differences;
use crate::formula::Part;
use crate::geometry::sphere_points;
use crate::seed;
use crate::space::{
    Activation, Architecture, Charge, Charges, Family, Frame, Green, Order, Panel, Patch,
    Potential, Taylor, Terms, reference,
};

const SHAPE: DMat3 = DMat3::from_cols_array(&[2.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0]);

fn patch(dims: usize, terms: Vec<Terms>, known: Vec<Potential>) -> Patch {
    let architecture =
        Architecture { dims, outputs: 2, depth: 2, width: 3, activation: Activation::Sin };
    let network =
        reference::random_network(architecture, &mut seed::stream(1, seed::Purpose::Weights));
    let frame =
        Frame { center: dvec3(0.1, 0.2, 0.0), half: dvec3(2.0, 3.0, 1.5), offset: 5.0, scale: 0.7 };
    let mut patch =
        Patch::new(frame, network, terms.into(), std::sync::Arc::new(known.into_iter().collect()));
    for (amplitude, ix) in patch.amplitudes.iter_mut().zip(1..) {
        *amplitude = f64::from(ix).sin();
    }
    patch
}

fn at(patch: &Patch, point: DVec3) -> [Taylor; 2] {
    let dims = patch.network.architecture.dims;
    let seconds = (0..dims).flat_map(|a| (a..dims).map(move |b| Part::Second(a, b)));
    patch.taylors(&[point], &seconds.collect::<Vec<_>>())[0]
}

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
fn a_patchs_derivatives_match_differences() {
    let terms = |family| {
        vec![Terms {
            center: DVec2::new(-0.2, 0.1),
            axes: [C::new(0.9, 0.2), C::new(-0.1, 0.7)],
            family,
        }]
    };
    let powers = vec![(0.0, 0), (0.5, 0), (0.5, 2), (1.0, 0), (1.1, 1), (2.000_001, 0)];
    let families = [
        Family::Constant(3.0),
        Family::Corner { bend: 0.4, powers },
        Family::Hole { orders: 3 },
        Family::waves(2.5, 4),
        Family::Source { degree: 4 },
    ];
    let mut patches: Vec<Patch> =
        families.into_iter().map(|family| patch(2, terms(family), vec![])).collect();
    patches.extend(DECAYS.iter().flat_map(|&decay| {
        [
            patch(2, vec![], vec![segment(decay), point(2, decay)]),
            patch(3, vec![], vec![point(3, decay)]),
        ]
    }));
    for patch in patches {
        let dims = patch.network.architecture.dims;
        let center = dvec3(0.6, 0.45, 0.3 * (dims - 2) as f64);
        for output in 0..2 {
            let found = at(&patch, center)[output];
            let expected =
                differences(|point| patch.taylors(&[point], &[])[0][output].value, center);
            assert!((found.value - expected.value).abs() < 1e-12, "{patch:?}");
            for a in 0..dims {
                assert!((found.gradient[a] - expected.gradient[a]).abs() < 1e-5, "{patch:?}");
                for b in 0..dims {
                    let [found, mixed] = [found, expected].map(|u| u.hessian.col(a)[b]);
                    assert!((found - mixed).abs() < 1e-4 * (1.0 + mixed.abs()), "{patch:?}");
                }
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
