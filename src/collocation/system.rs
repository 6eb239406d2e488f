//! Collocation as rows in the networks' units, weighted so that their squares sum to the loss.
//!
//! A row is linear in the jets of the networks that it holds. A statement that is not, such as a
//! nonlinear equation, is linearised again at each step, so the same kernels give its Jacobian.

use std::ops::Range;
use std::sync::Arc;

use faer::{ColRef, Mat};
use rayon::prelude::*;

use super::block::{Block, Linear, Role};
use super::points::Collocation;
use super::scaling::RowScaling;
use crate::backend::host::Band;
use crate::formula::{Part, Slot, Variable};
use crate::space::{Outputs, Patch, Row, Solution, Space, Taylor};

/// What one network adds to each row of a block.
pub struct Entry {
    pub patch: usize,
    /// Those of a block's first entry hold the targets.
    pub rows: Vec<Row>,
}

pub struct BlockRows {
    pub block: Arc<Block>,
    /// Its place among all rows.
    pub rows: Range<usize>,
    /// The factor that all its rows have, beyond their own scaling.
    pub weight: f64,
    /// The part of that which makes a sum of squares their mean.
    pub share: f64,
    /// Each row's whole factor.
    pub scales: Vec<f64>,
    /// None for a field on cells, whose rows serve only for their residuals.
    pub entries: Vec<Entry>,
    /// The rows' derivatives by amplitudes and by constants, a column a row, each matrix with the
    /// number of its first parameter.
    pub dense: Vec<(usize, Mat<f64>)>,
}

/// Averages over the length, area or volume that some rows stand for.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub mean: f64,
    pub root_mean_square: f64,
}

impl Sizes {
    pub fn of<'a>(blocks: impl IntoIterator<Item = &'a BlockRows>, residuals: &[f64]) -> Self {
        let (mut count, mut sum, mut norm) = (0.0, 0.0, 0f64);
        for rows in blocks {
            count += rows.block.shares.iter().sum::<f64>();
            sum += rows.masses(residuals).sum::<f64>();
            norm = norm
                .hypot(ColRef::from_slice(&residuals[rows.rows.clone()]).norm_l2() / rows.weight);
        }
        let count = f64::max(count, 1.0);
        Self { mean: sum / count, root_mean_square: norm / count.sqrt() }
    }
}

pub struct System {
    pub blocks: Vec<BlockRows>,
}

impl System {
    /// The rows around a solution. With no `scaling`, each statement adds its mean square as typed.
    pub fn new(points: &Collocation, solution: &Solution, scaling: Option<&RowScaling>) -> Self {
        let linears: Vec<Linear> =
            points.blocks.iter().map(|block| block.linear(solution)).collect();
        let scales = scales(points, &linears, &solution.space, scaling);

        let mut system = Self { blocks: Vec::new() };
        for ((block, linear), mut scales) in points.blocks.iter().zip(linears).zip(scales) {
            let share = peers(points, block, scaling).sqrt().recip();
            let weight = share
                * scaling
                    .filter(|_| block.role == Role::Equation)
                    .map_or(1.0, |scaling| scaling.equation);
            scales
                .iter_mut()
                .zip(&block.shares)
                .for_each(|(scale, share)| *scale *= weight * share.sqrt());
            let rows = system.count_rows()..system.count_rows() + scales.len();
            let mut rows = BlockRows {
                block: block.clone(),
                rows,
                weight,
                share,
                scales,
                entries: Vec::new(),
                dense: Vec::new(),
            };
            if solution.space.tree.is_none() {
                rows.fill(&linear, solution);
            }
            system.blocks.push(rows);
        }
        system
    }

    /// The factor on each row of each block, without its block's weight and its share.
    pub fn factors(
        points: &Collocation,
        solution: &Solution,
        scaling: &RowScaling,
    ) -> Vec<Vec<f64>> {
        let linears = Vec::from_iter(points.blocks.iter().map(|block| block.linear(solution)));
        scales(points, &linears, &solution.space, Some(scaling))
    }

