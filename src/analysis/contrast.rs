//! How well each side conducts, and how firmly it is tied to a place where u is held.

use crate::formula::{Face, Slot};
use crate::network::{Order, Solution};
use crate::rows::{Block, Gauge, Role, Samples};

/// A row holds u itself if its factor of u is this share of those of the derivatives.
const HOLDING: f64 = 0.1;

/// Sets the conductance and the grounding of each side's gauge.
pub(super) fn measure(samples: &Samples, solution: &Solution, gauges: &mut [Gauge]) {
    let sides = solution.sides;
    let gauges = &mut gauges[..sides];
    // The mean sizes of a block's factors of u on one face: of its value, and of its derivatives.
    let sizes = |block: &Block, face: Face, half: f64| {
        let (linear, mut sums) = (block.linear(solution), [0.0; 2]);
        for row in 0..block.points.len() {
            for operator in linear.operators(row, Slot { face, ..Slot::default() }) {
                let second = (0..3).map(|ix| operator.hessian.col(ix).length()).fold(0.0, f64::max);
                sums[0] += operator.value.abs();
                sums[1] += (operator.gradient.length() + second / half) / half;
            }
        }
        sums
    };
    let real_parts = || samples.blocks.iter().filter(|block| block.part == 0 && sides > 1);
    let seams: Vec<([usize; 2], f64)> = real_parts()
        .filter(|block| block.is_interface() && block.order() == Order::Full)
        .map(|block| {
            (block.sides, sizes(block, Face::Ahead, 1.0)[1] / sizes(block, Face::Behind, 1.0)[1])
        })
        .filter(|(_, ratio)| ratio.is_normal())
        .collect();

    let mut found = vec![None; sides];
    while let Some(first) = found.iter().position(Option::is_none) {
        found[first] = Some(1.0);
        while let Some(&([behind, ahead], ratio)) =
            seams.iter().find(|([a, b], _)| found[*a].is_some() != found[*b].is_some())
        {
            found[ahead] = found[ahead].or(found[behind].map(|known: f64| known * ratio));
            found[behind] = found[behind].or(found[ahead].map(|known| known / ratio));
        }
    }
    for (gauge, conductance) in gauges.iter_mut().zip(found.into_iter().flatten()) {
        (gauge.conductance, gauge.grounding) = (conductance, 0.0);
    }

    for block in real_parts().filter(|block| !block.is_interface()) {
        let gauge = &mut gauges[block.sides[0]];
        let [value, derivatives] = sizes(block, Face::Here, gauge.frame.half.max_element());
        let is_held = block.role == Role::Data || value > HOLDING * derivatives;
        gauge.grounding = if is_held { gauge.conductance } else { gauge.grounding };
    }
    for _ in 0..sides {
        for (from, to) in seams.iter().flat_map(|&([a, b], _)| [(a, b), (b, a)]) {
            gauges[to].grounding =
                gauges[to].grounding.max(gauges[from].grounding.min(gauges[to].conductance));
        }
    }
    for gauge in gauges.iter_mut().filter(|gauge| gauge.grounding == 0.0) {
        gauge.grounding = gauge.conductance;
    }
}
