//! One field on one part of the domain: a sum of bases, and what is known of it beforehand.

use std::ops::Range;
use std::sync::Arc;

use glam::DVec3;
use rayon::prelude::*;

use super::basis::Basis;
use super::frame::Frame;
use super::layer::SineLayer;
use super::network::{Activation, Architecture};
use super::singular::{Known, TermBasis, Terms};
use super::taylor::{Order, Outputs, Taylor};
use crate::formula::Part;

/// What carries the smooth part of a patch's field.
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// All its weights are trained.
    Network(Architecture),
    Layer(Arc<SineLayer>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    pub frame: Frame,
    pub body: Body,
    pub terms: TermBasis,
    pub known: Arc<Known>,
}

impl Body {
    /// A layer's is that of a network with one hidden layer.
    fn architecture(&self) -> Architecture {
        match self {
            Body::Network(architecture) => *architecture,
            Body::Layer(layer) => Architecture {
                dims: layer.dims,
                outputs: layer.outputs,
                depth: 1,
                width: layer.neurons(),
                activation: Activation::Sin,
            },
        }
    }
}

impl Patch {
    pub fn new(frame: Frame, body: Body, terms: Arc<[Terms]>, known: Arc<Known>) -> Self {
        Self { frame, terms: TermBasis::new(terms, body.architecture().outputs), body, known }
    }

    pub fn architecture(&self) -> Architecture {
        self.body.architecture()
    }

    /// 2 for a complex field: its real and its imaginary part.
    pub fn outputs(&self) -> usize {
        self.terms.outputs
    }

    /// Each basis, with the place of its parameters among the patch's.
    pub fn bases(&self) -> [(&dyn Basis, Range<usize>); 2] {
        let body: &dyn Basis = match &self.body {
            Body::Network(architecture) => architecture,
            Body::Layer(layer) => &**layer,
        };
        let count = body.parameters();
        [(body, 0..count), (&self.terms, count..count + self.terms.parameters())]
    }

    pub fn parameters(&self) -> usize {
        self.bases().iter().map(|(_, range)| range.len()).sum()
    }

    /// The part that no parameter changes: the offset and the known potentials.
    pub fn fixed_part(&self, point: DVec3, order: Order) -> Outputs {
        let mut sums = self.known.at(point, order);
        sums[0].value += self.frame.offset;
        sums[self.outputs()..].fill(Taylor::ZERO);
        sums
    }

    /// Each output at each point. Of its derivatives, only those among `parts` are right.
    pub fn taylors(&self, parameters: &[f64], points: &[DVec3], parts: &[Part]) -> Vec<Outputs> {
        let fixed = |&point: &DVec3| self.fixed_part(point, Order::of(parts));
        let mut sums: Vec<Outputs> = points.par_iter().with_min_len(64).map(fixed).collect();
        for (basis, range) in self.bases().into_iter().rev() {
            basis.add_to(&self.frame, &parameters[range], points, parts, &mut sums);
        }
        sums
    }
}
