//# include "algebra/task.wgsl"

// Adds the biases A to the jets in C, a column a neuron, and applies the activation s to them. A jet has the value,
// each first derivative, and the Hessian's contraction with its row's metric, `depth` rows apart. B has
// the upper half of each row's metric.
//
// An invocation owns a row. Loop trips: at most 30 a column.

@compute @workgroup_size({{ side }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) i: u32) {
    let task = take_task(group);
    if i >= task.rows {
        return;
    }
    for (var j = 0u; j < task.columns; j++) {
        let z = add(load(task.c, i, j), load(task.a, j, 0u));
        //# if is_sine
        let turn = cis(z);
        let value = turn.im;
        let slope = turn.re;
        let curvature = -value;
        //# else
        let sign = select(-1.0, 1.0, is_positive(z));
        let gap = twice(reciprocal(add(from_floats(1.0), exponential(scaled(z, -2.0 * sign)))));
        let value = scaled(sub(gap, from_floats(1.0)), sign);
        let slope = mul(gap, sub(from_floats(2.0), gap));
        let curvature = -twice(mul(value, slope));
        //# endif
        store(task.c, i, j, value);
        var square = Scalar();
        //# for a in range(dims)
        let first{{ a }} = load(task.c, i + {{ 1 + a }}u * task.depth, j);
        store(task.c, i + {{ 1 + a }}u * task.depth, j, mul(slope, first{{ a }}));
        //# for b in range(a + 1)
        square = mad(scaled(load(task.b, i, {{ a * (a + 1) // 2 + b }}u), {{ "1.0" if a == b else "2.0" }}), mul(first{{ a }}, first{{ b }}), square);
        //# endfor
        //# endfor
        let second = i + {{ 1 + dims }}u * task.depth;
        store(task.c, second, j, mad(slope, load(task.c, second, j), mul(curvature, square)));
    }
}
