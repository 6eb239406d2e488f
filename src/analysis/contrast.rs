//! How well each side conducts, and how firmly it is tied to a place where u is held.

use crate::collocation::{Block, Gauge, Role, Samples};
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

/// Sets the conductance and the grounding of each side's gauge.
pub(super) fn measure(samples: &Samples, solution: &Solution, gauges: &mut [Gauge]) {
    let gauges = &mut gauges[..solution.sides];
    let real_parts = || samples.blocks.iter().filter(|block| block.part == 0 && solution.sides > 1);
    let seams: Vec<Seam> = real_parts().filter_map(|block| seam(block, solution)).collect();
    for (gauge, conductance) in gauges.iter_mut().zip(conductances(&seams, solution.sides)) {
        (gauge.conductance, gauge.grounding) = (conductance, 0.0);
    }
    for block in real_parts().filter(|block| !block.is_interface()) {
        let gauge = &mut gauges[block.sides[0]];
        let half = gauge.frame.half.max_element();
        let [value, derivatives] = factor_sizes(block, solution, Face::Here, half);
        if block.role == Role::Data || value > HOLDING * derivatives {
            gauge.grounding = gauge.conductance;
        }
    }
    spread_groundings(&seams, gauges);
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
fn spread_groundings(seams: &[Seam], gauges: &mut [Gauge]) {
    for _ in 0..gauges.len() {
        for &Seam { behind, ahead, .. } in seams {
            for (from, to) in [(behind, ahead), (ahead, behind)] {
                let through = gauges[from].grounding.min(gauges[to].conductance);
                gauges[to].grounding = gauges[to].grounding.max(through);
            }
        }
    }
    for gauge in gauges.iter_mut().filter(|gauge| gauge.grounding == 0.0) {
        gauge.grounding = gauge.conductance;
    }
}
