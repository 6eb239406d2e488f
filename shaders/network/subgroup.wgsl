// The network over a batch of rows, for software adapters: the same three products as
// portable.wgsl. There a load from memory costs as much as sixty multiplications, so this
// kernel is written out in full and touches memory only for rows and results. Its time follows
// its count of instructions. Taking one channel of the jet at a time keeps the sums in registers.
//
// A workgroup is one team of LANES invocations, which works through its rows one at a time.
// Lane n owns neuron n of each slot of LANES neurons. It loads their weights once, and keeps
// its sums of the gradient in variables. A layer's matrix is a block for each pair of slots, and
// lane n holds a block's entries (n, n ^ mask), so lanes trade values by XOR with each mask.
//
// Names end in the layer and the slot. Loop trips an invocation makes: under 2 * rows_per_group.

//# include "network/batch.wgsl"
//# include "network/jet.wgsl"

const LANES = {{ lanes }}u;

//# set slots = range(width // lanes)
//# set quads = width // 4
{% macro place(plane, slot) %}{{ plane * width + slot * lanes }}u + lane{% endmacro %}
{% macro first_plane(layer) %}{{ 1 + (layer - 1) * (quads + 1) }}{% endmacro %}
{% macro weight(layer, slot, input) %}w_{{ first_plane(layer) | int + input // 4 }}_{{ slot }}[{{ input % 4 }}]{% endmacro %}
{% macro trade(value, mask) %}{{ value if mask == 0 else "subgroupShuffleXor(" ~ value ~ ", " ~ mask ~ "u)" }}{% endmacro %}
{% macro emit(plane, slot, derivatives) %}{{ "sum_" ~ plane ~ "_" ~ slot ~ " +=" if product == "gradient" else "jacobian[ix * PLANES * WIDTH + " ~ place(plane, slot) ~ "] =" }} {{ derivatives }};{% endmacro %}
{# The derivative by a hidden weight is summed by the lane of its input. This hands a quad of them to the lane of their neuron. #}
{% macro w_bar_quad(layer, slot, quad) %}vec4f({% for input in range(4 * quad, 4 * quad + 4) %}{{ trade("w_bar_" ~ layer ~ "_" ~ slot ~ "_" ~ input, input % lanes) }}, {% endfor %}){% endmacro %}

fn row_of_lane(row: Row, lane: u32) -> Row {
    return Row(
        subgroupShuffle(row.point, lane),
        subgroupShuffle(row.factors_0, lane),
        subgroupShuffle(row.factors_1, lane),
        subgroupShuffle(row.metric_xy, lane),
        subgroupShuffle(row.metric_z, lane),
    );
}

fn sum_over_lanes(term: f32) -> f32 {
    var sum = term;
//# for mask in [1, 2, 4] if mask < lanes
    sum += {{ trade("sum", mask) }};
//# endfor
    return sum;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(subgroup_invocation_id) lane: u32) {
//# for plane in range(planes)
//# for slot in slots
    let w_{{ plane }}_{{ slot }} = weights[group.y * PLANES * WIDTH + {{ place(plane, slot) }}];
    var sum_{{ plane }}_{{ slot }} = vec4f();
//# endfor
//# endfor
//# for layer in range(1, depth)
//# for slot in slots
//# for input in range(width)
    let transposed_{{ layer }}_{{ slot }}_{{ input }} = {{ trade(weight(layer, slot, input), input % lanes) }};
    var w_bar_{{ layer }}_{{ slot }}_{{ input }} = 0.0;
//# endfor
//# endfor
//# endfor
    var loss = 0.0;

    let start = group.x * batch.rows_per_group;
    let end = min(start + batch.rows_per_group, batch.rows);
    for (var first = start; first < end; first += LANES) {
        // One load fetches a row for each lane.
        let fetched = rows[group.y * batch.rows + min(first + lane, end - 1u)];
        for (var ix = first; ix < min(first + LANES, end); ix++) {
            let row = row_of_lane(fetched, ix - first);
            var traded: f32;

            // The forward pass.
//# for layer in range(depth)
//# for slot in slots
//# if layer == 0
            let z_0_{{ slot }} = first_sum(row, w_0_{{ slot }});
//# else
            var z_{{ layer }}_{{ slot }} = constant({{ weight(layer, slot, width) }});
//# endif
//# endfor
//# for channel in channels if layer > 0
//# for input in range(width)
            traded = {{ trade("h_" ~ (layer - 1) ~ "_" ~ input // lanes ~ channel, input % lanes) }};
//# for slot in slots
//# set z = "z_" ~ layer ~ "_" ~ slot ~ channel
            {{ z }} = fma({{ weight(layer, slot, input) }}, traded, {{ z }});
//# endfor
//# endfor
//# endfor
//# for slot in slots
            let neuron_{{ layer }}_{{ slot }} = neuron_at(z_{{ layer }}_{{ slot }});
            let h_{{ layer }}_{{ slot }} = forward(row, neuron_{{ layer }}_{{ slot }});
//# endfor
//# endfor

            // The output.
            var output = 0.0;
//# for slot in slots
            let jacobian_{{ slot }} = output_jacobian(row, h_{{ depth - 1 }}_{{ slot }}, {{ "lane == 0u" if slot == 0 else "false" }});
            output += dot(w_{{ planes - 1 }}_{{ slot }}, jacobian_{{ slot }});
//# endfor
            let residual = sum_over_lanes(output) - row.point.w;
//# if product == "residuals"
            if lane == 0u {
                residuals[batch.first_row + ix] = residual;
            }
//# else
            loss += residual * residual;
            let seed = {{ "2.0 * residual" if product == "gradient" else "1.0" }};
//# for slot in slots
            {{ emit(planes - 1, slot, "seed * jacobian_" ~ slot) }}
            let h_bar_{{ depth - 1 }}_{{ slot }} = seed * last_h_bar(row, w_{{ planes - 1 }}_{{ slot }});
//# endfor

            // The backward pass.
//# for layer in range(depth - 1, 0, -1)
//# for slot in slots
            let z_bar_{{ layer }}_{{ slot }} = backward(row, neuron_{{ layer }}_{{ slot }}, h_bar_{{ layer }}_{{ slot }});
            {{ emit(first_plane(layer) | int + quads, slot, "vec4f(unpack(z_bar_" ~ layer ~ "_" ~ slot ~ ").value, 0.0, 0.0, 0.0)") }}
            var h_bar_{{ layer - 1 }}_{{ slot }} = Jet();
//# endfor
//# for channel in channels
//# for slot in slots
//# for mask in range(lanes)
            traded = {{ trade("z_bar_" ~ layer ~ "_" ~ slot ~ channel, mask) }};
//# for below in slots
//# set h_bar = "h_bar_" ~ (layer - 1) ~ "_" ~ below ~ channel
            {{ h_bar }} = fma(transposed_{{ layer }}_{{ slot }}_{{ below * lanes + mask }}, traded, {{ h_bar }});
//# endfor
//# endfor
//# endfor
//# endfor
//# for slot in slots
//# for input in range(width)
//# set w_bar = "w_bar_" ~ layer ~ "_" ~ slot ~ "_" ~ input
//# for channel in channels
            traded = {{ trade("z_bar_" ~ layer ~ "_" ~ slot ~ channel, input % lanes) }};
            {{ w_bar }} = fma(h_{{ layer - 1 }}_{{ input // lanes }}{{ channel }}, traded, {{ "0.0" if product == "jacobian" and loop.first else w_bar }});
//# endfor
//# endfor
//# for quad in range(quads) if product == "jacobian"
            {{ emit(first_plane(layer) | int + quad, slot, w_bar_quad(layer, slot, quad)) }}
//# endfor
//# endfor
//# endfor
//# for slot in slots
            {{ emit(0, slot, "first_jacobian(row, backward(row, neuron_0_" ~ slot ~ ", h_bar_0_" ~ slot ~ "))") }}
//# endfor
//# endif
        }
    }

//# if product == "gradient"
    let share = (group.y * batch.shares + group.x) * (PLANES + 1u) * WIDTH;
//# for slot in slots
//# for layer in range(1, depth)
//# for quad in range(quads)
    sum_{{ first_plane(layer) | int + quad }}_{{ slot }} = {{ w_bar_quad(layer, slot, quad) }};
//# endfor
//# endfor
//# for plane in range(planes)
    shares[share + {{ place(plane, slot) }}] += sum_{{ plane }}_{{ slot }};
//# endfor
//# endfor
    shares[share + PLANES * WIDTH + lane] += vec4f(loss);
//# endif
}
