// One residual: a linear operator at a point, less a target.

struct Row {
    // x, y, z, and the row's target.
    point: vec4f,
    // For each output, the factors of its value and of its gradient.
    factors_0: vec4f,
    factors_1: vec4f,
    // The metric's xx, xy and yy, and the factor of output 0's second-order part.
    metric_xy: vec4f,
    // The metric's xz, yz and zz, and the same factor for output 1.
    metric_z: vec4f,
}
