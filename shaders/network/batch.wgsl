// The bindings of the kernels that run a network over one batch of residual rows.
//
// Weights are stored as planes of WIDTH quads, one quad a neuron (see network/layout.rs).
// A Jacobian row has the same layout. So has a workgroup's share of the gradient, with one more
// plane, whose first number is its share of the loss.
//
// For the gradient, each row of workgroups has a copy of the network with rows of its own. The
// copies lie one after another in every buffer.

const WIDTH = {{ width }}u;
const DEPTH = {{ depth }}u;
// Planes of a hidden layer's matrix. Its biases follow in one more.
const QUADS = WIDTH / 4u;
const OUTPUT_PLANE = {{ planes - 1 }}u;
const PLANES = {{ planes }}u;

struct Batch {
    rows: u32,
    rows_per_group: u32,
    // The number of the batch's first row among all rows.
    first_row: u32,
    // The shares of the gradient that each copy has.
    shares: u32,
}

//# include "network/row.wgsl"

@group(0) @binding(0) var<uniform> batch: Batch;
@group(0) @binding(1) var<storage, read> weights: array<vec4f>;
@group(0) @binding(2) var<storage, read> rows: array<Row>;
//# if product == "residuals"
@group(0) @binding(3) var<storage, read_write> residuals: array<f32>;
//# elif product == "gradient"
// [copy][workgroup][PLANES + 1][WIDTH]. Batches add to it; reduce.wgsl empties it.
@group(0) @binding(3) var<storage, read_write> shares: array<vec4f>;
//# else
// [row][PLANES][WIDTH].
@group(0) @binding(3) var<storage, read_write> jacobian: array<vec4f>;
//# endif
