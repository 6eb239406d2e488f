// Copies some rows of one network's Jacobian into J, which is in f64, row after row.
//
// An invocation owns one number. It has no loop.

enable wgpu_f64;

struct Part {
    // Where its first number goes in J, and the distances between J's rows and between the source's.
    start: u32,
    pitch: u32,
    stride: u32,
    // 1 to add to J's entries, 0 to replace them.
    adds: u32,
}

@group(0) @binding(0) var<uniform> part: Part;
// Where each weight lies in a row of the source.
@group(0) @binding(1) var<storage, read> places: array<u32>;
@group(0) @binding(2) var<storage, read> source: array<f32>;
@group(0) @binding(3) var<storage, read_write> jacobian: array<f64>;

@compute @workgroup_size({{ threads }})
fn main(@builtin(global_invocation_id) global: vec3u) {
    if global.x < arrayLength(&places) {
        let at = part.start + global.y * part.pitch + global.x;
        let entry = f64(source[global.y * part.stride + places[global.x]]);
        jacobian[at] = select(entry, entry + jacobian[at], part.adds != 0u);
    }
}
