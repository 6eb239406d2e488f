//! A linear solve on the host for the output layers and the amplitudes of a solution whose hidden
//! layers stay fixed. The rows' evidence sets the ridge.

use std::ops::Range;

use faer::{Col, Mat, MatRef, Side};

use super::normal::{LARGE, Normal, Parts, Space, add_projection, add_square, column};
use crate::collocation::{BlockRows, System};
use crate::deadline::Deadline;
use crate::error::Result;
use crate::space::{Jet, Solution};

/// Below this share of the largest, an eigenvalue is rounding.
pub(super) const LEAST_RIDGE: f64 = 1e-15;
/// Clean rows call for a far smaller share than this.
const FLOOR_RIDGE: f64 = 1e-8;
/// The most by which cross-validation may raise the ridge.
const MOST_CAUTION: f64 = 30.0;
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
    projection: Mat<f64>,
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
    pub surprise: f64,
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
        let (mut free, mut parameters) = (Vec::new(), solution.parameters());
        for output in 0..solution.largest().outputs {
            for (ix, patch) in solution.patches.iter().enumerate() {
                let (start, architecture) = (solution.start(ix), patch.network.architecture);
                let (last, terms) = (
                    architecture.layer(architecture.depth),
                    patch.amplitudes.len() / architecture.outputs,
                );
                free.extend((0..last.inputs).map(|neuron| start + last.weight(output, neuron)));
                free.extend(biases.then_some(start + last.bias(output)));
                free.extend((0..terms).map(|term| start + last.end() + output * terms + term));
            }
        }
        free.iter().for_each(|&ix| parameters[ix] = 0.0);
        free.extend(solution.constant_range().filter(|_| constants));
        let base = solution.with(&parameters);
        let targets =
            system.linear_residuals(&base).into_iter().map(|residual| -residual).collect();
        let mut design = Self {
            system,
            base,
            free,
            targets,
            normal: Normal::new(Mat::new(), Space::Parameters, deadline),
            projection: Mat::new(),
        };

        let (mut square, mut projection) =
            (Mat::zeros(design.free.len(), design.free.len()), Mat::zeros(design.free.len(), 1));
        design.each_chunk(|parts, rows| {
            add_square(&mut square, parts);
            add_projection(&mut projection, parts, column(&design.targets[rows]));
        })?;
        (design.normal, design.projection) =
            (Normal::new(square, Space::Parameters, deadline), projection);
        Ok(design)
    }

    /// X'R for some columns R.
    pub fn project(&self, columns: MatRef<f64>) -> Result<Mat<f64>> {
        let mut sum = Mat::zeros(self.free.len(), columns.ncols());
        self.each_chunk(|parts, rows| {
            add_projection(&mut sum, parts, columns.subrows(rows.start, rows.len()))
        })?;
        Ok(sum)
    }

    fn each_chunk(&self, mut take: impl FnMut(&Parts, Range<usize>)) -> Result<()> {
        for block in &self.system.blocks {
            for start in (0..block.rows.len()).step_by(CHUNK) {
                self.normal.deadline.check()?;
                let rows = start..block.rows.len().min(start + CHUNK);
                let parts = self.parts(block, rows.clone());
                let views = parts.iter().map(|(start, part)| (*start, part.as_ref())).collect();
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
                (&self.base.patches[entry.patch].network, self.base.start(entry.patch));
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
        for (start, slopes) in &block.dense {
            // A patch's amplitudes come output by output, and a constant is one parameter.
            let count = slopes.nrows().div_ceil(self.base.largest().outputs);
            for first in (0..slopes.nrows()).step_by(count) {
                let part = slopes.submatrix(first, rows.start, count, rows.len());
                parts.extend(place(start + first).map(|place| (place, part.to_owned())));
            }
        }
        parts
    }

    fn solution(&self, unknowns: MatRef<f64>) -> Solution {
        let mut parameters = self.base.parameters();
        self.free
            .iter()
            .zip(unknowns.col(0).iter())
            .for_each(|(&ix, unknown)| parameters[ix] += unknown);
        self.base.with(&parameters)
    }

    /// [`Solved::surprise`] for a ridge of this share of the trace. It is far cheaper than a solve.
    pub fn surprise(&self, share: f64) -> f64 {
        let mut factor = Mat::new();
        let Ok(Some(damped)) = self.normal.damped(share * self.normal.trace, &mut factor) else {
            return f64::INFINITY;
        };
        let unknowns = damped.solve_square(self.projection.clone());
        let explained = self.projection.col(0).transpose() * unknowns.col(0);
        self.targets.len() as f64 * (column(&self.targets).squared_norm_l2() - explained).ln()
            + damped.log_volume()
    }

    /// The eigenvalues and eigenvectors. The two halves of a complex field often decouple, and are
    /// then alike.
    fn eigen(&self) -> Option<(Vec<f64>, Mat<f64>)> {
        let half = self.free.len() / 2;
        let (first, _, between, second) = self.normal.square.split_at(half, half);
        let twins = between.norm_max() == 0.0 && first == second;
        let square = if twins { first } else { self.normal.square.as_ref() }.to_owned();
        let (is_small, work) =
            (square.nrows() < LARGE / 2, move || square.self_adjoint_eigen(Side::Lower));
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
        let loadings = basis.transpose() * halves(&self.projection.col(0).to_owned());
        let loading = |ix: usize| loadings[(ix % size, ix / size)];
        let with_ridge = |ridge: f64| {
            let unknowns =
                &basis * halves(&Col::from_fn(count, |ix| loading(ix) / (values[ix] + ridge)));
            let solution = self.solution(
                Mat::from_fn(count, 1, |ix, _| unknowns[(ix % size, ix / size)]).as_ref(),
            );
            (self.system.linear_residuals(&solution), unknowns.squared_norm_l2(), solution)
        };

        // The least of |r|^2 + ridge |unknowns|^2, taken from its value at the least ridge so that
        // no digits cancel, and from that the evidence for each ridge with the noise left free.
        let least = LEAST_RIDGE * values[count - 1];
        let (residuals, norm, _) = with_ridge(least);
        let misfit = column(&residuals).squared_norm_l2();
        let floor = misfit + least * norm;
        let objective = |ridge: f64| {
            let rise = |ix: usize| {
                loading(ix).powi(2) * (ridge - least)
                    / ((values[ix] + least) * (values[ix] + ridge))
            };
            floor + (0..count).map(rise).sum::<f64>()
        };
        let surprise = |ridge: f64| {
            self.targets.len() as f64 * objective(ridge).ln()
                + values.iter().map(|value| (value / ridge).ln_1p()).sum::<f64>()
        };
        // The evidence takes the rows' errors for independent. Those of real measurements are not,
        // and generalised cross-validation then asks for more.
        let determined =
            |ridge: f64| values.iter().map(|value| value / (value + ridge)).sum::<f64>();
        let validation = |ridge: f64| {
            let rise = |(ix, value): (usize, &f64)| {
                (loading(ix) / ((value + least) * (value + ridge))).powi(2)
                    * (ridge - least)
                    * (value * (ridge + least) + 2.0 * ridge * least)
            };
            (misfit + values.iter().enumerate().map(rise).sum::<f64>())
                / (self.targets.len() as f64 - determined(ridge)).powi(2)
        };
        let best = |cost: &dyn Fn(f64) -> f64| {
            let ridges = (0..=256).map(|step| least * 10f64.powf(f64::from(step) / 16.0));
            ridges.map(|ridge| (ridge, cost(ridge))).min_by(|a, b| a.1.total_cmp(&b.1))
        };
        let (likeliest, surprise) = best(&surprise)?;
        let ridge = likeliest.max(best(&validation)?.0.min(MOST_CAUTION * likeliest));
        let (residuals, norm, solution) = with_ridge(ridge);
        let has_floor = likeliest > FLOOR_RIDGE * values[count - 1];
        Some(Solved {
            solution,
            residuals,
            ridge,
            has_floor,
            norm,
            determined: determined(ridge),
            surprise,
        })
    }
}
