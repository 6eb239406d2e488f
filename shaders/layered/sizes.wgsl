// What the kernels of the layered schedule share. They take the gradient of a wide network on a
// software adapter a layer at a time, as matrix products. There a load from a storage texture
// costs a fraction of one from a buffer, so all that is read often lies in textures.
//
// A sheet holds one layer's jets: the texel at (group, channel * (width + 4) + neuron) is that
// channel for a group of four rows. After a layer's neurons come the constants 1, 0, 0, 0, so the
// biases are one more quad of the matrix. The weights' texel at (neuron, plane) is that quad.

struct Sizes {
    rows: u32,
    channels: u32,
    width: u32,
    planes: u32,
    // The first plane of the layer's matrix, and how many it has.
    plane: u32,
    quads: u32,
    // The lines and the terms that are gathered.
    neurons: u32,
    terms: u32,
}

alias Source = texture_storage_2d<rgba32float, read>;
alias Sink = texture_storage_2d<rgba32float, write>;

const THREADS = {{ threads }}u;

@group(0) @binding(0) var<uniform> sizes: Sizes;

fn groups() -> u32 {
    return (sizes.rows + 3u) / 4u;
}

fn line(channel: u32, neuron: u32) -> u32 {
    return channel * (sizes.width + 4u) + neuron;
}
