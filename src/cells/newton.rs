//! Gauss-Newton steps on one discretisation. A linear problem takes one.

use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Mat, MatRef, Par};
use rayon::prelude::*;

use super::discretisation::Discretisation;
use super::elements::Values;
use super::evaluate;
use super::rows::{Around, Emphasis, Sought, Weights};
use super::setting::Setting;
use super::surprise::Surprise;
use crate::adapt::POLICY;
use crate::error::Result;
use crate::lsq::ridge::Choice;
use crate::lsq::{absorb, normal_draws};
use crate::progress::Monitor;
use crate::space::Solution;

/// A loss this many times that of the linearised rows is not what they promised.
const FAR: f64 = 16.0;

/// The least-squares solution of the linearised rows.
pub struct Step {
    pub solution: Solution,
    /// The sum of the squares of those rows, and each patch's share of it but for the data.
    pub loss: f64,
    pub squares: Vec<f64>,
    /// Those of each group, if the rows vary.
    pub weights: Vec<Weights>,
    pub posterior: Option<Mat<f64>>,
    /// On one cell, the part of those samples that the rows' errors make.
    pub scatter: Option<Mat<f64>>,
    /// See `Solvability::amplification`.
    pub amplification: f64,
    pub constant_deviations: Vec<f64>,
    pub evidence: Option<Choice>,
    pub surprise: Surprise,
    /// Whether the steps ended far from the small residuals that the linearised rows promised.
    pub has_failed: bool,
    /// The arithmetic that a solve from nothing takes.
    pub operations: f64,
}

pub trait Linear {
    /// `values` has a list for each group, or none if no statement varies. `None` if it is too large.
    fn solve(
        &self,
        discretisation: &Discretisation,
        around: Around,
        values: Values,
    ) -> Result<Option<Step>>;
}

impl Step {
    /// What a checkpoint keeps beside the parameters.
    pub fn state(&self) -> Vec<f64> {
        let own = [self.loss, self.operations, f64::from(self.has_failed), self.amplification];
        [&own[..], &self.squares].concat()
    }

    pub fn recalled(solution: Solution, state: &[f64]) -> Self {
        let number = |ix: usize| state.get(ix).copied().unwrap_or(f64::INFINITY);
        Self {
            squares: (0..solution.space.patches().len()).map(|ix| number(4 + ix)).collect(),
            amplification: number(3),
            solution,
            loss: number(0),
            operations: number(1),
            has_failed: number(2) != 0.0,
            weights: Vec::new(),
            posterior: None,
            constant_deviations: Vec::new(),
            evidence: None,
            surprise: Surprise::default(),
            scatter: None,
        }
    }

    /// From the amplitudes, and the changes of the constants that `around` has.
    pub fn solution(discretisation: &Discretisation, around: &Solution, found: &[f64]) -> Solution {
        let mut solution = discretisation.zero.clone();
        solution.adopt_constants(around);
        let parameters =
            solution.parameters.iter().zip(found).map(|(constant, found)| constant + found);
        solution.with(&parameters.collect::<Vec<_>>())
    }
}

/// R for the constants' columns, once all amplitudes have been eliminated.
pub struct Constants(Mat<f64>);

/// Variable projection (Golub and Pereyra, 1973). Each constant's column was solved for as one more
/// right side, so its change follows from the `residuals` alone. Gives 1 and then those changes,
/// within the constants' ranges.
pub fn constant_changes<'a>(
    residuals: impl Iterator<Item = MatRef<'a, f64>>,
    around: &Solution,
) -> (Mat<f64>, Constants) {
    let count = around.space.constants.len();
    let mut factor =
        Mat::from_fn(
            count,
            count + 1,
            |i, j| if i == j { POLICY.cells.constant_ridge } else { 0.0 },
        );
    for part in residuals.filter(|_| count > 0) {
        let mut rows =
            Mat::from_fn(part.nrows(), count + 1, |i, j| part[(i, (j + 1) % (count + 1))]);
        absorb(factor.as_mut(), rows.as_mut(), Par::Seq);
    }
    let (upper, mut wanted) = factor.split_at_col_mut(count);
    solve_upper_triangular_in_place(upper.as_ref(), wanted.as_mut(), Par::Seq);
    let (range, mut moved) = (around.space.constant_range(), around.parameters.clone());
    range.clone().zip(wanted.col(0).iter()).for_each(|(ix, change)| moved[ix] -= change);
    around.space.clamp(&mut moved);
    let change = |row: usize, _| {
        row.checked_sub(1)
            .map_or(1.0, |it| moved[range.start + it] - around.parameters[range.start + it])
    };
    (Mat::from_fn(1 + count, 1, change), Constants(upper.to_owned()))
}

impl Constants {
    fn solve(&self, mut columns: Mat<f64>) -> Mat<f64> {
        solve_upper_triangular_in_place(self.0.as_ref(), columns.as_mut(), Par::Seq);
        columns
    }

