// The network over a batch of rows, for any device: residuals, the loss's gradient, or the
// Jacobian's rows. It needs no optional feature, and is shaped for a GPU.
//
// A workgroup takes TILE rows at a time, and an invocation owns one neuron of one of them. The
// layer below and the layer's z_bar lie in workgroup memory; an invocation keeps its own
// neuron of each layer for the way back. Neighbours read neighbouring quads of the weights.
//
// Loop trips an invocation makes for one tile: under DEPTH * (3 * WIDTH + 4 * TILE + 32).

//# include "shared/batch.wgsl"
//# include "shared/jet.wgsl"

const TILE = {{ tile }}u;
const THREADS = TILE * WIDTH;

// Each is [row of the tile][neuron].
var<workgroup> sh_h: array<Jet, THREADS>;
var<workgroup> sh_z_bar: array<Jet, THREADS>;
var<workgroup> sh_sums: array<vec4f, THREADS>;

struct Seat {
    // The number of the workgroup's share, and of its copy's first plane and first row.
    group: u32,
    first_plane: u32,
    first_row: u32,
    // The row within the tile, and within the batch. The last tile may reach past the batch.
    tile_row: u32,
    row: u32,
    neuron: u32,
    thread: u32,
}

fn first_plane(layer: u32) -> u32 {
    return 1u + (layer - 1u) * (QUADS + 1u);
}

fn hidden_sum(seat: Seat, layer: u32) -> Jet {
    let base = (seat.first_plane + first_plane(layer)) * WIDTH + seat.neuron;
    var z = constant(weights[base + QUADS * WIDTH].x);
    for (var quad = 0u; quad < QUADS; quad++) {
        let w = weights[base + quad * WIDTH];
        let at = seat.tile_row * WIDTH + 4u * quad;
        z += w.x * sh_h[at] + w.y * sh_h[at + 1u] + w.z * sh_h[at + 2u] + w.w * sh_h[at + 3u];
    }
    return z;
}

// The sum over the neurons of one row, as a tree. Every invocation of the row gets it.
fn sum_over_neurons(seat: Seat, term: f32) -> f32 {
    workgroupBarrier();
    sh_sums[seat.thread].x = term;
    for (var reach = 1u << firstLeadingBit(WIDTH - 1u); reach > 0u; reach >>= 1u) {
        workgroupBarrier();
        if seat.neuron < reach && seat.neuron + reach < WIDTH {
            sh_sums[seat.thread].x += sh_sums[seat.thread + reach].x;
        }
    }
    workgroupBarrier();
    return sh_sums[seat.tile_row * WIDTH].x;
}

//# if product != "residuals"
// One quad of a hidden layer's slopes for one row: z_bar times four inputs, or the bias's.
fn hidden_slopes(tile_row: u32, neuron: u32, quad: u32) -> vec4f {
    let z_bar = sh_z_bar[tile_row * WIDTH + neuron];
    if quad == QUADS {
        return vec4f(unpack(z_bar).value, 0.0, 0.0, 0.0);
    }
    let at = tile_row * WIDTH + 4u * quad;
    return vec4f(jet_dot(z_bar, sh_h[at]), jet_dot(z_bar, sh_h[at + 1u]), jet_dot(z_bar, sh_h[at + 2u]), jet_dot(z_bar, sh_h[at + 3u]));
}

fn h_bar_below(seat: Seat, layer: u32) -> Jet {
    let base = (seat.first_plane + first_plane(layer) + seat.neuron / 4u) * WIDTH;
    var h_bar = Jet();
    for (var above = 0u; above < WIDTH; above++) {
        h_bar += weights[base + above][seat.neuron % 4u] * sh_z_bar[seat.tile_row * WIDTH + above];
    }
    return h_bar;
}
//# endif

