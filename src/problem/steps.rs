//! Refuses derivatives of jumps off the interfaces. `div(a * grad(u))` with a step in `a` holds a delta on the
//! step, which no point ever hits: training would converge, and to a wrong field.

use glam::DVec3;
use rayon::prelude::*;

use super::scene::AnyField;
use crate::error::{Fault, shown};
use crate::formula::{Graph, Site};
use crate::geometry::{Region, Sampler, Sides};
use crate::seed::{self, Purpose};

/// Each probe starts a short segment along each axis, which together cross any curve as long as they are.
const PROBES: usize = 4096;
const HALVINGS: usize = 40;
/// A jump counts if it is the first share of the expression's size beside it, and the second of
/// its mean size.
const LEAST_JUMP: [f64; 2] = [1e-3, 1e-12];

/// Jumps on sharp interfaces are in order: their rows hold the delta.
pub(super) fn check(
    graph: &Graph,
    domain: &Region,
    sides: &Sides,
    any: &AnyField,
) -> Result<(), Fault> {
    if graph.differentiated().is_empty() {
        return Ok(());
    }
    let mut probes = domain.sample(Sampler::Sobol, PROBES, &mut seed::stream(0, Purpose::Probes));
    // Layers and inclusions thinner than the probes' spacing are found by their outlines.
    let regions = any.scene.regions.iter().filter_map(|shape| Region::new(shape.clone()));
    let marks = regions.flat_map(|region| region.outline.marks(16, region.bounds.size(), || 0.43));
    probes.extend(marks.map(|mark| mark.point).filter(|&point| domain.shape.contains(point)));
    // Not a power of two, or halving would land on the very step, where a formula may be 0/0.
    let (length, dims) = (2.03 * domain.spacing(PROBES as f64), domain.bounds.dims());
    let segments: Vec<[DVec3; 2]> = probes
        .iter()
        .flat_map(|&start| {
            DVec3::AXES[..dims].iter().map(move |axis| [start, start + length * axis])
        })
        .collect();

    for &(expression, span) in graph.differentiated() {
        let program = graph.program(&[expression]);
        let value = |point: DVec3| program.values(Site::from(point), any)[0];
        let sizes = probes[..PROBES]
            .iter()
            .map(|&point| value(point).abs())
            .filter(|size| size.is_finite());
        let least = LEAST_JUMP[1] * sizes.sum::<f64>() / PROBES as f64;
        let interior = |&at: &DVec3| {
            domain.shape.contains(at)
                && !domain.shape.borders(at, Sides::CLEAR * sides.rounding)
                && !sides.is_doubtful(at)
        };
        if let Some(at) =
            segments.par_iter().find_map_first(|&ends| jump(ends, least, value).filter(interior))
        {
            let message = format!(
                "this differentiates a formula that jumps at {}, which needs an interface",
                shown(at, dims)
            );
            let help = "add the step's shape to `interfaces`, as in interfaces: [(shape: Region(\"core\"))]";
            return Err(Fault::new(span, message).help(help));
        }
    }
    Ok(())
}

/// Keeps halving a segment towards the larger change. A continuous change fades, and a jump stays.
fn jump(mut ends: [DVec3; 2], least: f64, value: impl Fn(DVec3) -> f64) -> Option<DVec3> {
    let mut values = ends.map(&value);
    let least = least.max(LEAST_JUMP[0] * values[0].abs().max(values[1].abs()));
    for _ in 0..HALVINGS {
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
