// Scales a strip's columns, and rounds them to integers. An invocation owns one number. No loops.

//# include "gram/sizes.wgsl"

// The parameter of each column.
@group(0) @binding(2) var<storage, read> parameters: array<u32>;
@group(0) @binding(3) var<storage, read> scales: array<f32>;

@compute @workgroup_size({{ columns }})
fn main(@builtin(global_invocation_id) global: vec3u) {
    if global.x < sizes.columns {
        let at = global.y * sizes.columns + global.x;
        strip[at] = i32(round(bitcast<f32>(strip[at]) * scales[parameters[global.x]]));
    }
}
