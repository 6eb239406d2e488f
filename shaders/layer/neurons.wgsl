// Applies a linear operator at each point to each neuron of a frozen sine layer. It stores those
// rows, or with `summed` only their products with the amplitudes.
//
// A pair of neurons is z = exp(k . x - |g|_1) with k = g + i w, and the operator c + b . grad +
// A : Hessian multiplies it by c + b . k + k . A k. Along a run, w grows by a step along x, so z
// turns by a fixed angle and that factor is a polynomial in the step.
//
// An invocation owns four rows. Loop trips: the runs and the pairs of its layer.

enable wgpu_f64;

//# include "layer/elementary.wgsl"

struct Task {
    // Indices into `numbers`: its first run, and the end of its last.
    runs: vec2u,
    // Where its first column goes in `results` and how far apart its columns are; or with `summed`,
    // where its amplitudes start.
    place: vec2u,
}

@group(0) @binding(0) var<storage, read> tasks: array<Task>;
// For each task: the coordinates, c, b and the upper half of A. Then for each run: w with the step,
// and g with the count of pairs.
@group(0) @binding(1) var<storage, read> numbers: array<Lanes>;
@group(0) @binding(2) var<storage, read_write> results: array<Lanes>;
//# if summed
@group(0) @binding(3) var<storage, read> amplitudes: array<f64>;
//# endif

var<private> next: u32;
var<private> sum: Lanes;

fn emit(entry: Lanes, stride: u32) {
    //# if summed
    sum += entry * amplitudes[next];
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
    let task = tasks[global.x];
    let own = global.x * {{ width }}u;
    let c = numbers[own + {{ dims }}u];
    //# for i in range(dims)
    let x{{ i }} = numbers[own + {{ i }}u];
    let b{{ i }} = numbers[own + {{ dims + 1 + i }}u];
    //# for j in range(dims)
    let a{{ i }}{{ j }} = numbers[own + {{ 2 * dims + 1 + ([i, j] | min) + ([i, j] | max) * (([i, j] | max) + 1) // 2 }}u];
    //# endfor
    //# endfor
    let step = numbers[task.runs.x].w;
    let turn = cis(step * x0);
    next = task.place.x;

    for (var run = task.runs.x; run < task.runs.y; run += 2u) {
        let w = numbers[run];
        let g = numbers[run + 1u];
        var angle = Lanes();
        var factor = Complex(c, Lanes());
        //# for i in range(dims)
        let aw{{ i }} = {% for j in range(dims) %}{{ " + " if j }}a{{ i }}{{ j }} * w[{{ j }}]{% endfor %};
        let ag{{ i }} = {% for j in range(dims) %}{{ " + " if j }}a{{ i }}{{ j }} * g[{{ j }}]{% endfor %};
        angle += w[{{ i }}] * x{{ i }};
        factor.re += g[{{ i }}] * (b{{ i }} + ag{{ i }}) - w[{{ i }}] * aw{{ i }};
        factor.im += w[{{ i }}] * (b{{ i }} + 2.0 * ag{{ i }});
        //# endfor
        var z = cis(angle);
        //# if grows
        let size = exponential({% for i in range(dims) %}{{ " + " if i }}(g[{{ i }}] * x{{ i }} - abs(g[{{ i }}])){% endfor %});
        z = Complex(size * z.re, size * z.im);
        //# endif
        let linear = Complex(-2.0 * aw0, b0 + 2.0 * ag0);
        var shift = f64();
        for (var left = u32(f32(g.w)); left > 0u; left--) {
            let re = factor.re + shift * (linear.re - shift * a00);
            let entry = times(Complex(re, factor.im + shift * linear.im), z);
            emit(entry.re, task.place.y);
            emit(entry.im, task.place.y);
            z = times(z, turn);
            shift += step;
        }
    }
    // The affine neurons. A layer without them has room for them, and amplitudes of zero.
    emit(c, task.place.y);
    //# for i in range(dims)
    emit(c * x{{ i }} + b{{ i }}, task.place.y);
    //# endfor
    //# if summed
    results[global.x] = sum;
    //# endif
}
