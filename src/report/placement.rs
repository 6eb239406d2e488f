//! Whether a device evaluates a model for an export or for the pictures.

use std::sync::Arc;

use crate::backend::algebra::{Algebra, Work};
use crate::backend::device::{Gpu, Sampler};
use crate::model::Model;
use crate::placement::Place;

/// The operations of one neuron's value, beside those of its sums.
const NEURON: f64 = 40.0;

impl Model {
    /// That of the values and the uncertainty at so many points. Only one cell has layers that are wide
    /// enough for a device.
    pub(crate) fn work(&self, points: usize) -> Work {
        let (space, samples) = (&self.field.solution.space, self.field.posterior.as_ref());
        if space.tree.as_ref().is_none_or(|tree| tree.cells().len() > 1) {
            return Work::default();
        }
        let (layer, points) = (space.largest(), points as f64);
        let columns = (layer.outputs * (1 + samples.map_or(0, |it| it.ncols()))) as f64;
        let operations = points * layer.width as f64 * 2.0 * (NEURON + columns);
        Work { operations, entries: points * (columns + 8.0) }
    }

    /// Gives that work to the device, if that is its place. The host stands in for one that fails.
    pub(crate) fn accelerate(&mut self, gpu: &Gpu, asked: Option<Place>, points: usize) {
        if let Ok(Some(device)) = Algebra::new(gpu, asked).device(self.work(points))
            && let Ok(Some(sampler)) = Sampler::new(device)
        {
            let sampler = Arc::new(sampler);
            for field in [&mut self.field].into_iter().chain(&mut self.others) {
                field.accelerator = Some(sampler.clone());
            }
        }
    }
}
