//! One side of a plane problem, as the choice of its terms sees it.

use glam::DVec3;
use num_complex::Complex64 as C;

use super::corners::{along, isotropic_axes};
use crate::geometry::Region;
use crate::problem::Problem;
use crate::site::Site;
use crate::space::{Family, Terms};

pub(super) struct Side<'a> {
    problem: &'a Problem,
    pub region: &'a Region,
    /// Sites all round its outline.
    pub rim: Vec<Site>,
    /// Whether the equation has constant factors here and no first-order term; and whether it
    /// also has no term in u itself.
    pub uniform: bool,
    pub pure: bool,
    /// That of a uniform equation, unless it is too small to matter. Otherwise 0.
    pub wavenumber: f64,
}

impl<'a> Side<'a> {
    /// Every side, or none if the problem takes no terms.
    pub fn all(problem: &'a Problem) -> Vec<Self> {
        let parts = problem.parts.iter().filter(|_| problem.dims == 2 && problem.network.terms);
        parts.map(|region| Self::new(problem, region)).collect()
    }

    fn new(problem: &'a Problem, region: &'a Region) -> Self {
        let size = region.bounds.size();
        let uniform = problem.uniform_operator(region);
        Self {
            problem,
            region,
            rim: region.outline.sites(2048, size, || 0.5),
            uniform: uniform.is_some(),
            pure: uniform.is_some_and(|operator| operator.square == C::ZERO),
            wavenumber: uniform
                .map(|it| it.square.re.sqrt())
                .filter(|k| k * size > 1.0)
                .unwrap_or(0.0),
        }
    }

    /// The number of the site that is nearest to a point.
    pub fn nearest(&self, point: DVec3) -> Option<usize> {
        let distance = |ix: usize| self.rim[ix].point.distance_squared(point);
        (0..self.rim.len()).min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
    }

    pub fn clearance(&self, point: DVec3) -> f64 {
        self.nearest(point).map_or(f64::INFINITY, |ix| self.rim[ix].point.distance(point))
    }

    /// A family centred on a point. z has size 1 at the distance that `pick` leaves of those to
    /// the outline, and `family` is given that distance.
    pub fn around(
        &self,
        center: DVec3,
        pick: fn(f64, f64) -> f64,
        family: impl FnOnce(f64) -> Family,
    ) -> Option<Terms> {
        let near = self.rim[self.nearest(center)?].point;
        let inside =
            if self.region.shape.contains(center) { center } else { center.lerp(near, 1.01) };
        let axes = isotropic_axes(self.problem, inside)?;
        let distance = |site: &Site| along(axes, (site.point - center).truncate()).norm();
        let length = self.rim.iter().map(distance).reduce(pick)?;
        let axes = axes.map(|axis| axis / length);
        Some(Terms { center, axes, family: family(length) })
    }

    /// The fields that are singular at a point outside, up to this order.
    pub fn multipole(&self, center: DVec3, orders: usize) -> Option<Terms> {
        self.around(center, f64::min, |length| match self.wavenumber > 0.0 {
            true => Family::waves(self.wavenumber * length, orders),
            false => Family::Hole { orders: orders as u8 },
        })
    }
}
