//! A force smeared from markers to points, by `shaders/spread.wgsl`.

use std::f64::consts::FRAC_PI_4;

use bytemuck::{Pod, Zeroable};
use glam::DVec3;
use num_complex::Complex64 as C;

use super::device::Gpu;
use super::kernel::Kernel;
use super::self_test;
use crate::error::Result;
use crate::geometry::sobol;

pub(super) const THREADS: usize = 64;
/// Points at which the host checks the result.
const CHECKED: usize = 64;
/// Pairs of a point and a marker in one dispatch.
const WORK: usize = 1 << 26;

/// Mirrors `Marker` in the shader.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Marker {
    pub point: [f32; 4],
    pub force: [f32; 4],
}

/// Point forces, each spread over 4 h along every axis.
#[derive(Clone, Debug)]
pub struct Smear {
    pub dims: usize,
    pub h: f64,
    /// At least one. A marker of a curve carries its force times its share of the length.
    pub markers: Vec<(DVec3, C)>,
}

impl Smear {
    /// Offsets from a marker, spread evenly over its reach and a little beyond.
    pub fn support<R: rand::Rng>(&self, rng: &mut R) -> impl Iterator<Item = DVec3> + use<R> {
        let (seed, reach) =
            (rng.next_u32(), DVec3::new(1.0, 1.0, (self.dims - 2) as f64) * 5.0 * self.h);
        (0..).map(move |ix| (sobol(ix, seed) - 0.5) * reach)
    }

    /// The source that they add at each point.
    pub fn spread(&self, gpu: &Gpu, points: &[DVec3]) -> Result<Vec<C>> {
        let origin = self.markers[0].0;
        let unit =
            self.markers.iter().fold(f64::MIN_POSITIVE, |unit, marker| unit.max(marker.1.norm()));
        let place = |&point: &DVec3| ((point - origin) / self.h).as_vec3().extend(0.0).to_array();
        let marker = |(point, force): &(DVec3, C)| Marker {
            point: place(point),
            force: [force.re / unit, force.im / unit, 0.0, 0.0].map(|part| part as f32),
        };
        let markers = gpu.storage::<Marker>("markers", self.markers.len());
        gpu.write(&markers, &self.markers.iter().map(marker).collect::<Vec<_>>());

        let factor = unit / (2.0 * self.h).powi(self.dims as i32);
        let mut sources = Vec::new();
        for points in points.chunks((WORK / self.markers.len()).min(1 << 20)) {
            let places = gpu.storage::<[f32; 4]>("points", points.len());
            gpu.write(&places, &points.iter().map(place).collect::<Vec<_>>());
            let (source, mut work) = (gpu.storage::<[f32; 2]>("source", points.len()), gpu.work());
            let groups = [points.len().div_ceil(THREADS), 1];
            work.run(&gpu.dispatch(Kernel::Spread, &[&markers, &places, &source], groups));
            let found = gpu.read::<[f32; 2]>(work, &source, points.len())?;
            sources.extend(found.into_iter().map(|[re, im]| factor * C::new(re.into(), im.into())));
        }
        // The strongest source, and a few others, are the kernel's self-test.
        let strongest =
            (0..points.len()).max_by(|&a, &b| sources[a].norm().total_cmp(&sources[b].norm()));
        let checked = (0..points.len()).step_by(points.len() / CHECKED + 1).chain(strongest);
        let size = strongest.map_or(0.0, |ix| sources[ix].norm()).max(factor);
        if checked.into_iter().all(|ix| (sources[ix] - self.at(points[ix])).norm() <= 1e-2 * size) {
            Ok(sources)
        } else {
            Err(self_test::miscomputed(gpu, "a smeared force"))
        }
    }

    fn at(&self, point: DVec3) -> C {
        let delta = |r: f64| {
            if r.abs() < 2.0 { (FRAC_PI_4 * r).cos().powi(2) / (2.0 * self.h) } else { 0.0 }
        };
        let weight = |at: DVec3| {
            (0..self.dims).map(|axis| delta((point - at)[axis] / self.h)).product::<f64>()
        };
        self.markers.iter().map(|&(at, force)| force * weight(at)).sum()
    }
}
