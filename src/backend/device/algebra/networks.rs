//! Networks as matrix products in a plan, in full precision.

use std::ops::Range;

use faer::Mat;
use glam::DVec3;

use super::plan::{Pass, Plan, SIDE, Task, runs};
use super::view::View;
use crate::space::{Activation, Architecture, Row, SineLayer};

/// The columns of one task on single entries.
const COLUMNS: usize = 8;

/// Some rows of a network as matrices: the jets of their points, the factors on the jets of the outputs,
/// the upper halves of their metrics, and their targets. The first two have all rows once for each part
/// of a jet.
pub fn row_matrices(
    Architecture { dims, outputs, .. }: Architecture,
    rows: &[&Row],
) -> [Mat<f64>; 4] {
    let of_jets = |columns: usize, entry: &dyn Fn(&Row, usize, usize) -> f64| {
        let count = rows.len();
        Mat::from_fn((dims + 2) * count, columns, |i, j| entry(rows[i % count], i / count, j))
    };
    let points = of_jets(dims, &|row, part, axis| match part {
        0 => row.point[axis],
        _ => f64::from(part == axis + 1),
    });
    let factors = of_jets(outputs, &|row, part, output| match (part, row.factors[output]) {
        (0, jet) => jet.value,
        (_, jet) if part <= dims => jet.first[part - 1],
        (_, jet) => jet.second,
    });
    let upper = Vec::from_iter((0..dims).flat_map(|a| (0..=a).map(move |b| (a, b))));
    let metrics =
        Mat::from_fn(rows.len(), upper.len(), |i, j| rows[i].metric.col(upper[j].0)[upper[j].1]);
    [points, factors, metrics, Mat::from_fn(rows.len(), 1, |i, _| rows[i].target)]
}

/// The matrix that takes 1 and a point's coordinates to each pair's angle and exponent, and to each
/// affine neuron.
pub fn wave_matrix(layer: &SineLayer) -> Mat<f64> {
    let growths = layer.runs.iter().flat_map(|run| (0..run.count).map(|_| run.growth));
    let pair =
        |(wave, growth): (DVec3, DVec3)| [(0.0, wave), (-growth.abs().element_sum(), growth)];
    let affine = [(1.0, DVec3::ZERO)].into_iter().chain(DVec3::AXES.map(|axis| (0.0, axis)));
    let columns = Vec::from_iter(layer.waves().zip(growths).flat_map(pair).chain(affine));
    let entry = |i: usize, j: usize| if i == 0 { columns[j].0 } else { columns[j].1[i - 1] };
    Mat::from_fn(1 + layer.dims, layer.neurons(), entry)
}

/// The points in a layer's frame, after a column of ones.
pub fn point_matrix(points: &[DVec3], dims: usize) -> Mat<f64> {
    Mat::from_fn(points.len(), 1 + dims, |i, j| if j == 0 { 1.0 } else { points[i][j - 1] })
}

/// The rows and the columns of each task on the entries of a view.
fn pieces(view: View) -> impl Iterator<Item = [Range<usize>; 2]> {
    runs(view.columns, COLUMNS)
        .flat_map(move |j| runs(view.rows, SIDE).map(move |i| [i, j.clone()]))
}

impl Plan {
    /// The residuals of the rows that have these [`row_matrices`]. The `room` holds two layers' jets.
    pub fn residuals(
        &mut self,
        architecture: Architecture,
        weights: View,
        [points, factors, metrics, targets]: [View; 4],
        room: [View; 2],
    ) -> View {
        let (count, dims, mut jets) = (targets.rows, architecture.dims, points);
        for (ix, layer) in architecture.layers().enumerate() {
            let matrix = weights.get(layer.start..layer.bias(0), ..).reshape(layer.inputs);
            let (biases, next) = (
                weights.get(layer.bias(0)..layer.end(), ..),
                room[ix % 2].get(.., ..layer.neurons),
            );
            self.product(next, jets, matrix, [1.0, 0.0]);
            let values = next.get(..count, ..);
            jets = next;
            if ix == architecture.depth {
                self.add(values, View { down: 0, rows: count, ..biases.transpose() });
                break;
            }
            let task = |[i, j]: [Range<usize>; 2]| {
                let views =
                    [biases.get(j.clone(), ..), metrics.get(i.clone(), ..), values.get(i, j)];
                Task { depth: count, ..Task::new(views) }
            };
            let pass = Pass::Activate { is_sine: architecture.activation == Activation::Sin, dims };
            self.add_tasks(pass, [&[biases, metrics], &[next]], pieces(values).map(task));
        }
        let task = |[i, j]: [Range<usize>; 2]| {
            Task::new([factors, factors, jets].map(|it| it.get(i.clone(), j.clone())))
        };
        self.add_tasks(Pass::Multiply, [&[factors], &[jets]], pieces(jets).map(task));
        // The outputs' columns follow each other, so a row's terms are all `count` apart.
        let (terms, residuals) = (
            View { rows: jets.rows * jets.columns, columns: 1, ..jets }.reshape(count),
            self.scratch(count, 1),
        );
        self.copy(residuals, targets);
        let ones = View { rows: terms.columns, ..self.one.spread(self.one) };
        self.product(residuals, terms, ones, [1.0, -1.0]);
        residuals
    }

    /// The neurons of a frozen layer, a row a point, from its [`wave_matrix`] and a [`point_matrix`].
    pub fn neurons(&mut self, layer: &SineLayer, points: View, waves: View) -> View {
        let neurons = self.scratch(points.rows, waves.columns);
        self.product(neurons, points, waves, [1.0, 0.0]);
        let pairs = neurons.get(.., ..2 * layer.waves().count());
        let tasks = pieces(pairs).map(|[i, j]| Task::new([pairs.get(i, j); 3]));
        self.add_tasks(Pass::Waves, [&[], &[pairs]], tasks);
        neurons
    }
}
