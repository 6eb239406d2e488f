// What the kernels of the Gram matrix J'J share. They work on a strip of the Jacobian J: some
// rows, and the columns in which those are not zero, row after row.
//
// Sums in f32 would lose the small directions of J, and many GPUs have no f64. So each column is
// scaled by a power of two to a norm of 2^30 to 2^31, and rounded to integers. No sum of their
// products can then pass 2^63 (Cauchy-Schwarz), and all are exact, in any order.

struct Sizes {
    // The size of the strip.
    rows: u32,
    columns: u32,
    // The strip's first row within J, and the columns of J.
    first_row: u32,
    parameters: u32,
}

@group(0) @binding(0) var<uniform> sizes: Sizes;
// The bits of f32 numbers, until round.wgsl makes integers of them.
@group(0) @binding(1) var<storage, read_write> strip: array<i32>;
