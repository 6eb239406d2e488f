//! A trained field with its geometry: all that `eval` needs.

mod cells;
mod ensemble;
mod file;

use glam::DVec3;
use num_complex::Complex64;

use crate::geometry::{Region, Shape};
use crate::space::Field;

/// A trained field, to evaluate at any points.
pub struct Model {
    pub(crate) field: Field,
    /// Those of further seeds. Its values are the mean of all.
    pub(crate) others: Vec<Field>,
    /// The names of the unknown fields.
    pub(crate) unknowns: Vec<String>,
    pub(crate) domain: Region,
    /// Named shapes, to outline in pictures.
    pub(crate) regions: Vec<(String, Shape)>,
}

impl Model {
    pub const FILE: &str = "model.safetensors";

    /// 2 or 3.
    pub fn dims(&self) -> usize {
        self.domain.bounds.dims()
    }

    /// u at each point, or NaN outside the domain. A point of the plane has z = 0.
    pub fn values(&self, points: &[[f64; 3]]) -> Vec<Complex64> {
        let points: Vec<DVec3> = points.iter().map(|&point| point.into()).collect();
        let masked = |(value, point)| match self.domain.covers(point) {
            true => value,
            false => Complex64::new(f64::NAN, f64::NAN),
        };
        self.mean(0, &points).into_iter().zip(points).map(masked).collect()
    }
}
