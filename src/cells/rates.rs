//! How fast a field may vary on a piece, which is what its rows are measured by.

use glam::DVec3;
use num_complex::Complex64 as C;

use crate::adapt::POLICY;
use crate::problem::Problem;

/// The most that a needle's means are weighted up by.
const MOST_NEEDLE: f64 = 100.0;

#[derive(Clone, Copy, Debug)]
pub struct Rates {
    /// The wavenumber along each axis of a typical wave of its layer.
    pub waves: DVec3,
    /// The derivative that a change of u by 1 takes to pass to the surroundings. One derivative of each
    /// row counts at this rate, so a row measures the whole flux through a thin cell, which would
    /// otherwise act as a free source.
    pub flux: f64,
    /// That over the lowest wavenumber, in space. Nothing but its means hold the flux along a needle.
    pub needle: f64,
}

impl Rates {
    /// `point` lies in the piece.
    pub fn new(problem: &Problem, point: DVec3, waves: DVec3) -> Self {
        let mut axes: Vec<usize> = (0..problem.dims).collect();
        axes.sort_by(|&a, &b| waves[b].total_cmp(&waves[a]));
        // The surroundings reach as far as the second thinnest side, or across a boundary layer.
        let layer =
            exponents(problem, point, DVec3::AXES[axes[0]]).map(C::norm).fold(0.0, f64::max);
        let flux = waves[axes[1]].max(layer.min(waves[axes[0]]));
        Self {
            waves,
            flux,
            needle: (waves[axes[1]] / waves[axes[problem.dims - 1]]).min(MOST_NEEDLE),
        }
    }

    /// Those of the waves that the layer leaves unresolved. In a thin piece they may run along it or
    /// across it, so they count as between the two.
    pub fn unresolved(self) -> Self {
        let waves = self.waves.min((self.flux * self.waves).map(f64::sqrt));
        let factor = POLICY.cells.unresolved_wave;
        Self { waves: factor * waves, flux: factor * self.flux, ..self }
    }
}

/// The μ for which exp(μ s) solves the equation along a direction: a μ² + b μ + c = 0.
pub fn exponents(problem: &Problem, point: DVec3, direction: DVec3) -> impl Iterator<Item = C> {
    let roots = problem.equation_at(point).map(|form| {
        let [re, im] = form.0.map(|part| direction.dot(part.hessian * direction));
        let (a, b, c) = (C::new(re, im), form.along(direction), form.value());
        let root = (b * b - 4.0 * a * c).sqrt();
        [root, -root].map(|root| (root - b) / (2.0 * a))
    });
    roots.into_iter().flatten().filter(|root| root.is_finite())
}
