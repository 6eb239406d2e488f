// Numbers in f64, four at a time unless `is_scalar` is defined. `pair.wgsl` has the same names.

enable wgpu_f64;

alias Scalar = f64;
// `Floats` and `Words` are as many f32s and u32s as `Lanes` has numbers.
//# if is_scalar is defined
alias Lanes = f64;
alias Floats = f32;
alias Words = u32;
//# else
alias Lanes = vec4<f64>;
alias Floats = vec4f;
alias Words = vec4u;
//# endif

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

fn is_positive(a: Scalar) -> bool {
    return a > Scalar();
}

// It is 0 for 0.
fn reciprocal(a: Scalar) -> Scalar {
    return select(Scalar(), Scalar(1.0) / a, is_positive(abs(a)));
}

// It is 0 unless a is positive.
fn root(a: Scalar) -> Scalar {
    return sqrt(max(a, Scalar()));
}
