//! What formulas can see besides the position: the regions, and the measured coefficients.

use std::collections::BTreeSet;
use std::sync::Arc;

use glam::DVec3;

use super::coefficient::Coefficient;
use super::unknowns::Unknowns;
use crate::formula::{Face, Interval, Part, Surroundings, Variable};
use crate::geometry::{Bounds, Overlap, Region, Sampler, Shape, Sides};
use crate::seed::{self, Purpose};

#[derive(Clone)]
pub(super) struct Scene {
    pub regions: Arc<[Shape]>,
    pub coefficients: Arc<[Coefficient]>,
    /// The distance within which a point counts as on an outline.
    pub resolution: f64,
    /// The distance that comparisons in formulas allow for. It is usually the same.
    pub rounding: f64,
    /// With these, u is generic and the constants have their guesses. Without, all are zero.
    pub generic: Option<Unknowns>,
    /// For each side and each region; see [`Scene::settle`].
    pub memberships: Arc<[Vec<Option<bool>>]>,
    pub sides: Option<[usize; 2]>,
}

impl Scene {
    /// The scene with a generic u: its value and derivatives are unrelated numbers, so that no
    /// jump cancels by chance. It is the same on both faces of an interface.
    pub fn with_generic_field(&self, unknowns: &Unknowns) -> Self {
        Self { generic: Some(unknowns.clone()), ..self.clone() }
    }

    /// Notes for each side whether it is inside each of these regions, whose outlines are interfaces.
    pub fn settle(&mut self, sides: &[Region], regions: &BTreeSet<usize>) {
        let of_side = |side: &Region| {
            let point = side.sample(Sampler::Sobol, 1, &mut seed::stream(0, Purpose::Probes))[0];
            let each = self.regions.iter().enumerate();
            each.map(|(ix, shape)| regions.contains(&ix).then(|| shape.contains(point))).collect()
        };
        self.memberships = sides.iter().map(of_side).collect();
    }

    /// The scene for points that are known to have these sides behind and ahead.
    pub fn between(&self, sides: [usize; 2]) -> Self {
        Self { sides: Some(sides), ..self.clone() }
    }

    /// The scene in which comparisons allow for next to no rounding.
    pub fn strict(&self) -> Self {
        Self { rounding: 1e-6 * self.resolution, ..self.clone() }
    }
}

impl Surroundings for Scene {
    fn inside(&self, region: usize, point: DVec3) -> bool {
        self.regions[region].covers(point, self.resolution)
    }

    fn membership(&self, region: usize, face: Face) -> Option<bool> {
        self.memberships.get(self.sides?[usize::from(face == Face::Ahead)])?[region]
    }

    fn rounding(&self) -> f64 {
        self.rounding
    }

    fn clearance(&self) -> f64 {
        Sides::CLEAR * self.resolution
    }

    fn table(&self, table: usize, output: usize, part: Part, point: DVec3) -> f64 {
        self.coefficients[table].splines[output].at(part, point)
    }

    fn inside_box(&self, region: usize, [min, max]: [DVec3; 2]) -> Interval {
        match self.regions[region].overlap(Bounds { min, max }) {
            Overlap::Outside => 0.0.into(),
            Overlap::Partly => Interval::MAYBE,
            Overlap::Inside => 1.0.into(),
        }
    }

    fn table_over(&self, table: usize, output: usize, part: Part, corners: [DVec3; 2]) -> Interval {
        self.coefficients[table].splines[output].over(part, corners)
    }

    fn variable(&self, variable: Variable) -> f64 {
        let Some(unknowns) = &self.generic else { return 0.0 };
        let Variable::Field(slot, part) = variable else { return unknowns.guess(variable) };
        let number = match part {
            Part::Value => 2,
            Part::First(axis) => 3 + 4 * axis,
            Part::Second(a, b) => 13 + a + 3 * b,
        };
        ((number + 29 * slot.output + 59 * slot.field) as f64).sqrt()
    }
}
