//! Finds what a formula does between the points at which it is sampled: a narrow source, a patch
//! on a wall, a steep step.
//!
//! The formula is bounded over a box by interval arithmetic, and sampled there. Where the bounds
//! allow far more than the samples show, the box is halved. Bounds are often too wide, so they only
//! steer the search. A box becomes a [`Spot`] once its samples do show something that those of a
//! larger box missed.

mod probe;
mod thin;

use rayon::prelude::*;

use crate::formula::{Program, Surroundings};
use crate::geometry::{Atlas, Bounds, Spot};
use probe::{Probe, Prober};
pub use thin::thin_parts;

/// A feature is negligible if its integral is below this share of the formula's.
const NEGLIGIBLE: f64 = 1e-7;
/// The boxes that are halved in one round, the weightiest first, and in all.
const MOST_IN_ROUND: usize = 256;
const MOST_HALVED: usize = 4096;

struct Node {
    probe: Probe,
    parent: Option<usize>,
}

/// The spots of each output of a program, on the set that the atlas covers.
pub fn spots(program: &Program, around: &dyn Surroundings, atlas: &Atlas) -> Vec<Spot> {
    if !program.depends_on_site() {
        return Vec::new();
    }
    let prober = Prober { program, around, atlas };
    let mut search = Search { nodes: Vec::new(), integrals: vec![0.0; program.outputs()] };
    let roots = atlas.charts.iter().enumerate().flat_map(|(ix, chart)| {
        Bounds::unit(chart.dims).pieces(chart.pieces).map(move |cube| (None, ix, cube))
    });
    let mut open = search.add(&prober, roots.collect());
    let mut halved = 0;
    while halved < MOST_HALVED {
        let mut weighed: Vec<(f64, usize)> =
            open.iter().map(|&ix| (search.doubt(ix), ix)).collect();
        weighed.retain(|&(doubt, _)| doubt > NEGLIGIBLE);
        if weighed.is_empty() {
            break;
        }
        weighed.sort_by(|a, b| b.0.total_cmp(&a.0));
        open = weighed.into_iter().map(|(_, ix)| ix).collect();
        let round: Vec<usize> = open.drain(..open.len().min(MOST_IN_ROUND)).collect();
        halved += round.len();
        let halves = round.par_iter().flat_map_iter(|&ix| {
            let probe = &search.nodes[ix].probe;
            prober.halves(probe).into_iter().map(move |cube| (Some(ix), probe.chart, cube))
        });
        let halves = halves.collect();
        open.extend(search.add(&prober, halves));
    }
    search.spots()
}

struct Search {
    /// A node comes after its parent.
    nodes: Vec<Node>,
    /// For each output, a lower estimate of the integral of its size.
    integrals: Vec<f64>,
}

impl Search {
    /// Probes boxes, each with its parent and its chart, and returns the numbers of their nodes.
    fn add(&mut self, prober: &Prober, boxes: Vec<(Option<usize>, usize, Bounds)>) -> Vec<usize> {
        let node = |(parent, chart, cube)| Some(Node { probe: prober.probe(chart, cube)?, parent });
        let first = self.nodes.len();
        self.nodes.par_extend(boxes.into_par_iter().filter_map(node));
        for Node { probe, .. } in &self.nodes[first..] {
            for (integral, view) in self.integrals.iter_mut().zip(&probe.views) {
                *integral = integral.max(view.size * probe.measure);
            }
        }
        (first..self.nodes.len()).collect()
    }

    /// The largest share of an output's integral that a node may hide.
    fn doubt(&self, ix: usize) -> f64 {
        let probe = &self.nodes[ix].probe;
        let hidden = probe.views.iter().map(|view| view.excess(view.enclosure) * probe.measure);
        let shares = hidden.zip(&self.integrals).map(|(hidden, integral)| hidden / integral);
        shares.fold(0.0, f64::max)
    }

    /// The ancestor nearest to a node whose samples missed something that the node's show.
    fn surprised(&self, ix: usize) -> Option<usize> {
        let Probe { views, measure, .. } = &self.nodes[ix].probe;
        let is_surprised = |ancestor: &usize| {
            let mut outputs =
                self.nodes[*ancestor].probe.views.iter().zip(views).zip(&self.integrals);
            outputs.any(|((earlier, view), integral)| {
                view.seen.is_some_and(|seen| earlier.excess(seen) * measure > NEGLIGIBLE * integral)
            })
        };
        std::iter::successors(self.nodes[ix].parent, |&ix| self.nodes[ix].parent).find(is_surprised)
    }

    /// The largest boxes that surprise an ancestor, and that no smaller box surprises in turn.
    fn spots(self) -> Vec<Spot> {
        let surprised: Vec<Option<usize>> =
            (0..self.nodes.len()).into_par_iter().map(|ix| self.surprised(ix)).collect();
        let mut is_coarse = vec![false; self.nodes.len()];
        surprised.iter().flatten().for_each(|&ix| is_coarse[ix] = true);
        for (ix, node) in self.nodes.iter().enumerate().rev() {
            node.parent.into_iter().for_each(|parent| is_coarse[parent] |= is_coarse[ix]);
        }
        let is_spot = |(ix, node): &(usize, Node)| {
            surprised[*ix].is_some()
                && !is_coarse[*ix]
                && node.parent.is_some_and(|it| is_coarse[it])
        };
        self.nodes
            .into_iter()
            .enumerate()
            .filter(is_spot)
            .map(|(_, node)| node.probe.spot)
            .collect()
    }
}

#[cfg(test)]
mod tests;
