//! What the data's residuals say of the data themselves: which rows are wrong, and whether the
//! stated standard deviations hold.

use rayon::prelude::*;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::assessor::Fit;
use super::policy::POLICY;
use crate::analysis::Scales;
use crate::collocation::{Block, Collocation, Role, System, TableRow};
use crate::problem::{Data, Problem};
use crate::space::Field;

/// The median of |x| for a standard normal x.
const MEDIAN_DEVIATION: f64 = 0.6745;
/// The rows whose misfits show what is usual beside a row. A block needs twice as many.
const NEIGHBOURS: usize = 8;
/// Chance explains a misfit within this many standard deviations of the stated one.
const CHANCE: f64 = 3.0;

/// A row of a table that the other rows contradict.
#[derive(Clone, Copy, Debug)]
pub struct Outlier {
    pub row: TableRow,
    /// The field less the row's value, in the part that is furthest off.
    pub misfit: f64,
}

impl Outlier {
    /// The name of its table, and its line.
    pub fn place(self, problem: &Problem) -> (&str, u32) {
        let Data::Measured(table) = &problem.data[self.row.entry as usize].0 else {
            unreachable!("only the rows of tables have origins")
        };
        (&table.file, table.lines[self.row.row as usize])
    }
}

/// The misfit of the rows that state a `sigma`, where chance does not explain its size.
#[derive(Clone, Copy, Debug)]
pub struct Discrepancy {
    /// The misfit over the stated standard deviation.
    pub ratio: f64,
    /// What the misfit leaves unexplained of that, in the units of u. Errors that a solution of the
    /// equation can follow leave no misfit, and no number of rows averages them out.
    pub systematic: f64,
}

struct Rows<'a> {
    block: &'a Block,
    /// As the block was typed.
    residuals: Vec<f64>,
    /// The factors that take those to the units of u, and make rows with a `sigma` alike.
    factors: Vec<f64>,
}

pub struct Misfits<'a> {
    blocks: Vec<Rows<'a>>,
    field: &'a Field,
    unit: f64,
}

fn median(mut sizes: Vec<f64>) -> f64 {
    let middle = sizes.len() / 2;
    *sizes.select_nth_unstable_by(middle, f64::total_cmp).1
}

impl<'a> Misfits<'a> {
    pub fn new(collocation: &'a Collocation, field: &'a Field, scales: &Scales) -> Self {
        let (data, scaling) = (collocation.only(|it| it.role == Role::Data), scales.row_scaling(1.0));
        let factors = System::factors(&data, &field.solution, &scaling);
        let rows = |(block, factors): (&'a std::sync::Arc<Block>, Vec<f64>)| Rows {
            residuals: block.residuals(&field.solution),
            factors: factors.iter().map(|factor| factor * scales.unit).collect(),
            block,
        };
        let blocks = collocation.with_role(Role::Data).zip(factors).map(rows).collect();
        Self { blocks, field, unit: scales.unit }
    }

    /// Those of each block, as it was typed.
    pub fn into_residuals(self) -> Vec<Vec<f64>> {
        self.blocks.into_iter().map(|rows| rows.residuals).collect()
    }

    /// The rows that miss the field by far more than its uncertainty there, and than both most rows
    /// and their own neighbours do. A field that is wrong is missed by the neighbours too.
    pub fn outliers(&self) -> Vec<Outlier> {
        let tables = self.blocks.iter().filter(|it| it.block.origins.len() > 2 * NEIGHBOURS);
        let mut found: Vec<Outlier> = tables.flat_map(|rows| self.outliers_of(rows)).collect();
        found.sort_by(|a, b| a.row.cmp(&b.row).then(b.misfit.abs().total_cmp(&a.misfit.abs())));
        found.dedup_by_key(|outlier| outlier.row);
        found
    }

    fn outliers_of(&self, Rows { block, residuals, factors }: &Rows) -> Vec<Outlier> {
        let sizes = Vec::from_iter(residuals.iter().zip(factors).map(|(a, b)| (a * b).abs()));
        let usual = median(sizes.clone()) / MEDIAN_DEVIATION;
        let least = (POLICY.outlying[0] * usual).max(POLICY.least_outlier * self.unit);
        let suspects = Vec::from_iter((0..sizes.len()).filter(|&row| sizes[row] > least));
        if suspects.is_empty() {
            return Vec::new();
        }
        let places = block.points.iter().enumerate();
        let tree = RTree::bulk_load(places.map(|(row, it)| GeomWithData::new(it.to_array(), row)).collect());
        let points = Vec::from_iter(suspects.iter().map(|&row| block.points[row]));
        let deviations = self.field.uncertainties(0, &points).unwrap_or_else(|| vec![0.0; points.len()]);
        let is_outlier = |&(&row, deviation): &(&usize, f64)| {
            let near = tree.nearest_neighbor_iter(block.points[row].to_array());
            let near = near.filter(|it| it.data != row).take(NEIGHBOURS);
            let nearby = median(near.map(|it| sizes[it.data]).collect()) / MEDIAN_DEVIATION;
            sizes[row] > (POLICY.outlying[0] * usual.max(nearby)).hypot(POLICY.outlying[1] * deviation)
        };
        let outlier = |(&row, _): (&usize, f64)| Outlier { row: block.origins[row], misfit: residuals[row] };
        suspects.par_iter().zip(deviations).filter(is_outlier).map(outlier).collect()
    }

    /// For a fit that took up so many degrees of freedom.
    pub fn discrepancy(&self, determined: f64) -> Option<Discrepancy> {
        let stated = self.blocks.iter().flat_map(|Rows { block, residuals, factors }| {
            block.sigmas.iter().zip(residuals).zip(factors)
        });
        let (mut count, mut squares, mut variance) = (0.0, 0.0, 0.0);
        for ((sigma, residual), factor) in stated {
            count += 1.0;
            squares += (residual / sigma).powi(2);
            variance += (sigma * factor).powi(2);
        }
        let all: usize = self.blocks.iter().map(|rows| rows.residuals.len()).sum();
        let freedom = count * (1.0 - determined / all as f64);
        // The quantiles of chi-squared over its degrees of freedom (Wilson and Hilferty, 1931).
        let spread = 2.0 / (9.0 * freedom);
        let [least, most] = [-CHANCE, CHANCE].map(|by| (1.0 - spread + by * spread.sqrt()).powi(3));
        let found = squares / freedom;
        let unexplained = if found < least { 1.0 - found / least } else { 0.0 };
        (freedom >= 1.0 && (found < least || found > most)).then(|| Discrepancy {
            ratio: found.sqrt(),
            systematic: (unexplained * variance / count).sqrt(),
        })
    }
}

impl Fit {
    /// Adds an error of this size to u everywhere.
    pub fn add_error(&mut self, error: f64) {
        let space = &self.field.solution.space;
        self.field.deviations.resize(space.patches().len(), 0.0);
        self.field.deviations[..space.patches_of_u()].iter_mut().for_each(|it| *it = it.hypot(error));
        self.assessment.deviation = self.assessment.deviation.map(|it| it.hypot(error));
    }
}
