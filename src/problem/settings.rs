//! `network` and `training`. What a scenario leaves out is `None`, for the trainer to choose.

use glam::DVec3;
use serde::Deserialize;

use super::mesh;
use super::reader::{Reader, check_entries};
use super::syntax::{self, Raw};
use crate::error::{Fault, Span};
use crate::geometry::{Region, Sampler};
use crate::limits;
use crate::placement::{Place, Schedule};
use crate::space::{Activation, Architecture, Init};

#[derive(Clone, Debug)]
pub struct NetworkSettings {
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

/// What is brought to a size of 1 for the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling {
    /// The coordinates, u, and every row.
    All,
    Inputs,
    None,
}

/// What each residual adds to its statement's mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Loss {
    #[default]
    Mse,
    L1,
    LogCosh,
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

impl NetworkSettings {
    /// The depth and width for listed stages, and for the one that a scenario leaves out.
    pub const USUAL_SIZE: (usize, usize) = (3, 16);
}

const USUAL_RATE: f64 = 1e-3;
/// DeepXDE's default, as in Nechita (2023).
const USUAL_MEMORY: usize = 100;

pub(super) fn read(
    reader: &mut Reader,
    scenario: &syntax::Scenario,
    domain: &Region,
) -> Result<(NetworkSettings, Training), Fault> {
    let (network, training) = (&scenario.network, &scenario.training);
    let size = read_size(reader, network)?;
    let stages = training.stages.as_ref().map(|stages| read_stages(reader, stages)).transpose()?;

    let uses =
        |kind: fn(&Stage) -> bool| stages.as_ref().is_none_or(|stages| stages.iter().any(kind));
    let loss = training.loss.unwrap_or_default();
    if loss != Loss::Mse && uses(Stage::is_lm) {
        let message = "Levenberg-Marquardt, the default, minimises Mse only";
        return Err(Fault::new(reader.field_span("loss"), message)
            .help("list `training.stages` with Adam, Lbfgs or Bfgs"));
    }
    if let Some((size, raw)) = size.zip(network.width.or(network.depth)) {
        check_parameters(reader.dims, size, uses(Stage::is_dense), reader.span(raw))?;
    }
    let is_lone = !stages.iter().flatten().all(Stage::is_lm);

    let network = NetworkSettings {
        size,
        activation: network.activation,
        init: network.init.unwrap_or_default(),
        terms: network.terms.unwrap_or(!is_lone),
    };
    let training = Training {
        stages,
        max_seconds: training
            .max_seconds
            .map(|raw| reader.positive(raw, "max_seconds"))
            .transpose()?,
        tolerance: training.tolerance.map(|raw| reader.positive(raw, "tolerance")).transpose()?,
        points: training.points.map(|raw| read_points(reader, raw, domain)).transpose()?,
        sampler: training.sampler.unwrap_or_default(),
        scaling: training.scaling.map_or(Ok(Scaling::All), |raw| read_scaling(reader, raw))?,
        loss,
        kernels: training.kernels,
        algebra: training.algebra,
    };
    Ok((network, training))
}

fn read_size(
    reader: &mut Reader,
    network: &syntax::Network,
) -> Result<Option<(usize, usize)>, Fault> {
    let mut count = |raw: Option<Raw>, name, limit| {
        raw.map(|raw| reader.count(raw, name, 1, limit)).transpose()
    };
    let depth = count(network.depth, "depth", limits::DEPTH)?;
    let width = count(network.width, "width", limits::WIDTH)?;
    let usual = NetworkSettings::USUAL_SIZE;
    Ok(depth.or(width).map(|_| (depth.unwrap_or(usual.0), width.unwrap_or(usual.1))))
}

/// Refuses a network that is too large for the optimisers.
fn check_parameters(
    dims: usize,
    (depth, width): (usize, usize),
    is_dense: bool,
    span: Span,
) -> Result<(), Fault> {
    let count =
        Architecture { dims, outputs: 1, depth, width, activation: Activation::Sin }.parameters();
    let limit = if is_dense { limits::LM_PARAMETERS } else { limits::PARAMETERS };
    if count <= limit {
        return Ok(());
    }
    let message =
        format!("a {depth}x{width} network has {count} parameters, past the limit of {limit}");
    let help = format!(
        "Levenberg-Marquardt and Bfgs take {}; `training.stages` with Adam or Lbfgs take {}",
        limits::LM_PARAMETERS,
        limits::PARAMETERS
    );
    Err(Fault::new(span, message).help(help))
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

fn read_points(reader: &mut Reader, raw: Raw, domain: &Region) -> Result<Points, Fault> {
    if !syntax::starts_with(raw, "File") {
        return reader.count(raw, "points", 1, limits::ROWS).map(Points::Count);
    }
    let syntax::File::File { path, columns } = reader.parse(raw)?;
    let table = match reader.string(path)?.text.to_lowercase().ends_with(".msh") {
        true => {
            let (name, bytes) = reader.file(path)?;
            mesh::vertices(name, &bytes, reader.dims)?
        }
        false => reader.table(path, columns, None)?,
    };
    // A mesh follows a curved outline less closely than a table's rounding does.
    table.check_within(domain, 1e-2)?;
    Ok(Points::Listed(table.points))
}

fn read_scaling(reader: &Reader, raw: Raw) -> Result<Scaling, Fault> {
    match syntax::word(raw) {
        "true" => Ok(Scaling::All),
        "Inputs" => Ok(Scaling::Inputs),
        "false" => Ok(Scaling::None),
        found => {
            Err(Fault::unknown(reader.span(raw), "scaling", found, ["true", "Inputs", "false"]))
        }
    }
}

fn read_stages(reader: &mut Reader, stages: &[syntax::Stage]) -> Result<Vec<Stage>, Fault> {
    use syntax::Stage::{Adam, Bfgs, Lbfgs, Lm};
    let span = reader.field_span("stages");
    check_entries("stages", stages.iter().map(|_| span))?;
    if stages.is_empty() {
        return Err(
            Fault::new(span, "`stages` is empty").help("leave it out for the default schedule")
        );
    }
    let count = |reader: &mut Reader, steps: Raw| reader.count(steps, "steps", 0, limits::STEPS);
    let read = |stage: &syntax::Stage| {
        Ok(match *stage {
            Adam { steps, rate, ref decay } => Stage::Adam {
                steps: count(reader, steps)?,
                rate: rate.map_or(Ok(USUAL_RATE), |raw| reader.positive(raw, "rate"))?,
                decay: match *decay {
                    None => Decay::None,
                    Some(syntax::Decay::Cosine { to }) => Decay::Cosine(reader.positive(to, "to")?),
                    Some(syntax::Decay::Exponential { to }) => {
                        Decay::Exponential(reader.positive(to, "to")?)
                    }
                },
            },
            Lbfgs { steps, memory } => Stage::Lbfgs {
                steps: count(reader, steps)?,
                memory: memory.map_or(Ok(USUAL_MEMORY), |raw| {
                    reader.count(raw, "memory", 1, limits::ENTRIES)
                })?,
            },
            Bfgs { steps } => Stage::Bfgs { steps: count(reader, steps)? },
            Lm { steps } => Stage::Lm { steps: count(reader, steps)? },
        })
    };
    stages.iter().map(read).collect()
}
