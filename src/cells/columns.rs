//! The columns of one cell's dense matrix, and what is expected of their amplitudes.

use faer::{Col, Mat, MatRef};

use super::discretisation::Discretisation;
use super::rows::{Rows, parameter, probe};
use super::setting::Setting;
use super::spectrum::{self, Power};
use crate::collocation::Role;
use crate::space::{Patch, Run, Space};

/// Those of each output of each patch, or of one output for all.
pub struct Columns {
    pub starts: Vec<usize>,
    /// The outputs that have the same matrix, and so differ only in their right sides.
    pub copies: usize,
    /// The factor on each. An evanescent wave is 1 at a corner of its frame, and with this it is 1
    /// within the domain, so that the ridge treats all directions alike.
    pub scales: Col<f64>,
}

/// The waves of a patch that solve the equation, and the first column of each of its outputs.
struct Waves<'a> {
    patch: &'a Patch,
    side: usize,
    runs: &'a [Run],
    firsts: Vec<usize>,
}

impl Waves<'_> {
    fn all<'a>(discretisation: &'a Discretisation, starts: &[usize]) -> Vec<Waves<'a>> {
        let each = discretisation.interiors().into_iter().zip(starts.array_windows());
        let exact = each.filter(|it| it.0.groups.iter().all(|it| it.block.role != Role::Equation));
        exact
            .map(|(interior, &[start, end])| {
                let patch = &interior.patch;
                let firsts = (start..end).step_by(patch.parameters() / patch.outputs()).collect();
                Waves {
                    patch,
                    side: interior.side,
                    runs: &probe(patch, &[], &[]).layer.runs,
                    firsts,
                }
            })
            .collect()
    }

    fn columns(&self, wave: usize) -> impl Iterator<Item = usize> {
        self.firsts.iter().flat_map(move |first| [0, 1].map(|it| first + 2 * wave + it))
    }
}

impl Columns {
    /// The real and the imaginary part are twins if no row holds both, and their rows are alike.
    pub fn new(
        setting: &Setting,
        discretisation: &Discretisation,
        rows: &[([usize; 2], Rows)],
    ) -> Self {
        let key = |output: usize| {
            let own = rows.iter().filter(|it| it.1.terms.iter().all(|term| term.output == output));
            let (mut key, count) = (Vec::new(), own.clone().count());
            own.for_each(|it| it.1.describe(output, &mut key));
            (count, key)
        };
        let patches = discretisation.zero.space.patches();
        let are_twins = patches[0].outputs() == 2 && 2 * key(0).0 == rows.len() && key(0) == key(1);
        let (copies, mut starts) = (1 + usize::from(are_twins), vec![0]);
        patches
            .iter()
            .for_each(|patch| starts.push(starts[starts.len() - 1] + patch.parameters() / copies));

        let mut scales = Col::ones(starts[patches.len()]);
        for waves in Waves::all(discretisation, &starts) {
            let points = setting.collocation.equation(waves.side).map_or(&[][..], |it| &it.points);
            let points = Vec::from_iter(points.iter().map(|&it| waves.patch.frame.to_local(it)));
            for (wave, Run { growth, .. }) in waves.runs.iter().enumerate() {
                let reach = points.iter().map(|it| growth.dot(*it)).fold(0.0, f64::max);
                let scale = (growth.abs().element_sum() - reach).exp();
                waves.columns(wave).for_each(|ix| scales[ix] = scale);
            }
        }
        Self { starts, copies, scales }
    }

    pub fn count(&self) -> usize {
        self.scales.nrows()
    }

    /// The standard deviation of each amplitude, as a share of the fit's own prior. Waves that solve the
    /// equation get that of the `fitted` field's spectrum. `determined` is the share that the rows hold.
    pub fn prior(
        &self,
        discretisation: &Discretisation,
        fitted: MatRef<f64>,
        determined: &[f64],
    ) -> Col<f64> {
        let mut prior = Col::ones(self.count());
        for waves in Waves::all(discretisation, &self.starts) {
            let power = |wave: usize| Power {
                squares: waves.columns(wave).map(|ix| fitted.row(ix).squared_norm_l2()).sum(),
                determined: waves.columns(wave).map(|ix| self.copies as f64 * determined[ix]).sum(),
            };
            let powers = Vec::from_iter((0..waves.runs.len()).map(power));
            for (wave, variance) in spectrum::variances(waves.runs, &powers).into_iter().enumerate()
            {
                waves.columns(wave).for_each(|ix| prior[ix] = variance.sqrt());
            }
        }
        prior
    }

    /// Columns of parameters, from a column of amplitudes for each copy of each, and from 1 and the
    /// `changes` of the constants.
    pub fn expand(&self, space: &Space, found: Mat<f64>, changes: &Mat<f64>) -> Mat<f64> {
        let (copies, found) = (self.copies, self.scales.as_diagonal() * found);
        let mut parameters = Mat::zeros(space.count(), changes.ncols());
        for (ix, patch) in space.patches().iter().enumerate() {
            let width = patch.parameters() / patch.outputs();
            for (output, column) in
                (0..patch.outputs()).flat_map(|output| (0..width).map(move |it| (output, it)))
            {
                let (row, copy) =
                    if copies == 1 { (output * width + column, 0) } else { (column, output) };
                let own = |sample: usize| found[(self.starts[ix] + row, sample * copies + copy)];
                let place = space.range(ix).start + parameter(patch, output, column);
                (0..changes.ncols()).for_each(|sample| parameters[(place, sample)] = own(sample));
            }
        }
        parameters
            .get_mut(space.constant_range(), ..)
            .copy_from(changes.subrows(1, changes.nrows() - 1));
        parameters
    }
}
