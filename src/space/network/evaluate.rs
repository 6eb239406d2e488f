//! Evaluation on the host in f64, for the last digits of training and for every result.
//!
//! A block of rows goes through the layers together, as a matrix with a column a neuron and,
//! down each column, one run of the block's rows for each channel of the jet.

use std::array::from_fn;
use std::ops::Deref;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, unzip, zip};
use glam::DVec3;
use rayon::prelude::*;

use super::{Architecture, Jet, Layer, Network, Row};
use crate::space::taylor::{MAX_OUTPUTS, Order};

/// Small enough for the first-level cache at the usual widths.
const BLOCK: usize = 32;

/// The entries of a block's metrics, each as a run over the rows.
type Metrics = [[[f64; BLOCK]; 3]; 3];

impl<W: Deref<Target = [f64]> + Sync> Network<W> {
    pub fn residuals(&self, rows: &[Row]) -> Vec<f64> {
        self.map_rows(rows, |row, jets| {
            row.factors.iter().zip(jets).map(|(factors, jet)| factors.dot(jet)).sum::<f64>()
                - row.target
        })
    }

    /// `finish` of each row and the outputs' jets there. A jet holds what the row's order asks.
    pub(super) fn map_rows<T: Send>(
        &self,
        rows: &[Row],
        finish: impl Fn(&Row, &[Jet; MAX_OUTPUTS]) -> T + Sync,
    ) -> Vec<T> {
        let block = |rows: &[Row]| {
            let last = self.architecture.layer(self.architecture.depth);
            let outputs = self.affine(last, &self.last_hidden(rows), rows.len());
            let jet = |ix: usize, output: usize| {
                if output < outputs.ncols() {
                    self.jet(outputs.col_as_slice(output), rows.len(), ix)
                } else {
                    Jet::default()
                }
            };
            let each = rows.iter().enumerate();
            each.map(|(ix, row)| finish(row, &from_fn(|output| jet(ix, output))))
                .collect::<Vec<T>>()
        };
        rows.par_chunks(BLOCK).flat_map_iter(block).collect()
    }

    /// The derivatives of one output by the weights, at each point: a row a point.
    pub(super) fn value_jacobian(&self, points: &[DVec3], output: usize) -> Mat<f64> {
        let count = points.len();
        let (inputs, mut gains) = self.inputs_and_gains(points);
        let mut jacobian = Mat::zeros(count, self.weights.len());
        // The output's derivatives by the sums of the layer at hand.
        let mut by_sums =
            Mat::from_fn(count, self.architecture.outputs, |_, ix| f64::from(ix == output));
        for (ix, inputs) in inputs.iter().enumerate().rev() {
            let layer = self.architecture.layer(ix);
            for (neuron, by_sum) in by_sums.col_iter().enumerate() {
                jacobian.col_mut(layer.bias(neuron)).copy_from(by_sum);
                for (input, values) in inputs.col_iter().enumerate() {
                    zip!(jacobian.col_mut(layer.weight(neuron, input)), by_sum, values)
                        .for_each(|unzip!(entry, by_sum, value)| *entry = *by_sum * *value);
                }
            }
            let Some(mut below) = gains.pop() else { break };
            let weights = self.transposed(layer).transpose();
            let mut by_inputs = Mat::zeros(count, layer.inputs);
            matmul(&mut by_inputs, Accum::Replace, &by_sums, weights, 1.0, Par::Seq);
            zip!(&mut below, &by_inputs).for_each(|unzip!(gain, by_input)| *gain *= *by_input);
            by_sums = below;
        }
        jacobian
    }

