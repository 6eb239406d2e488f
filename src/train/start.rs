//! The networks that training starts from: their sizes, their frames and their first weights.

use std::sync::Arc;

use super::task::{Prepared, Task};
use crate::collocation::{Counts, Samples};
use crate::error::{Error, Result};
use crate::limits;
use crate::problem::{NetworkSettings, Problem, Scaling};
use crate::space::{Activation, Architecture, Frame, Init, Network, Patch, Solution, Terms};

/// The depth and width of the first network of the default schedule, and of an unknown field's.
pub(super) const FIRST_SIZE: (usize, usize) = (2, 16);
/// Among more than three sides, one with less than this share of the domain is small.
const SMALL_SHARE: f64 = 0.1;
/// The parameters that the small sides share.
const SMALL_BUDGET: usize = 1500;

/// The depth and width of the first network to be trained.
pub(super) fn first_size(problem: &Problem) -> (usize, usize) {
    let usual =
        if problem.training.stages.is_some() { NetworkSettings::USUAL_SIZE } else { FIRST_SIZE };
    problem.network.size.unwrap_or(usual)
}

/// The network of each patch, when the large sides have this size.
pub(super) fn architectures(problem: &Problem, size: (usize, usize)) -> Vec<Architecture> {
    let activation = problem.network.activation.unwrap_or(Activation::Sin);
    let network = |(depth, width), complex: bool| Architecture {
        dims: problem.dims,
        outputs: 1 + usize::from(complex),
        depth,
        width,
        activation,
    };
    let largest = problem.parts.iter().map(|part| part.measure).fold(0.0, f64::max);
    let is_small = |measure: f64| {
        problem.parts.len() > 3
            && problem.network.size.is_none()
            && measure < largest.min(SMALL_SHARE * problem.domain.measure)
    };
    let count = problem.parts.iter().filter(|part| is_small(part.measure)).count();
    let fits = |&width: &usize| {
        count * network((2, width), problem.is_complex()).parameters() <= SMALL_BUDGET
    };
    let small = (2, (4..=FIRST_SIZE.1).rev().find(fits).unwrap_or(4));
    let sides = problem.parts.iter().map(|part| {
        network(if is_small(part.measure) { small } else { size }, problem.is_complex())
    });
    sides
        .chain(problem.unknowns.fields.iter().map(|unknown| network(FIRST_SIZE, unknown.complex)))
        .collect()
}

/// Dense algebra cannot take all the networks together.
pub(super) fn too_large(problem: &Problem, solution: &Solution) -> Error {
    problem.source.general_error(format!(
        "the {} networks have {} parameters in all, past the limit of {}; make `network` smaller",
        solution.patches.len(),
        solution.count(),
        limits::LM_PARAMETERS
    ))
}

impl Prepared<'_> {
    /// The points that the first trained network would get.
    pub fn first_samples(&self) -> Result<Samples> {
        let networks =
            architectures(self.problem, first_size(self.problem)).into_iter().zip(&self.terms);
        let parameters = networks.map(|(network, terms)| {
            network.parameters() + network.outputs * terms.iter().map(Terms::count).sum::<usize>()
        });
        let counts = Counts::pinning(parameters, self.terms.clone());
        Ok(self.thinning.restored(self.samples.resampled(self.problem, &counts)?))
    }

    /// The terms that each side gets.
    pub fn terms(&self) -> impl Iterator<Item = &Terms> {
        self.terms.iter().flat_map(|terms| terms.iter())
    }
}

impl Task<'_> {
    /// The units that a patch's network works in.
    fn frame(&self, patch: usize) -> Frame {
        let natural = self.scales.gauges[patch].frame;
        match self.problem.training.scaling {
            Scaling::All => natural,
            _ if patch >= self.blank.sides => natural,
            Scaling::Inputs => Frame { offset: 0.0, scale: 1.0, ..natural },
            Scaling::None => Frame::IDENTITY,
        }
    }

    /// Brings a solution to the present scales, and keeps its field.
    pub fn align(&self, solution: &mut Solution) {
        for (ix, patch) in solution.patches.iter_mut().enumerate() {
            patch.rescale(self.frame(ix).scale / patch.frame.scale);
        }
    }

    /// The solution with these networks, one a patch.
    pub fn solution(
        &self,
        networks: impl IntoIterator<Item = Network>,
        terms: &[Arc<[Terms]>],
    ) -> Solution {
        let patch = |(ix, network): (usize, Network)| {
            let mut terms = terms.get(ix).map_or(Vec::new(), |terms| terms.to_vec());
            // A floating side's network has the small scale of its variation, and this holds its level.
            let stiffness = self.scales.gauges[ix].stiffness();
            terms.extend(
                (stiffness > 2.0 && self.is_balanced()).then(|| Terms::constant(stiffness)),
            );
            Patch::new(
                self.frame(ix),
                network,
                Arc::from(terms),
                self.blank.patches[ix].known.clone(),
            )
        };
        Solution {
            patches: networks.into_iter().enumerate().map(patch).collect(),
            ..self.blank.clone()
        }
    }

    /// Networks of this size with starting values, and points for them. Each call draws others.
    pub fn start(&mut self, size: (usize, usize)) -> Result<Solution> {
        let architectures = architectures(self.problem, size).into_iter().enumerate();
        let networks: Vec<Network> =
            architectures.map(|(patch, architecture)| self.network(patch, architecture)).collect();
        let mut solution = self.solution(networks, &self.terms);
        self.sample_for(&solution, Patch::parameters)?;

        // With no source and no values the field is zero, which descent would only approach.
        let mut silent = solution.clone();
        silent.patches[..solution.sides]
            .iter_mut()
            .for_each(|patch| patch.network.scale_output(0.0));
        if self
            .samples
            .blocks
            .iter()
            .all(|block| block.residuals(&silent).iter().all(|&residual| residual == 0.0))
        {
            solution = silent;
        }
        for block in &self.samples.blocks {
            block.check(&solution).map_err(|fault| {
                self.problem.source.error(
                    fault.help(
                        "training starts from a field near the mean of the stated values of u",
                    ),
                )
            })?;
        }
        Ok(solution)
    }

    fn network(&mut self, patch: usize, architecture: Architecture) -> Network {
        let waves =
            self.scales.waves.get(patch).copied().flatten().map_or(0.0, |waves| waves.wavenumber());
        let frequency =
            waves.max(self.scales.source_frequencies.get(patch).copied().unwrap_or(0.0));
        let reach = match architecture.activation {
            _ if patch >= self.blank.sides => 1.5,
            // One layer cannot multiply frequencies, so it has to start with those it needs.
            Activation::Sin if architecture.depth == 1 => frequency + 5.0,
            Activation::Sin => (frequency / 2.0).max(3.0),
            Activation::Tanh => (frequency / 4.0).max(1.5),
        };
        let reach = reach * self.frame(patch).half / self.scales.gauges[patch].frame.half;
        let mut network = match self.problem.network.init {
            Init::Auto => Network::spread(architecture, reach, &mut self.rng),
            Init::Glorot => Network::glorot(architecture, f64::INFINITY, &mut self.rng),
            Init::TruncatedGlorot => Network::glorot(architecture, 2.0, &mut self.rng),
        };
        if patch >= self.blank.sides {
            // An unknown field starts as its guess, whose imaginary part is an output's bias.
            network.scale_output(0.0);
            let (count, blank) =
                (network.weights.len(), &self.blank.patches[patch].network.weights);
            network.weights[count - 1] = blank[blank.len() - 1];
        }
        network
    }
}
