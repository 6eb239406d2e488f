//! Which cells to split, and along which axes.

use glam::DVec3;

use super::assess::Solved;
use super::cell::Cell;
use super::partition::Partition;
use super::rows::probe;
use super::setting::Setting;
use crate::adapt::POLICY;
use crate::space::{Basis, Outputs};

/// The indicator of each cell.
pub fn by_cell(solved: &Solved, indicators: &[f64]) -> Vec<f64> {
    let own = |cell: usize| {
        indicators[solved.discretisation.patches_of(cell)].iter().fold(0.0, |sum, it| it.hypot(sum))
    };
    (0..solved.discretisation.partition.count()).map(own).collect()
}

/// Splits the cells whose numbers `splits` marks.
pub fn split(setting: &Setting, solved: &Solved, indicators: &[f64], splits: &[bool]) -> Partition {
    let wish = |ix: usize, cell: &Cell| {
        let patches =
            if cell.pieces.is_empty() { 0..0 } else { solved.discretisation.patches_of(ix) };
        let worst =
            patches.max_by(|&a, &b| indicators[a].total_cmp(&indicators[b])).filter(|_| splits[ix]);
        worst.map_or(Vec::new(), |patch| rough_axes(solved, patch, cell))
    };
    solved.discretisation.partition.refined(setting.problem, &wish)
}

/// The longest first.
fn rough_axes(solved: &Solved, ix: usize, cell: &Cell) -> Vec<usize> {
    let (solution, interior) = (&solved.step.solution, solved.discretisation.interior(ix));
    let (patch, points) = (&interior.patch, interior.glimpse.points());
    let (layer, extent) = (probe(patch, &[], &[]).layer, cell.bounds.extent());
    let order = POLICY.cells.rough_order[layer.dims - 2];
    let roughness = |axis: usize| {
        let factors = layer.waves().flat_map(|wave| [wave[axis].powi(order); 2]).chain([0.0; 4]);
        let factors: Vec<f64> = factors.take(layer.neurons()).collect();
        let amplitudes =
            solution.parameters[solution.space.weights(ix)].iter().zip(factors.iter().cycle());
        let amplitudes = Vec::from_iter(amplitudes.map(|(a, b)| a * b));
        let mut sums = vec![Outputs::default(); points.len()];
        layer.add_to(&patch.frame, &amplitudes, &points, &[], &mut sums);
        sums.as_flattened().iter().fold(0.0, |sum, it| it.value.hypot(sum))
    };
    let sizes =
        DVec3::from([0, 1, 2].map(|axis| if cell.can_halve(axis) { roughness(axis) } else { 0.0 }));
    // A curved wall or a singular term ties the axes together, so there a cell stays about square.
    let is_tied = patch.terms.count > 0 || cell.pieces.iter().any(|piece| !piece.is_whole);
    let is_rough = |&axis: &usize| {
        cell.can_halve(axis)
            && (sizes[axis] >= POLICY.cells.rough[layer.dims - 2] * sizes.max_element()
                || (is_tied && extent[axis] > 0.75 * extent.max_element()))
    };
    let mut axes: Vec<usize> = (0..3).filter(is_rough).collect();
    axes.sort_by(|&a, &b| extent[b].total_cmp(&extent[a]));
    axes
}
