//! What the data's residuals say of the data themselves: which rows are wrong, and whether the
//! stated standard deviations hold.

use rayon::prelude::*;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::assessment::Assessment;
use super::assessor::Fit;
use super::policy::POLICY;
use crate::analysis::Scales;
use crate::collocation::{Block, Collocation, Role, System, TableRow};
use crate::problem::{Data, Problem};
use crate::space::Field;

/// The median of |x| for a standard normal x.
const MEDIAN_DEVIATION: f64 = 0.6745;
/// The rows whose misfits show what is usual beside a row. Twice as many show what is usual in all.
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
        let (data, scaling) =
            (collocation.only(|it| it.role == Role::Data), scales.row_scaling(1.0));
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

    fn of_tables(&self) -> impl Iterator<Item = &Rows<'a>> {
        self.blocks.iter().filter(|rows| !rows.block.origins.is_empty())
    }

    /// The standard deviation of most rows of a block, or of all tables if it has too few to tell.
    fn usual(&self, rows: &Rows) -> Option<f64> {
        let all = || self.of_tables().flat_map(Rows::sizes).collect();
        let sizes: Vec<f64> =
            if rows.residuals.len() > 2 * NEIGHBOURS { rows.sizes().collect() } else { all() };
        (sizes.len() > 2 * NEIGHBOURS).then(|| median(sizes) / MEDIAN_DEVIATION)
    }

    /// The misfit below which no row is an outlier.
    fn least(&self, usual: f64) -> f64 {
        (POLICY.outlying[0] * usual).max(POLICY.least_outlier * self.unit)
    }

    /// The rows that miss the field by far more than its uncertainty there, and than both most rows
    /// and their own neighbours do. A field that is wrong is missed by the neighbours too.
    pub fn outliers(&self) -> Vec<Outlier> {
        worst_parts(self.of_tables().flat_map(|rows| self.outliers_of(rows)).collect())
    }

    /// Those of some rows, which come in order, that the field does not bear out. This asks less of them
    /// than [`Misfits::outliers`] does, so that no row is left out and taken back by chance.
    pub fn strays(&self, among: &[TableRow]) -> Vec<Outlier> {
        let own = |rows: &Rows| {
            let (least, sizes) =
                (self.usual(rows).map_or(0.0, |it| self.least(it)), Vec::from_iter(rows.sizes()));
            let is_asked = |&row: &usize| among.binary_search(&rows.block.origins[row]).is_ok();
            let asked = Vec::from_iter((0..sizes.len()).filter(is_asked));
            let each = asked.iter().zip(self.deviations(rows.block, &asked));
            let strays = each.filter(|&(&row, deviation)| {
                sizes[row] > least.max(POLICY.outlying[0] * deviation)
            });
            Vec::from_iter(strays.map(|(&row, _)| rows.outlier(row)))
        };
        worst_parts(self.of_tables().flat_map(own).collect())
    }

    /// The field's uncertainty at some rows.
    fn deviations(&self, block: &Block, rows: &[usize]) -> Vec<f64> {
        let points = Vec::from_iter(rows.iter().map(|&row| block.points[row]));
        self.field.uncertainties(0, &points).unwrap_or_else(|| vec![0.0; points.len()])
    }

    fn outliers_of(&self, rows: &Rows) -> Vec<Outlier> {
        let (Some(usual), block) = (self.usual(rows), rows.block) else { return Vec::new() };
        let (sizes, least) = (Vec::from_iter(rows.sizes()), self.least(usual));
        let suspects = Vec::from_iter((0..sizes.len()).filter(|&row| sizes[row] > least));
        if suspects.is_empty() || sizes.len() < 4 {
            return Vec::new();
        }
        let places = block.points.iter().enumerate();
        let tree = RTree::bulk_load(
            places.map(|(row, it)| GeomWithData::new(it.to_array(), row)).collect(),
        );
        let deviations = self.deviations(block, &suspects);
        let is_outlier = |&(&row, deviation): &(&usize, f64)| {
            let near = tree.nearest_neighbor_iter(block.points[row].to_array());
            let near = near.filter(|it| it.data != row).take(NEIGHBOURS);
            let nearby = median(near.map(|it| sizes[it.data]).collect()) / MEDIAN_DEVIATION;
            sizes[row]
                > (POLICY.outlying[0] * usual.max(nearby)).hypot(POLICY.outlying[1] * deviation)
        };
        suspects
            .par_iter()
            .zip(deviations)
            .filter(is_outlier)
            .map(|(&row, _)| rows.outlier(row))
            .collect()
    }

    /// Each table is tested alone. `determined` is how many parameters the fit took from all of them; if
    /// that is not known, it may be up to half of the rows.
    pub fn discrepancy(&self, determined: Option<f64>) -> Option<Discrepancy> {
        let all = self.blocks.iter().map(|rows| rows.residuals.len()).sum::<usize>() as f64;
        let taken = determined.map_or([0.5, 0.0], |it| [it / all; 2]);
        let (mut ratios, mut systematic) = (Vec::new(), 0.0);
        for table in self.blocks.chunk_by(|a, b| a.block.name == b.block.name) {
            let stated = table
                .iter()
                .flat_map(|it| it.block.sigmas.iter().zip(&it.residuals).zip(&it.factors));
            let (mut count, mut squares, mut variance) = (0.0, 0.0, 0.0);
            for ((sigma, residual), factor) in stated {
                count += 1.0;
                squares += (residual / sigma).powi(2);
                variance += (sigma * factor).powi(2);
            }
            let [least, most] =
                [0, 1].map(|end| chi_squared(count * (1.0 - taken[end]), [-CHANCE, CHANCE][end]));
            if squares < least || squares > most {
                ratios.push((squares / (count * (1.0 - taken[1]))).sqrt());
            }
            systematic +=
                if squares < least { (1.0 - squares / least) * variance / all } else { 0.0 };
        }
        let ratio = ratios.into_iter().max_by(|a, b| a.ln().abs().total_cmp(&b.ln().abs()))?;
        Some(Discrepancy { ratio, systematic: systematic.sqrt() })
    }
}

