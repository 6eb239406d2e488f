//! The three parts that training a network takes: its start, its rows, and its assessment.

use super::initial::{Initialiser, Size};
use super::rows::Rows;
use super::squares::Backend;
use super::uncertainty;
use crate::adapt::{Assessor, Fit, Neighbours, Outlier, POLICY};
use crate::analysis::Prepared;
use crate::backend::device::Gpu;
use crate::backend::host::column;
use crate::cells::Reference;
use crate::collocation::System;
use crate::deadline::unless_overdue;
use crate::error::{Result, unless_refused};
use crate::problem::Problem;
use crate::space::{Patch, Solution};

pub struct Trainer<'a> {
    pub problem: &'a Problem,
    pub seed: u64,
    pub backend: Backend<'a>,
    pub initialiser: Initialiser<'a>,
    pub rows: Rows<'a>,
    pub assessor: Assessor<'a>,
    /// Cells cannot check a problem with an unknown field.
    pub reference: Option<Reference<'a>>,
}

impl<'a> Trainer<'a> {
    pub fn new(prepared: &Prepared<'a>, gpu: &'a Gpu) -> Result<Self> {
        let Prepared { problem, seed, .. } = *prepared;
        let (collocation, scales) = prepared.with_smeared_sources(gpu)?;
        Ok(Self {
            problem,
            seed,
            backend: Backend {
                gpu,
                kernels: problem.training.kernels,
                algebra: problem.training.algebra,
            },
            initialiser: Initialiser::new(prepared),
            assessor: Assessor::new(prepared, gpu, Neighbours::new(&collocation, &scales))?,
            reference: None,
            rows: Rows {
                problem,
                gpu,
                collocation,
                scales,
                equation_weight: POLICY.equation_weight[0],
            },
        })
    }

    /// Networks of this size with starting values, and points for them. Each call draws others.
    pub fn start(&mut self, size: Size) -> Result<Solution> {
        let solution = self.initialiser.draw(&self.rows.scales, size);
        self.rows.draw_for(&solution.space, Patch::parameters)?;

        // With no source and no values the field is zero, which descent would only approach.
        let (mut silent, blocks) = (solution.clone(), &self.rows.collocation.blocks);
        (0..solution.space.sides).for_each(|side| silent.scale_network(side, 0.0));
        let is_zero = blocks.iter().all(|block| block.residuals(&silent).iter().all(|&r| r == 0.0));
        let solution = if is_zero { silent } else { solution };
        blocks.iter().try_for_each(|block| block.check(&solution)).map_err(|fault| {
            let help = "training starts from a field near the mean of the stated values of u";
            self.problem.source.error(fault.help(help))
        })?;
        Ok(solution)
    }

    /// Takes the constants of a solution as the best known, with the waves that they give.
    pub fn adopt_constants(&mut self, solution: &Solution) {
        if !solution.space.constants.is_empty() {
            self.initialiser.guess.adopt_constants(solution);
            self.rows.scales.find_waves(&self.rows.collocation, &self.initialiser.guess);
        }
    }

    /// All but the uncertainty, with the scaled rows and their residuals.
    pub fn assess_rows(&self, solution: &Solution) -> (Fit, System, Vec<f64>) {
        let (collocation, scaling) = (&self.rows.collocation, self.rows.scaling());
        let system = System::new(collocation, solution, Some(&scaling));
        let residuals = system.residuals(solution);
        let mut fit = self.assessor.assess(solution, (collocation, &scaling), &system, &residuals);
        if !self.rows.are_scaled() {
            let trained = self.rows.system(collocation, solution).residuals(solution);
            fit.assessment.loss = column(&trained).squared_norm_l2();
        }
        (fit, system, residuals)
    }

    /// Prepares the cells that will check it, and returns the outliers that they find.
    pub fn screen(&mut self, prepared: &Prepared<'a>) -> Result<Vec<Outlier>> {
        let Problem { training, unknowns, .. } = self.problem;
        if !unknowns.fields.is_empty() {
            return Ok(Vec::new());
        }
        let mut reference = Reference::new(prepared, self.backend.gpu)?;
        let seconds = training.max_seconds.map(|it| POLICY.reference_time * it);
        let Some(outliers) = unless_refused(reference.screen(seconds))? else {
            return Ok(Vec::new());
        };
        // One cell finds the constants that descent alone would miss.
        if training.stages.is_none() && self.rows.are_scaled() {
            self.adopt_constants(reference.guess());
        }
        self.reference = Some(reference);
        Ok(outliers)
    }

    /// Gives a fit its uncertainty from the reference, if there is one. Cells may refuse a problem, as
    /// for a formula that is 0/0 at one of their nodes; there is then none.
    pub fn check(&mut self, fit: &mut Fit) -> Result<()> {
        let Some(reference) = &mut self.reference else { return Ok(()) };
        if unless_refused(reference.check(fit))?.is_none() {
            self.reference = None;
        }
        Ok(())
    }

    /// For a solution that was trained on the `rows`, or only on some of them. With a reference, its
    /// uncertainty is left to [`Trainer::check`].
    pub fn assess(&self, solution: &Solution, rows: uncertainty::Trained) -> Result<Fit> {
        let (mut fit, system, residuals) = self.assess_rows(solution);
        if self.reference.is_some() {
            return Ok(fit);
        }
        let is_scaled = self.rows.are_scaled();
        let variation =
            if is_scaled { fit.assessment.variation / fit.assessment.unit } else { 1.0 };
        let networks =
            uncertainty::Networks { backend: self.backend, prior: variation.max(1.0), rows };
        unless_overdue(networks.add_to(&mut fit, system, &residuals, (&self.assessor, self.seed)))?;
        Ok(fit)
    }
}
