// Copies the weights into their texture. An invocation owns a neuron. Loop trips: planes.

//# include "network/layered/sizes.wgsl"

@group(0) @binding(1) var<storage, read> weights: array<vec4f>;
@group(0) @binding(2) var copy: Sink;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) global: vec3u) {
    for (var plane = 0u; plane < sizes.planes && global.x < sizes.width; plane++) {
        textureStore(copy, vec2u(global.x, plane), weights[plane * sizes.width + global.x]);
    }
}
