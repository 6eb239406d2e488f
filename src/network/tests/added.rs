//! Terms and potentials, against differences, their equations and their jumps.

use glam::{DMat3, DVec2, DVec3, dvec3};
use num_complex::Complex64 as C;

use crate::formula::Part;
use crate::network::{
    Activation, Architecture, Charge, Charges, Family, Frame, Green, Panel, Patch, Potential,
    Taylor, Terms, reference,
};
use crate::seed;

const SHAPE: DMat3 = DMat3::from_cols_array(&[2.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0]);

fn patch(dims: usize, terms: Vec<Terms>, known: Vec<Potential>) -> Patch {
    let architecture =
        Architecture { dims, outputs: 2, depth: 2, width: 3, activation: Activation::Sin };
    let network =
        reference::random_network(architecture, &mut seed::stream(1, seed::Purpose::Weights));
    let frame =
        Frame { center: dvec3(0.1, 0.2, 0.0), half: dvec3(2.0, 3.0, 1.5), offset: 5.0, scale: 0.7 };
    let mut patch = Patch::new(frame, network, terms.into(), known.into());
    patch
        .amplitudes
        .iter_mut()
        .zip(1..)
        .for_each(|(amplitude, ix)| *amplitude = f64::from(ix).sin());
    patch
}

fn at(patch: &Patch, point: DVec3) -> [Taylor; 2] {
    let dims = patch.network.architecture.dims;
    patch.taylors(
        &[point],
        &(0..dims).flat_map(|a| (a..dims).map(move |b| Part::Second(a, b))).collect::<Vec<_>>(),
    )[0]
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
    const H: f64 = 1e-4;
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
            let (found, u) = (at(&patch, center)[output], |shift: DVec3| {
                patch.taylors(&[center + H * shift], &[])[0][output].value
            });
            assert!((found.value - u(DVec3::ZERO)).abs() < 1e-12);
            for (i, &a) in DVec3::AXES[..dims].iter().enumerate() {
                assert!((found.gradient[i] - (u(a) - u(-a)) / (2.0 * H)).abs() < 1e-5, "{patch:?}");
                for (j, &b) in DVec3::AXES[..dims].iter().enumerate() {
                    let mixed = (u(a + b) - u(a - b) - u(b - a) + u(-a - b)) / (4.0 * H * H);
                    assert!(
                        (found.hessian.col(i)[j] - mixed).abs() < 1e-4 * (1.0 + mixed.abs()),
                        "{patch:?}"
                    );
                }
            }
        }
    }
}

fn known(potential: &Potential, point: DVec3) -> [Taylor; 2] {
    let mut sums = [Taylor::ZERO; 2];
    potential.add_to(&mut sums, point, false);
    sums
}

#[test]
fn a_segment_has_its_jumps_right_up_to_it() {
    for decay in DECAYS {
        let [ahead, behind] = [-1e-7, 1e-7].map(|y| known(&segment(decay), dvec3(0.3, y, 0.0)));
        let jump = |part: &dyn Fn(Taylor) -> f64| {
            C::new(part(ahead[0]) - part(behind[0]), part(ahead[1]) - part(behind[1]))
        };
        assert!((jump(&|taylor| taylor.value) - 0.5).norm() < 1e-5, "{decay}");
        assert!(
            (jump(&|taylor| taylor.gradient.dot(SHAPE * -DVec3::Y)) - C::new(1.3, 2.0)).norm()
                < 1e-2,
            "{decay}"
        );
    }
}

#[test]
fn a_point_source_has_its_strength_as_its_flux() {
    const RADIUS: f64 = 1e-5;
    for (dims, decay) in DECAYS.into_iter().flat_map(|decay| [(2, decay), (3, decay)]) {
        let circle = (0..4000).map(|ix| {
            DVec2::from_angle(f64::from(ix) * std::f64::consts::TAU / 4000.0).extend(0.0)
        });
        let normals: Vec<DVec3> = if dims == 2 {
            circle.collect()
        } else {
            crate::geometry::sphere_points(4000).collect()
        };
        let flux = |&normal: &DVec3| {
            let [re, im] = known(&point(dims, decay), RADIUS * normal)
                .map(|part| part.gradient.dot(SHAPE * normal));
            C::new(re, im)
                * std::f64::consts::TAU
                * RADIUS
                * if dims == 2 { 1.0 } else { 2.0 * RADIUS }
                / 4000.0
        };
        assert!(
            (normals.iter().map(flux).sum::<C>() - C::new(1.0, 2.0)).norm() < 1e-3,
            "{dims}, {decay}"
        );
    }
}
