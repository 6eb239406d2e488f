//! Layers of fixed plane waves.

use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::Arc;

use glam::{DMat3, DVec2, DVec3};

use crate::geometry::sphere_points;
use crate::limits;
use crate::space::{Activation, Architecture, Network, Solution, Terms};
use crate::stages::Trainer;

/// The spacing of a lattice of wave vectors. Its period is 1.7 times the domain's size.
const SPACING: f64 = 1.85;
/// How far the lattice reaches past the frequencies that the problem shows.
const MARGIN: f64 = 12.0;
/// Past this many weights in all, a lattice's dense solve is no cheap first stage.
const MOST_IN_LATTICES: usize = 2800;
/// Directions in space past which the tail of high orders is cut short.
const MANY_DIRECTIONS: f64 = 1100.0;

/// Waves that solve the equation without its source. `None` unless each side has constant factors.
pub(super) fn rings(trainer: &Trainer, terms: &[Arc<[Terms]>]) -> Option<Solution> {
    let rings: Vec<Vec<DVec3>> =
        (0..trainer.initialiser.guess.space.sides).map(|side| ring(trainer, side)).collect();
    let count = 2 * rings.iter().map(Vec::len).sum::<usize>();
    (rings.iter().all(|ring| !ring.is_empty()) && count <= limits::PLANE_WAVES)
        .then(|| layers(trainer, rings, terms))
}

/// The rings that there are, and waves of other lengths: for a source, a changing wavenumber or a
/// scatterer. `None` if those would be too many. Long waves alone may then do for a `source`.
pub(super) fn lattices(trainer: &Trainer, source: bool) -> Option<Solution> {
    let all = |with_waves: bool| {
        let side = |side: usize| {
            let (ring, waves) = (
                ring(trainer, side),
                trainer.rows.scales.waves[side].map_or(DVec3::ZERO, |waves| waves.reach),
            );
            let frequencies = DVec3::splat(trainer.rows.scales.source_frequencies[side]);
            let lattice = lattice(
                trainer,
                side,
                if with_waves || ring.is_empty() { frequencies.max(waves) } else { frequencies },
            )?;
            Some((lattice.len(), [ring, lattice].concat()))
        };
        let (counts, vectors): (Vec<usize>, Vec<Vec<DVec3>>) =
            (0..trainer.initialiser.guess.space.sides).map(side).collect::<Option<_>>()?;
        let fits =
            2 * trainer.initialiser.guess.space.largest().outputs * counts.iter().sum::<usize>()
                <= MOST_IN_LATTICES
                && 2 * vectors.iter().map(Vec::len).sum::<usize>() <= limits::PLANE_WAVES;
        fits.then(|| layers(trainer, vectors, &trainer.initialiser.terms))
    };
    all(true).or_else(|| source.then(|| all(false))?)
}

/// For each side, a sine and a cosine of each wave vector.
fn layers(trainer: &Trainer, vectors: Vec<Vec<DVec3>>, terms: &[Arc<[Terms]>]) -> Solution {
    let layer = |vectors: Vec<DVec3>| {
        let architecture = Architecture {
            depth: 1,
            width: 2 * vectors.len(),
            activation: Activation::Sin,
            ..trainer.initialiser.guess.space.largest()
        };
        let (mut network, first) = (Network::zeros(architecture), architecture.layer(0));
        for neuron in 0..first.neurons {
            (0..first.inputs).for_each(|axis| {
                network.weights[first.weight(neuron, axis)] = vectors[neuron / 2][axis]
            });
            network.weights[first.bias(neuron)] = (neuron % 2) as f64 * FRAC_PI_2;
        }
        network
    };
    let networks: Vec<Network> = vectors.into_iter().map(layer).collect();
    let architectures = networks.iter().map(|network| network.architecture);
    let mut solution =
        Solution::zero(trainer.initialiser.space_of(&trainer.rows.scales, architectures, terms));
    for (ix, network) in networks.iter().enumerate() {
        solution.parameters[solution.space.weights(ix)].copy_from_slice(&network.weights);
    }
    solution.adopt_constants(&trainer.initialiser.guess);
    solution
}

/// The corner of a side's box, in its network's coordinates.
fn corner(trainer: &Trainer, side: usize) -> DVec3 {
    trainer.problem.parts[side].bounds.extent() / 2.0 / trainer.rows.scales.patches[side].frame.half
}

/// Wave vectors that solve the equation without its source, one of each pair w, -w. There are
/// none unless its factors are constant.
fn ring(trainer: &Trainer, side: usize) -> Vec<DVec3> {
    let Some((reach, Some(ratio))) =
        trainer.rows.scales.waves[side].map(|waves| (waves.reach, waves.uniform))
    else {
        return Vec::new();
    };
    // A field has about k r angular orders within the radius r, and a tail past them.
    let orders = (reach * corner(trainer, side)).length();
    let units: Vec<DVec3> = if trainer.problem.dims == 2 {
        let count = ((orders + 6.0 * orders.cbrt() + 12.0) as usize).min(limits::PLANE_WAVES);
        (0..count).map(|ix| DVec2::from_angle(PI * ix as f64 / count as f64).extend(0.0)).collect()
    } else {
        let [least, wanted] =
            [orders + 2.0, orders + 2.0 * orders.cbrt() + 8.0].map(|degree| degree * degree / 2.0);
        let count = (wanted.min(least.max(MANY_DIRECTIONS)) as usize).min(limits::PLANE_WAVES);
        sphere_points(2 * count).take(count).collect()
    };
    // With A / c = L L', the vectors L'^-1 e are spread evenly as the equation sees them.
    let first = ratio.x_axis / ratio.x_axis.x.sqrt();
    let second = (ratio.y_axis - first.y * first).with_x(0.0);
    let second = second / second.y.sqrt();
    let third = DVec3::Z * (ratio.z_axis.z - first.z * first.z - second.z * second.z).sqrt();
    let along = DMat3::from_cols(first, second, third).transpose().inverse();
    units.into_iter().map(|unit| along * unit).collect()
}

/// Wave vectors that fill half the ellipsoid of these frequencies and a margin, if not too many.
fn lattice(trainer: &Trainer, side: usize, frequencies: DVec3) -> Option<Vec<DVec3>> {
    let in_space = trainer.problem.dims == 3;
    let corner = Some(corner(trainer, side))
        .map(|corner| if in_space { corner } else { corner.with_z(1.0) })?;
    let (reach, spacing) = (frequencies + MARGIN / corner, SPACING / corner);
    let steps = (reach / spacing).ceil();
    if PI * steps.x * steps.y * if in_space { steps.z } else { 1.0 } > MOST_IN_LATTICES as f64 {
        return None;
    }
    let span = |count: f64, whole: bool| {
        (if whole { -count as i32 } else { 0 }..count as i32).map(|cell| f64::from(cell) + 0.5)
    };
    let heights: Vec<f64> = if in_space { span(steps.z, true).collect() } else { vec![0.0] };
    let plane =
        span(steps.y, false).flat_map(|y| span(steps.x, true).map(move |x| DVec2::new(x, y)));
    let cells = plane.flat_map(|cell| heights.iter().map(move |&z| cell.extend(z)));
    Some(
        cells
            .map(|cell| cell * spacing)
            .filter(|vector| (vector / reach).length() <= 1.0)
            .collect(),
    )
}
