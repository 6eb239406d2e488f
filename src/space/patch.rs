//! One network with all that is added to it: u on one side of the interfaces, or an unknown field.

use std::sync::Arc;

use faer::Mat;
use glam::{DMat3, DVec3};
use num_complex::Complex64 as C;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::terms::Expansion;
use super::{Jet, Known, MAX_OUTPUTS, Network, Order, Row, Taylor, Terms};
use crate::formula::Part;

/// The field at x is `offset` + `scale` * network((x - `center`) / `half`).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub center: DVec3,
    pub half: DVec3,
    /// Of the real part.
    pub offset: f64,
    pub scale: f64,
}

impl Frame {
    pub const IDENTITY: Self =
        Self { center: DVec3::ZERO, half: DVec3::ONE, offset: 0.0, scale: 1.0 };

    pub fn to_network(self, point: DVec3) -> DVec3 {
        (point - self.center) / self.half
    }

    /// The row that applies an operator to each output. One of them at most has a second order.
    pub fn row(&self, point: DVec3, operators: &[Taylor; MAX_OUTPUTS], order: Order) -> Row {
        let inverse = DMat3::from_diagonal(self.half.recip());
        let metrics = operators.map(|operator| inverse * operator.hessian * inverse);
        let sizes = metrics.map(|metric| {
            (metric.to_cols_array().iter().map(|entry| entry * entry).sum::<f64>() / 2.0).sqrt()
        });
        let jet = |ix: usize| Jet {
            value: operators[ix].value,
            first: operators[ix].gradient / self.half,
            second: sizes[ix],
        };
        let size = sizes[0] + sizes[1];
        Row {
            order,
            point: self.to_network(point),
            metric: if size > 0.0 { (metrics[0] + metrics[1]) / size } else { DMat3::ZERO },
            factors: std::array::from_fn(jet),
            target: 0.0,
        }
        .times(self.scale)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    pub frame: Frame,
    pub network: Network,
    pub terms: Arc<[Terms]>,
    /// For each output, those of all terms, in units of the frame's scale.
    pub amplitudes: Vec<f64>,
    pub known: Arc<Known>,
}

impl Patch {
    pub fn new(frame: Frame, network: Network, terms: Arc<[Terms]>, known: Arc<Known>) -> Self {
        let count = network.architecture.outputs * terms.iter().map(Terms::count).sum::<usize>();
        Self { frame, network, terms, amplitudes: vec![0.0; count], known }
    }

    /// The network's weights, and the amplitudes.
    pub fn parameters(&self) -> usize {
        self.network.weights.len() + self.amplitudes.len()
    }

    pub(super) fn is_complex(&self) -> bool {
        self.network.architecture.outputs == 2
    }

    fn term_count(&self) -> usize {
        self.amplitudes.len() / self.network.architecture.outputs
    }

    /// Puts more terms before its own, and keeps the field.
    pub fn add_terms(&mut self, terms: &[Terms]) {
        let (old, new) = (self.term_count(), vec![0.0; terms.iter().map(Terms::count).sum()]);
        let outputs = 0..self.network.architecture.outputs;
        self.amplitudes =
            outputs.flat_map(|ix| [&new, &self.amplitudes[ix * old..][..old]].concat()).collect();
        self.terms = [terms, &self.terms].concat().into();
    }

    /// Changes the frame's scale, and keeps the field.
    pub fn rescale(&mut self, factor: f64) {
        self.frame.scale *= factor;
        self.network.scale_output(factor.recip());
        self.amplitudes.iter_mut().for_each(|amplitude| *amplitude /= factor);
    }

    /// Hands each term, with its number, to `take`. For `Order::Value` it has no derivatives.
    fn each_term(&self, point: DVec3, order: Order, mut take: impl FnMut(usize, &Taylor)) {
        let mut ix = 0;
        let mut next = |term: Taylor| {
            take(ix, &term);
            ix += 1;
        };
        for terms in self.terms.iter() {
            match order {
                Order::Value => {
                    terms.each::<C>(point, |value| next(Taylor { value, ..Taylor::ZERO }))
                }
                Order::Full => terms.each::<Expansion>(point, &mut next),
            }
        }
    }

