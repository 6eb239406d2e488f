//! What a statement makes of u at one point, to first order.

use glam::{DMat3, DVec3};
use num_complex::Complex64 as C;

use crate::formula::{Face, Variable};
use crate::space::Taylor;

/// A complex operator on u, as its real and its imaginary part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Form(pub [Taylor; 2]);

impl Form {
    /// The operator on one face, from the factors of the real part of a statement.
    pub fn new(variables: &[Variable], factors: &[f64], face: Face) -> Self {
        let mut parts = [Taylor::ZERO; 2];
        for (variable, factor) in variables.iter().zip(factors) {
            if let Variable::Field(slot, part) = *variable
                && (slot.field, slot.face) == (0, face)
            {
                // Re((a + ib)(u + iv)) = a u - b v.
                parts[slot.output].add_factor(part, [1.0, -1.0][slot.output] * factor);
            }
        }
        Self(parts)
    }

    pub fn value(&self) -> C {
        C::new(self.0[0].value, self.0[1].value)
    }

    /// The factor of the derivative along a direction.
    pub fn along(&self, direction: DVec3) -> C {
        C::new(self.0[0].gradient.dot(direction), self.0[1].gradient.dot(direction))
    }

    /// The size of the factors of the first derivatives.
    pub fn drift(&self) -> f64 {
        self.0[0].gradient.length().hypot(self.0[1].gradient.length())
    }

    pub fn has_second_order(&self) -> bool {
        self.0.iter().any(|part| part.hessian != DMat3::ZERO)
    }

    /// `None` unless its second-order part is a number times a positive definite matrix.
    pub fn elliptic(&self, dims: usize) -> Option<Elliptic> {
        let [re, im] = self.0.map(|part| part.hessian);
        let corner = C::new(re.x_axis.x, im.x_axis.x);
        let unit = corner / corner.norm();
        let mut shape = (unit.re * re + unit.im * im) / corner.norm();
        let rest = (unit.re * im - unit.im * re) / corner.norm();
        shape.z_axis.z += f64::from(dims == 2);
        let minor = shape.y_axis.y - shape.x_axis.y * shape.x_axis.y;
        if !(rest.abs_diff_eq(DMat3::ZERO, 1e-9) && minor > 0.0 && shape.determinant() > 0.0) {
            return None;
        }
        let size = shape.determinant().powf(1.0 / dims as f64);
        shape /= size;
        shape.z_axis.z *= if dims == 2 { size } else { 1.0 };
        let factor = corner * size;
        Some(Elliptic {
            factor,
            shape,
            square: self.value() / factor,
            has_drift: self.drift() > 0.0,
        })
    }
}

/// The operator `factor` (`shape` : Hessian u + `square` u), and perhaps a first-order part. All
/// that asks what kind of equation a problem has asks this.
#[derive(Clone, Copy, Debug)]
pub struct Elliptic {
    pub factor: C,
    /// Positive definite, with determinant 1. In the plane it has a 1 for z.
    pub shape: DMat3,
    /// k^2 for waves, and less than 0 for a field that decays.
    pub square: C,
    pub has_drift: bool,
}

impl Elliptic {
    /// The operator that all the forms are multiples of, if there is one and it has no drift.
    /// Plane waves and Green's function then solve the equation exactly.
    pub fn uniform(forms: impl IntoIterator<Item = Form>, dims: usize) -> Option<Self> {
        let mut all = forms.into_iter().map(|form| form.elliptic(dims).filter(|it| !it.has_drift));
        let first = all.next()??;
        let is_alike = |other: Self| {
            other.shape.abs_diff_eq(first.shape, 1e-12)
                && (other.square - first.square).norm() <= 1e-12 * first.square.norm()
        };
        all.all(|other| other.is_some_and(is_alike)).then_some(first)
    }
}
