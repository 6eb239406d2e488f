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
//! zero at zero, so these neurons add nothing, have zero derivatives and stay as they are. No kernel
//! has to know of them.

use minijinja::{Value, context};

use crate::backend::device::runtime::Gpu;
use crate::placement::Schedule;
use crate::space::{Architecture, Order};

/// In the portable schedule: the most invocations of a workgroup, and the most teams.
const THREADS: usize = 256;
const TEAMS: usize = 8;
/// The rows to aim for in a tile of the gradient, and the most that a team can take.
const TILE: usize = 16;
const OWN: usize = 4;
/// The neurons that an invocation may keep. WGSL promises a function 8 KiB of variables.
const NEURONS: usize = 128;

/// The size of a team whose invocations trade values within a subgroup, if the device has them.
pub fn lanes(gpu: &Gpu) -> Option<usize> {
    gpu.subgroup_size().filter(|&size| size >= 4).map(|size| size.min(8))
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub architecture: Architecture,
    pub schedule: Schedule,
    /// The size of a team in the subgroup schedule, and 1 in the others.
    pub lanes: usize,
    /// The teams of a workgroup in the portable schedule, and the rows that each takes at a time.
    pub teams: usize,
    pub own: usize,
}

impl Layout {
    /// As many teams as fit in this many bytes of workgroup `memory`, with a row each.
    pub fn portable(architecture: Architecture, memory: usize) -> Self {
        let least = Self { architecture, schedule: Schedule::Portable, lanes: 1, teams: 1, own: 1 };
        let teams = (1..=TEAMS.min(THREADS / least.width())).map(|teams| Self { teams, ..least });
        teams.take_while(|it| it.memory() <= memory).last().unwrap_or(least)
    }

    /// With several rows a team, a tile reads each weight and adds to the gradient less often.
    /// Only the gradient's kernel can do that.
    pub fn with_several_rows(self, memory: usize) -> Self {
        let most = OWN.min(TILE / self.teams).min(NEURONS / self.architecture.depth);
        let rows = (1..=most).map(|own| Self { own, ..self });
        rows.take_while(|it| it.memory() <= memory).last().unwrap_or(self)
    }

    /// The bytes of workgroup memory that the portable kernel takes.
    fn memory(&self) -> usize {
        let jet = if self.architecture.dims == 2 { 16 } else { 24 };
        self.teams * self.width() * (2 * self.own * jet + 16)
    }

    /// What `shaders/network/jet.wgsl` needs, and how each of a jet's channels is reached.
    pub fn jet_values(&self, order: Order) -> Value {
        let Architecture { dims, outputs, activation, .. } = self.architecture;
        let channels = match (order, dims) {
            (Order::Value, _) => vec![""],
            (_, 2) => vec![".x", ".y", ".z", ".w"],
            _ => vec!["[0].x", "[0].y", "[1].x", "[1].y", "[2].x"],
        };
        let (activation, order) = (format!("{activation:?}"), format!("{order:?}"));
        context! { dims, outputs, channels, activation, order }
    }

    /// The numbers in a jet.
    pub fn channels(&self, order: Order) -> usize {
        if order == Order::Value { 1 } else { self.architecture.dims + 2 }
    }

    /// The width with its padding.
    pub fn width(&self) -> usize {
        self.architecture.width.next_multiple_of(self.lanes.max(4))
    }

    /// The output counts as the layer after the last.
    pub fn first_plane(&self, layer: usize) -> usize {
        if layer == 0 { 0 } else { 1 + (layer - 1) * (self.width() / 4 + 1) }
    }

    pub fn planes(&self) -> usize {
        self.first_plane(self.architecture.depth) + 1
    }

    /// The numbers in all planes.
    pub fn len(&self) -> usize {
        4 * self.planes() * self.width()
    }

    /// The numbers in a share of the gradient, which has one more plane for the loss.
    pub fn share_len(&self) -> usize {
        self.len() + 4 * self.width()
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
            let (base, is_output) = (self.first_plane(ix), ix == self.architecture.depth);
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