    pub fn count_rows(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.rows.end)
    }

    /// Whether the rows change with the solution.
    pub fn varies(&self) -> bool {
        self.blocks.iter().any(|rows| rows.block.statement.varies())
    }

    /// Whether the parameters are the weights of one network, and each row is a fixed row of it.
    pub fn is_one_network(&self, solution: &Solution) -> bool {
        !self.varies()
            && solution.space.weights(0).len() == solution.parameters.len()
            && self.blocks.iter().all(|rows| rows.entries.len() == 1)
    }

    /// Linearises around another solution, with the rows' weights as they are.
    pub fn relinearise(&mut self, solution: &Solution) {
        for rows in self.blocks.iter_mut().filter(|rows| rows.block.statement.varies()) {
            rows.fill(&rows.block.clone().linear(solution), solution);
        }
    }

    pub fn residuals(&self, solution: &Solution) -> Vec<f64> {
        let block =
            |rows: &BlockRows| match rows.block.statement.varies() || rows.entries.is_empty() {
                true => rows
                    .block
                    .residuals(solution)
                    .iter()
                    .zip(&rows.scales)
                    .map(|(r, scale)| r * scale)
                    .collect(),
                false => rows.linear_residuals(solution),
            };
        self.blocks.par_iter().flat_map_iter(block).collect()
    }

    /// The residuals of the rows as they were last linearised.
    pub fn linear_residuals(&self, solution: &Solution) -> Vec<f64> {
        let block = |rows: &BlockRows| rows.linear_residuals(solution);
        self.blocks.par_iter().flat_map_iter(block).collect()
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &BlockRows> {
        self.blocks.iter().filter(move |rows| rows.block.role == role)
    }

    pub fn count(&self, role: Role) -> usize {
        self.with_role(role).map(|block| block.rows.len()).sum()
    }

    /// The part of the loss that comes from one role.
    pub fn loss(&self, role: Role, residuals: &[f64]) -> f64 {
        self.with_role(role).flat_map(|block| &residuals[block.rows.clone()]).map(|r| r * r).sum()
    }

    /// The mean size and the root mean square of one role's residuals, without its weight.
    pub fn sizes(&self, role: Role, residuals: &[f64]) -> Sizes {
        Sizes::of(self.with_role(role), residuals)
    }

    /// The residuals of one role's rows, without their blocks' weights.
    pub fn unweighted(&self, role: Role, residuals: &[f64]) -> Vec<f64> {
        self.with_role(role)
            .flat_map(|block| residuals[block.rows.clone()].iter().map(|r| r / block.weight))
            .collect()
    }
}

/// The points whose mean square a block is part of: with a scaling those of its role, and
/// otherwise those of its statement.
fn peers(points: &Collocation, block: &Block, scaling: Option<&RowScaling>) -> f64 {
    let is_peer = |other: &&Arc<Block>| {
        other.part == 0
            && if scaling.is_some() { other.role == block.role } else { other.name == block.name }
    };
    points.blocks.iter().filter(is_peer).map(|peer| peer.shares.iter().sum::<f64>()).sum()
}

fn scales(
    points: &Collocation,
    linears: &[Linear],
    space: &Space,
    scaling: Option<&RowScaling>,
) -> Vec<Vec<f64>> {
    let scales = |(block, linear): (&Arc<Block>, &Linear)| match scaling {
        Some(scaling) => scaling.scales(block, linear, space),
        None => vec![1.0; block.points.len()],
    };
    let mut scales: Vec<Vec<f64>> = points.blocks.iter().zip(linears).map(scales).collect();
    follow_sigmas(points, &mut scales);
    scales
}

/// Weighs rows that state a standard deviation by its inverse, and keeps their mean square weight.
fn follow_sigmas(points: &Collocation, scales: &mut [Vec<f64>]) {
    let stated = || {
        points
            .blocks
            .iter()
            .zip(scales.iter())
            .flat_map(|(block, scales)| block.sigmas.iter().zip(scales))
    };
    let precision = stated().map(|(sigma, scale)| (sigma * scale).powi(-2)).sum::<f64>()
        / stated().count() as f64;
    for (block, scales) in points.blocks.iter().zip(scales) {
        scales
            .iter_mut()
            .zip(&block.sigmas)
            .for_each(|(scale, sigma)| *scale = (sigma * precision.sqrt()).recip());
    }
}

