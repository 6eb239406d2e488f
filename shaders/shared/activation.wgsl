// The activation s. `activation` gives (s, s'), and `higher_derivatives` gives (s'', s''') from
// those.

//# if activation == "Sin"
// WGSL promises sin and cos to 2^-11 only, and SwiftShader's are that loose. These are minimax
// polynomials on [-pi/2, pi/2], good to 6e-8, after taking off whole half turns.
fn activation(z: f32) -> vec2f {
    let half_turns = round(z * 0.318309886);
    let r = (z - half_turns * 3.140625) - half_turns * 9.67653590e-4;
    let q = r * r;
    let sine = r + r * q * (-0.166666570 + q * (8.33301541e-3 + q * (-1.98064788e-4 + q * 2.59975133e-6)));
    let cosine = 1.0 + q * (-0.499999318 + q * (4.16639736e-2 + q * (-1.38557977e-3 + q * 2.31912652e-5)));
    // Adding 1.5 * 2^23 leaves the parity in the last bit, at less cost than a conversion.
    let flip = bitcast<u32>(half_turns + 12582912.0) << 31u;
    return bitcast<vec2f>(bitcast<vec2u>(vec2f(sine, cosine)) ^ vec2u(flip));
}

fn higher_derivatives(s: vec2f) -> vec2f {
    return -s;
}
//# else
// WGSL promises tanh to 1e-5 only, and it is NaN for large arguments on Metal and SwiftShader.
// The clamp can swallow a NaN, so the host checks the weights as well as the loss.
fn activation(z: f32) -> vec2f {
    let gap = 2.0 / (exp(2.0 * clamp(z, -15.0, 15.0)) + 1.0);
    return vec2f(1.0 - gap, gap * (2.0 - gap));
}

fn higher_derivatives(s: vec2f) -> vec2f {
    return s.y * vec2f(-2.0 * s.x, 4.0 * s.x * s.x - 2.0 * s.y);
}
//# endif
