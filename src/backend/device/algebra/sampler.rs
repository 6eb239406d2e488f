//! A wide frozen layer at very many points, for exports and pictures.

use faer::{Mat, MatRef};
use glam::DVec3;

use super::networks::{point_matrix, wave_matrix};
use super::{Device, Plan};
use crate::backend::device::Gpu;
use crate::backend::host::product;
use crate::deadline::Deadline;
use crate::error::Result;
use crate::space::{Accelerator, Run, SineLayer};

/// The neurons at all points of one call, below which the host is done before a submit would be.
const LEAST_ENTRIES: usize = 1 << 20;

pub struct Sampler(Gpu);

impl Sampler {
    /// `None` if the device fails its self-test.
    pub fn new(device: Device) -> Result<Option<Self>> {
        let passes = device.gpu.passes("sampler", || self_test(device))?;
        Ok(passes.then(|| Self(device.gpu.until(Deadline::default()))))
    }
}

impl Accelerator for Sampler {
    fn sums(
        &self,
        layer: &SineLayer,
        points: &[DVec3],
        amplitudes: MatRef<f64>,
    ) -> Option<Mat<f64>> {
        let device =
            (points.len() * layer.neurons() >= LEAST_ENTRIES).then(|| Device::new(&self.0));
        // The host has the same values, so a device that fails costs only time.
        sums(device?.ok()??, layer, points, amplitudes).ok()?
    }
}

fn sums(
    device: Device,
    layer: &SineLayer,
    points: &[DVec3],
    amplitudes: MatRef<f64>,
) -> Result<Option<Mat<f64>>> {
    let (waves, (neurons, columns)) = (wave_matrix(layer), amplitudes.shape());
    // A pair of f32s has their range, and the user's units may not.
    let size = amplitudes.norm_max().max(f64::MIN_POSITIVE);
    let (amplitudes, mut all) = (amplitudes / size, Mat::zeros(points.len(), columns));
    let height =
        (device.room.saturating_sub(neurons * (columns + 4)) / (neurons + columns + 4)).max(1);
    for (points, top) in points.chunks(height).zip((0..).step_by(height)) {
        let (mut plan, points) = (Plan::default(), point_matrix(points, layer.dims));
        let given = [&points, &waves, &amplitudes].map(Mat::as_ref);
        let [points, waves, amplitudes] = given.map(|it| plan.give(it));
        let (neurons, sums) =
            (plan.neurons(layer, points, waves), plan.result(points.rows, columns));
        plan.product(sums, neurons, amplitudes, [1.0, 0.0]);
        let Some(found) = device.run(plan, &given)? else { return Ok(None) };
        all.subrows_mut(top, points.rows).copy_from(size * &found[0]);
    }
    Ok(Some(all))
}

fn self_test(device: Device) -> Result<bool> {
    let mut layer = SineLayer::lattice(3, 1, 1.8, DVec3::new(3.1, 7.3, 1.9));
    layer.runs.iter_mut().for_each(|Run { wave, growth, .. }| *growth = wave.cross(DVec3::ONE));
    let points =
        Vec::from_iter((0..37).map(|ix| (DVec3::new(1.0, 2.0, 3.0) * f64::from(ix)).map(f64::sin)));
    let amplitudes = Mat::from_fn(layer.neurons(), 2, |i, j| ((i * i + j) as f64).cos());
    let expected = product(layer.values(&points).subrows(0, points.len()), amplitudes.as_ref());
    let found = sums(device, &layer, &points, amplitudes.as_ref())?;
    Ok(found.is_some_and(|it| (it - expected).norm_max() < 1e3 * device.rounding()))
}