    /// The inputs of each layer, and s'(z) of each hidden layer: a row a point.
    fn inputs_and_gains(&self, points: &[DVec3]) -> (Vec<Mat<f64>>, Vec<Mat<f64>>) {
        let (count, Architecture { dims, depth, activation, .. }) =
            (points.len(), self.architecture);
        let mut inputs = vec![Mat::from_fn(count, dims, |ix, axis| points[ix][axis])];
        let (mut gains, mut curvatures) = (Vec::new(), vec![0.0; count]);
        for (ix, layer) in self.architecture.layers().take(depth).enumerate() {
            let mut hidden = self.affine(layer, &inputs[ix], count);
            let mut gain = Mat::zeros(count, layer.neurons);
            for neuron in 0..layer.neurons {
                let values = hidden.col_as_slice_mut(neuron);
                activation.apply(values, gain.col_as_slice_mut(neuron), &mut curvatures);
            }
            inputs.push(hidden);
            gains.push(gain);
        }
        (inputs, gains)
    }

    fn transposed(&self, layer: Layer) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(
            &self.weights[layer.start..layer.bias(0)],
            layer.inputs,
            layer.neurons,
        )
    }

    /// The jet of row number `ix` of `count`, from one neuron's column.
    fn jet(&self, column: &[f64], count: usize, ix: usize) -> Jet {
        let mut jet = Jet { value: column[ix], ..Jet::default() };
        if column.len() > count {
            let dims = self.architecture.dims;
            (0..dims).for_each(|axis| jet.first[axis] = column[(1 + axis) * count + ix]);
            jet.second = column[(1 + dims) * count + ix];
        }
        jet
    }

    fn last_hidden(&self, rows: &[Row]) -> Mat<f64> {
        let (dims, count) = (self.architecture.dims, rows.len());
        let channels = if rows.iter().any(|row| row.order == Order::Full) { dims + 2 } else { 1 };
        let mut hidden = Mat::from_fn(channels * count, dims, |ix, axis| match ix / count {
            0 => rows[ix].point[axis],
            channel => f64::from(channel == 1 + axis),
        });
        let metric: Metrics = from_fn(|a| {
            from_fn(|b| from_fn(|ix| rows.get(ix).map_or(0.0, |row| row.metric.col(a)[b])))
        });
        for layer in self.architecture.layers().take(self.architecture.depth) {
            hidden = self.affine(layer, &hidden, count);
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || {
                    for neuron in 0..layer.neurons {
                        self.activate(hidden.col_as_slice_mut(neuron), count, &metric);
                    }
                },
            );
        }
        hidden
    }

    fn affine(&self, layer: Layer, inputs: &Mat<f64>, count: usize) -> Mat<f64> {
        let mut sums = Mat::zeros(inputs.nrows(), layer.neurons);
        for neuron in 0..layer.neurons {
            sums.col_as_slice_mut(neuron)[..count].fill(self.weights[layer.bias(neuron)]);
        }
        matmul(&mut sums, Accum::Add, inputs, self.transposed(layer), 1.0, Par::Seq);
        sums
    }

    /// h = s(z), grad h = s' grad z, and A : Hessian h = s' A : Hessian z + s'' grad z . A grad z.
    #[inline(always)]
    fn activate(&self, column: &mut [f64], count: usize, metric: &Metrics) {
        let (mut slopes, mut curvatures, mut bends) = ([0.0; BLOCK], [0.0; BLOCK], [0.0; BLOCK]);
        let (values, derivatives) = column.split_at_mut(count);
        self.architecture.activation.apply(values, &mut slopes, &mut curvatures);
        if derivatives.is_empty() {
            return;
        }
        let (firsts, seconds) = derivatives.split_at_mut(self.architecture.dims * count);
        for (left, metric) in firsts.chunks_exact(count).zip(metric) {
            for (right, entries) in firsts.chunks_exact(count).zip(metric) {
                for (((bend, left), right), entry) in
                    bends.iter_mut().zip(left).zip(right).zip(entries)
                {
                    *bend += left * entry * right;
                }
            }
        }
        for (((second, slope), curvature), bend) in
            seconds.iter_mut().zip(&slopes).zip(&curvatures).zip(&bends)
        {
            *second = slope * *second + curvature * bend;
        }
        for first in firsts.chunks_exact_mut(count) {
            first.iter_mut().zip(&slopes).for_each(|(first, slope)| *first *= slope);
        }
    }
}
