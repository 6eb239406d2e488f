//! A solution at the points of its own groups, by the kernels.

use rayon::prelude::*;

use super::local::Group;
use super::rows::{end_of, probe};
use super::setting::Setting;
use crate::collocation::Role;
use crate::error::Result;
use crate::space::{Basis, Outputs, Solution, Taylor};

/// The groups that go to the kernels at a time.
const GROUPS: usize = 2048;

/// `Block::values` of each group, which comes with its patches.
pub fn values(
    setting: &Setting,
    solution: &Solution,
    groups: &[([usize; 2], &Group)],
) -> Result<Vec<Vec<f64>>> {
    let (patches, mut all) = (solution.space.patches(), Vec::new());
    let longest = groups.iter().map(|it| it.1.block.points.len()).max().unwrap_or(0);
    let parts: std::collections::BTreeSet<_> =
        groups.iter().flat_map(|it| it.1.block.parts().map(|part| part.2)).collect();
    let operators: std::collections::BTreeMap<_, _> =
        parts.into_iter().map(|it| (it, vec![Taylor::picking(it); longest])).collect();
    for groups in groups.chunks(GROUPS) {
        let mut probes = Vec::new();
        for (ends, Group { block, .. }) in groups {
            for (_, slot, part) in block.parts() {
                let patch = ends[end_of(slot)];
                let probe =
                    probe(&patches[patch], &block.points, &operators[&part][..block.points.len()]);
                let mut amplitudes = solution.parameters[solution.space.weights(patch)]
                    .chunks(probe.layer.neurons());
                probes.extend(amplitudes.nth(slot.output).map(|amplitudes| (probe, amplitudes)));
            }
        }
        let mut found = setting.layers.values(&probes)?.into_iter();
        let shares: Vec<Vec<Vec<f64>>> = groups
            .iter()
            .map(|it| found.by_ref().take(it.1.block.parts().count()).collect())
            .collect();
        all.par_extend(
            groups
                .par_iter()
                .zip(shares)
                .map(|(&(ends, group), layers)| whole(solution, ends, group, &layers)),
        );
    }
    Ok(all)
}

/// Adds the singular terms and the fixed parts to what the `layers` give for each part.
fn whole(
    solution: &Solution,
    ends: [usize; 2],
    Group { block, .. }: &Group,
    layers: &[Vec<f64>],
) -> Vec<f64> {
    let (width, mut values) = (block.statement.variables.len(), block.constant_values(solution));
    for function in block.functions() {
        let (ix, parts) =
            (ends[end_of(function)], Vec::from_iter(block.parts_of(function).map(|it| it.2)));
        let (patch, space) = (&solution.space.patches()[ix], &solution.space);
        // Both cells of a side have the same fixed part.
        let fixed = |&point| {
            if block.role == Role::Continuity {
                Outputs::default()
            } else {
                patch.fixed_part(point, block.order())
            }
        };
        let mut sums: Vec<Outputs> = block.points.iter().map(fixed).collect();
        let amplitudes = &solution.parameters[space.weights(ix).end..space.range(ix).end];
        if !amplitudes.is_empty() {
            patch.terms.add_to(&patch.frame, amplitudes, &block.points, &parts, &mut sums);
        }
        for (values, sums) in values.chunks_mut(width).zip(sums) {
            block
                .parts_of(function)
                .for_each(|(at, slot, part)| values[at] = sums[slot.output].part(part));
        }
    }
    for ((at, ..), layer) in block.parts().zip(layers) {
        values.chunks_mut(width).zip(layer).for_each(|(values, value)| values[at] += value);
    }
    values
}
