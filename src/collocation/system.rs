//! Samples as rows in the networks' units, weighted so that their squares sum to the loss.
//!
//! A row is linear in the jets of the networks that it holds. A statement that is not, such as a
//! nonlinear equation, is linearised again at each step, so the same kernels give its Jacobian.

use std::ops::Range;
use std::sync::Arc;

use faer::{ColRef, Mat};
use rayon::prelude::*;

use super::balance::Balance;
use super::block::{Block, Linear, Role};
use super::samples::Samples;
use crate::formula::{Part, Slot, Variable};
use crate::space::{Patch, Row, Solution, Taylor};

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
    scales: Vec<f64>,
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
    /// The rows around a solution. With no `balance`, each statement adds its mean square as typed.
    pub fn new(samples: &Samples, solution: &Solution, balance: Option<&Balance>) -> Self {
        let linears: Vec<Linear> =
            samples.blocks.iter().map(|block| block.linear(solution)).collect();
        let scales = |(block, linear): (&Arc<Block>, &Linear)| match balance {
            Some(balance) => balance.scales(block, linear, solution.sides),
            None => vec![1.0; block.points.len()],
        };
        let mut scales: Vec<Vec<f64>> = samples.blocks.iter().zip(&linears).map(scales).collect();
        follow_sigmas(samples, &mut scales);

        let mut system = Self { blocks: Vec::new() };
        for ((block, linear), mut scales) in samples.blocks.iter().zip(linears).zip(scales) {
            let share =
                (peers(samples, block, balance.is_some()) / block.multiplicity).sqrt().recip();
            let weight = share
                * balance
                    .filter(|_| block.role == Role::Equation)
                    .map_or(1.0, |balance| balance.equation);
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
            rows.fill(&linear, solution);
            system.blocks.push(rows);
        }
        system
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
            && solution.count() == solution.patches[0].network.weights.len()
            && self.blocks.iter().all(|rows| rows.entries.len() == 1)
    }

    /// Linearises around another solution, with the rows' weights as they are.
    pub fn relinearise(&mut self, solution: &Solution) {
        for rows in self.blocks.iter_mut().filter(|rows| rows.block.statement.varies()) {
            rows.fill(&rows.block.clone().linear(solution), solution);
        }
    }

    pub fn residuals(&self, solution: &Solution) -> Vec<f64> {
        let parameters = solution.parameters();
        let block = |rows: &BlockRows| match rows.block.statement.varies() {
            true => rows
                .block
                .residuals(solution)
                .iter()
                .zip(&rows.scales)
                .map(|(r, scale)| r * scale)
                .collect(),
            false => rows.linear_residuals(solution, &parameters),
        };
        self.blocks.par_iter().flat_map_iter(block).collect()
    }

    /// The residuals of the rows as they were last linearised.
    pub fn linear_residuals(&self, solution: &Solution) -> Vec<f64> {
        let parameters = solution.parameters();
        let block = |rows: &BlockRows| rows.linear_residuals(solution, &parameters);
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

/// The points whose mean square a block is part of: those of its role, or of its statement.
fn peers(samples: &Samples, block: &Block, by_role: bool) -> f64 {
    let is_peer = |other: &&Arc<Block>| {
        other.part == 0 && if by_role { other.role == block.role } else { other.name == block.name }
    };
    samples
        .blocks
        .iter()
        .filter(is_peer)
        .map(|peer| peer.multiplicity * peer.shares.iter().sum::<f64>())
        .sum()
}

/// Weighs rows that state a standard deviation by its inverse, and keeps their mean square weight.
fn follow_sigmas(samples: &Samples, scales: &mut [Vec<f64>]) {
    let stated = || {
        samples
            .blocks
            .iter()
            .zip(scales.iter())
            .flat_map(|(block, scales)| block.sigmas.iter().zip(scales))
    };
    let precision = stated().map(|(sigma, scale)| (sigma * scale).powi(-2)).sum::<f64>()
        / stated().count() as f64;
    for (block, scales) in samples.blocks.iter().zip(scales) {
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
            let ix = block.patch(function, solution.sides);
            let patch = &solution.patches[ix];
            targets.par_iter_mut().with_min_len(64).enumerate().for_each(|(row, target)| {
                let fixed = patch.fixed_part(block.points[row], block.order());
                let parts = linear.operators(row, function).into_iter().zip(&fixed);
                *target -= parts.map(|(operator, part)| operator.apply(part)).sum::<f64>();
            });
            for rows in self.network_rows(linear, function, patch) {
                self.entries.push(Entry { patch: ix, rows });
            }
            if !patch.amplitudes.is_empty() {
                let start = solution.start(ix) + patch.network.weights.len();
                self.dense.push((start, self.term_slopes(linear, function, patch)));
            }
        }
        for (at, variable) in block.statement.variables.iter().enumerate() {
            let Variable::Constant(ix) = *variable else { continue };
            let slope = |_, row: usize| {
                self.scales[row] * linear.factors(row)[at] * solution.constants[ix].scale
            };
            self.dense.push((solution.constant_range().start + ix, Mat::from_fn(1, count, slope)));
        }
        for ((row, target), scale) in self.entries[0].rows.iter_mut().zip(targets).zip(&self.scales)
        {
            row.target = scale * target;
        }
    }

    /// A row has one metric, so second derivatives of both outputs need a set of rows each.
    fn network_rows(&self, linear: &Linear, function: Slot, patch: &Patch) -> Vec<Vec<Row>> {
        let (block, order) = (&*self.block, self.block.order());
        let has_second = |output: usize| {
            let mut parts = block.parts_of(function);
            parts.any(|(_, slot, part)| slot.output == output && matches!(part, Part::Second(..)))
        };
        let without = |left_out: Option<usize>| {
            let row = |row: usize| {
                let mut operators = linear.operators(row, function);
                left_out.into_iter().for_each(|output| operators[output] = Taylor::ZERO);
                patch.frame.row(block.points[row], &operators, order).times(self.scales[row])
            };
            (0..self.scales.len()).into_par_iter().with_min_len(256).map(row).collect()
        };
        match has_second(0) && has_second(1) {
            true => vec![without(Some(1)), without(Some(0))],
            false => vec![without(None)],
        }
    }

    /// The rows' derivatives by a patch's amplitudes, a column a row.
    fn term_slopes(&self, linear: &Linear, function: Slot, patch: &Patch) -> Mat<f64> {
        let (mut slopes, order) =
            (Mat::zeros(patch.amplitudes.len(), self.scales.len()), self.block.order());
        slopes.par_col_iter_mut().enumerate().for_each(|(row, column)| {
            let column =
                column.try_as_col_major_mut().expect("a column is contiguous").as_slice_mut();
            let operators = linear.operators(row, function);
            patch.add_term_slopes(self.block.points[row], &operators, order, column);
            column.iter_mut().for_each(|slope| *slope *= self.scales[row]);
        });
        slopes
    }

    fn linear_residuals(&self, solution: &Solution, parameters: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.scales.len()];
        for Entry { patch, rows } in &self.entries {
            let residuals = solution.patches[*patch].network.residuals(rows);
            sums.iter_mut().zip(residuals).for_each(|(sum, residual)| *sum += residual);
        }
        for (start, slopes) in &self.dense {
            let parameters = ColRef::from_slice(&parameters[*start..][..slopes.nrows()]);
            sums.par_iter_mut()
                .zip(slopes.par_col_iter())
                .with_min_len(128)
                .for_each(|(sum, slopes)| *sum += slopes.transpose() * parameters);
        }
        sums
    }
}
