//! The Euclidean norm of real or complex numbers.

use faer::ColRef;
use faer::traits::ComplexField;

/// It is safe from overflow and underflow, as a plain sum of squares is not.
pub fn norm<T: ComplexField<Real = f64>>(values: &[T]) -> f64 {
    ColRef::from_slice(values).norm_l2()
}
