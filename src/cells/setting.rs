//! What all the rounds of a run on cells share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use glam::{DMat3, DVec3};

use super::layers;
use crate::adapt::POLICY;
use crate::analysis::{Prepared, Scales};
use crate::backend::algebra::Algebra;
use crate::backend::device::{Gpu, Layers};
use crate::collocation::{Block, Collocation, Role, System};
use crate::error::Result;
use crate::problem::{Elliptic, Problem};
use crate::seed::golden;
use crate::space::{Family, SineLayer, Solution, Terms};

/// The size of the tilt of a first field that may not be constant, as a share of u's.
const TILT: f64 = 0.1;

pub struct Setting<'a> {
    pub problem: &'a Problem,
    pub seed: u64,
    pub gpu: &'a Gpu,
    pub layers: Layers<'a>,
    pub algebra: Algebra<'a>,
    pub scales: Scales,
    /// u's known parts alone, with the best values of the unknown constants so far.
    pub guess: Solution,
    /// Those of each side, each with the distance within which it is the only singular one.
    pub terms: Vec<Vec<(Terms, f64)>>,
    /// For each side whose equation is Laplace's in some axes, its second-order part.
    pub laplacians: Vec<Option<DMat3>>,
    /// The first look's points, which show the waves. Their data are those to fit.
    pub collocation: Collocation,
    /// Those data. The square of each row's factor is its share.
    pub data: Vec<Block>,
    lattices: Mutex<HashMap<[u64; 4], Arc<SineLayer>>>,
}

impl<'a> Setting<'a> {
    pub fn new(prepared: &Prepared<'a>, gpu: &'a Gpu) -> Result<Self> {
        let Prepared { problem, seed, .. } = *prepared;
        let (collocation, scales) = prepared.with_smeared_sources(gpu)?;
        let mut guess = prepared.initial.clone();
        (0..guess.space.sides).for_each(|side| *guess.frame_mut(side) = scales.patches[side].frame);
        // The fresh points include those of every small feature.
        let laplacian = |side: usize| {
            let forms = prepared
                .fresh
                .equation(side)
                .filter(|_| !problem.operator_varies())?
                .linear(&guess);
            let operator = Elliptic::uniform(forms.forms(), problem.dims)?;
            (operator.square == 0.0.into()).then_some(operator.shape)
        };
        let mut setting = Self {
            layers: Layers::new(gpu, problem.dims)?,
            algebra: Algebra::new(gpu, problem.training.algebra),
            terms: prepared.terms.iter().map(|terms| with_room(terms)).collect(),
            laplacians: (0..guess.space.sides).map(laplacian).collect(),
            collocation: collocation.clone(),
            data: Vec::new(),
            lattices: Mutex::default(),
            problem,
            seed,
            gpu,
            scales,
            guess,
        };
        setting.set_data(collocation);
        Ok(setting)
    }

    /// Takes these points in the place of its own.
    pub fn set_data(&mut self, collocation: Collocation) {
        let measured = collocation.only(|block| block.role == Role::Data);
        let factors = System::factors(&measured, &self.guess, &self.scales.row_scaling(1.0));
        let block = |(block, factors): (&Arc<Block>, Vec<f64>)| {
            let mut block = Block::clone(block);
            let each = block.shares.iter_mut().zip(factors);
            each.for_each(|(share, factor)| *share *= (factor * self.scales.unit).powi(2));
            block
        };
        (self.data, self.collocation) =
            (measured.blocks.iter().zip(factors).map(block).collect(), collocation);
    }

    /// Makes the guess a field at which every statement can be linearised. A constant would not do for
    /// a factor such as |grad u|, so there it is tilted, unless it already meets them all.
    pub fn start(&mut self) -> Result<()> {
        let blocks = &self.collocation.blocks;
        let is_met = |block: &Arc<Block>| block.residuals(&self.guess).iter().all(|&it| it == 0.0);
        let is_degenerate = |block: &Arc<Block>| {
            let is_flat = || !block.linear(&self.guess).forms().any(|form| form.has_second_order());
            block.statement.nonlinear
                && (block.check(&self.guess).is_err()
                    || (block.role == Role::Equation && is_flat()))
        };
        if blocks.iter().any(is_degenerate) && !blocks.iter().all(is_met) {
            for side in 0..self.guess.space.sides {
                let weights = self.guess.space.weights(side);
                self.guess.parameters[weights]
                    .iter_mut()
                    .zip(1..)
                    .for_each(|(weight, ix)| *weight = 0.2 + 0.5 * golden(ix));
                self.guess.scale_network(side, TILT);
            }
        }
        blocks.iter().try_for_each(|block| block.check(&self.guess)).map_err(|fault| {
            let help = "the first step starts from a field near the mean of the stated values of u";
            self.problem.source.error(fault.help(help))
        })
    }

    pub fn outputs(&self) -> usize {
        1 + usize::from(self.problem.is_complex())
    }

    /// Takes the constants of a solution as the best known, with the waves that they give.
    pub fn adopt_constants(&mut self, solution: &Solution) {
        if !solution.space.constants.is_empty() {
            self.guess.adopt_constants(solution);
            self.scales.find_waves(&self.collocation, &self.guess);
        }
    }

    pub fn lattice(&self, radius: f64, spacing: DVec3) -> Arc<SineLayer> {
        let mut lattices = self.lattices.lock().expect("making a lattice does not panic");
        let new = || SineLayer::lattice(self.problem.dims, self.outputs(), radius, spacing).into();
        lattices
            .entry(spacing.extend(radius).to_array().map(f64::to_bits))
            .or_insert_with(new)
            .clone()
    }

    /// See [`layers::waves`].
    pub fn waves(&self, side: usize, growth: f64) -> Option<SineLayer> {
        let (part, half) = (&self.problem.parts[side], self.scales.patches[side].frame.half);
        let (shape, k) = match self.scales.waves[side] {
            Some(waves) => (waves.uniform?, 1.0),
            None => {
                let shrink = DMat3::from_diagonal(half.recip());
                (shrink * self.laplacians[side]? * shrink, 0.0)
            }
        };
        layers::waves(shape, k, part.bounds.extent() / 2.0 / half, self.outputs(), growth)
    }
}

/// A piece that spans two sharp corners, the end of a branch cut or many times a hole would have too
/// few nodes there to hold their terms in check.
fn with_room(all: &[Terms]) -> Vec<(Terms, f64)> {
    let room = |terms: &Terms| {
        let others = all.iter().filter(|other| matches!(other.family, Family::Corner { .. }));
        let distances =
            others.map(|other| other.center.distance(terms.center)).filter(|&it| it > 0.0);
        match terms.family {
            Family::Corner { bend, .. } => distances.fold(terms.unit() / bend, f64::min),
            _ => POLICY.cells.term_room * terms.unit(),
        }
    };
    all.iter().map(|terms| (terms.clone(), room(terms))).collect()
}
