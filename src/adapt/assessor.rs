//! Assesses a solution at its own rows, and at points that it has never seen.

use glam::DVec3;
use num_complex::Complex64 as C;

use super::assessment::{Assessment, Residual, Worst};
use super::noise::Neighbours;
use crate::analysis::{Prepared, Scales};
use crate::backend::device::Gpu;
use crate::backend::host::{column, root_mean_square};
use crate::collocation::{BlockRows, Collocation, Role, RowScaling, Sizes, System};
use crate::error::Result;
use crate::geometry::Sampler;
use crate::problem::Problem;
use crate::seed::{self, Purpose};
use crate::space::{Field, Solution};

/// Points at which the size of the field and of its uncertainty are measured.
const PROBES: usize = 1024;

/// A field, the points that it was fitted at, and how good it is.
#[derive(Clone)]
pub struct Fit {
    pub field: Field,
    pub collocation: Collocation,
    /// Those of its blocks, as they were typed. A list that is not at hand is empty, or lacking.
    pub residuals: Vec<Vec<f64>>,
    pub assessment: Assessment,
}

impl Fit {
    /// The standard deviation of the data's error, in each part, if that is what the misfit is.
    pub fn noise(&self) -> Option<f64> {
        let Assessment { misfit, flawed_data, .. } = self.assessment;
        let share = if flawed_data { 1.0 } else { misfit.white / misfit.total };
        let misfits = self
            .collocation
            .with_role(Role::Data)
            .flat_map(|block| block.residuals(&self.field.solution));
        self.assessment.is_noisy().then(|| share * root_mean_square(&misfits.collect::<Vec<_>>()))
    }
}

pub struct Assessor<'a> {
    pub problem: &'a Problem,
    pub fresh: Collocation,
    pub probes: Vec<DVec3>,
    pub neighbours: Neighbours,
    /// The root mean square of the error that smearing adds.
    pub blur: f64,
}

impl<'a> Assessor<'a> {
    pub fn new(prepared: &Prepared<'a>, gpu: &Gpu, neighbours: Neighbours) -> Result<Self> {
        let Prepared { problem, seed, .. } = *prepared;
        let probes =
            problem.domain.sample(Sampler::Sobol, PROBES, &mut seed::stream(seed, Purpose::Probes));
        let squares: f64 = prepared.blurs.iter().map(|it| it.squared_norm(problem.dims)).sum();
        let (fresh, blur) = (
            prepared.fresh.clone().smeared(problem, gpu)?,
            (squares / problem.domain.measure).sqrt(),
        );
        Ok(Self { problem, fresh, probes, neighbours, blur })
    }

    /// All but the uncertainty. `system` has the rows of `collocation` under `scaling`.
    pub fn assess(
        &self,
        solution: &Solution,
        (collocation, scaling): (&Collocation, &RowScaling),
        system: &System,
        residuals: &[f64],
    ) -> Fit {
        let fresh = System::new(&self.fresh, solution, Some(scaling));
        let unseen = fresh.residuals(solution);
        // A complex statement has two rows for each point.
        let both = (solution.space.largest().outputs as f64).sqrt();
        let [equation, boundary] = [Role::Equation, Role::Boundary].map(|role| {
            let unseen = fresh.sizes(role, &unseen);
            Residual {
                root_mean_square: both * unseen.root_mean_square,
                mean: both * unseen.mean,
                trained: both * system.sizes(role, residuals).root_mean_square,
            }
        });
        let mean = |rows: &BlockRows| (rows.block.name.clone(), Sizes::of([rows], &unseen).mean);
        let misfits: Vec<f64> =
            system.unweighted(Role::Data, residuals).iter().map(|misfit| both * misfit).collect();

        let field = Field::new(self.problem.sides.clone(), solution.clone());
        let values = field.values(0, &self.probes);
        let size = |offset: C| {
            root_mean_square(
                &values.iter().map(|value| (value - offset).norm()).collect::<Vec<_>>(),
            )
        };
        let assessment = Assessment {
            loss: column(residuals).squared_norm_l2(),
            unit: scaling.unit,
            equation,
            boundary,
            worst_boundary: fresh
                .with_role(Role::Boundary)
                .map(mean)
                .max_by(|a, b| a.1.total_cmp(&b.1)),
            worst: worst(&fresh, &unseen).unwrap_or_default(),
            misfit: self.neighbours.split(&misfits),
            data_rows: misfits.len(),
            size: size(C::ZERO),
            variation: size(scaling.patches[0].frame.offset.into()),
            blur: self.blur,
            ..Assessment::default()
        };
        Fit { field, collocation: collocation.clone(), residuals: Vec::new(), assessment }
    }

    /// The mean residual of the equation at fresh points, as the size of one of the problem's own waves
    /// that would cause it.
    pub fn equation_residual(&self, solution: &Solution, scales: &Scales) -> f64 {
        let equation = self.fresh.only(|block| block.role == Role::Equation);
        let system = System::new(&equation, solution, Some(&scales.row_scaling(1.0)));
        system.sizes(Role::Equation, &system.residuals(solution)).mean
    }

    /// The initial guess, for a run that had no time to do better.
    pub fn unsolved(&self, guess: &Solution, collocation: &Collocation, scales: &Scales) -> Fit {
        let scaling = scales.row_scaling(1.0);
        let system = System::new(collocation, guess, Some(&scaling));
        self.assess(guess, (collocation, &scaling), &system, &system.residuals(guess))
    }

    /// The root mean square of the difference of two fields.
    pub fn distance(&self, first: &Field, second: &Field) -> f64 {
        let [first, second] = [first, second].map(|field| field.values(0, &self.probes));
        let sizes = Vec::from_iter(first.iter().zip(second).map(|(a, b)| (a - b).norm()));
        Some(root_mean_square(&sizes)).filter(|size| !size.is_nan()).unwrap_or(f64::INFINITY)
    }

    /// The root mean square of a field's uncertainty.
    pub fn deviation(&self, field: &Field, number: usize) -> Option<f64> {
        Some(root_mean_square(&field.uncertainties(number, &self.probes)?))
            .filter(|size| size.is_finite())
    }
}

fn worst(system: &System, residuals: &[f64]) -> Option<Worst> {
    let loss = |rows: &BlockRows| column(&residuals[rows.rows.clone()]).norm_l2();
    let rows = system.blocks.iter().max_by(|a, b| loss(a).total_cmp(&loss(b)))?;
    let (block, own) = (&rows.block, &residuals[rows.rows.clone()]);
    let is_in_spot = block.shares.iter().any(|&share| share < 1.0);
    let candidates = (0..own.len()).filter(|&row| (block.shares[row] < 1.0) == is_in_spot);
    let row = candidates.max_by(|&a, &b| own[a].abs().total_cmp(&own[b].abs()))?;
    Some(Worst { name: block.name.clone(), point: block.points[row], is_in_spot })
}
