// What the kernels of the layered schedule share. They take the gradient of a wide network on a
// software adapter a layer at a time, as matrix products. There a load from a storage texture
// costs a fraction of one from a buffer, so all that is read often lies in textures.
//
// A texture holds one layer's jets. A texel is one channel of one neuron for a group of four rows,
// and a block is THREADS groups. A line is one channel of one block, neuron after neuron, so a
// workgroup reads and writes memory in order. After a layer's neurons come the constants 1, 0, 0, 0,
// so the biases are one more quad of the matrix. The weights' texel at (neuron, plane) is that quad.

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

fn lines() -> u32 {
    return sizes.channels * ((sizes.rows + 4u * THREADS - 1u) / (4u * THREADS));
}

fn texel(line: u32, neuron: u32, lane: u32) -> vec2u {
    return vec2u(neuron * THREADS + lane, line);
}
