// The passes between the matrix products, which work on each neuron by itself:
//
//   Input                the jets of x, y, z and 1, which are the first layer's inputs
//   ForwardActivation    h = s(z)
//   Output               the residual; from it the loss, the gradient by the output's weights,
//                        and the last layer's z_bar
//   BackwardActivation   z_bar from z and h_bar
//
// An invocation owns a group of four rows. The last block repeats the last row, with a seed of
// zero. Loop trips: at most 2 * width.

//# include "network/layered/sizes.wgsl"
//# include "network/row.wgsl"
//# include "network/jet.wgsl"

@group(0) @binding(1) var<storage, read> rows: array<Row>;
@group(0) @binding(2) var result: Sink;
//# if pass != "Input"
@group(0) @binding(3) var sums: Source;
//# endif
//# if pass == "BackwardActivation"
@group(0) @binding(4) var h_bars: Source;
//# elif pass == "Output"
@group(0) @binding(4) var weights: Source;
@group(0) @binding(5) var terms: Sink;
//# endif

{# Between a texture's texels and the jets NAME_0 to NAME_3 of the group's rows. #}
{% macro load(texture, name) %}
//# for r in range(4)
        var {{ name }}_{{ r }} = Jet();
//# endfor
//# for channel in channels
        let {{ name }}_texel_{{ loop.index0 }} = textureLoad({{ texture }}, texel(line + {{ loop.index0 }}u, neuron, lane));
//# set loaded = name ~ "_texel_" ~ loop.index0
//# for r in range(4)
        {{ name }}_{{ r }}{{ channel }} = {{ loaded }}[{{ r }}];
//# endfor
//# endfor
{% endmacro %}
{% macro store(name) %}
//# for channel in channels
        textureStore(result, texel(line + {{ loop.index0 }}u, neuron, lane), vec4f({% for r in range(4) %}{{ name }}_{{ r }}{{ channel }}, {% endfor %}));
//# endfor
{% endmacro %}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) global: vec3u) {
    let group = global.x;
    let line = group / THREADS * sizes.channels;
    let lane = group % THREADS;
//# for r in range(4)
    let row_{{ r }} = rows[min(4u * group + {{ r }}u, sizes.rows - 1u)];
//# endfor
//# if pass == "Input"
    for (var neuron = 0u; neuron < 4u; neuron++) {
//# for r in range(4)
        let h_{{ r }} = first_sum(row_{{ r }}, vec4f(vec4u(0u, 1u, 2u, 3u) == vec4u(neuron)));
//# endfor
        {{ store("h") }}
    }
//# elif pass == "ForwardActivation"
    for (var neuron = 0u; neuron < sizes.width; neuron++) {
        {{ load("sums", "z") }}
//# for r in range(4)
        let h_{{ r }} = forward(row_{{ r }}, neuron_at(z_{{ r }}));
//# endfor
        {{ store("h") }}
    }
    let neuron = sizes.width;
//# for r in range(4)
    let one_{{ r }} = constant(1.0);
//# endfor
    {{ store("one") }}
//# elif pass == "BackwardActivation"
    for (var neuron = 0u; neuron < sizes.width; neuron++) {
        {{ load("sums", "z") }}
        {{ load("h_bars", "h_bar") }}
//# for r in range(4)
        let z_bar_{{ r }} = backward(row_{{ r }}, neuron_at(z_{{ r }}), h_bar_{{ r }});
//# endfor
        {{ store("z_bar") }}
    }
//# else
    var residuals = -vec4f({% for r in range(4) %}row_{{ r }}.point.w, {% endfor %});
    for (var neuron = 0u; neuron < sizes.width; neuron++) {
        let quad = textureLoad(weights, vec2u(neuron, sizes.planes - 1u));
        {{ load("sums", "z") }}
//# for r in range(4)
        residuals[{{ r }}] += dot(quad, output_jacobian(row_{{ r }}, forward(row_{{ r }}, neuron_at(z_{{ r }})), neuron == 0u));
//# endfor
    }
    residuals = select(vec4f(), residuals, 4u * group + vec4u(0u, 1u, 2u, 3u) < vec4u(sizes.rows));
    textureStore(terms, vec2u(group, sizes.width), vec4f(dot(residuals, residuals)));
    let seeds = 2.0 * residuals;
    for (var neuron = 0u; neuron < sizes.width; neuron++) {
        let quad = textureLoad(weights, vec2u(neuron, sizes.planes - 1u));
        var w_bar = vec4f();
        {{ load("sums", "z") }}
//# for r in range(4)
        let neuron_{{ r }} = neuron_at(z_{{ r }});
        w_bar += seeds[{{ r }}] * output_jacobian(row_{{ r }}, forward(row_{{ r }}, neuron_{{ r }}), neuron == 0u);
        let z_bar_{{ r }} = backward(row_{{ r }}, neuron_{{ r }}, seeds[{{ r }}] * last_h_bar(row_{{ r }}, quad));
//# endfor
        {{ store("z_bar") }}
        textureStore(terms, vec2u(group, neuron), w_bar);
    }
//# endif
}
