//! All that is sought: a space of functions, and a vector of parameters that picks one of them.

use std::ops::Range;
use std::sync::Arc;

use glam::DVec3;

use super::frame::Frame;
use super::network::{Architecture, Network};
use super::patch::Patch;
use super::taylor::Outputs;
use crate::formula::Part;

/// An unknown real number. Its parameter is its value over `scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Constant {
    pub scale: f64,
    pub range: [f64; 2],
}

/// The only map of parameters: each patch's, basis by basis, and then the constants.
#[derive(Clone, Debug, PartialEq)]
pub struct Space {
    /// Those of u, then one for each unknown field.
    patches: Vec<Patch>,
    /// How many of them are u's.
    pub sides: usize,
    pub constants: Vec<Constant>,
    /// Where each patch's parameters start, and then where the constants' do.
    starts: Vec<usize>,
}

impl Space {
    pub fn new(patches: Vec<Patch>, sides: usize, constants: Vec<Constant>) -> Self {
        let mut starts = vec![0];
        patches.iter().for_each(|patch| starts.push(starts[starts.len() - 1] + patch.parameters()));
        Self { patches, sides, constants, starts }
    }

    pub fn patches(&self) -> &[Patch] {
        &self.patches
    }

    /// The patch of a field on a side. u is field 0, and an unknown field has one patch for all sides.
    pub fn patch_of(&self, field: usize, side: usize) -> usize {
        field.checked_sub(1).map_or(side, |unknown| self.sides + unknown)
    }

    /// The place of a patch's parameters.
    pub fn range(&self, patch: usize) -> Range<usize> {
        self.starts[patch]..self.starts[patch + 1]
    }

    /// The place of the weights of a patch's network.
    pub fn weights(&self, patch: usize) -> Range<usize> {
        self.starts[patch]..self.starts[patch] + self.patches[patch].network.parameters()
    }

    pub fn constant_range(&self) -> Range<usize> {
        let start = self.starts[self.patches.len()];
        start..start + self.constants.len()
    }

    pub fn count(&self) -> usize {
        self.constant_range().end
    }

    /// Of u's networks, that with the most weights.
    pub fn largest(&self) -> Architecture {
        let all = self.patches[..self.sides].iter().map(|patch| patch.network);
        all.max_by_key(Architecture::parameters).expect("there is a side")
    }

    /// Brings each constant among some parameters within its range.
    pub fn clamp(&self, parameters: &mut [f64]) {
        for (parameter, constant) in
            parameters[self.constant_range()].iter_mut().zip(&self.constants)
        {
            let [low, high] = constant.range.map(|end| end / constant.scale);
            *parameter = parameter.clamp(low, high);
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Solution {
    pub space: Arc<Space>,
    pub parameters: Vec<f64>,
}

impl Solution {
    /// The solution whose parameters are all zero.
    pub fn zero(space: Space) -> Self {
        Self { parameters: vec![0.0; space.count()], space: Arc::new(space) }
    }

    /// The solution with other parameters. Constants stay within their ranges.
    pub fn with(&self, parameters: &[f64]) -> Self {
        let mut parameters = parameters.to_vec();
        self.space.clamp(&mut parameters);
        Self { space: self.space.clone(), parameters }
    }

    /// See [`Patch::taylors`].
    pub fn taylors(&self, patch: usize, points: &[DVec3], parts: &[Part]) -> Vec<Outputs> {
        self.space.patches[patch].taylors(&self.parameters[self.space.range(patch)], points, parts)
    }

    pub fn network(&self, patch: usize) -> Network<&[f64]> {
        let weights = &self.parameters[self.space.weights(patch)];
        Network { architecture: self.space.patches[patch].network, weights }
    }

    pub fn constant(&self, ix: usize) -> f64 {
        self.space.constants[ix].scale * self.parameters[self.space.constant_range().start + ix]
    }

    /// Whether a constant is at an end of its range.
    pub fn is_held(&self, ix: usize) -> bool {
        let Constant { scale, range } = self.space.constants[ix];
        range
            .map(|end| end / scale)
            .contains(&self.parameters[self.space.constant_range().start + ix])
    }

    pub fn set_constant(&mut self, ix: usize, value: f64, scale: f64) {
        Arc::make_mut(&mut self.space).constants[ix].scale = scale;
        self.parameters[self.space.constant_range().start + ix] = value / scale;
    }

    /// Takes over the constants of another solution of the same problem.
    pub fn adopt_constants(&mut self, other: &Solution) {
        Arc::make_mut(&mut self.space).constants.clone_from(&other.space.constants);
        let own = self.space.constant_range();
        self.parameters[own].copy_from_slice(&other.parameters[other.space.constant_range()]);
    }

    pub fn frame_mut(&mut self, patch: usize) -> &mut Frame {
        &mut Arc::make_mut(&mut self.space).patches[patch].frame
    }

    /// Changes the scale of a patch's frame, and keeps the field.
    pub fn rescale(&mut self, patch: usize, factor: f64) {
        self.frame_mut(patch).scale *= factor;
        self.scale_network(patch, factor.recip());
        let amplitudes = self.space.weights(patch).end..self.space.range(patch).end;
        self.parameters[amplitudes].iter_mut().for_each(|amplitude| *amplitude /= factor);
    }

    /// Multiplies the output of a patch's network.
    pub fn scale_network(&mut self, patch: usize, factor: f64) {
        let weights = &mut self.parameters[self.space.weights(patch)];
        Network { architecture: self.space.patches[patch].network, weights }.scale_output(factor);
    }
}
