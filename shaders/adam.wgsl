// One step of Adam (Kingma and Ba, 2015), which also keeps the weights of the least loss so far.
//
//   m = b1 m + (1 - b1) g,   v = b2 v + (1 - b2) g^2,   w -= rate m / (sqrt(v) + epsilon)
//
// The host folds the bias corrections into rate and epsilon. An invocation owns one quad of
// the weights, and each row of workgroups a copy of the network. No loops.

struct Step {
    rate: f32,
    epsilon: f32,
    // Counts from 1.
    number: u32,
    unused: u32,
}

// Losses are compared as bits: that orders them rightly, puts infinities and NaNs last, and
// holds under fast-math, where a comparison with NaN may give anything.
struct Record {
    loss_bits: u32,
    least_bits: u32,
}

const BETA_1 = {{ beta_1 }};
const BETA_2 = {{ beta_2 }};

@group(0) @binding(0) var<uniform> current: Step;
@group(0) @binding(1) var<storage, read_write> weights: array<vec4f>;
// For each copy, as many quads as its weights, then a plane that starts with its loss.
@group(0) @binding(2) var<storage, read> gradient: array<vec4f>;
// The best weights, then m, then v; each has as many quads as all the weights.
@group(0) @binding(3) var<storage, read_write> state: array<vec4f>;
// [step number, as a ring][copy].
@group(0) @binding(4) var<storage, read_write> records: array<Record>;

@compute @workgroup_size({{ threads }})
fn main(@builtin(global_invocation_id) global: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let copies = groups.y;
    let all = arrayLength(&weights);
    let quads = all / copies;
    if global.x >= quads {
        return;
    }
    let at = global.y * quads + global.x;
    let own = global.y * (arrayLength(&gradient) / copies);
    let ring = arrayLength(&records) / copies;
    let loss_bits = bitcast<u32>(gradient[own + quads].x);
    let least_bits = records[(current.number - 1u) % ring * copies + global.y].least_bits;
    let w = weights[at];
    if loss_bits < least_bits {
        state[at] = w;
    }
    let g = gradient[own + global.x];
    let m = BETA_1 * state[all + at] + (1.0 - BETA_1) * g;
    let v = BETA_2 * state[2u * all + at] + (1.0 - BETA_2) * g * g;
    state[all + at] = m;
    state[2u * all + at] = v;
    // Padding has v = 0, and WGSL's sqrt may be 1 / inverseSqrt, which is undefined there.
    weights[at] = w - current.rate * m / (sqrt(max(v, vec4f(1e-36))) + current.epsilon);
    if global.x == 0u {
        records[current.number % ring * copies + global.y] = Record(loss_bits, min(loss_bits, least_bits));
    }
}
