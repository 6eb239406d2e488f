//! `network` and `training`. What a scenario leaves out is `None`, for the trainer to choose.

use glam::DVec3;

use super::reader::{Reader, check_length};
use super::spec::{self, Loss, Scaling, Spanned};
use super::table::Content;
use crate::error::{Checked, Fault};
use crate::geometry::{Region, Sampler};
use crate::limits;
use crate::placement::{Place, Schedule};
use crate::space::{Activation, Architecture, Init};

const DEFAULT_RATE: f64 = 1e-3;
/// DeepXDE's default, as in Nechita (2023).
const DEFAULT_MEMORY: usize = 100;
/// How far outside the domain a listed point may lie, as a share of its size. A mesh follows a
/// curved outline less closely than a table's rounding does.
const MESH_MARGIN: f64 = 1e-2;

#[derive(Clone, Debug)]
pub struct NetworkSettings {
    /// Whether all weights of a network on each side are trained. Otherwise cells solve the problem.
    pub is_trained: bool,
    /// Depth and width, if the scenario fixes them.
    pub size: Option<(usize, usize)>,
    pub activation: Option<Activation>,
    pub init: Init,
    /// Whether corners, holes and point sources get their terms.
    pub terms: bool,
}

#[derive(Clone, Debug)]
pub struct Training {
    pub stages: Option<Vec<Stage>>,
    pub max_seconds: Option<f64>,
    pub tolerance: Option<f64>,
    pub points: Option<Points>,
    pub sampler: Sampler,
    pub scaling: Scaling,
    pub loss: Loss,
    pub kernels: Option<Schedule>,
    pub algebra: Option<Place>,
}

/// Where the equation is imposed.
#[derive(Clone, Debug, PartialEq)]
pub enum Points {
    Count(usize),
    Listed(Vec<DVec3>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Adam { steps: usize, rate: f64, decay: Decay },
    Lbfgs { steps: usize, memory: usize },
    Bfgs { steps: usize },
    Lm { steps: usize },
}

/// How Adam's rate moves from its first value to the one given here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decay {
    None,
    Cosine(f64),
    Exponential(f64),
}

/// Whether a scenario has a setting that only a trained network has, or a field that only one finds.
pub(super) fn asks_for_network(spec: &spec::Spec) -> bool {
    let spec::Network { depth, width, activation, init, terms: _ } = &spec.network;
    let spec::Training { stages, points, sampler, scaling, kernels, .. } = &spec.training;
    let mut counts = spec.boundary.value.iter().map(|entry| &entry.points);
    [depth.is_some(), width.is_some(), activation.is_some(), init.is_some(), stages.is_some()]
        .contains(&true)
        || [points.is_some(), sampler.is_some(), scaling.is_some(), kernels.is_some()]
            .contains(&true)
        || counts.any(Option::is_some)
        || spec.interfaces.value.iter().any(|interface| interface.points.is_some())
        || spec.unknowns.iter().any(|(_, unknown)| matches!(unknown, spec::Unknown::Field { .. }))
}

impl NetworkSettings {
    /// The depth and width for listed stages, and for the one that a scenario leaves out.
    pub const USUAL_SIZE: (usize, usize) = (3, 16);

    pub(super) fn read(reader: &mut Reader, training: &Training) -> Checked<Self> {
        let spec::Network { depth, width, activation, init, terms } = &reader.spec.network;
        let size = (
            reader.optional_count(depth, limits::DEPTH)?.unwrap_or(Self::USUAL_SIZE.0),
            reader.optional_count(width, limits::WIDTH)?.unwrap_or(Self::USUAL_SIZE.1),
        );
        let stated = width.as_ref().or(depth.as_ref());
        stated.map_or(Ok(()), |stated| training.check_size(reader.dims, size, stated))?;
        Ok(Self {
            is_trained: asks_for_network(reader.spec),
            size: stated.map(|_| size),
            activation: *activation,
            init: init.unwrap_or_default(),
            terms: terms.unwrap_or(training.stages.iter().flatten().all(Stage::is_lm)),
        })
    }
}

