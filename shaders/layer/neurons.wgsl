// Applies a linear operator at each point to each neuron of a frozen sine layer. It stores those
// rows, or with `summed` only their products with the amplitudes.
//
// A pair of neurons is z = exp(k . x - |g|_1) with k = g + i w, and the operator c + b . grad +
// A : Hessian multiplies it by c + b . k + k . A k. Along a run, w grows by a step along x, so z
// turns by a fixed angle and that factor is a polynomial in the step.
//
// An invocation owns as many rows as `Lanes` has numbers. Loop trips: the pairs of its layer, and
// for each run 1, or with two f32s 33. Older versions of lavapipe allow 65,535, but they have f64.

//# include "numbers/elementary.wgsl"

struct Task {
    // Indices into `scalars`: its first run, and the end of its last.
    runs: vec2u,
    // Where its first column goes in `results` and how far apart its columns are; or with `summed`,
    // where its amplitudes start in `scalars`, and 1.
    place: vec2u,
}

@group(0) @binding(0) var<storage, read> tasks: array<Task>;
// For each task: the coordinates, c, b and the upper half of A.
@group(0) @binding(1) var<storage, read> operators: array<Lanes>;
// A zero, amplitudes, and for each run: w, the step, g, |g|_1 and the count of pairs.
@group(0) @binding(2) var<storage, read> scalars: array<Scalar>;
@group(0) @binding(3) var<storage, read_write> results: array<Lanes>;

var<private> next: u32;
var<private> sum: Lanes;

fn emit(entry: Lanes, stride: u32) {
    //# if summed
    sum = mad(entry, spread(scalars[next]), sum);
    //# else
    results[next] = entry;
    //# endif
    next += stride;
}

@compute @workgroup_size({{ threads }})
fn main(@builtin(global_invocation_id) global: vec3u) {
    if global.x >= arrayLength(&tasks) {
        return;
    }
    begin(bitcast<u32>(to_float(scalars[0])));
    let task = tasks[global.x];
    let own = global.x * {{ width }}u;
    let c = operators[own + {{ dims }}u];
    //# for i in range(dims)
    let x{{ i }} = operators[own + {{ i }}u];
    let b{{ i }} = operators[own + {{ dims + 1 + i }}u];
    //# for j in range(dims)
    let a{{ i }}{{ j }} = operators[own + {{ 2 * dims + 1 + ([i, j] | min) + ([i, j] | max) * (([i, j] | max) + 1) // 2 }}u];
    //# endfor
    //# endfor
    let step = spread(scalars[task.runs.x + 3u]);
    let turn = cis(mul(step, x0));
    next = task.place.x;

    for (var run = task.runs.x; run < task.runs.y; run += {{ run_numbers }}u) {
        //# for i in range(dims)
        let w{{ i }} = spread(scalars[run + {{ i }}u]);
        //# if grows
        let g{{ i }} = spread(scalars[run + {{ 4 + i }}u]);
        //# endif
        //# endfor
        var angle = Lanes();
        var factor = Complex(c, Lanes());
        //# if grows
        var exponent = -spread(scalars[run + 7u]);
        //# endif
        //# for i in range(dims)
        var aw{{ i }} = mul(a{{ i }}0, w0);
        //# for j in range(1, dims)
        aw{{ i }} = mad(a{{ i }}{{ j }}, w{{ j }}, aw{{ i }});
        //# endfor
        // b + 2 A g, along this axis.
        var drift{{ i }} = b{{ i }};
        //# if grows
        var ag{{ i }} = mul(a{{ i }}0, g0);
        //# for j in range(1, dims)
        ag{{ i }} = mad(a{{ i }}{{ j }}, g{{ j }}, ag{{ i }});
        //# endfor
        drift{{ i }} = add(b{{ i }}, twice(ag{{ i }}));
        factor.re = mad(g{{ i }}, add(b{{ i }}, ag{{ i }}), factor.re);
        exponent = mad(g{{ i }}, x{{ i }}, exponent);
        //# endif
        angle = mad(w{{ i }}, x{{ i }}, angle);
        factor = Complex(sub(factor.re, mul(w{{ i }}, aw{{ i }})), mad(w{{ i }}, drift{{ i }}, factor.im));
        //# endfor
        var z = cis(angle);
        //# if grows
        let size = exponential(exponent);
        z = Complex(mul(size, z.re), mul(size, z.im));
        //# endif
        var shift = Lanes();
        for (var left = u32(to_float(scalars[run + 8u])); left > 0u; left--) {
            let re = sub(factor.re, mul(shift, mad(shift, a00, twice(aw0))));
            let entry = times(Complex(re, mad(shift, drift0, factor.im)), z);
            emit(entry.re, task.place.y);
            emit(entry.im, task.place.y);
            z = times(z, turn);
            shift = add(shift, step);
        }
    }
    // The affine neurons. A layer without them has room for them, and amplitudes of zero.
    emit(c, task.place.y);
    //# for i in range(dims)
    emit(mad(c, x{{ i }}, b{{ i }}), task.place.y);
    //# endfor
    //# if summed
    results[global.x] = sum;
    //# endif
}
