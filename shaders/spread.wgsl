// Spreads forces from markers to points with Peskin's cosine delta:
//
//   source(p) = sum over markers m of m.force * product over axes of d(p - m.point),
//   d(r) = (1 + cos(pi r / 2)) / 2 = cos(pi r / 4)^2 for |r| < 2, and otherwise 0.
//
// Lengths are in units of h. The host multiplies by 1 / (2 h) for each axis of the domain.
// An invocation owns one point. Loop trips: the number of markers.

//# set activation = "Sin"
//# include "shared/activation.wgsl"

struct Marker {
    point: vec4f,
    // Its real and imaginary parts, and two zeros.
    force: vec4f,
}

@group(0) @binding(0) var<storage, read> markers: array<Marker>;
@group(0) @binding(1) var<storage, read> points: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> source: array<vec2f>;

fn cosine(r: f32) -> f32 {
    return activation(0.785398163 * r).y;
}

@compute @workgroup_size({{ threads }})
fn main(@builtin(global_invocation_id) global: vec3u) {
    if global.x >= arrayLength(&points) {
        return;
    }
    let point = points[global.x].xyz;
    var sum = vec2f();
    for (var ix = 0u; ix < arrayLength(&markers); ix++) {
        let r = point - markers[ix].point.xyz;
        if all(abs(r) < vec3f(2.0)) {
            let product = cosine(r.x) * cosine(r.y) * cosine(r.z);
            sum += product * product * markers[ix].force.xy;
        }
    }
    source[global.x] = sum;
}
