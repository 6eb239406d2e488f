//! Refuses the derivative of a formula that jumps off the interfaces. With a jump in `a`,
//! `div(a * grad(u))` holds a delta that no point ever hits: training would converge, and to a
//! wrong field.

use glam::DVec3;
use rayon::prelude::*;

use super::scene::Scene;
use crate::error::{Checked, Fault, shown};
use crate::formula::Graph;
use crate::geometry::{Region, Sampler, Sides};
use crate::seed::{self, Purpose};
use crate::site::Site;

/// Points of the domain. Each starts a segment along each axis, twice as long as their spacing.
const PROBES: usize = 4096;
const BISECTIONS: usize = 40;
/// A jump counts above this share of the formula's size beside it,
const LEAST_LOCAL_JUMP: f64 = 1e-3;
/// and above this share of its mean size.
const LEAST_GLOBAL_JUMP: f64 = 1e-12;

/// Jumps on sharp interfaces are in order: their rows hold the delta.
pub(super) fn check(graph: &Graph, domain: &Region, sides: &Sides, scene: &Scene) -> Checked<()> {
    if graph.differentiated().is_empty() {
        return Ok(());
    }
    let mut probes = domain.sample(Sampler::Sobol, PROBES, &mut seed::stream(0, Purpose::Probes));
    // Layers and inclusions thinner than the probes' spacing are found by their outlines.
    let regions = scene.regions.iter().filter_map(|shape| Region::new(shape.clone()));
    let sites = regions.flat_map(|region| region.outline.sites(16, region.bounds.size(), || 0.43));
    probes.extend(sites.map(|site| site.point).filter(|&point| domain.shape.contains(point)));
    // Not a power of two, or bisection would land on the very jump, where a formula may be 0/0.
    let (length, dims) = (2.03 * domain.spacing(PROBES as f64), domain.bounds.dims());
    let along_axes =
        |&at: &DVec3| DVec3::AXES[..dims].iter().map(move |axis| [at, at + length * axis]);
    let segments: Vec<[DVec3; 2]> = probes.iter().flat_map(along_axes).collect();
    let is_interior = |&at: &DVec3| {
        domain.shape.contains(at)
            && !domain.shape.borders(at, Sides::CLEAR * sides.rounding)
            && !sides.is_doubtful(at)
    };

    for &(expression, span) in graph.differentiated() {
        let program = graph.program(&[expression]);
        let value = |point: DVec3| program.values(Site::from(point), scene)[0];
        let sizes = probes[..PROBES].iter().map(|&point| value(point).abs());
        let sum: f64 = sizes.filter(|size| size.is_finite()).sum();
        let least = LEAST_GLOBAL_JUMP * sum / PROBES as f64;
        let jump_on = |&ends: &[DVec3; 2]| jump(ends, least, value).filter(is_interior);
        if let Some(at) = segments.par_iter().find_map_first(jump_on).map(|at| shown(at, dims)) {
            let message = format!(
                "this differentiates a formula that jumps at {at}, which needs an interface"
            );
            let help = "add the step's shape to `interfaces`, as in interfaces: [(shape: Region(\"core\"))]";
            return Err(Fault::new(span, message).help(help));
        }
    }
    Ok(())
}

/// Bisects a segment towards the larger change. A continuous change fades, and a jump stays.
fn jump(mut ends: [DVec3; 2], least: f64, value: impl Fn(DVec3) -> f64) -> Option<DVec3> {
    let mut values = ends.map(&value);
    let least = least.max(LEAST_LOCAL_JUMP * values[0].abs().max(values[1].abs()));
    for _ in 0..BISECTIONS {
        let change = (values[0] - values[1]).abs();
        if change.is_nan() || change <= least {
            return None;
        }
        let middle = ends[0].midpoint(ends[1]);
        let found = value(middle);
        let nearer = usize::from((found - values[0]).abs() > (found - values[1]).abs());
        (ends[nearer], values[nearer]) = (middle, found);
    }
    Some(ends[0])
}
