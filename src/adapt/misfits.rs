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

/// Rows by their points.
type Places = RTree<GeomWithData<[f64; 3], usize>>;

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
        match rows.residuals.len() > 2 * NEIGHBOURS {
            true => Some(median(rows.sizes().collect()) / MEDIAN_DEVIATION),
            false => self.usual_of_all(),
        }
    }

    /// The standard deviation of most rows of all tables.
    pub fn usual_of_all(&self) -> Option<f64> {
        let sizes = Vec::from_iter(self.of_tables().flat_map(Rows::sizes));
        (sizes.len() > 2 * NEIGHBOURS).then(|| median(sizes) / MEDIAN_DEVIATION)
    }

    /// The rows whose misfit passes so many of the usual one, and a share of u.
    fn beyond(&self, rows: &Rows, usual: f64) -> Vec<usize> {
        let least = |it: f64| (usual * it).max(POLICY.least_outlier * self.unit);
        let least = self.usual(rows).map_or(f64::INFINITY, least);
        rows.sizes().zip(0..).filter(|it| it.0 > least).map(|it| it.1).collect()
    }

    /// The rows whose misfit chance does not explain, in order, and their share of all the squares.
    pub fn suspects(&self) -> (Vec<TableRow>, f64) {
        let (mut suspects, mut theirs, mut all) = (Vec::new(), 0.0, f64::MIN_POSITIVE);
        for rows in self.of_tables() {
            let squares = Vec::from_iter(rows.sizes().map(|size| size * size));
            all += squares.iter().sum::<f64>();
            for row in self.beyond(rows, POLICY.suspect) {
                theirs += squares[row];
                suspects.push(rows.block.origins[row]);
            }
        }
        suspects.sort_unstable();
        suspects.dedup();
        (suspects, theirs / all)
    }

    /// Whether some row stands out from its neighbours. Many such rows widen the field's uncertainty
    /// until none is an outlier.
    pub fn has_spikes(&self, apart: &[TableRow]) -> bool {
        self.of_tables().any(|rows| !self.spikes(rows, apart).is_empty())
    }

    /// The rows that stand out from their neighbours, and miss the field by far more than its uncertainty.
    /// It was fitted without the rows `apart`, which come in order.
    pub fn outliers(&self, apart: &[TableRow]) -> Vec<Outlier> {
        let own = |rows| self.missing(rows, self.spikes(rows, apart), POLICY.outlying[1]);
        worst_parts(self.of_tables().flat_map(own).collect())
    }

    /// Those of some rows, which come in order, that the field does not bear out. This asks less of them
    /// than [`Misfits::outliers`] does, so that no row is left out and taken back by chance.
    pub fn strays(&self, among: &[TableRow]) -> Vec<Outlier> {
        let own = |rows: &Rows| {
            let mut asked = self.beyond(rows, POLICY.outlying[0]);
            asked.retain(|&row| among.binary_search(&rows.block.origins[row]).is_ok());
            self.missing(rows, asked, POLICY.outlying[0])
        };
        worst_parts(self.of_tables().flat_map(own).collect())
    }

    /// Those of the `asked` that miss by so many standard deviations of what the field predicts for them.
    fn missing(&self, rows: &Rows, asked: Vec<usize>, deviations: f64) -> Vec<Outlier> {
        if asked.is_empty() {
            return Vec::new();
        }
        let (block, Field { solution, posterior, .. }) = (rows.block.subset(&asked), self.field);
        let spread = match posterior {
            // A derivative may be well known where u is not.
            Some(samples) if block.statement.has_derivatives() => {
                let mut spread = vec![0f64; asked.len()];
                for sample in samples.col_iter() {
                    let moved = solution.parameters.iter().zip(sample.iter()).map(|(a, b)| a + b);
                    let moved = block.residuals(&solution.with(&Vec::from_iter(moved)));
                    for ((spread, moved), &row) in spread.iter_mut().zip(moved).zip(&asked) {
                        *spread = spread.hypot((moved - rows.residuals[row]) * rows.factors[row]);
                    }
                }
                spread
            }
            _ => self.field.uncertainties(0, &block.points).unwrap_or(vec![0.0; asked.len()]),
        };
        let each = asked.into_iter().zip(spread);
        each.filter(|&(row, spread)| rows.size(row) > deviations * spread)
            .map(|(row, _)| rows.outlier(row))
            .collect()
    }

    /// The rows whose misfit is far above that of most rows and of their own neighbours. A field that is
    /// wrong is missed by the neighbours too. So is a run of wrong rows, but its misfit ends with a jump.
    fn spikes(&self, rows: &Rows, apart: &[TableRow]) -> Vec<usize> {
        let (large, points) = (self.beyond(rows, POLICY.outlying[0]), &rows.block.points);
        if large.is_empty() || points.len() < 4 {
            return Vec::new();
        }
        let tree = |rows: Vec<usize>| {
            let place = |row: usize| GeomWithData::new(points[row].to_array(), row);
            RTree::bulk_load(rows.into_iter().map(place).collect())
        };
        let nearest = |tree: &Places, row: usize| {
            let all = tree.nearest_neighbor_iter(points[row].to_array());
            Vec::from_iter(all.map(|it| it.data).filter(|&it| it != row).take(NEIGHBOURS))
        };
        let stands_out = |tree: &Places, row: usize| {
            let sizes = Vec::from_iter(nearest(tree, row).into_iter().map(|it| rows.size(it)));
            !sizes.is_empty()
                && rows.size(row) > POLICY.outlying[0] * median(sizes) / MEDIAN_DEVIATION
        };
        let is_in_run = |row: &usize| {
            large.binary_search(row).is_ok()
                && apart.binary_search(&rows.block.origins[*row]).is_ok()
        };
        let (runs, others) = (0..points.len()).partition(is_in_run);
        let (runs, others) = (tree(runs), tree(others));
        let with_runs = (runs.size() > 0).then(|| tree((0..points.len()).collect()));
        let all = with_runs.as_ref().unwrap_or(&others);
        let end_of_run = |row: usize| {
            let outside = others.nearest_neighbor(points[row].to_array())?;
            Some(runs.nearest_neighbor(*outside.geom())?.data)
        };
        let is_spike = |&row: &usize| {
            stands_out(all, row)
                || (is_in_run(&row) && end_of_run(row).is_some_and(|end| stands_out(&others, end)))
        };
        large.par_iter().copied().filter(is_spike).collect()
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
    fn size(&self, row: usize) -> f64 {
        (self.residuals[row] * self.factors[row]).abs()
    }

    fn sizes(&self) -> impl Iterator<Item = f64> {
        (0..self.residuals.len()).map(|row| self.size(row))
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
