//! A force smeared from markers to points, by `shaders/spread.wgsl`.

use bytemuck::{Pod, Zeroable};
use glam::DVec3;
use minijinja::context;
use num_complex::Complex64 as C;

use super::runtime::{Gpu, Kernel};
use crate::deadline::Deadline;
use crate::error::Result;
use crate::space::Smear;

const THREADS: usize = 64;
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

pub(super) fn kernel() -> Kernel {
    Kernel::new("spread.wgsl", context! { threads => THREADS })
}

impl Gpu {
    /// The source that the smeared forces add at each point.
    pub fn spread<'a>(
        &self,
        smears: impl IntoIterator<Item = &'a Smear>,
        points: &[DVec3],
    ) -> Result<Vec<C>> {
        // Rows are of no use without their source, so this is never given up.
        let gpu = self.until(Deadline::default());
        let mut sums = vec![C::ZERO; points.len()];
        for smear in smears {
            let sources = gpu.spread_one(smear, points)?;
            sums.iter_mut().zip(sources).for_each(|(sum, source)| *sum += source);
        }
        Ok(sums)
    }

    fn spread_one(&self, smear: &Smear, points: &[DVec3]) -> Result<Vec<C>> {
        let origin = smear.markers[0].0;
        let unit =
            smear.markers.iter().fold(f64::MIN_POSITIVE, |unit, marker| unit.max(marker.1.norm()));
        let place = |&point: &DVec3| ((point - origin) / smear.h).as_vec3().extend(0.0).to_array();
        let marker = |(point, force): &(DVec3, C)| Marker {
            point: place(point),
            force: [force.re / unit, force.im / unit, 0.0, 0.0].map(|part| part as f32),
        };
        let markers = self.upload("markers", &smear.markers.iter().map(marker).collect::<Vec<_>>());

        let factor = unit / (2.0 * smear.h).powi(smear.dims as i32);
        let mut sources = Vec::new();
        for points in points.chunks((WORK / smear.markers.len()).min(1 << 20)) {
            let places = self.upload("points", &points.iter().map(place).collect::<Vec<_>>());
            let source = self.zeros::<[f32; 2]>("source", points.len());
            let groups = [points.len().div_ceil(THREADS), 1];
            let dispatch = self.dispatch(&kernel(), &[&markers, &places, &source], groups);
            let found = self.read([&dispatch], &source)?;
            sources.extend(found.into_iter().map(|[re, im]| factor * C::new(re.into(), im.into())));
        }
        // The strongest source, and a few others, are the kernel's self-test.
        let strongest =
            (0..points.len()).max_by(|&a, &b| sources[a].norm().total_cmp(&sources[b].norm()));
        let mut checked = (0..points.len()).step_by(points.len() / CHECKED + 1).chain(strongest);
        let size = strongest.map_or(0.0, |ix| sources[ix].norm()).max(factor);
        // It is compared at the places that f32 leaves, which are coarse if h is tiny.
        let rounded = |point: DVec3| smear.h * ((point - origin) / smear.h).as_vec3().as_dvec3();
        let markers = smear.markers.iter().map(|&(point, force)| (rounded(point), force));
        let seen = Smear { markers: markers.collect(), ..*smear };
        let is_right =
            |ix: usize| (sources[ix] - seen.at(rounded(points[ix]))).norm() <= 1e-2 * size;
        checked.all(is_right).then_some(sources).ok_or_else(|| self.miscomputes("a smeared force"))
    }
}