//# if product == "gradient"
// One invocation owns each quad of the workgroup's share, and adds the rows in their order.
fn emit(seat: Seat, plane: u32, slopes: vec4f) {
    workgroupBarrier();
    sh_sums[seat.thread] = slopes;
    workgroupBarrier();
    if seat.tile_row == 0u {
        var sum = vec4f();
        for (var tile_row = 0u; tile_row < TILE; tile_row++) {
            sum += sh_sums[tile_row * WIDTH + seat.neuron];
        }
        shares[(seat.group * (PLANES + 1u) + plane) * WIDTH + seat.neuron] += sum;
    }
}

fn emit_hidden(seat: Seat, layer: u32) {
    for (var quad = seat.tile_row; quad <= QUADS; quad += TILE) {
        var sum = vec4f();
        for (var tile_row = 0u; tile_row < TILE; tile_row++) {
            sum += hidden_slopes(tile_row, seat.neuron, quad);
        }
        shares[(seat.group * (PLANES + 1u) + first_plane(layer) + quad) * WIDTH + seat.neuron] += sum;
    }
}
//# elif product == "jacobian"
fn emit(seat: Seat, plane: u32, slopes: vec4f) {
    if seat.row < batch.rows {
        jacobian[(seat.row * PLANES + plane) * WIDTH + seat.neuron] = slopes;
    }
}

fn emit_hidden(seat: Seat, layer: u32) {
    for (var quad = 0u; quad <= QUADS; quad++) {
        emit(seat, first_plane(layer) + quad, hidden_slopes(seat.tile_row, seat.neuron, quad));
    }
}
//# endif

fn run_tile(seat: Seat) {
    let row = rows[seat.first_row + min(seat.row, batch.rows - 1u)];
    var neurons: array<Neuron, DEPTH>;
    neurons[0] = neuron_at(first_sum(row, weights[seat.first_plane * WIDTH + seat.neuron]));
    var h = fire(row, neurons[0]);
    for (var layer = 1u; layer < DEPTH; layer++) {
        workgroupBarrier();
        sh_h[seat.thread] = h;
        workgroupBarrier();
        let neuron = neuron_at(hidden_sum(seat, layer));
        neurons[layer] = neuron;
        h = fire(row, neuron);
    }
    let output = weights[(seat.first_plane + OUTPUT_PLANE) * WIDTH + seat.neuron];
    let slopes = output_slopes(row, h, seat.neuron == 0u);

//# if product == "jacobian"
    let seed = 1.0;
//# else
    let residual = sum_over_neurons(seat, dot(output, slopes)) - row.point.w;
//# endif
//# if product == "residuals"
    if seat.neuron == 0u && seat.row < batch.rows {
        residuals[batch.first_row + seat.row] = residual;
    }
//# else
//# if product == "gradient"
    let seed = select(0.0, 2.0 * residual, seat.row < batch.rows);
    emit(seat, PLANES, vec4f(0.5 * seed * residual));
//# endif
    emit(seat, OUTPUT_PLANE, seed * slopes);
    var h_bar = seed * last_bar(row, output);
    for (var layer = DEPTH - 1u; layer > 0u; layer--) {
        workgroupBarrier();
        sh_z_bar[seat.thread] = pull_back(row, neurons[layer], h_bar);
        sh_h[seat.thread] = fire(row, neurons[layer - 1u]);
        workgroupBarrier();
        emit_hidden(seat, layer);
        h_bar = h_bar_below(seat, layer);
    }
    emit(seat, 0u, first_slopes(row, pull_back(row, neurons[0], h_bar)));
//# endif
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let start = group.x * batch.rows_per_group;
    let end = min(start + batch.rows_per_group, batch.rows);
    for (var first = start; first < end; first += TILE) {
        let tile_row = thread / WIDTH;
        let share = group.y * batch.shares + group.x;
        run_tile(Seat(share, group.y * PLANES, group.y * batch.rows, tile_row, first + tile_row, thread % WIDTH, thread));
    }
}
