//! A group as weighted rows. Each row is divided by what it makes of a typical wave of its layer,
//! so that its residual is in units of u, and a group's squares sum to their mean.
//!
//! Least squares does not conserve: small cells make smooth residuals cheap, so the fit would
//! spread a corner's residual over all of them. Each group's mean residual by quadrature is
//! therefore one more row, with a large weight. Those rows are the balance of each cell.

use faer::Mat;
use glam::DVec3;

use super::local::{Group, Interior};
use super::rates::Rates;
use super::setting::Setting;
use crate::adapt::POLICY;
use crate::collocation::{Block, Linear, Role};
use crate::formula::{Face, Slot, Variable};
use crate::space::{Basis, Body, Order, Outputs, Patch, Probe, Solution, Taylor};

/// The factors that take a group's residuals, as they were typed, to its rows.
#[derive(Clone)]
pub struct Weights {
    pub rows: Vec<f64>,
    /// The factor of each weighted row in the row of the mean. Empty if there is none.
    pub mean: Vec<f64>,
}

/// What a group's rows apply to one output of one patch.
pub struct Term<'a> {
    /// 0 for the patch behind, and 1 for the one ahead.
    pub end: usize,
    pub output: usize,
    pub patch: &'a Patch,
    pub operators: Vec<Taylor>,
}

pub struct Rows<'a> {
    pub block: &'a Block,
    pub weights: Weights,
    pub terms: Vec<Term<'a>>,
    /// What the terms should sum to, and its derivative by the parameter of each constant.
    pub right: Mat<f64>,
}

/// How much the rows of each role count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Emphasis {
    pub equation: f64,
    /// For each row.
    pub data: f64,
    pub mean: f64,
}

/// What an operator makes of a typical wave of a piece, and the part of that which comes from
/// derivatives.
fn sizes(
    operators: &Outputs,
    Rates { waves: rate, flux: least, .. }: Rates,
    dims: usize,
) -> [f64; 2] {
    let [mut value, mut derivatives] = [0.0; 2];
    for Taylor { value: factor, gradient, hessian } in operators {
        let second =
            |axis: usize| (hessian.col(axis) * rate.max(DVec3::splat(rate[axis]))).length_squared();
        value += factor * factor;
        derivatives +=
            least * least * (gradient.length_squared() + (0..dims).map(second).sum::<f64>());
    }
    [(value + derivatives).sqrt(), derivatives.sqrt()]
}

/// Each function that a block holds, with what each row applies to it.
type Operators = Vec<(Slot, Vec<Outputs>)>;

fn operators(block: &Block, linear: &Linear) -> Operators {
    let rows = |function| (0..block.points.len()).map(move |row| linear.operators(row, function));
    block.functions().into_iter().map(|function| (function, rows(function).collect())).collect()
}

impl Weights {
    /// Those that [`Rows::new`] would have between pieces with these rates.
    pub fn of(around: Around, group: &Group, ends: [Rates; 2], values: &[f64]) -> Self {
        Self::new(around, group, ends, &operators(&group.block, &group.block.linear_at(values)))
    }

