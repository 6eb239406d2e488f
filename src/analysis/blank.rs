//! The solution before training.

use std::sync::Arc;

use glam::DVec3;

use crate::geometry::Region;
use crate::problem::{Problem, Unknown};
use crate::space::{Activation, Architecture, Constant, Frame, Network, Patch, Solution};

/// A domain up to this many times as long as it is wide keeps its proportions.
const KEPT_ASPECT: f64 = 4.0;

/// u is its known singular part, and the unknowns are their guesses.
pub fn blank(problem: &Problem) -> Solution {
    let sides = (0..problem.parts.len()).map(|ix| side(problem, ix));
    let fields = problem.unknowns.fields.iter().map(|unknown| unknown_field(problem, unknown));
    let constant = |(unknown, part): (&Unknown, usize)| Constant {
        value: [unknown.guess.re, unknown.guess.im][part],
        scale: unknown.size(),
        range: [unknown.range, [f64::NEG_INFINITY, f64::INFINITY]][part],
    };
    Solution {
        patches: sides.chain(fields).collect(),
        sides: problem.parts.len(),
        constants: problem.unknowns.numbers().map(constant).collect(),
    }
}

fn side(problem: &Problem, ix: usize) -> Patch {
    let own = problem.sources.known.iter().filter(|(side, _)| *side == ix);
    let known = Arc::new(own.map(|(_, potential)| potential.clone()).collect());
    let network = zero_network(problem.dims, problem.is_complex());
    Patch::new(frame_of(&problem.parts[ix]), network, Arc::new([]), known)
}

fn unknown_field(problem: &Problem, unknown: &Unknown) -> Patch {
    let frame =
        Frame { offset: unknown.guess.re, scale: unknown.size(), ..frame_of(&problem.domain) };
    let mut network = zero_network(problem.dims, unknown.complex);
    if unknown.complex {
        // A frame's offset is real, so the second output's bias holds the imaginary part.
        network.weights[network.architecture.layer(1).bias(1)] = unknown.guess.im / frame.scale;
    }
    Patch::new(frame, network, Arc::new([]), Arc::default())
}

fn zero_network(dims: usize, complex: bool) -> Network {
    let outputs = 1 + usize::from(complex);
    Network::zeros(Architecture { dims, outputs, depth: 1, width: 1, activation: Activation::Sin })
}

fn frame_of(region: &Region) -> Frame {
    let (extent, size) = (region.bounds.extent(), DVec3::splat(region.bounds.size()));
    let widths = DVec3::select(extent.cmpgt(DVec3::ZERO), (KEPT_ASPECT * extent).min(size), size);
    Frame { center: region.bounds.center(), half: widths / 2.0, ..Frame::IDENTITY }
}
