//! What all optimisers share: the points, the units, the weights of the rows, and the device.

use std::sync::Arc;

use glam::DVec3;

use super::noise::Neighbours;
use super::thinning::Thinning;
use crate::analysis::{self, Scales};
use crate::backend::device::Gpu;
use crate::collocation::{Balance, Counts, Samples, System};
use crate::error::Result;
use crate::geometry::Sampler;
use crate::limits;
use crate::placement::Schedule;
use crate::problem::{Problem, Scaling};
use crate::seed::{self, Purpose, Stream};
use crate::space::{Field, Model, Patch, Solution, Terms};

/// Points inside for the first look at a problem, and for judging fits: in all, and on each side.
const SURVEY: (usize, usize) = (4096, 256);
/// Points at which the size of the field and of its uncertainty are measured.
const PROBES: usize = 1024;
/// Residuals of the equation are mostly of high frequency, and do little harm for their size.
const EQUATION_WEIGHT: f64 = 0.2;
/// Beside noisy data a light equation would bend to fit the noise.
const EQUATION_WEIGHT_WITH_NOISE: f64 = 1.0;

/// A problem whose formulas have been evaluated and whose conditions have been checked. It needs
/// no device, so bad input is found before one is opened.
#[derive(Clone)]
pub struct Prepared<'a> {
    pub(super) problem: &'a Problem,
    pub(super) seed: u64,
    pub(super) samples: Samples,
    fresh: Samples,
    pub(super) thinning: Thinning,
    pub(super) blank: Solution,
    pub(super) scales: Scales,
    pub(super) terms: Vec<Arc<[Terms]>>,
}

impl<'a> Prepared<'a> {
    pub fn new(problem: &'a Problem, seed: u64) -> Result<Self> {
        crate::cores::fix_summation_order();
        let sides = problem.parts.len();
        let survey = Counts {
            interior: vec![(SURVEY.0 / sides).max(SURVEY.1); sides],
            outline: 1,
            terms: Vec::new(),
        };
        let (mut samples, mut blank) =
            (Samples::new(problem, &survey, seed)?, analysis::blank(problem));
        let thinning = if problem.training.stages.is_none() {
            Thinning::new(&mut samples)
        } else {
            Thinning::default()
        };
        analysis::check_pinned(problem, &samples, &blank)?;
        let fresh = samples.elsewhere(problem, &survey, Purpose::FreshPoints)?;
        let scales = Scales::guess(problem, &samples, &blank);
        if !(limits::FIELD.recip()..=limits::FIELD).contains(&scales.unit) {
            return Err(problem.source.general_error(format!(
                "the sources and stated values make u about {:.0e} in size, past the limit of {:e} \
                 or its inverse; state them in other units",
                scales.unit,
                limits::FIELD
            )));
        }
        let regions = problem.outlined_regions();
        if !Model::has_room(&(
            &problem.domain.shape,
            regions,
            &problem.sides,
            &problem.sources.known,
        )) {
            return Err(problem.source.general_error(format!(
                "the shapes and open curves would take over {} MiB of the model, which is the limit",
                limits::MODEL_BYTES >> 21
            )));
        }
        blank
            .patches
            .iter_mut()
            .zip(&scales.gauges)
            .for_each(|(patch, gauge)| patch.frame = gauge.frame);
        let terms = analysis::terms(problem, scales.unit).into_iter().map(Arc::from).collect();
        Ok(Self { problem, seed, samples, fresh, thinning, blank, scales, terms })
    }
}

pub(super) struct Task<'a> {
    pub problem: &'a Problem,
    pub seed: u64,
    pub gpu: &'a Gpu,
    pub kernels: Option<Schedule>,
    pub scales: Scales,
    /// u's known parts alone, with the best values of the unknown constants so far.
    pub blank: Solution,
    /// For each side.
    pub terms: Vec<Arc<[Terms]>>,
    /// Whether poles have been looked for, and any added to the terms.
    pub sought_poles: bool,
    pub samples: Samples,
    pub fresh: Samples,
    pub thinning: Thinning,
    pub probes: Vec<DVec3>,
    pub neighbours: Neighbours,
    /// The root mean square of the error that smearing adds.
    pub blur: f64,
    equation_weight: f64,
    pub rng: Stream,
}

impl<'a> Task<'a> {
    pub fn new(prepared: Prepared<'a>, gpu: &'a Gpu) -> Result<Self> {
        let Prepared { problem, seed, samples, fresh, thinning, blank, mut scales, terms } =
            prepared;
        let samples = samples.spread(problem, gpu)?;
        if !problem.sources.smeared.is_empty() {
            scales = Scales::guess(problem, &samples, &analysis::blank(problem));
        }
        let squares =
            problem.sources.smeared.iter().map(|smeared| smeared.blur.squared_norm(problem.dims));
        Ok(Self {
            kernels: problem.training.kernels,
            blur: (squares.sum::<f64>() / problem.domain.measure).sqrt(),
            problem,
            seed,
            gpu,
            probes: problem.domain.sample(
                Sampler::Sobol,
                PROBES,
                &mut seed::stream(seed, Purpose::Probes),
            ),
            neighbours: Neighbours::new(&samples, &scales),
            scales,
            blank,
            terms,
            sought_poles: false,
            thinning,
            samples,
            fresh: fresh.spread(problem, gpu)?,
            equation_weight: EQUATION_WEIGHT,
            rng: seed::stream(seed, Purpose::Weights),
        })
    }

    pub fn balance(&self) -> Balance {
        self.scales.balance(self.equation_weight)
    }

    /// Gives the equation the weight that noisy data call for. Returns whether that is a change.
    pub fn trust_the_equation(&mut self) -> bool {
        std::mem::replace(&mut self.equation_weight, EQUATION_WEIGHT_WITH_NOISE)
            != EQUATION_WEIGHT_WITH_NOISE
    }

    /// Whether training sees the balanced rows by which fits are judged.
    pub fn is_balanced(&self) -> bool {
        self.problem.training.scaling == Scaling::All
    }

    /// The rows to train on.
    pub fn system(&self, solution: &Solution) -> System {
        self.system_of(&self.samples, solution)
    }

    pub fn system_of(&self, samples: &Samples, solution: &Solution) -> System {
        System::new(samples, solution, self.is_balanced().then(|| self.balance()).as_ref())
    }

    /// Draws as many points as it takes to pin down what is `free` of each side's patch.
    pub fn sample_for(&mut self, solution: &Solution, free: fn(&Patch) -> usize) -> Result<()> {
        let patches = solution.patches[..solution.sides].iter();
        let terms = patches.clone().map(|patch| patch.terms.clone()).collect();
        let counts = Counts::pinning(patches.map(free), terms);
        let samples = self.samples.resampled(self.problem, &counts)?;
        self.samples = samples.spread(self.problem, self.gpu)?;
        Ok(())
    }

    /// Takes the constants of a solution as the best known, with the waves that they give.
    pub fn adopt_constants(&mut self, solution: &Solution) {
        if !solution.constants.is_empty() {
            self.blank.constants.clone_from(&solution.constants);
            self.scales.find_waves(&self.samples, &self.blank);
        }
    }

    /// A solution as a field, with no uncertainty yet.
    pub fn field(&self, solution: Solution) -> Field {
        Field { sides: self.problem.sides.clone(), solution, spread: None, blurs: Vec::new() }
    }
}
