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

    /// The second-order part as a number times a positive definite matrix of determinant 1, if it
    /// is that. In the plane, the matrix has a 1 for z.
    pub fn principal(&self, dims: usize) -> Option<(C, DMat3)> {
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
        Some((corner * size, shape))
    }
}