    fn new(around: Around, group: &Group, ends: [Rates; 2], operators: &Operators) -> Self {
        let Around { setting, emphasis, .. } = around;
        let (block, unit) = (&group.block, setting.scales.unit);
        if block.role == Role::Data {
            let rows = block.shares.iter().map(|share| emphasis.data * share.sqrt() / unit);
            return Self { rows: rows.collect(), mean: Vec::new() };
        }
        let largest = |row: usize| {
            let each = operators.iter().map(|(function, all)| {
                sizes(&all[row], ends[end_of(*function)], setting.problem.dims)
            });
            each.fold([0.0; 2], |a, b| if b[0] > a[0] { b } else { a })
        };
        let sizes: Vec<[f64; 2]> = (0..block.points.len()).map(largest).collect();
        let measure: f64 = block.shares.iter().sum();
        let mean = |ix: usize| {
            sizes.iter().zip(&block.shares).map(|(it, share)| it[ix] * share).sum::<f64>() / measure
        };
        let usual = Some(mean(0)).filter(|size| size.is_normal()).unwrap_or(1.0);
        // A flux counts by the measure that it passes through. A value holds u however small its place.
        let whole =
            measure.max(group.full_measure * (mean(1) / usual).max(POLICY.cells.least_share));
        let factor = if block.role == Role::Equation { emphasis.equation } else { 1.0 };
        let size = |own: f64| own.min(usual).max(own / 30.0).max(1e-3 * usual);
        let each = || {
            sizes.iter().zip(&block.shares).map(|(it, share)| (size(it[0]), (share / whole).sqrt()))
        };
        let boost = emphasis.mean
            * ends[0].needle.max(ends[1].needle)
            * setting.scales.boost(block).min(POLICY.cells.most_boost);
        Self {
            rows: each().map(|(size, root)| factor * root / (size * unit)).collect(),
            mean: each()
                .map(|(size, root)| boost * root * size / usual)
                .filter(|_| boost > 0.0)
                .collect(),
        }
    }

    /// The sum of the squares of its rows, for residuals as they were typed.
    pub fn loss(&self, residuals: &[f64]) -> f64 {
        let rows = || residuals.iter().zip(&self.rows).map(|(residual, weight)| residual * weight);
        let mean: f64 = rows().zip(&self.mean).map(|(row, factor)| row * factor).sum();
        rows().map(|row| row * row).sum::<f64>() + mean * mean
    }

    /// Fills the last row of a matrix from the others, if there is a mean.
    fn add_mean(&self, matrix: &mut Mat<f64>) {
        for ix in (0..matrix.ncols()).filter(|_| !self.mean.is_empty()) {
            let [rows @ .., mean] = matrix.col_as_slice_mut(ix) else { return };
            *mean = crate::backend::host::dot(rows, &self.mean);
        }
    }

    pub fn count(&self) -> usize {
        self.rows.len() + usize::from(!self.mean.is_empty())
    }
}

pub fn end_of(slot: Slot) -> usize {
    usize::from(slot.face == Face::Ahead)
}

/// Where the statements are linearised.
#[derive(Clone, Copy)]
pub struct Around<'a> {
    pub setting: &'a Setting<'a>,
    pub emphasis: Emphasis,
    /// It has the constants.
    pub solution: &'a Solution,
    pub sought: Sought,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sought {
    Field,
    /// What the field lacks. The right sides are then its residuals, so all groups need their values.
    Error,
}

