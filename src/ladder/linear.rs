//! A linear solve on the host for the output layers and the amplitudes of a solution whose hidden
//! layers stay fixed. The rows' evidence sets the ridge.

use std::ops::Range;

use faer::{Col, Mat, MatRef, Side};

use crate::backend::host::{Band, SMALL, add_gradient, add_gram, column};
use crate::collocation::{BlockRows, System};
use crate::deadline::Deadline;
use crate::error::Result;
use crate::lsq::Normal;
use crate::lsq::ridge::{self, Choice, Spectrum};
use crate::space::{Jet, Solution};

/// Below this share of the largest, an eigenvalue is rounding.
pub(super) const LEAST_RIDGE: f64 = 1e-15;
/// Clean rows call for a far smaller share than this.
const FLOOR_RIDGE: f64 = 1e-8;
const CHUNK: usize = 2048;

/// The least-squares problem. Its unknowns are the parameters `free`; for a constant, its change.
pub(super) struct Design<'a> {
    pub system: &'a System,
    /// With the free weights and amplitudes at zero.
    base: Solution,
    /// Output by output, patch by patch, and then the constants.
    pub free: Vec<usize>,
    targets: Vec<f64>,
    pub normal: Normal,
    gradient: Mat<f64>,
}

pub(super) struct Solved {
    pub solution: Solution,
    /// Of the rows as they are linearised.
    pub residuals: Vec<f64>,
    pub ridge: f64,
    /// Whether the rows hold an error that no amplitudes, however large, would fit.
    pub has_floor: bool,
    /// The sum of the unknowns' squares, and how many of them the rows determine.
    pub norm: f64,
    pub determined: f64,
    /// Twice the negative logarithm of the evidence, but for a constant.
    pub cost: f64,
}

impl<'a> Design<'a> {
    /// `biases` and `constants` say whether those are free too.
    pub fn new(
        system: &'a System,
        solution: &Solution,
        biases: bool,
        constants: bool,
        deadline: &Deadline,
    ) -> Result<Self> {
        let (mut free, mut parameters) = (Vec::new(), solution.parameters.clone());
        for output in 0..solution.space.largest().outputs {
            for (ix, patch) in solution.space.patches().iter().enumerate() {
                let (start, architecture) = (solution.space.range(ix).start, patch.network);
                let (last, terms) = (
                    architecture.layer(architecture.depth),
                    (patch.parameters() - architecture.parameters()) / architecture.outputs,
                );
                free.extend((0..last.inputs).map(|neuron| start + last.weight(output, neuron)));
                free.extend(biases.then_some(start + last.bias(output)));
                free.extend((0..terms).map(|term| start + last.end() + output * terms + term));
            }
        }
        free.iter().for_each(|&ix| parameters[ix] = 0.0);
        free.extend(solution.space.constant_range().filter(|_| constants));
        let base = solution.with(&parameters);
        let targets =
            system.linear_residuals(&base).into_iter().map(|residual| -residual).collect();
        let mut design = Self {
            system,
            base,
            free,
            targets,
            normal: Normal::new(Mat::new(), deadline),
            gradient: Mat::new(),
        };

        let (mut gram, mut gradient) =
            (Mat::zeros(design.free.len(), design.free.len()), Mat::zeros(design.free.len(), 1));
        design.each_chunk(|parts, rows| {
            add_gram(&mut gram, parts);
            add_gradient(&mut gradient, parts, column(&design.targets[rows]));
        })?;
        (design.normal, design.gradient) = (Normal::new(gram, deadline), gradient);
        Ok(design)
    }

    /// X'R for some columns R.
    pub fn right_sides(&self, columns: MatRef<f64>) -> Result<Mat<f64>> {
        let mut sum = Mat::zeros(self.free.len(), columns.ncols());
        self.each_chunk(|parts, rows| {
            add_gradient(&mut sum, parts, columns.subrows(rows.start, rows.len()))
        })?;
        Ok(sum)
    }

    fn each_chunk(&self, mut take: impl FnMut(&[Band], Range<usize>)) -> Result<()> {
        for block in &self.system.blocks {
            for start in (0..block.rows.len()).step_by(CHUNK) {
                self.normal.deadline.check()?;
                let rows = start..block.rows.len().min(start + CHUNK);
                let parts = self.parts(block, rows.clone());
                let views: Vec<Band> = parts
                    .iter()
                    .map(|(first, it)| Band { first: *first, entries: it.as_ref() })
                    .collect();
                take(&views, block.rows.start + rows.start..block.rows.start + rows.end);
            }
        }
        Ok(())
    }

