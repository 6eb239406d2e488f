//! The conformance test that every basis passes.

use glam::{DMat3, DVec3, dvec3};
use num_complex::Complex64 as C;

use super::basis::Basis;
use super::singular::TermBasis;
use super::{Activation, Architecture, Family, Frame, Order, Outputs, SineLayer, Taylor, Terms};
use crate::formula::Part;

/// A function at a point, by central differences.
pub(super) fn differences(function: impl Fn(DVec3) -> f64, point: DVec3) -> Taylor {
    const H: f64 = 1e-4;
    let u = |shift: DVec3| function(point + H * shift);
    let mixed = |a: DVec3, b: DVec3| (u(a + b) - u(a - b) - u(b - a) + u(-a - b)) / (4.0 * H * H);
    Taylor {
        value: function(point),
        gradient: DVec3::AXES.map(|a| (u(a) - u(-a)) / (2.0 * H)).into(),
        hessian: DMat3::from_cols_array_2d(&DVec3::AXES.map(|a| DVec3::AXES.map(|b| mixed(a, b)))),
    }
}

pub(super) fn all_parts(dims: usize) -> Vec<Part> {
    let seconds = (0..dims).flat_map(|a| (a..dims).map(move |b| Part::Second(a, b)));
    [Part::Value].into_iter().chain((0..dims).map(Part::First)).chain(seconds).collect()
}

#[track_caller]
pub(super) fn assert_near(found: f64, expected: f64, limit: f64) {
    assert!(
        (found - expected).abs() < limit * (1.0 + expected.abs()),
        "{found} against {expected}"
    );
}

/// For a basis with two outputs: its derivatives in space and by its parameters against
/// differences, and its rows against its values.
fn assert_conforms(basis: &dyn Basis, dims: usize, is_linear: bool) {
    let frame =
        Frame { center: dvec3(0.1, 0.2, 0.0), half: dvec3(2.0, 3.0, 1.5), offset: 5.0, scale: 0.7 };
    let parameters: Vec<f64> = (1..=basis.parameters()).map(|ix| (ix as f64).sin()).collect();
    let (point, parts) = (dvec3(0.6, 0.45, 0.3 * (dims - 2) as f64), all_parts(dims));
    let at = |parameters: &[f64], point: DVec3, parts: &[Part]| {
        let mut sums = [Outputs::default()];
        basis.add_to(&frame, parameters, &[point], parts, &mut sums);
        sums[0]
    };
    let found = at(&parameters, point, &parts);
    for output in 0..2 {
        let expected = differences(|point| at(&parameters, point, &[])[output].value, point);
        for &part in &parts {
            assert_near(found[output].part(part), expected.part(part), 1e-4);
            let mut operator = Outputs::default();
            operator[output] = Taylor::picking(part);
            let rows = basis.rows(&frame, &[point], &[operator], Order::Full);
            assert_eq!(rows.is_some(), is_linear);
            for rows in rows.iter() {
                let sum =
                    rows.col(0).iter().zip(&parameters).map(|(row, amplitude)| row * amplitude);
                assert_near(sum.sum(), found[output].part(part), 1e-12);
            }
        }
        let sensitivities = basis.sensitivities(&frame, &parameters, &[point], output);
        for ix in 0..parameters.len() {
            let moved = |by: f64| {
                let mut parameters = parameters.clone();
                parameters[ix] += by;
                at(&parameters, point, &[])[output].value
            };
            assert_near(
                frame.scale * sensitivities[(0, ix)],
                (moved(1e-5) - moved(-1e-5)) / 2e-5,
                1e-7,
            );
        }
    }
}

#[test]
fn networks_conform() {
    for (dims, activation) in [(2, Activation::Sin), (3, Activation::Tanh)] {
        assert_conforms(
            &Architecture { dims, outputs: 2, depth: 2, width: 3, activation },
            dims,
            false,
        );
    }
}

#[test]
fn each_family_of_terms_conforms() {
    let powers = vec![(0.0, 0), (0.5, 0), (0.5, 2), (1.0, 0), (1.1, 1), (2.000_001, 0)];
    for family in [
        Family::Constant(3.0),
        Family::Corner { bend: 0.4, powers },
        Family::Hole { orders: 3 },
        Family::waves(2.5, 4),
        Family::Source { degree: 4 },
    ] {
        let axes = [C::new(0.9, 0.2), C::new(-0.1, 0.7)];
        let terms = Terms { center: DVec3::new(-0.2, 0.1, 0.0), axes, family };
        assert_conforms(&TermBasis::new([terms].into(), 2), 2, true);
    }
}

#[test]
fn each_family_of_terms_in_space_conforms() {
    let edge = |axis| Family::Edge { axis, length: 0.8, powers: vec![2.0 / 3.0, 1.0], degree: 2 };
    for family in [edge(0), edge(1), edge(2), Family::Ball { wavenumber: 1.5, orders: 3 }] {
        let terms = Terms { center: DVec3::new(-0.2, -0.4, -0.3), axes: [C::ONE, C::I], family };
        assert_conforms(&TermBasis::new([terms].into(), 2), 3, true);
    }
}

#[test]
fn sine_layers_conform() {
    for dims in [2, 3] {
        let mut layer = SineLayer::lattice(dims, 2, 2.3, dvec3(0.7, 1.1, 0.9));
        layer.runs[1].growth = dvec3(0.4, -0.8, 0.5 * (dims - 2) as f64);
        assert_conforms(&layer, dims, true);
    }
}
