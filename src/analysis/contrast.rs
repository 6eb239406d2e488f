//! How well each side conducts, and how firmly it is tied to a place where u is held.

use crate::collocation::{Block, Collocation, PatchScaling, Role};
use crate::formula::{Face, Slot};
use crate::space::{Order, Solution};

/// A row holds u itself if its factor of u is this share of those of the derivatives.
const HOLDING: f64 = 0.1;

/// Where a flux passes between two sides.
struct Seam {
    behind: usize,
    ahead: usize,
    /// The conductance ahead over that behind.
    ratio: f64,
}

/// Sets the conductance and the path_conductance of each side's scaling.
pub(super) fn measure(
    collocation: &Collocation,
    solution: &Solution,
    patches: &mut [PatchScaling],
) {
    let patches = &mut patches[..solution.space.sides];
    let real_parts =
        || collocation.blocks.iter().filter(|block| block.part == 0 && solution.space.sides > 1);
    let seams: Vec<Seam> = real_parts().filter_map(|block| seam(block, solution)).collect();
    for (scaling, conductance) in patches.iter_mut().zip(conductances(&seams, solution.space.sides))
    {
        (scaling.conductance, scaling.path_conductance) = (conductance, 0.0);
    }
    for block in real_parts().filter(|block| !block.is_interface()) {
        let scaling = &mut patches[block.sides[0]];
        let half = scaling.frame.half.max_element();
        let [value, derivatives] = factor_sizes(block, solution, Face::Here, half);
        if block.role == Role::Data || value > HOLDING * derivatives {
            scaling.path_conductance = scaling.conductance;
        }
    }
    find_paths(&seams, patches);
}

/// The summed sizes of a block's factors of u on one face: of its value, and of its derivatives
/// over the length `half`.
fn factor_sizes(block: &Block, solution: &Solution, face: Face, half: f64) -> [f64; 2] {
    let (linear, mut sums) = (block.linear(solution), [0.0; 2]);
    for row in 0..block.points.len() {
        for operator in linear.operators(row, Slot { face, ..Slot::default() }) {
            let second = (0..3).map(|ix| operator.hessian.col(ix).length()).fold(0.0, f64::max);
            sums[0] += operator.value.abs();
            sums[1] += (operator.gradient.length() + second / half) / half;
        }
    }
    sums
}

fn seam(block: &Block, solution: &Solution) -> Option<Seam> {
    if !block.is_interface() || block.order() != Order::Full {
        return None;
    }
    let flux = |face: Face| factor_sizes(block, solution, face, 1.0)[1];
    let ([behind, ahead], ratio) = (block.sides, flux(Face::Ahead) / flux(Face::Behind));
    ratio.is_normal().then_some(Seam { behind, ahead, ratio })
}

/// For each side. The first of each group that seams connect gets 1.
fn conductances(seams: &[Seam], sides: usize) -> Vec<f64> {
    let mut found: Vec<Option<f64>> = vec![None; sides];
    while let Some(first) = found.iter().position(Option::is_none) {
        found[first] = Some(1.0);
        while let Some(&Seam { behind, ahead, ratio }) =
            seams.iter().find(|seam| found[seam.behind].is_some() != found[seam.ahead].is_some())
        {
            found[ahead] = found[ahead].or(found[behind].map(|known| known * ratio));
            found[behind] = found[behind].or(found[ahead].map(|known| known / ratio));
        }
    }
    found.into_iter().flatten().collect()
}

/// Gives each side its best way to a held one, which is as good as the poorest side along it. A
/// side with no way at all counts as held.
fn find_paths(seams: &[Seam], patches: &mut [PatchScaling]) {
    for _ in 0..patches.len() {
        for &Seam { behind, ahead, .. } in seams {
            for (from, to) in [(behind, ahead), (ahead, behind)] {
                let through = patches[from].path_conductance.min(patches[to].conductance);
                patches[to].path_conductance = patches[to].path_conductance.max(through);
            }
        }
    }
    for scaling in patches.iter_mut().filter(|scaling| scaling.path_conductance == 0.0) {
        scaling.path_conductance = scaling.conductance;
    }
}
