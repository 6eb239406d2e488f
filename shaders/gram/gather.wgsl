// Fills `count` columns of a strip, from column `first` on, or `adds` to them. The source's rows
// are `stride` apart. An invocation owns one number. No loops.

//# include "gram/sizes.wgsl"

// Where each column lies in a row of the source.
@group(0) @binding(2) var<storage, read> places: array<u32>;
@group(0) @binding(3) var<storage, read> source: array<f32>;

@compute @workgroup_size({{ columns }})
fn main(@builtin(global_invocation_id) global: vec3u) {
    if global.x < sizes.count {
        let at = global.y * sizes.columns + sizes.first + global.x;
        var slope = source[global.y * sizes.stride + places[global.x]];
        if sizes.adds != 0u {
            slope += bitcast<f32>(strip[at]);
        }
        strip[at] = bitcast<i32>(slope);
    }
}
