// Jets, and how they pass through one neuron, forwards and backwards.
//
// A jet is a function's value, its gradient, and A : Hessian for the row's metric A. For
// h = s(z):   grad h = s' grad z,   A : Hessian h = s' A : Hessian z + s'' grad z . A grad z.
// `Jet` is a built-in type, so a layer's sums are plain `+` and `*`. Rows that need only the
// value carry only the value. A name ending in `bar` is the derivative of the result (the
// residual, or the loss) with respect to the jet, or the weight, of that name.

//# include "shared/activation.wgsl"

alias Vector = vec{{ dims }}f;

struct Parts {
    value: f32,
    first: Vector,
    second: f32,
}

//# if order == "Value"
alias Jet = f32;
fn pack(p: Parts) -> Jet { return p.value; }
fn unpack(j: Jet) -> Parts { return Parts(j, Vector(), 0.0); }
fn jet_dot(a: Jet, b: Jet) -> f32 { return a * b; }
//# elif dims == 2
alias Jet = vec4f;
fn pack(p: Parts) -> Jet { return Jet(p.value, p.first, p.second); }
fn unpack(j: Jet) -> Parts { return Parts(j.x, j.yz, j.w); }
fn jet_dot(a: Jet, b: Jet) -> f32 { return dot(a, b); }
//# else
alias Jet = mat3x2f;
fn pack(p: Parts) -> Jet { return Jet(vec2f(p.value, p.second), p.first.xy, vec2f(p.first.z, 0.0)); }
fn unpack(j: Jet) -> Parts { return Parts(j[0].x, Vector(j[1], j[2].x), j[0].y); }
fn jet_dot(a: Jet, b: Jet) -> f32 { return dot(a[0], b[0]) + dot(a[1], b[1]) + a[2].x * b[2].x; }
//# endif

fn constant(value: f32) -> Jet {
    return pack(Parts(value, Vector(), 0.0));
}

//# set axes = "xy" if dims == 2 else "xyz"
fn metric_times(row: Row, v: Vector) -> Vector {
    let a = row.metric_xy;
//# if dims == 2
    return mat2x2f(a.xy, a.yz) * v;
//# else
    let b = row.metric_z;
    return mat3x3f(vec3f(a.xy, b.x), vec3f(a.yz, b.y), b.xyz) * v;
//# endif
}

// A neuron of the first layer. Its quad is the weights of x, y and z, then the bias.
fn first_sum(row: Row, quad: vec4f) -> Jet {
    return pack(Parts(dot(quad.{{ axes }}, row.point.{{ axes }}) + quad.w, quad.{{ axes }}, 0.0));
}

// The derivatives by that quad.
fn first_jacobian(row: Row, z_bar: Jet) -> vec4f {
    let bar = unpack(z_bar);
    return vec4f(bar.value * row.point.{{ axes }} + bar.first, {{ "0.0, " if dims == 2 else "" }}bar.value);
}

// What the backward pass needs of a neuron: its sum z, and (s, s') there.
struct Neuron {
    z: Jet,
    s: vec2f,
}

fn neuron_at(z: Jet) -> Neuron {
    return Neuron(z, activation(unpack(z).value));
}

// h = s(z), by the formulas at the top.
fn forward(row: Row, neuron: Neuron) -> Jet {
    let z = unpack(neuron.z);
    let bend = dot(z.first, metric_times(row, z.first));
    return pack(Parts(neuron.s.x, neuron.s.y * z.first, neuron.s.y * z.second + higher_derivatives(neuron.s).x * bend));
}

// The transpose of the derivative of `forward`: z_bar from h_bar.
fn backward(row: Row, neuron: Neuron, h_bar: Jet) -> Jet {
//# if order == "Value"
    return neuron.s.y * h_bar;
//# else
    let z = unpack(neuron.z);
    let bar = unpack(h_bar);
    let c = higher_derivatives(neuron.s);
    let bent = bar.second * metric_times(row, z.first);
    let value = c.x * (dot(bar.first, z.first) + bar.second * z.second) + c.y * dot(bent, z.first);
    return neuron.s.y * h_bar + pack(Parts(value, 2.0 * c.x * bent, 0.0));
//# endif
}

//# set gradient = "yz" if dims == 2 else "yzw"
fn factors_0(row: Row) -> Jet {
    return pack(Parts(row.factors_0.x, row.factors_0.{{ gradient }}, row.metric_xy.w));
}

//# if outputs == 2
fn factors_1(row: Row) -> Jet {
    return pack(Parts(row.factors_1.x, row.factors_1.{{ gradient }}, row.metric_z.w));
}

//# endif
// The residual's derivatives by a neuron's quad of the output plane. That quad is its weight to
// each output, then each output's bias, which only neuron 0 has. The residual is linear in it:
// residual + target = the sum over the neurons of dot(quad, these derivatives).
fn output_jacobian(row: Row, h: Jet, has_bias: bool) -> vec4f {
    let bias = select(0.0, 1.0, has_bias);
//# if outputs == 2
    return vec4f(jet_dot(factors_0(row), h), jet_dot(factors_1(row), h), bias * vec2f(row.factors_0.x, row.factors_1.x));
//# else
    return vec4f(jet_dot(factors_0(row), h), 0.0, bias * row.factors_0.x, 0.0);
//# endif
}

// h_bar of a neuron in the last hidden layer, for the residual.
fn last_h_bar(row: Row, quad: vec4f) -> Jet {
    return quad.x * factors_0(row){{ " + quad.y * factors_1(row)" if outputs == 2 else "" }};
}
