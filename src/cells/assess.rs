//! What a solve on cells has found, as a [`Fit`].

use std::sync::Arc;

use num_complex::Complex64 as C;
use rayon::prelude::*;

use super::discretisation::Discretisation;
use super::evaluate;
use super::newton::Step;
use super::rows::{Around, Emphasis, Sought, Weights};
use super::setting::Setting;
use crate::adapt::{Assessment, Assessor, Fit, POLICY, Residual, Solvability, Worst};
use crate::collocation::{Collocation, Role};
use crate::deadline::unless_overdue;
use crate::error::Result;
use crate::space::{Field, Solution};

/// A solve, with its field at the glimpse of each piece.
pub struct Solved {
    pub discretisation: Discretisation,
    pub step: Step,
    values: Vec<Vec<C>>,
}

impl Solved {
    pub fn new(discretisation: Discretisation, step: Step) -> Self {
        let values = glimpses(&discretisation, &step.solution);
        Self { discretisation, step, values }
    }

    /// The mean over the domain of a function of u.
    fn mean(&self, of: impl Fn(C) -> f64) -> f64 {
        let pieces = self.discretisation.interiors().into_iter().zip(&self.values);
        self.discretisation.mean(pieces.map(|(it, values)| it.mean(values.iter().map(|&u| of(u)))))
    }

    /// The root mean square of each piece's rows, in the units of u.
    pub fn residuals(&self, setting: &Setting) -> Vec<f64> {
        self.step.squares.iter().map(|square| setting.scales.unit * square.sqrt()).collect()
    }

    /// Such residuals, each weighted by what it may do to the whole field. That falls more slowly
    /// than a piece's size, since a corner or a source reaches beyond its cell.
    pub fn indicators(&self, setting: &Setting, residuals: &[f64]) -> Vec<f64> {
        let power = POLICY.cells.reach[setting.problem.dims - 2];
        let whole = self.discretisation.partition.bounds().measure();
        let cells = self.discretisation.partition.cells();
        let shares =
            cells.iter().flat_map(|cell| cell.pieces.iter().map(|_| cell.bounds.measure() / whole));
        residuals.iter().zip(shares).map(|(residual, share)| residual * share.powf(power)).collect()
    }

    /// All but the uncertainty and the place of the worst residual.
    pub fn assessment(&self, setting: &Setting, assessor: &Assessor) -> Assessment {
        let (solution, unit) = (&self.step.solution, setting.scales.unit);
        let size = |offset: C| self.mean(|u| (u - offset).norm_sqr()).sqrt();
        let both = (setting.outputs() as f64).sqrt();
        let misfits = setting.data.iter().flat_map(|block| {
            let residuals = block.residuals(solution).into_iter().zip(&block.shares);
            residuals.map(|(residual, share)| both * residual * share.sqrt() / unit)
        });
        let (misfits, squares): (Vec<f64>, _) =
            (misfits.collect(), self.step.squares.iter().copied());
        let root_mean_square = self.discretisation.mean(squares.clone()).sqrt();
        // Rows are measured by their layers' waves, so rich layers would hide that data bend the equation.
        let mean = match setting.data.is_empty() {
            true => self.discretisation.mean(squares.map(f64::sqrt)),
            false => both * assessor.equation_residual(solution, &setting.scales),
        };
        let assessment = Assessment {
            loss: self.step.loss,
            unit,
            equation: Residual { root_mean_square, mean, trained: root_mean_square },
            misfit: assessor.neighbours.split(&misfits),
            data_rows: misfits.len(),
            size: size(C::ZERO),
            variation: size(setting.scales.patches[0].frame.offset.into()),
            blur: assessor.blur,
            determined: self.step.evidence.map(|it| it.determined),
            constant_deviations: self.step.constant_deviations.clone(),
            ..Assessment::default()
        };
        let Step { amplification, has_failed: has_diverged, .. } = self.step;
        let hidden = amplification * unit * root_mean_square;
        let leeway = if hidden > 0.0 { (hidden / assessment.yardstick()).min(1.0) } else { 0.0 };
        Assessment {
            solvability: Solvability { amplification, leeway, has_diverged },
            ..assessment
        }
    }

    pub fn field(&self, setting: &Setting) -> Field {
        let field = Field::new(setting.problem.sides.clone(), self.step.solution.clone());
        Field { posterior: self.step.posterior.clone(), ..field }
    }

    /// `deviations` are [`Field::deviations`].
    pub fn fit(
        &self,
        setting: &Setting,
        mut assessment: Assessment,
        deviations: Vec<f64>,
    ) -> Result<Fit> {
        let (solution, mut groups) = (&self.step.solution, self.discretisation.groups());
        groups.retain(|(_, group)| matches!(group.block.role, Role::Equation | Role::Boundary));
        // An overdue run cannot wait for the device.
        let on_host = || groups.par_iter().map(|it| it.1.block.values(solution)).collect();
        let values =
            unless_overdue(evaluate::values(setting, solution, &groups))?.unwrap_or_else(on_host);
        let each = groups.par_iter().zip(&values);
        let residuals: Vec<Vec<f64>> =
            each.map(|(it, values)| it.1.block.residuals_at(values)).collect();

        let indicators = self.indicators(setting, &self.residuals(setting));
        let interiors = self.discretisation.interiors();
        let worst = (0..indicators.len()).max_by(|&a, &b| indicators[a].total_cmp(&indicators[b]));
        let around = Around {
            setting,
            emphasis: Emphasis { equation: 1.0, data: 1.0, mean: 0.0 },
            solution,
            sought: Sought::Field,
        };
        let there =
            (0..groups.len()).filter(|&ix| worst.is_some_and(|it| groups[ix].0.contains(&it)));
        let rows = there.flat_map(|ix| {
            let ((patches, group), residuals) = (groups[ix], &residuals[ix]);
            let weights =
                Weights::of(around, group, patches.map(|it| interiors[it].rates), &values[ix]).rows;
            (0..weights.len())
                .map(move |row| ((weights[row] * residuals[row]).abs(), &group.block, row))
        });
        if let Some((_, block, row)) = rows.max_by(|a, b| a.0.total_cmp(&b.0)) {
            assessment.worst =
                Worst { name: block.name.clone(), point: block.points[row], is_in_spot: false };
        }

        let data = setting.collocation.with_role(Role::Data);
        let blocks = groups.iter().map(|it| Arc::new(it.1.block.clone())).chain(data.cloned());
        let mut collocation: Collocation = setting.collocation.clone();
        collocation.blocks = blocks.collect();
        Ok(Fit {
            field: Field { deviations, ..self.field(setting) },
            collocation,
            residuals,
            assessment,
        })
    }
}

fn glimpses(discretisation: &Discretisation, solution: &Solution) -> Vec<Vec<C>> {
    let interiors = discretisation.interiors();
    let values = interiors.par_iter().enumerate().map(|(ix, interior)| {
        let taylors = solution.taylors(ix, &interior.glimpse.points(), &[]);
        taylors.into_iter().map(|[re, im]| C::new(re.value, im.value)).collect()
    });
    values.collect()
}
