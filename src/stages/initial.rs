//! The networks that training starts from: their sizes, their frames and their first weights.

use std::sync::Arc;

use crate::analysis::{Prepared, Scales};
use crate::collocation::{Collocation, Counts};
use crate::error::{Error, Result};
use crate::limits;
use crate::problem::{NetworkSettings, Problem, Scaling};
use crate::seed::{self, Purpose, Stream};
use crate::space::{
    Activation, Architecture, Body, Frame, Init, Network, Patch, Solution, Space, Terms,
};

/// A depth and a width.
pub type Size = (usize, usize);

/// That of an unknown field's network, and the most for a small side's.
const SMALL_SIZE: Size = (2, 16);
/// Among more than three sides, one with less than this share of the domain is small.
const SMALL_SHARE: f64 = 0.1;
/// The parameters that the small sides share.
const SMALL_BUDGET: usize = 1500;

pub(super) fn first_size(problem: &Problem) -> Size {
    problem.network.size.unwrap_or(NetworkSettings::USUAL_SIZE)
}

/// Dense algebra cannot take all the networks together.
pub fn too_large(problem: &Problem, space: &Space) -> Error {
    problem.source.general_error(format!(
        "the {} networks have {} parameters in all, past the limit of {}; make `network` smaller",
        space.patches().len(),
        space.count(),
        limits::LM_PARAMETERS
    ))
}

/// The points that the first trained network would get.
pub fn first_collocation(prepared: &Prepared) -> Result<Collocation> {
    let space = Initialiser::new(prepared).space(&prepared.scales, first_size(prepared.problem));
    let drawn = prepared
        .collocation
        .resampled(prepared.problem, &Counts::pinning(&space, Patch::parameters))?;
    Ok(prepared.thinning.restored(drawn))
}

pub struct Initialiser<'a> {
    problem: &'a Problem,
    /// u's known parts alone, with the best values of the unknown constants so far.
    pub guess: Solution,
    /// For each side.
    pub terms: Vec<Arc<[Terms]>>,
    rng: Stream,
}

impl<'a> Initialiser<'a> {
    pub fn new(prepared: &Prepared<'a>) -> Self {
        let Prepared { problem, seed, initial: guess, terms, .. } = prepared.clone();
        Self { problem, guess, terms, rng: seed::stream(seed, Purpose::Weights) }
    }

    /// The space whose large sides have networks of this size.
    pub fn space(&self, scales: &Scales, size: Size) -> Space {
        let problem = self.problem;
        let network = |patch: &Patch, (depth, width): Size| Architecture {
            depth,
            width,
            activation: problem.network.activation.unwrap_or(Activation::Sin),
            ..patch.architecture()
        };
        let largest = problem.parts.iter().map(|part| part.measure).fold(0.0, f64::max);
        let is_small = |measure: f64| {
            problem.parts.len() > 3
                && problem.network.size.is_none()
                && measure < largest.min(SMALL_SHARE * problem.domain.measure)
        };
        let (patches, count) = (
            self.guess.space.patches(),
            problem.parts.iter().filter(|part| is_small(part.measure)).count(),
        );
        let fits =
            |&width: &usize| count * network(&patches[0], (2, width)).parameters() <= SMALL_BUDGET;
        let small = (2, (4..=SMALL_SIZE.1).rev().find(fits).unwrap_or(4));
        let sizes =
            problem.parts.iter().map(|part| if is_small(part.measure) { small } else { size });
        let networks = patches.iter().zip(sizes.chain(std::iter::repeat(SMALL_SIZE)));
        self.space_of(scales, networks.map(|(patch, size)| network(patch, size)), &self.terms)
    }

    /// The space with these networks, one a patch.
    pub fn space_of(
        &self,
        scales: &Scales,
        networks: impl IntoIterator<Item = Architecture>,
        terms: &[Arc<[Terms]>],
    ) -> Space {
        let guess = &self.guess.space;
        let patch = |(ix, network): (usize, Architecture)| {
            let mut terms = terms.get(ix).map_or(Vec::new(), |terms| terms.to_vec());
            // A floating side's network has the small scale of its variation, and this holds its level.
            let (stiffness, is_scaled) =
                (scales.patches[ix].stiffness(), self.problem.training.scaling == Scaling::All);
            terms.extend((stiffness > 2.0 && is_scaled).then(|| Terms::constant(stiffness)));
            Patch::new(
                self.frame(scales, ix),
                Body::Network(network),
                terms.into(),
                guess.patches()[ix].known.clone(),
            )
        };
        Space::new(
            networks.into_iter().enumerate().map(patch).collect(),
            guess.sides,
            guess.constants.clone(),
        )
    }

    /// Networks of this size with starting values. Each call draws others.
    pub fn draw(&mut self, scales: &Scales, size: Size) -> Solution {
        let mut solution = Solution::zero(self.space(scales, size));
        solution.adopt_constants(&self.guess);
        for (ix, patch) in solution.space.patches().iter().enumerate() {
            let network = self.network(scales, ix, patch.architecture());
            solution.parameters[solution.space.weights(ix)].copy_from_slice(&network.weights);
        }
        solution
    }

    /// Brings a solution to the present scales, and keeps its field.
    pub fn align(&self, scales: &Scales, solution: &mut Solution) {
        for ix in 0..solution.space.patches().len() {
            solution.rescale(
                ix,
                self.frame(scales, ix).scale / solution.space.patches()[ix].frame.scale,
            );
        }
    }

    /// The units that a patch's network works in.
    fn frame(&self, scales: &Scales, patch: usize) -> Frame {
        let natural = scales.patches[patch].frame;
        match self.problem.training.scaling {
            Scaling::All => natural,
            _ if patch >= self.guess.space.sides => natural,
            Scaling::Inputs => Frame { offset: 0.0, scale: 1.0, ..natural },
            Scaling::None => Frame::IDENTITY,
        }
    }

    fn network(&mut self, scales: &Scales, patch: usize, architecture: Architecture) -> Network {
        let is_unknown = patch >= self.guess.space.sides;
        let waves =
            scales.waves.get(patch).copied().flatten().map_or(0.0, |waves| waves.wavenumber());
        let frequency = waves.max(scales.source_frequencies.get(patch).copied().unwrap_or(0.0));
        let reach = match architecture.activation {
            _ if is_unknown => 1.5,
            // One layer cannot multiply frequencies, so it has to start with those it needs.
            Activation::Sin if architecture.depth == 1 => frequency + 5.0,
            Activation::Sin => (frequency / 2.0).max(3.0),
            Activation::Tanh => (frequency / 4.0).max(1.5),
        };
        let reach = reach * self.frame(scales, patch).half / scales.patches[patch].frame.half;
        let mut network = match self.problem.network.init {
            Init::Auto => Network::uniform(architecture, reach, &mut self.rng),
            Init::Glorot => Network::glorot(architecture, f64::INFINITY, &mut self.rng),
            Init::TruncatedGlorot => Network::glorot(architecture, 2.0, &mut self.rng),
        };
        if is_unknown {
            // An unknown field starts as its guess, whose imaginary part is the last weight.
            network.scale_output(0.0);
            let last = self.guess.parameters[self.guess.space.weights(patch).end - 1];
            network.weights[architecture.parameters() - 1] = last;
        }
        network
    }
}