    /// Adds what the operators make of each amplitude at the point.
    pub fn add_term_slopes(
        &self,
        point: DVec3,
        operators: &[Taylor; MAX_OUTPUTS],
        order: Order,
        slopes: &mut [f64],
    ) {
        let count = self.term_count();
        self.each_term(point, order, |ix, term| {
            for (slopes, operator) in slopes.chunks_mut(count).zip(operators) {
                slopes[ix] += self.frame.scale * operator.apply(term);
            }
        });
    }

    /// The part that training does not change: the offset and the known potentials.
    pub fn fixed_part(&self, point: DVec3, order: Order) -> [Taylor; MAX_OUTPUTS] {
        let mut sums = self.known.at(point, order);
        sums[0].value += self.frame.offset;
        sums[self.network.architecture.outputs..].fill(Taylor::ZERO);
        sums
    }

    /// All but the network: the fixed part and the terms.
    fn added_part(&self, point: DVec3, order: Order) -> [Taylor; MAX_OUTPUTS] {
        let (mut sums, count) = (self.fixed_part(point, order), self.term_count());
        self.each_term(point, order, |ix, term| {
            for (sum, amplitudes) in sums.iter_mut().zip(self.amplitudes.chunks(count)) {
                sum.add_scaled(self.frame.scale * amplitudes[ix], term);
            }
        });
        sums
    }

    /// The network's jets in its own units. Their `second` is the part `second`.
    fn jets(&self, points: &[DVec3], order: Order, second: Part) -> Vec<[Jet; MAX_OUTPUTS]> {
        let metric = Taylor::picking(second).hessian;
        let row = |&point| Row { order, metric, ..Row::value_at(self.frame.to_network(point)) };
        self.network.map_rows(&points.iter().map(row).collect::<Vec<_>>(), |_, jets| *jets)
    }

    /// Each output at each point. Of its derivatives, only those among `parts` are right.
    pub fn taylors(&self, points: &[DVec3], parts: &[Part]) -> Vec<[Taylor; MAX_OUTPUTS]> {
        let order =
            if parts.iter().all(|&part| part == Part::Value) { Order::Value } else { Order::Full };
        let Frame { half, scale, .. } = self.frame;
        let mut taylors: Vec<_> =
            points.par_iter().map(|&point| self.added_part(point, order)).collect();

        // A pass through the network gives the value, the gradient and one second derivative.
        let mut passes: Vec<Part> =
            parts.iter().copied().filter(|part| matches!(part, Part::Second(..))).collect();
        passes.sort();
        passes.dedup();
        passes.resize(passes.len().max(1), Part::Value);
        for (pass, &part) in passes.iter().enumerate() {
            let jets = self.jets(points, order, part);
            for (taylor, jet) in taylors.as_flattened_mut().iter_mut().zip(jets.as_flattened()) {
                if pass == 0 {
                    taylor.value += scale * jet.value;
                    taylor.gradient += scale * jet.first / half;
                }
                if let Part::Second(a, b) = part {
                    let second = taylor.part(part) + scale * jet.second / (half[a] * half[b]);
                    (taylor.hessian.col_mut(a)[b], taylor.hessian.col_mut(b)[a]) = (second, second);
                }
            }
        }
        taylors
    }

    /// The derivatives of one output by the parameters, at each point: a row a point.
    pub(super) fn slopes(&self, points: &[DVec3], output: usize) -> Mat<f64> {
        let mapped: Vec<DVec3> = points.iter().map(|&point| self.frame.to_network(point)).collect();
        let mut slopes = self.network.slopes(&mapped, output);
        slopes.resize_with(points.len(), self.parameters(), |_, _| 0.0);
        let start = self.network.weights.len() + output * self.term_count();
        for (row, &point) in points.iter().enumerate() {
            self.each_term(point, Order::Value, |ix, term| slopes[(row, start + ix)] = term.value);
        }
        slopes
    }
}
