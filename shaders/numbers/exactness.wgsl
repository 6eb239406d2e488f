// The exact sum and the exact product of each two f32s, for the host to compare bit by bit.
//
// An invocation owns one case. It has no loop.

//# include "numbers/pair.wgsl"

// Each case has its two numbers, and zeros.
@group(0) @binding(0) var<storage, read_write> cases: array<vec4f>;

@compute @workgroup_size({{ threads }})
fn main(@builtin(global_invocation_id) global: vec3u) {
    let own = cases[global.x];
    begin(bitcast<u32>(own.z));
    cases[global.x] = vec4f(exact_sum(own.x, own.y), exact_product(own.x, own.y));
}
