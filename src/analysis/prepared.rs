//! The first look at a problem. It needs no device, so bad input is found before one is opened.

use std::sync::Arc;

use super::initial::initial_guess;
use super::scales::Scales;
use super::terms::terms;
use super::uniqueness::check_pinned;
use crate::backend::device::Gpu;
use crate::collocation::{Block, Collocation, Counts, Role, TableRow, Thinning};
use crate::error::Result;
use crate::limits;
use crate::problem::{Problem, Smeared};
use crate::seed::Purpose;
use crate::site::Site;
use crate::space::{Blur, Solution, Terms};

/// Points inside for the first look, and for assessing fits: in all, and at least on each side.
const POINTS: usize = 4096;
const LEAST_ON_SIDE: usize = 256;

/// A problem whose formulas have been evaluated and whose conditions have been checked.
#[derive(Clone)]
pub struct Prepared<'a> {
    pub problem: &'a Problem,
    pub seed: u64,
    /// Its data are those to train on.
    pub collocation: Collocation,
    /// Points that training never sees.
    pub fresh: Collocation,
    pub thinning: Thinning,
    /// u's known parts alone, with the guesses at the unknowns.
    pub initial: Solution,
    pub scales: Scales,
    /// For each side.
    pub terms: Vec<Arc<[Terms]>>,
    /// For each smeared source.
    pub blurs: Vec<Blur>,
}

impl<'a> Prepared<'a> {
    pub fn new(problem: &'a Problem, seed: u64) -> Result<Self> {
        Self::without(problem, seed, &[])
    }

    /// With some rows of its tables left out, which come in order.
    pub fn without(problem: &'a Problem, seed: u64, rows: &[TableRow]) -> Result<Self> {
        let sides = problem.parts.len();
        let interior = vec![(POINTS / sides).max(LEAST_ON_SIDE); sides];
        let counts = Counts { interior, outline: 1, terms: Vec::new() };
        let (mut collocation, mut initial) =
            (Collocation::new(problem, &counts, seed)?.without(rows), initial_guess(problem));
        let thinning = match problem.training.stages {
            None => Thinning::new(&mut collocation),
            Some(_) => Thinning::default(),
        };
        check_pinned(problem, &collocation, &initial)?;
        let fresh = collocation.elsewhere(problem, &counts, Purpose::FreshPoints)?;
        let scales = Scales::guess(problem, &collocation, &initial);
        if !(limits::FIELD.recip()..=limits::FIELD).contains(&scales.unit) {
            return Err(problem.source.general_error(format!(
                "the sources and stated values make u about {:.0e} in size, past the limit of {:e} \
                 or its inverse; state them in other units",
                scales.unit,
                limits::FIELD
            )));
        }
        for (patch, scaling) in scales.patches.iter().enumerate() {
            *initial.frame_mut(patch) = scaling.frame;
        }
        let terms = terms(problem, scales.unit).into_iter().map(Arc::from).collect();
        let blurs = problem.sources.smeared.iter().map(|it| blur(problem, it, &initial)).collect();
        Ok(Self { problem, seed, collocation, fresh, thinning, initial, scales, terms, blurs })
    }

    /// For the cells that check a trained network. They fit large data thinned, whatever its stages do.
    pub fn for_reference(&self) -> Self {
        let mut collocation = self.thinning.restored(self.collocation.clone());
        Self { thinning: Thinning::new(&mut collocation), collocation, ..self.clone() }
    }

    /// Its points and its scales, once the device has put the smeared sources into the rows.
    pub fn with_smeared_sources(&self, gpu: &Gpu) -> Result<(Collocation, Scales)> {
        let collocation = self.collocation.clone().smeared(self.problem, gpu)?;
        let scales = match self.problem.sources.smeared.is_empty() {
            true => self.scales.clone(),
            false => Scales::guess(self.problem, &collocation, &initial_guess(self.problem)),
        };
        Ok((collocation, scales))
    }
}

/// A force makes a kink in inverse proportion to the equation's second-order part.
fn blur(problem: &Problem, smeared: &Smeared, initial: &Solution) -> Blur {
    let mut blur = smeared.blur.clone();
    let sites: Vec<Site> = blur.kinks.iter().map(|kink| kink.0.into()).collect();
    let sides = [problem.sides.of(sites[0].point).unwrap_or(0); 2];
    let blocks = Block::all(problem, (Role::Equation, ""), problem.sole_equation(), sides, &sites);
    for block in blocks.iter().flatten().take(1) {
        for (kink, form) in blur.kinks.iter_mut().zip(block.linear(initial).forms()) {
            kink.1 /= form.elliptic(problem.dims).map_or(1.0, |operator| operator.factor.norm());
        }
    }
    blur
}
