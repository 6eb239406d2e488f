// Numbers in f64, four at a time. `pair.wgsl` has the same names.

enable wgpu_f64;

alias Scalar = f64;
alias Lanes = vec4<f64>;
// The same count of f32s and of u32s.
alias Floats = vec4f;
alias Words = vec4u;

// A kernel calls this first, with a zero that the compiler cannot know.
fn begin(zero: u32) {}

fn spread(a: Scalar) -> Lanes {
    return Lanes(a);
}

fn from_floats(a: Floats) -> Lanes {
    return Lanes(a);
}

// The nearest f32s.
fn to_floats(a: Lanes) -> Floats {
    return Floats(a);
}

fn to_float(a: Scalar) -> f32 {
    return f32(a);
}

fn add(a: Lanes, b: Lanes) -> Lanes {
    return a + b;
}

fn mul(a: Lanes, b: Lanes) -> Lanes {
    return a * b;
}

// The product with powers of two.
fn scaled(a: Lanes, factor: Floats) -> Lanes {
    return a * Lanes(factor);
}
