// Copies a block of columns into a strip. An invocation owns one number. No loops.

//# include "gram/sizes.wgsl"

struct Block {
    // The block's first column within the strip, and its count of columns.
    first: u32,
    count: u32,
    // The distance between the source's rows.
    stride: u32,
    // 1 to add to the strip's entries, 0 to replace them.
    adds: u32,
}

// Where each column lies in a row of the source.
@group(0) @binding(2) var<storage, read> places: array<u32>;
@group(0) @binding(3) var<storage, read> source: array<f32>;
@group(0) @binding(4) var<uniform> block: Block;

@compute @workgroup_size({{ columns }})
fn main(@builtin(global_invocation_id) global: vec3u) {
    if global.x < block.count {
        let at = global.y * sizes.columns + block.first + global.x;
        var entry = source[global.y * block.stride + places[global.x]];
        if block.adds != 0u {
            entry += bitcast<f32>(strip[at]);
        }
        strip[at] = bitcast<i32>(entry);
    }
}
