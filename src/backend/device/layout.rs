//! Where a network's weights lie on the device.
//!
//! They lie in planes, and a plane has one quad (four numbers) for each neuron:
//!
//! | planes | a neuron's quad |
//! |---|---|
//! | 1, the first layer | its weights of x, y and z, and its bias |
//! | width / 4 for each later layer | four of its weights |
//! | 1 more for each later layer | its bias, and three zeros |
//! | 1, the output | its weight to each output; for neuron 0, each output's bias |
//!
//! In the subgroup schedule, neuron n keeps its weight of input j in place j ^ (n % lanes).
//!
//! The width is padded with neurons whose weights, in and out, are zero. Both activations are
//! zero at zero, so these neurons add nothing, have zero slopes and stay as they are. No kernel
//! has to know of them.

use super::Schedule;
use super::layered::Jets;
use crate::space::{Architecture, Order};

/// In the portable schedule: the most invocations of a workgroup, and the most teams.
const THREADS: usize = 256;
const TEAMS: usize = 8;
/// The rows to aim for in a tile of the gradient, and the most that a team can take.
const TILE: usize = 16;
const OWN: usize = 4;
/// The neurons that an invocation may keep. WGSL promises a function 8 KiB of variables.
const NEURONS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Layout {
    pub architecture: Architecture,
    pub schedule: Schedule,
    /// The size of a team in the subgroup schedule, and 1 in the others.
    pub lanes: usize,
    /// The teams of a workgroup in the portable schedule, and the rows that each takes at a time.
    pub teams: usize,
    pub own: usize,
}

impl Layout {
    /// For workgroups with this many bytes of `memory`. With `several` rows a team, a tile reads
    /// each weight and adds to each slope less often. Only the gradient's kernel can do that.
    pub fn portable(architecture: Architecture, memory: usize, several: bool) -> Self {
        let least = Self { architecture, schedule: Schedule::Portable, lanes: 1, teams: 1, own: 1 };
        let jet = if architecture.dims == 2 { 16 } else { 24 };
        let fits = |it: &Self| it.teams * it.width() * (2 * it.own * jet + 16) <= memory;
        let teams = (1..=TEAMS.min(THREADS / least.width())).map(|teams| Self { teams, ..least });
        let single = teams.take_while(fits).last().unwrap_or(least);
        let most = if several {
            OWN.min(TILE / single.teams).min(NEURONS / architecture.depth)
        } else {
            1
        };
        (1..=most).map(|own| Self { own, ..single }).take_while(fits).last().unwrap_or(single)
    }

    pub fn jets(&self, order: Order) -> Jets {
        let Architecture { dims, outputs, activation, .. } = self.architecture;
        Jets { dims, outputs, activation, order }
    }

    /// The numbers in a jet.
    pub fn channels(&self, order: Order) -> usize {
        if order == Order::Value { 1 } else { self.architecture.dims + 2 }
    }

    /// The width with its padding.
    pub fn width(&self) -> usize {
        self.architecture.width.next_multiple_of(self.lanes.max(4))
    }

    pub fn planes(&self) -> usize {
        2 + (self.architecture.depth - 1) * (self.width() / 4 + 1)
    }

    /// The numbers in all planes.
    pub fn len(&self) -> usize {
        4 * self.planes() * self.width()
    }

    pub fn per_lane(&self) -> usize {
        self.len() / self.lanes
    }

    /// The rows that a workgroup takes at a time.
    pub fn tile(&self) -> usize {
        if self.lanes == 1 { self.teams * self.own } else { self.lanes }
    }

    /// The place on the device of each of the network's weights.
    pub fn places(&self) -> Vec<usize> {
        let at =
            |plane: usize, neuron: usize, part: usize| 4 * (plane * self.width() + neuron) + part;
        let quads = self.width() / 4;
        let mut places = vec![0; self.architecture.parameters()];
        for (ix, layer) in self.architecture.layers().enumerate() {
            let base = 1 + ix.saturating_sub(1) * (quads + 1);
            let is_output = ix == self.architecture.depth;
            for neuron in 0..layer.neurons {
                for input in 0..layer.inputs {
                    let swapped = input ^ (neuron % self.lanes);
                    places[layer.weight(neuron, input)] = match ix {
                        0 => at(0, neuron, input),
                        _ if is_output => at(base, input, neuron),
                        _ => at(base + swapped / 4, neuron, swapped % 4),
                    };
                }
                places[layer.bias(neuron)] = match ix {
                    0 => at(0, neuron, 3),
                    _ if is_output => at(base, 0, 2 + neuron),
                    _ => at(base + quads, neuron, 0),
                };
            }
        }
        places
    }
}
