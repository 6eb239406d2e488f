// What the kernels of J'J share. They work on a strip of J: some rows, and the columns in which
// those are not zero, row after row.
//
// Sums in f32 would lose the small directions of J, and many GPUs have no f64. So each column is
// scaled by a power of two to a norm of 2^30 to 2^31, and rounded to integers. No sum of their
// products can then pass 2^63 (Cauchy-Schwarz), and all are exact, in any order.

struct Sizes {
    // The strip's.
    rows: u32,
    columns: u32,
    // Each kernel says what these are to it.
    first: u32,
    count: u32,
    stride: u32,
    adds: u32,
    unused: vec2u,
}

@group(0) @binding(0) var<uniform> sizes: Sizes;
// The bits of f32 numbers, until round.wgsl makes integers of them.
@group(0) @binding(1) var<storage, read_write> strip: array<i32>;