impl<'a> Rows<'a> {
    /// `values` are those of the block's variables, if its statement varies.
    pub fn new(around: Around, group: &'a Group, ends: [&'a Interior; 2], values: &[f64]) -> Self {
        let (block, count) = (&group.block, group.block.points.len());
        let linear = block.linear_at(values);
        let operators = operators(block, &linear);
        let weights = Weights::new(around, group, ends.map(|it| it.rates), &operators);
        let (mut right, mut terms) =
            (right_sides(block, &linear, &weights, around.solution), Vec::new());
        if around.sought == Sought::Error {
            let residuals = block.residuals_at(values).into_iter().zip(&weights.rows).enumerate();
            residuals.for_each(|(row, (residual, weight))| right[(row, 0)] = -weight * residual);
        }
        for &(function, ref operators) in &operators {
            let (end, patch) = (end_of(function), &ends[end_of(function)].patch);
            // Both cells of a side have the same fixed part.
            let has_fixed = around.sought == Sought::Field
                && (patch.frame.offset != 0.0 || !patch.known.potentials.is_empty());
            for row in (0..count).filter(|_| has_fixed && block.role != Role::Continuity) {
                let fixed = patch.fixed_part(block.points[row], block.order());
                let parts =
                    operators[row].iter().zip(&fixed).map(|(operator, part)| operator.apply(part));
                right[(row, 0)] -= weights.rows[row] * parts.sum::<f64>();
            }
            for output in (0..patch.outputs())
                .filter(|&it| block.parts_of(function).any(|part| part.1.output == it))
            {
                let weighted = operators
                    .iter()
                    .zip(&weights.rows)
                    .map(|(it, &weight)| it[output].times(weight));
                terms.push(Term { end, output, patch, operators: weighted.collect() });
            }
        }
        weights.add_mean(&mut right);
        Self { block, weights, terms, right }
    }

    pub fn probes(&self) -> impl Iterator<Item = Probe<'_>> {
        self.terms.iter().map(|term| probe(term.patch, &self.block.points, &term.operators))
    }

    /// A term's matrix, from what its probe gave: a column for each neuron and each singular term.
    pub fn matrix(&self, term: &Term, mut matrix: Mat<f64>) -> Mat<f64> {
        let (patch, (count, neurons)) = (term.patch, matrix.shape());
        matrix.resize_with(self.weights.count(), neurons + patch.terms.count, |_, _| 0.0);
        if patch.terms.count > 0 {
            let operators: Vec<Outputs> =
                term.operators.iter().map(|&it| [it, Taylor::ZERO]).collect();
            let order: Order = self.block.order();
            let rows = patch.terms.rows(&patch.frame, &self.block.points, &operators, order);
            let rows = rows.expect("terms are linear");
            matrix
                .get_mut(..count, neurons..)
                .copy_from(rows.subrows(0, patch.terms.count).transpose());
        }
        self.weights.add_mean(&mut matrix);
        matrix
    }

    /// Adds to a key all that its matrices depend on, rounded to eleven digits.
    pub fn describe(&self, first_output: usize, key: &mut Vec<i64>) {
        let rounded = |number: f64| (number * 2f64.powi(38)).round() as i64;
        key.extend(
            self.weights.mean.iter().map(|factor| rounded(factor / POLICY.cells.mean_weight)),
        );
        for (term, probe) in self.terms.iter().zip(self.probes()) {
            let (dims, layer) = (probe.layer.dims, std::ptr::from_ref(probe.layer).addr());
            // A patch with singular terms is like no other.
            let alone =
                if term.patch.terms.count > 0 { std::ptr::from_ref(term.patch).addr() } else { 0 };
            key.extend(
                [term.output - first_output, probe.points.len(), layer, alone].map(|it| it as i64),
            );
            for (at, Taylor { value, gradient, hessian }) in
                (0..probe.points.len()).map(|row| probe.local(row))
            {
                key.push(rounded(value));
                for axis in 0..dims {
                    key.extend([at[axis], gradient[axis]].map(rounded));
                    key.extend((0..=axis).map(|other| rounded(hessian.col(axis)[other])));
                }
            }
        }
    }
}

pub fn probe<'a>(patch: &'a Patch, points: &'a [DVec3], operators: &'a [Taylor]) -> Probe<'a> {
    let Body::Layer(layer) = &patch.body else { unreachable!("every piece has a layer") };
    Probe { layer, frame: &patch.frame, points, operators }
}

/// [`Rows::right`], but for the patches' fixed parts and the mean.
fn right_sides(block: &Block, linear: &Linear, weights: &Weights, solution: &Solution) -> Mat<f64> {
    let mut right = Mat::zeros(weights.count(), 1 + solution.space.constants.len());
    for (row, weight) in weights.rows.iter().enumerate() {
        right[(row, 0)] = weight * linear.target(row);
        for (variable, factor) in block.statement.variables.iter().zip(linear.factors(row)) {
            if let Variable::Constant(ix) = *variable {
                right[(row, 0)] -= weight * factor * solution.constant(ix);
                right[(row, 1 + ix)] = -weight * factor * solution.space.constants[ix].scale;
            }
        }
    }
    right
}

/// The parameter of a patch that is a column of one output's matrix.
pub fn parameter(patch: &Patch, output: usize, column: usize) -> usize {
    let (terms, all) = (patch.terms.count, patch.bases()[0].1.len());
    let neurons = all / patch.outputs();
    if column < neurons {
        output * neurons + column
    } else {
        all + output * terms + column - neurons
    }
}
