// The gradient by a layer's weights, z_bar h' summed over rows and channels, as terms for
// gather.wgsl.
//
// A workgroup owns NEURONS neurons and QUADS quads of their weights, and each lane takes its own
// texels of every line. What it loads past a layer's last neuron goes only into terms that are
// not gathered. Loop trips: lines.

//# include "network/layered/sizes.wgsl"

const NEURONS = {{ tile[0] }}u;
const QUADS = {{ tile[1] }}u;
//# set neurons, quads = range(tile[0]), range(tile[1])

@group(0) @binding(1) var z_bars: Source;
@group(0) @binding(2) var inputs: Source;
@group(0) @binding(3) var terms: Sink;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) lane: u32) {
    let first = workgroup.xy * vec2u(NEURONS, QUADS);
//# for n in neurons
//# for q in quads
    var sum_{{ n }}_{{ q }} = vec4f();
//# endfor
//# endfor
    for (var line = 0u; line < lines(); line++) {
//# for k in range(4 * tile[1])
        let h_{{ k }} = textureLoad(inputs, texel(line, 4u * first.y + {{ k }}u, lane));
//# endfor
//# for n in neurons
        let z_bar_{{ n }} = textureLoad(z_bars, texel(line, first.x + {{ n }}u, lane));
//# for q in quads
        sum_{{ n }}_{{ q }} += vec4f({% for k in range(4 * q, 4 * q + 4) %}dot(z_bar_{{ n }}, h_{{ k }}), {% endfor %});
//# endfor
//# endfor
    }
//# for n in neurons
//# for q in quads
    textureStore(terms, vec2u((first.y + {{ q }}u) * THREADS + lane, first.x + {{ n }}u), sum_{{ n }}_{{ q }});
//# endfor
//# endfor
}