impl Rows<'_> {
    fn sizes(&self) -> impl Iterator<Item = f64> {
        self.residuals.iter().zip(&self.factors).map(|(residual, factor)| (residual * factor).abs())
    }

    fn outlier(&self, row: usize) -> Outlier {
        Outlier { row: self.block.origins[row], misfit: self.residuals[row] }
    }
}

/// In order, with the real or the imaginary part of each row.
fn worst_parts(mut found: Vec<Outlier>) -> Vec<Outlier> {
    found.sort_by(|a, b| a.row.cmp(&b.row).then(b.misfit.abs().total_cmp(&a.misfit.abs())));
    found.dedup_by_key(|outlier| outlier.row);
    found
}

/// The quantile of chi-squared at so many normal deviations (Wilson and Hilferty, 1931). NaN below one
/// degree of freedom.
fn chi_squared(freedom: f64, deviations: f64) -> f64 {
    let variance = if freedom >= 1.0 { 2.0 / (9.0 * freedom) } else { f64::NAN };
    freedom * (1.0 - variance + deviations * variance.sqrt()).powi(3)
}

impl Fit {
    /// Adds an error of this size to u everywhere, as one that the data share.
    pub fn add_error(&mut self, error: f64) {
        // It moves the constants as would noise that leaves as much after averaging.
        let Assessment { misfit, unit, data_rows, determined, .. } = self.assessment;
        let averaged = unit * misfit.total * (determined.unwrap_or(1.0) / data_rows as f64).sqrt();
        let factor =
            Some(error / averaged).filter(|it| it.is_finite()).map_or(1.0, |it| it.hypot(1.0));
        self.assessment.constant_deviations.iter_mut().for_each(|it| *it *= factor);
        let space = &self.field.solution.space;
        self.field.deviations.resize(space.patches().len(), 0.0);
        self.field.deviations[..space.patches_of_u()]
            .iter_mut()
            .for_each(|it| *it = it.hypot(error));
        self.assessment.deviation = self.assessment.deviation.map(|it| it.hypot(error));
    }
}
