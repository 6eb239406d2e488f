// A layer's matrix product: forward, z = W h; or backward, h_bar = W' z_bar.
//
// An invocation owns its texels of LINES lines and NEURONS neurons of the result.
// The lanes of a workgroup share out the loads of the weights, and trade them by shuffles.
// What it loads past a texture's edge goes only into sums that it does not store.
// Loop trips: quads.

//# include "network/layered/sizes.wgsl"

const LINES = {{ tile[0] }}u;
const NEURONS = {{ tile[1] }}u;
//# set own, neurons = range(tile[0]), range(tile[1])

@group(0) @binding(1) var weights: Source;
@group(0) @binding(2) var given: Source;
@group(0) @binding(3) var result: Sink;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) lane: u32) {
    let line = workgroup.y * LINES;
    let first = workgroup.x * NEURONS;
//# for g in own
//# for n in neurons
    var sum_{{ g }}_{{ n }} = vec4f();
//# endfor
//# endfor
    for (var quad = 0u; quad < {{ "sizes.quads" if pass == "ForwardProduct" else "sizes.width / 4u" }}; quad++) {
//# for g in own
//# for k in range(4)
        let x_{{ g }}_{{ k }} = textureLoad(given, texel(line + {{ g }}u, 4u * quad + {{ k }}u, lane));
//# endfor
//# endfor
//# for slot in range(tile[1] // threads)
        let texel_{{ slot }} = {{ slot * threads }}u + lane;
//# if pass == "ForwardProduct"
        let w_{{ slot }} = textureLoad(weights, vec2u(first + texel_{{ slot }}, sizes.plane + quad));
//# else
        let w_{{ slot }} = textureLoad(weights, vec2u(4u * quad + texel_{{ slot }} % 4u, sizes.plane + (first + texel_{{ slot }}) / 4u));
//# endif
//# endfor
//# for n in neurons
//# for k in range(4)
//# set texel, part = (n, k) if pass == "ForwardProduct" else (n - n % 4 + k, n % 4)
        let w_{{ n }}_{{ k }} = subgroupShuffle(w_{{ texel // threads }}[{{ part }}], {{ texel % threads }}u);
//# endfor
//# for g in own
        sum_{{ g }}_{{ n }} += w_{{ n }}_0 * x_{{ g }}_0 + w_{{ n }}_1 * x_{{ g }}_1 + w_{{ n }}_2 * x_{{ g }}_2 + w_{{ n }}_3 * x_{{ g }}_3;
//# endfor
//# endfor
    }
//# for n in neurons
    if first + {{ n }}u < sizes.width {
//# for g in own
        textureStore(result, texel(line + {{ g }}u, first + {{ n }}u, lane), sum_{{ g }}_{{ n }});
//# endfor
    }
//# endfor
}