impl BlockRows {
    /// The size of each row's residual without the block's weight, times the row's share.
    pub fn masses(&self, residuals: &[f64]) -> impl Iterator<Item = f64> {
        let each = residuals[self.rows.clone()].iter().zip(&self.block.shares);
        each.map(|(residual, share)| residual.abs() * share.sqrt() / self.weight)
    }

    fn fill(&mut self, linear: &Linear, solution: &Solution) {
        let (block, count) = (&*self.block, self.scales.len());
        let mut targets: Vec<f64> = (0..count).map(|row| linear.target(row)).collect();
        (self.entries, self.dense) = (Vec::new(), Vec::new());
        for function in block.functions() {
            let ix = block.patch(function, &solution.space);
            let patch = &solution.space.patches()[ix];
            let operators: Vec<Outputs> =
                (0..count).map(|row| linear.operators(row, function)).collect();
            targets.par_iter_mut().with_min_len(64).enumerate().for_each(|(row, target)| {
                let fixed = patch.fixed_part(block.points[row], block.order());
                let parts = operators[row].iter().zip(&fixed);
                *target -= parts.map(|(operator, part)| operator.apply(part)).sum::<f64>();
            });
            for rows in self.network_rows(&operators, function, patch) {
                self.entries.push(Entry { patch: ix, rows });
            }
            for (basis, range) in patch.bases().into_iter().filter(|(_, range)| !range.is_empty()) {
                if let Some(rows) =
                    basis.rows(&patch.frame, &block.points, &operators, block.order())
                {
                    let scales = ColRef::from_slice(&self.scales).as_diagonal();
                    self.dense.push((solution.space.range(ix).start + range.start, rows * scales));
                }
            }
        }
        for (at, variable) in block.statement.variables.iter().enumerate() {
            let (Variable::Constant(ix), space) = (*variable, &solution.space) else { continue };
            let entry = |_, row: usize| {
                self.scales[row] * linear.factors(row)[at] * space.constants[ix].scale
            };
            self.dense.push((space.constant_range().start + ix, Mat::from_fn(1, count, entry)));
        }
        for ((row, target), scale) in self.entries[0].rows.iter_mut().zip(targets).zip(&self.scales)
        {
            row.target = scale * target;
        }
    }

    /// A row has one metric, so second derivatives of both outputs need a set of rows each.
    fn network_rows(&self, operators: &[Outputs], function: Slot, patch: &Patch) -> Vec<Vec<Row>> {
        let (block, order) = (&*self.block, self.block.order());
        let has_second = |output: usize| {
            let mut parts = block.parts_of(function);
            parts.any(|(_, slot, part)| slot.output == output && matches!(part, Part::Second(..)))
        };
        let without = |left_out: Option<usize>| {
            let row = |row: usize| {
                let mut operators = operators[row];
                left_out.into_iter().for_each(|output| operators[output] = Taylor::ZERO);
                Row::new(&patch.frame, block.points[row], &operators, order).times(self.scales[row])
            };
            (0..self.scales.len()).into_par_iter().with_min_len(256).map(row).collect()
        };
        match has_second(0) && has_second(1) {
            true => vec![without(Some(1)), without(Some(0))],
            false => vec![without(None)],
        }
    }

    /// The derivatives by amplitudes and constants, for some of its rows.
    pub fn bands(&self, rows: Range<usize>) -> Vec<Band<'_>> {
        self.dense
            .iter()
            .map(|(first, all)| Band { first: *first, entries: all.get(.., rows.clone()) })
            .collect()
    }

    fn linear_residuals(&self, solution: &Solution) -> Vec<f64> {
        let mut sums = vec![0.0; self.scales.len()];
        for Entry { patch, rows } in &self.entries {
            let residuals = solution.network(*patch).residuals(rows);
            sums.iter_mut().zip(residuals).for_each(|(sum, residual)| *sum += residual);
        }
        for (start, jacobian) in &self.dense {
            let parameters = ColRef::from_slice(&solution.parameters[*start..][..jacobian.nrows()]);
            sums.par_iter_mut()
                .zip(jacobian.par_col_iter())
                .with_min_len(128)
                .for_each(|(sum, jacobian)| *sum += jacobian.transpose() * parameters);
        }
        sums
    }
}
