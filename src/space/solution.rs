//! All that is sought: a space of functions, and a vector of parameters that picks one of them.

use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, MatRef};
use glam::DVec3;
use rayon::prelude::*;

use super::frame::Frame;
use super::network::{Architecture, Network};
use super::patch::Patch;
use super::taylor::Outputs;
use super::tree::Tree;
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
    /// Each side of u has one patch, unless a tree shares it out among cells.
    pub sides: usize,
    pub tree: Option<Tree>,
    pub constants: Vec<Constant>,
    /// Where each patch's parameters start, and then where the constants' do.
    starts: Vec<usize>,
}

impl Space {
    pub fn new(patches: Vec<Patch>, sides: usize, constants: Vec<Constant>) -> Self {
        let mut starts = vec![0];
        patches.iter().for_each(|patch| starts.push(starts[starts.len() - 1] + patch.parameters()));
        Self { patches, sides, tree: None, constants, starts }
    }

    /// The same with a patch of u for each of the tree's supports.
    pub fn on_cells(self, tree: Tree) -> Self {
        Self { tree: Some(tree), ..self }
    }

    /// How many of the patches are u's.
    pub fn patches_of_u(&self) -> usize {
        self.tree.as_ref().map_or(self.sides, |tree| tree.supports.len())
    }

    pub fn patches(&self) -> &[Patch] {
        &self.patches
    }

    /// The patch of a field on a side, where there are no cells. u is field 0, and an unknown field
    /// has one patch for all sides.
    pub fn patch_of(&self, field: usize, side: usize) -> usize {
        field.checked_sub(1).map_or(side, |unknown| self.patches_of_u() + unknown)
    }

    /// `evaluate` of each patch of a field, at the points that are its own. `side` gives that of a
    /// point, if it has one. A point beyond all cells is moved to the nearest.
    pub fn by_patch<T: Clone + Send + Sync>(
        &self,
        field: usize,
        points: &[DVec3],
        side: impl Fn(DVec3) -> Option<usize> + Sync,
        evaluate: impl Fn(usize, &[DVec3]) -> Vec<T> + Sync,
    ) -> Vec<Option<T>> {
        let place = |(ix, &point): (usize, &DVec3)| {
            let (patch, point) = match self.tree.as_ref().filter(|_| field == 0) {
                Some(tree) => tree.place(side(point)?, point)?,
                None => (self.patch_of(field, side(point)?), point),
            };
            Some((patch, ix, point))
        };
        let mut placed: Vec<_> =
            points.par_iter().with_min_len(256).enumerate().filter_map(place).collect();
        placed.sort_by_key(|place| place.0);
        let of_patch = |run: &[(usize, usize, DVec3)]| {
            evaluate(run[0].0, &run.iter().map(|place| place.2).collect::<Vec<_>>())
        };
        let values: Vec<Vec<T>> = placed.par_chunk_by(|a, b| a.0 == b.0).map(of_patch).collect();
        let mut found = vec![None; points.len()];
        for (place, value) in placed.iter().zip(values.into_iter().flatten()) {
            found[place.1] = Some(value);
        }
        found
    }

    /// The place of a patch's parameters.
    pub fn range(&self, patch: usize) -> Range<usize> {
        self.starts[patch]..self.starts[patch + 1]
    }

    /// The place of the parameters of a patch's body.
    pub fn weights(&self, patch: usize) -> Range<usize> {
        self.starts[patch]..self.starts[patch] + self.patches[patch].bases()[0].1.len()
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
        let all = self.patches[..self.patches_of_u()].iter().map(Patch::architecture);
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

    /// The same for a field at points of one side, whichever patches hold them.
    pub fn taylors_on(
        &self,
        field: usize,
        side: usize,
        points: &[DVec3],
        parts: &[Part],
    ) -> Vec<Outputs> {
        if self.space.tree.is_none() {
            return self.taylors(self.space.patch_of(field, side), points, parts);
        }
        let evaluate = |patch: usize, points: &[DVec3]| self.taylors(patch, points, parts);
        let found = self.space.by_patch(field, points, |_| Some(side), evaluate);
        found.into_iter().map(Option::unwrap_or_default).collect()
    }

    /// At points of a patch, the norm of the first-order effects of some changes of the parameters.
    pub fn deviations(&self, ix: usize, changes: MatRef<f64>, points: &[DVec3]) -> Vec<f64> {
        let (patch, range) = (&self.space.patches[ix], self.space.range(ix));
        let (parameters, changes) = (&self.parameters[range.clone()], changes.get(range, ..));
        let mut effects = Mat::zeros(points.len(), patch.outputs() * changes.ncols());
        for (basis, own) in patch.bases().into_iter().filter(|it| !it.1.is_empty()) {
            let (parameters, changes) = (&parameters[own.clone()], changes.get(own, ..));
            basis.add_effects(&patch.frame, parameters, points, changes, effects.as_mut());
        }
        effects.row_iter().map(|effects| patch.frame.scale.abs() * effects.norm_l2()).collect()
    }

    pub fn network(&self, patch: usize) -> Network<&[f64]> {
        let weights = &self.parameters[self.space.weights(patch)];
        Network { architecture: self.space.patches[patch].architecture(), weights }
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
        Network { architecture: self.space.patches[patch].architecture(), weights }
            .scale_output(factor);
    }
}
