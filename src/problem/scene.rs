//! What formulas can see: the regions, the measured tables, and the guesses at the unknowns.

use glam::DVec3;

use super::measured::Measured;
use super::unknowns::Unknowns;
use crate::formula::{Interval, Part, Site, Surroundings, Variable};
use crate::geometry::{Bounds, Mark, Overlap, Shape, Sides};

pub(super) struct Scene {
    pub regions: Vec<Shape>,
    pub tables: Vec<Measured>,
    pub rounding: f64,
}

impl Surroundings for Scene {
    fn inside(&self, region: usize, point: DVec3) -> bool {
        self.regions[region].covers(point, self.rounding)
    }

    fn rounding(&self) -> f64 {
        self.rounding
    }

    fn clearance(&self) -> f64 {
        Sides::CLEAR * self.rounding
    }

    fn table(&self, table: usize, output: usize, part: Part, point: DVec3) -> f64 {
        self.tables[table].at(output, part, point)
    }

    fn inside_box(&self, region: usize, [min, max]: [DVec3; 2]) -> Interval {
        match self.regions[region].overlap(Bounds { min, max }) {
            Overlap::Outside => 0.0.into(),
            Overlap::Partly => Interval::MAYBE,
            Overlap::Inside => 1.0.into(),
        }
    }

    fn table_over(&self, table: usize, output: usize, part: Part, corners: [DVec3; 2]) -> Interval {
        self.tables[table].over(output, part, corners)
    }
}

impl From<Mark> for Site {
    fn from(Mark { point, normal, parameter }: Mark) -> Self {
        Self { point, normal, parameter }
    }
}

/// The scene with a field whose parts are unrelated numbers, so that no jump cancels by chance.
/// It is the same on both faces of an interface.
#[derive(Clone, Copy)]
pub(super) struct AnyField<'a> {
    pub scene: &'a Scene,
    pub unknowns: &'a Unknowns,
    /// What comparisons allow for.
    pub rounding: f64,
}

impl Scene {
    pub fn with_any_field<'a>(&'a self, unknowns: &'a Unknowns) -> AnyField<'a> {
        AnyField { scene: self, unknowns, rounding: self.rounding }
    }
}

impl Surroundings for AnyField<'_> {
    fn inside(&self, region: usize, point: DVec3) -> bool {
        self.scene.inside(region, point)
    }

    fn rounding(&self) -> f64 {
        self.rounding
    }

    fn clearance(&self) -> f64 {
        self.scene.clearance()
    }

    fn table(&self, table: usize, output: usize, part: Part, point: DVec3) -> f64 {
        self.scene.table(table, output, part, point)
    }

    fn inside_box(&self, region: usize, corners: [DVec3; 2]) -> Interval {
        self.scene.inside_box(region, corners)
    }

    fn table_over(&self, table: usize, output: usize, part: Part, corners: [DVec3; 2]) -> Interval {
        self.scene.table_over(table, output, part, corners)
    }

    fn variable(&self, variable: Variable) -> f64 {
        let Variable::Field(slot, part) = variable else { return self.unknowns.guess(variable) };
        let number = match part {
            Part::Value => 2,
            Part::First(axis) => 3 + 4 * axis,
            Part::Second(a, b) => 13 + a + 3 * b,
        };
        ((number + 29 * slot.output + 59 * slot.field) as f64).sqrt()
    }
}
