//! Forces that Peskin's cosine delta spreads from markers into the equation's source.

use std::f64::consts::FRAC_PI_4;

use glam::DVec3;
use num_complex::Complex64 as C;

use crate::geometry::sobol;

/// Point forces, each spread over 4 h along every axis.
#[derive(Clone, Debug)]
pub struct Smear {
    pub dims: usize,
    pub h: f64,
    /// At least one. A marker of a curve carries its force times its share of the length.
    pub markers: Vec<(DVec3, C)>,
}

impl Smear {
    /// Offsets from a marker, spread evenly over its reach and a little beyond.
    pub fn support<R: rand::Rng>(&self, rng: &mut R) -> impl Iterator<Item = DVec3> + use<R> {
        let (seed, reach) =
            (rng.next_u32(), DVec3::new(1.0, 1.0, (self.dims - 2) as f64) * 5.0 * self.h);
        (0..).map(move |ix| (sobol(ix, seed) - 0.5) * reach)
    }

    /// The source that they add at a point.
    pub fn at(&self, point: DVec3) -> C {
        let delta = |r: f64| {
            if r.abs() < 2.0 { (FRAC_PI_4 * r).cos().powi(2) / (2.0 * self.h) } else { 0.0 }
        };
        let weight = |at: DVec3| {
            (0..self.dims).map(|axis| delta((point - at)[axis] / self.h)).product::<f64>()
        };
        self.markers.iter().map(|&(at, force)| force * weight(at)).sum()
    }
}