    fn parts(&self, block: &BlockRows, rows: Range<usize>) -> Vec<(usize, Mat<f64>)> {
        let place = |parameter: usize| self.free.iter().position(|&free| free == parameter);
        let mut parts = Vec::new();
        for entry in &block.entries {
            let (network, start) =
                (self.base.network(entry.patch), self.base.space.range(entry.patch).start);
            let (last, rows) =
                (network.architecture.layer(network.architecture.depth), &entry.rows[rows.clone()]);
            for output in (0..last.neurons)
                .filter(|&output| rows.iter().any(|row| row.factors[output] != Jet::default()))
            {
                let mut features = network.features(rows, output);
                let count = last.inputs + usize::from(place(start + last.bias(output)).is_some());
                features.resize_with(count, rows.len(), |_, ix| rows[ix].factors[output].value);
                parts.extend(place(start + last.weight(output, 0)).map(|place| (place, features)));
            }
        }
        for (start, jacobian) in &block.dense {
            // A patch's amplitudes come output by output, and a constant is one parameter.
            let count = jacobian.nrows().div_ceil(self.base.space.largest().outputs);
            for first in (0..jacobian.nrows()).step_by(count) {
                let part = jacobian.submatrix(first, rows.start, count, rows.len());
                parts.extend(place(start + first).map(|place| (place, part.to_owned())));
            }
        }
        parts
    }

    fn solution(&self, unknowns: MatRef<f64>) -> Solution {
        let mut parameters = self.base.parameters.clone();
        self.free
            .iter()
            .zip(unknowns.col(0).iter())
            .for_each(|(&ix, unknown)| parameters[ix] += unknown);
        self.base.with(&parameters)
    }

    /// [`Solved::cost`] for a ridge of this share of the trace. It is far cheaper than a solve.
    pub fn cost(&self, share: f64) -> f64 {
        let mut factor = Mat::new();
        let Ok(Some(damped)) = self.normal.factor([share * self.normal.trace], &mut factor) else {
            return f64::INFINITY;
        };
        let unknowns = damped.solve_gram(self.gradient.clone());
        let explained = self.gradient.col(0).transpose() * unknowns.col(0);
        ridge::cost(
            self.targets.len(),
            column(&self.targets).squared_norm_l2() - explained,
            damped.log_determinant(),
        )
    }

    /// The eigenvalues and eigenvectors. The two halves of a complex field often decouple, and are
    /// then alike.
    fn eigen(&self) -> Option<(Vec<f64>, Mat<f64>)> {
        let half = self.free.len() / 2;
        let (first, _, between, second) = self.normal.gram.split_at(half, half);
        let twins = between.norm_max() == 0.0 && first == second;
        let gram = if twins { first } else { self.normal.gram.as_ref() }.to_owned();
        let (is_small, work) = (gram.nrows() < SMALL, move || gram.self_adjoint_eigen(Side::Lower));
        let eigen =
            if is_small { work() } else { self.normal.deadline.wait_for(work).ok()? }.ok()?;
        let values: Vec<f64> =
            eigen.S().column_vector().iter().map(|value| value.max(0.0)).collect();
        Some((values.repeat(1 + usize::from(twins)), eigen.U().to_owned()))
    }

    pub fn solve(&self) -> Option<Solved> {
        let (values, basis) = self.eigen()?;
        let (count, size) = (values.len(), basis.nrows());
        let halves =
            |all: &Col<f64>| Mat::from_fn(size, count / size, |row, half| all[half * size + row]);
        let loadings = basis.transpose() * halves(&self.gradient.col(0).to_owned());
        let loading = |ix: usize| loadings[(ix % size, ix / size)];
        let with_ridge = |ridge: f64| {
            let unknowns =
                &basis * halves(&Col::from_fn(count, |ix| loading(ix) / (values[ix] + ridge)));
            let solution = self.solution(
                Mat::from_fn(count, 1, |ix, _| unknowns[(ix % size, ix / size)]).as_ref(),
            );
            (self.system.linear_residuals(&solution), unknowns.squared_norm_l2(), solution)
        };

        let least = LEAST_RIDGE * values[count - 1];
        let (residuals, norm, _) = with_ridge(least);
        let modes = (0..count).map(|ix| (values[ix], loading(ix))).collect();
        let spectrum = Spectrum {
            modes,
            rows: residuals.len(),
            least,
            misfit: column(&residuals).squared_norm_l2(),
            norm,
        };
        let Choice { ridge, likeliest, cost } = spectrum.choose();
        let (residuals, norm, solution) = with_ridge(ridge);
        let has_floor = likeliest > FLOOR_RIDGE * values[count - 1];
        Some(Solved {
            solution,
            residuals,
            ridge,
            has_floor,
            norm,
            determined: spectrum.determined(ridge),
            cost,
        })
    }
}
