//! The rows that networks are trained on: their points, and their scaling.

use crate::adapt::POLICY;
use crate::analysis::Scales;
use crate::backend::device::Gpu;
use crate::collocation::{Collocation, Counts, RowScaling, System};
use crate::error::Result;
use crate::problem::{Problem, Scaling};
use crate::space::{Patch, Solution, Space};

pub struct Rows<'a> {
    pub problem: &'a Problem,
    pub gpu: &'a Gpu,
    pub collocation: Collocation,
    pub scales: Scales,
    pub equation_weight: f64,
}

impl Rows<'_> {
    pub fn scaling(&self) -> RowScaling {
        self.scales.row_scaling(self.equation_weight)
    }

    /// Gives the equation the weight that noisy data call for. Returns whether that is a change.
    pub fn trust_the_equation(&mut self) -> bool {
        let weight = POLICY.equation_weight[1];
        std::mem::replace(&mut self.equation_weight, weight) != weight
    }

    /// Whether training sees the scaled rows by which fits are assessed.
    pub fn are_scaled(&self) -> bool {
        self.problem.training.scaling == Scaling::All
    }

    /// The rows to train on, at these points.
    pub fn system(&self, collocation: &Collocation, solution: &Solution) -> System {
        System::new(collocation, solution, self.are_scaled().then(|| self.scaling()).as_ref())
    }

    /// Draws as many points as it takes to pin down what is `free` of each side's patch.
    pub fn draw_for(&mut self, space: &Space, free: fn(&Patch) -> usize) -> Result<()> {
        let drawn = self.collocation.resampled(self.problem, &Counts::pinning(space, free))?;
        self.collocation = drawn.smeared(self.problem, self.gpu)?;
        Ok(())
    }
}
