// Adds terms to the gradient. Those of a neuron's quad are side by side, in the neuron's line.
// An invocation owns a quad. Loop trips: terms.

//# include "network/layered/sizes.wgsl"

@group(0) @binding(1) var terms: Source;
// One share, laid out as in network/batch.wgsl.
@group(0) @binding(2) var<storage, read_write> share: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) global: vec3u) {
    var sum = vec4f();
    for (var ix = 0u; ix < sizes.terms; ix++) {
        sum += textureLoad(terms, vec2u(global.y * sizes.terms + ix, global.x));
    }
    if global.x < sizes.neurons {
        share[(sizes.plane + global.y) * sizes.width + global.x] += sum;
    }
}