    /// For rows whose errors have this standard deviation.
    pub fn deviations(&self, deviation: f64, around: &Solution) -> Vec<f64> {
        let inverse = self.solve(Mat::identity(self.0.nrows(), self.0.nrows()));
        let each = inverse.row_iter().zip(&around.space.constants);
        each.map(|(row, constant)| {
            deviation.max(POLICY.cells.constant_ridge) * row.norm_l2() * constant.scale
        })
        .collect()
    }

    /// Samples of 0 and the changes, for rows whose errors have a standard deviation of 1.
    pub fn draws(&self, rng: &mut impl rand::Rng) -> Mat<f64> {
        let draws = self.solve(normal_draws(self.0.nrows(), POLICY.samples, rng));
        Mat::from_fn(
            1 + draws.nrows(),
            draws.ncols(),
            |i, j| if i == 0 { 0.0 } else { draws[(i - 1, j)] },
        )
    }
}

pub struct Newton<'a> {
    pub setting: &'a Setting<'a>,
    pub discretisation: &'a Discretisation,
    pub linear: &'a dyn Linear,
    pub emphasis: Emphasis,
}

impl Newton<'_> {
    /// One solve around a field of any space.
    pub fn step_from(&self, start: &Solution) -> Result<Option<Step>> {
        let groups = self.discretisation.groups();
        let values: Vec<Vec<f64>> = match self.varies() {
            true => groups.par_iter().map(|(_, group)| group.block.values(start)).collect(),
            false => Vec::new(),
        };
        self.step(start, &values)
    }

    fn step(&self, solution: &Solution, values: Values) -> Result<Option<Step>> {
        let around = Around {
            setting: self.setting,
            emphasis: self.emphasis,
            solution,
            sought: Sought::Field,
        };
        self.linear.solve(self.discretisation, around, values)
    }

    fn varies(&self) -> bool {
        self.discretisation.groups().iter().any(|(_, group)| group.block.statement.varies())
    }

    /// The values of the variables, and the loss under these weights.
    fn evaluate(&self, solution: &Solution, weights: &[Weights]) -> Result<(Vec<Vec<f64>>, f64)> {
        let groups = self.discretisation.groups();
        let values = evaluate::values(self.setting, solution, &groups)?;
        let each = groups.par_iter().zip(&values).zip(weights);
        let each: Vec<f64> = each
            .map(|((it, values), weights)| weights.loss(&it.1.block.residuals_at(values)))
            .collect();
        Ok((values, each.iter().sum()))
    }

    /// Steps until the rows are as good as their linearisation promised. A step that does not lower
    /// the loss is halved.
    pub fn run(&self, start: &Solution, monitor: &mut Monitor) -> Result<Option<Step>> {
        let Some(mut step) = self.step_from(start)? else { return Ok(None) };
        if self.setting.algebra.take_use() {
            monitor.algebra_on_device();
        }
        if !self.varies() {
            monitor.step(step.loss);
            return Ok(Some(step));
        }
        let mut last = self.discretisation.zero.clone();
        last.adopt_constants(start);
        // The first step may leave another space, so it has nothing to beat.
        let mut last_values: Option<Vec<Vec<f64>>> = None;
        for iteration in 1.. {
            let groups = self.discretisation.groups();
            let before = last_values.map_or(f64::INFINITY, |values| {
                let each = groups.iter().zip(&values).zip(&step.weights);
                each.map(|((it, values), weights)| weights.loss(&it.1.block.residuals_at(values)))
                    .sum()
            });
            let (mut tried, mut halvings) = (step.solution.clone(), 0);
            let (values, loss) = loop {
                let (values, loss) = self.evaluate(&tried, &step.weights)?;
                if loss < before.max(4.0 * step.loss) || halvings == POLICY.cells.most_halvings {
                    break (values, loss);
                }
                let halfway =
                    tried.parameters.iter().zip(&last.parameters).map(|(a, b)| a.midpoint(*b));
                (tried, halvings) = (tried.with(&halfway.collect::<Vec<_>>()), halvings + 1);
            };
            monitor.step(loss);
            let has_moved = |(ix, deviation): (usize, &f64)| {
                let constant = tried.constant(ix);
                (constant - last.constant(ix)).abs() > (0.1 * deviation).max(1e-10 * constant.abs())
            };
            let is_settled = loss <= 2.0 * step.loss + 1e-28
                && (iteration > 1 || step.constant_deviations.is_empty())
                && !step.constant_deviations.iter().enumerate().any(has_moved);
            let is_stuck = halvings == POLICY.cells.most_halvings
                || (before < 4.0 * loss
                    && before < FAR * step.loss
                    && step.constant_deviations.is_empty());
            if is_settled
                || is_stuck
                || iteration == POLICY.cells.newton_steps
                || monitor.out_of_time()
            {
                let excess = if loss.is_nan() {
                    f64::INFINITY
                } else {
                    (loss / step.loss.max(1e-100)).max(1.0)
                };
                step.squares.iter_mut().for_each(|square| *square *= excess);
                let has_failed = excess > FAR;
                return Ok(Some(Step { solution: tried, loss, has_failed, ..step }));
            }
            let Some(next) = self.step(&tried, &values)? else { return Ok(None) };
            (last, last_values, step) = (tried, Some(values), next);
        }
        unreachable!("the last iteration returns")
    }
}
