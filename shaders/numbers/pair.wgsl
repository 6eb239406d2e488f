// Numbers as the sum of two f32s, which holds about 48 bits (Dekker, 1971). `double.wgsl` has the
// same names.
//
// WGSL lets a compiler reassociate, which would cancel each rounding error that is computed here.
// So every intermediate result passes through `opaque`.

// The nearest f32, and the rest.
alias Scalar = vec2f;
alias Lanes = vec2f;
alias Floats = f32;
alias Words = u32;

var<private> unknown_zero: u32;

// A kernel calls this first, with a zero that the compiler cannot know.
fn begin(zero: u32) {
    unknown_zero = zero;
}

fn opaque(a: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(a) ^ unknown_zero);
}

// a + b exactly (Knuth's two-sum).
fn exact_sum(a: f32, b: f32) -> vec2f {
    let sum = opaque(a + b);
    let part = opaque(sum - a);
    return vec2f(sum, opaque(opaque(a - opaque(sum - part)) + opaque(b - part)));
}

// The same for |a| >= |b|.
fn ordered_sum(a: f32, b: f32) -> vec2f {
    let sum = opaque(a + b);
    return vec2f(sum, opaque(b - opaque(sum - a)));
}

// Two parts of at most 12 bits, whose products are exact.
fn halves(a: f32) -> vec2f {
    let high = bitcast<f32>(bitcast<u32>(a) & 0xfffff000u);
    return vec2f(high, opaque(a - high));
}

// a b exactly. WGSL does not promise that `fma` is fused.
fn exact_product(a: f32, b: f32) -> vec2f {
    let x = halves(a);
    let y = halves(b);
    let product = opaque(a * b);
    let first = opaque(opaque(x.x * y.x - product) + x.x * y.y);
    return vec2f(product, opaque(opaque(first + x.y * y.x) + x.y * y.y));
}

fn spread(a: Scalar) -> Lanes {
    return a;
}

fn from_floats(a: Floats) -> Lanes {
    return Lanes(a, 0.0);
}

fn to_floats(a: Lanes) -> Floats {
    return a.x;
}

fn to_float(a: Scalar) -> f32 {
    return a.x;
}

// Its error is a share of the terms' size, not of the sum's.
fn add(a: Lanes, b: Lanes) -> Lanes {
    let sum = exact_sum(a.x, b.x);
    return ordered_sum(sum.x, opaque(sum.y + (a.y + b.y)));
}

fn mul(a: Lanes, b: Lanes) -> Lanes {
    let product = exact_product(a.x, b.x);
    return ordered_sum(product.x, opaque(product.y + (a.x * b.y + a.y * b.x)));
}

fn scaled(a: Lanes, factor: Floats) -> Lanes {
    return a * factor;
}

// Smaller numbers have lost their second part, and count as 0.
const TINY = 1e-35;

fn is_positive(a: Scalar) -> bool {
    return a.x > TINY;
}

// By two of Newton's steps from that of an f32, which WGSL promises only to a few bits less than all.
// It is 0 for 0.
fn reciprocal(a: Scalar) -> Scalar {
    var found = from_floats(select(0.0, 1.0 / a.x, abs(a.x) > TINY));
    for (var ix = 0u; ix < 2u; ix++) {
        found = add(found, from_floats(found.x * add(from_floats(1.0), -mul(a, found)).x));
    }
    return found;
}

// In the same way. It is 0 unless a is positive.
fn root(a: Scalar) -> Scalar {
    let inverse = select(0.0, inverseSqrt(max(a.x, TINY)), is_positive(a));
    var found = from_floats(a.x * inverse);
    for (var ix = 0u; ix < 2u; ix++) {
        found = add(found, from_floats(0.5 * inverse * add(a, -mul(found, found)).x));
    }
    return found;
}
