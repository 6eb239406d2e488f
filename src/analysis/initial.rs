//! The solution before training.

use std::sync::Arc;

use glam::DVec3;

use crate::geometry::Region;
use crate::problem::{Problem, Unknown};
use crate::space::{Activation, Architecture, Body, Constant, Frame, Patch, Solution, Space};

/// A domain up to this many times as long as it is wide keeps its proportions.
const KEPT_ASPECT: f64 = 4.0;

/// u is its known singular part, and the unknowns are their guesses.
pub fn initial_guess(problem: &Problem) -> Solution {
    let sides = (0..problem.parts.len()).map(|ix| side(problem, ix));
    let fields = problem.unknowns.fields.iter().map(|unknown| unknown_field(problem, unknown));
    let constant = |(unknown, part): (&Unknown, usize)| Constant {
        scale: unknown.size(),
        range: [unknown.range, [f64::NEG_INFINITY, f64::INFINITY]][part],
    };
    let constants = problem.unknowns.numbers().map(constant).collect();
    let mut guess =
        Solution::zero(Space::new(sides.chain(fields).collect(), problem.parts.len(), constants));
    for (ix, (unknown, part)) in problem.unknowns.numbers().enumerate() {
        guess.set_constant(ix, [unknown.guess.re, unknown.guess.im][part], unknown.size());
    }
    // A frame's offset is real, so the second output's bias, the last weight, holds the imaginary part.
    for (unknown, field) in problem.unknowns.fields.iter().zip(1..).filter(|it| it.0.complex) {
        let last = guess.space.weights(guess.space.patch_of(field, 0)).end - 1;
        guess.parameters[last] = unknown.guess.im / unknown.size();
    }
    guess
}

fn side(problem: &Problem, ix: usize) -> Patch {
    let own = problem.sources.known.iter().filter(|(side, _)| *side == ix);
    let known = Arc::new(own.map(|(_, potential)| potential.clone()).collect());
    let network = least_network(problem.dims, problem.is_complex());
    Patch::new(frame_of(&problem.parts[ix]), network, Arc::new([]), known)
}

fn unknown_field(problem: &Problem, unknown: &Unknown) -> Patch {
    let frame =
        Frame { offset: unknown.guess.re, scale: unknown.size(), ..frame_of(&problem.domain) };
    Patch::new(frame, least_network(problem.dims, unknown.complex), Arc::new([]), Arc::default())
}

fn least_network(dims: usize, complex: bool) -> Body {
    Body::Network(Architecture {
        dims,
        outputs: 1 + usize::from(complex),
        depth: 1,
        width: 1,
        activation: Activation::Sin,
    })
}

fn frame_of(region: &Region) -> Frame {
    let (extent, size) = (region.bounds.extent(), DVec3::splat(region.bounds.size()));
    let widths = DVec3::select(extent.cmpgt(DVec3::ZERO), (KEPT_ASPECT * extent).min(size), size);
    Frame { center: region.bounds.center(), half: widths / 2.0, ..Frame::IDENTITY }
}