impl Training {
    pub(super) fn read(reader: &mut Reader, domain: &Region) -> Checked<Self> {
        let stated = &reader.spec.training;
        let training = Self {
            stages: reader.optional(&stated.stages, read_stages)?,
            max_seconds: reader.optional(&stated.max_seconds, Reader::positive)?,
            tolerance: reader.optional(&stated.tolerance, Reader::positive)?,
            points: reader
                .optional(&stated.points, |reader, it| read_points(reader, it, domain))?,
            sampler: stated.sampler.unwrap_or_default(),
            scaling: stated.scaling.unwrap_or(Scaling::All),
            loss: stated.loss.as_ref().map_or(Loss::Mse, |loss| loss.value),
            kernels: stated.kernels,
            algebra: stated.algebra,
        };
        if let Some(loss) = stated.loss.as_ref().filter(|loss| loss.value != Loss::Mse)
            && training.uses(Stage::is_lm)
        {
            let fault = Fault::new(loss.key, "cells and Levenberg-Marquardt minimise Mse only");
            return Err(fault.help("list `training.stages` with Adam, Lbfgs or Bfgs"));
        }
        Ok(training)
    }

    /// Whether a stage is of this kind. No list counts as Levenberg-Marquardt.
    fn uses(&self, is_of_kind: fn(&Stage) -> bool) -> bool {
        self.stages.as_deref().unwrap_or(&[Stage::Lm { steps: 0 }]).iter().any(is_of_kind)
    }

    /// Refuses a network that is too large for the optimisers.
    fn check_size(
        &self,
        dims: usize,
        (depth, width): (usize, usize),
        stated: &spec::Expression,
    ) -> Checked<()> {
        let network = Architecture { dims, outputs: 1, depth, width, activation: Activation::Sin };
        let (count, dense, any) = (network.parameters(), limits::LM_PARAMETERS, limits::PARAMETERS);
        let limit = if self.uses(Stage::is_dense) { dense } else { any };
        if count <= limit {
            return Ok(());
        }
        let message =
            format!("a {depth}x{width} network has {count} parameters, past the limit of {limit}");
        Err(stated.fault(message).help(format!(
            "Levenberg-Marquardt and Bfgs take {dense}; `training.stages` with Adam or Lbfgs take {any}"
        )))
    }
}

impl Stage {
    pub fn steps(&self) -> usize {
        let (Stage::Adam { steps, .. }
        | Stage::Lbfgs { steps, .. }
        | Stage::Bfgs { steps }
        | Stage::Lm { steps }) = self;
        *steps
    }

    fn is_lm(&self) -> bool {
        matches!(self, Stage::Lm { .. })
    }

    /// Whether it holds a square matrix with a row for each parameter.
    pub fn is_dense(&self) -> bool {
        matches!(self, Stage::Lm { .. } | Stage::Bfgs { .. })
    }
}

fn read_points(reader: &mut Reader, points: &spec::Points, domain: &Region) -> Checked<Points> {
    match points {
        spec::Points::Count(count) => reader.count(count, 1..=limits::ROWS).map(Points::Count),
        spec::Points::File(table) => {
            let table = reader.table(table, Content::Nodes)?;
            table.check_within(domain, MESH_MARGIN)?;
            Ok(Points::Listed(table.points))
        }
    }
}

fn read_stages(reader: &mut Reader, stages: &Spanned<Vec<spec::Stage>>) -> Checked<Vec<Stage>> {
    check_length("stages", stages.value.iter().map(|_| stages.key))?;
    if stages.value.is_empty() {
        let fault = Fault::new(stages.key, "`stages` is empty");
        return Err(fault.help("leave it out for the default method"));
    }
    stages.value.iter().map(|stage| read_stage(reader, stage)).collect()
}

fn read_stage(reader: &mut Reader, stage: &spec::Stage) -> Checked<Stage> {
    use spec::Stage::{Adam, Bfgs, Lbfgs, Lm};
    let (Adam { steps, .. } | Lbfgs { steps, .. } | Bfgs { steps } | Lm { steps }) = stage;
    let steps = reader.count(steps, 0..=limits::STEPS)?;
    Ok(match stage {
        Adam { rate, decay, .. } => Stage::Adam {
            steps,
            rate: reader.optional(rate, Reader::positive)?.unwrap_or(DEFAULT_RATE),
            decay: match decay {
                None => Decay::None,
                Some(spec::Decay::Cosine { to }) => Decay::Cosine(reader.positive(to)?),
                Some(spec::Decay::Exponential { to }) => Decay::Exponential(reader.positive(to)?),
            },
        },
        Lbfgs { memory, .. } => {
            let memory = reader.optional_count(memory, limits::ENTRIES)?;
            Stage::Lbfgs { steps, memory: memory.unwrap_or(DEFAULT_MEMORY) }
        }
        Bfgs { .. } => Stage::Bfgs { steps },
        Lm { .. } => Stage::Lm { steps },
    })
}
