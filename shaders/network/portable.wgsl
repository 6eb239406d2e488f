// The network over a batch of rows, for any device: residuals, the loss's gradient, or the
// Jacobian's rows. It needs no optional feature, and is shaped for a GPU.
//
// A workgroup takes TILE rows at a time. It has TEAMS teams, which each take OWN of those, and an
// invocation owns one neuron of its team's rows. The layer below and the layer's z_bar lie in
// workgroup memory; an invocation keeps its own neuron of each layer for the backward pass.
// Neighbours read neighbouring quads of the weights.
//
// Loop trips an invocation makes for one tile: under DEPTH * (3 * WIDTH + 4 * TEAMS + 32).

//# include "network/batch.wgsl"
//# include "network/jet.wgsl"

const TILE = {{ tile }}u;
const OWN = {{ own }}u;
const TEAMS = TILE / OWN;
const THREADS = TEAMS * WIDTH;
//# set owned = range(own)

// Each is [row of the tile][neuron].
var<workgroup> sh_h: array<Jet, TILE * WIDTH>;
var<workgroup> sh_z_bar: array<Jet, TILE * WIDTH>;
// [team][neuron].
var<workgroup> sh_sums: array<vec4f, THREADS>;

alias Jets = array<Jet, OWN>;

// What an invocation works on in the current tile.
struct Thread {
    // The number of the workgroup's share, and of its copy's first plane and first row.
    share: u32,
    first_plane: u32,
    first_row: u32,
    team: u32,
    // The team's first row within the batch. The last tile may reach past the batch.
    row: u32,
    neuron: u32,
    // The thread index within the workgroup.
    index: u32,
}

fn first_plane(layer: u32) -> u32 {
    return 1u + (layer - 1u) * (QUADS + 1u);
}

// Where a neuron of one of the team's rows lies in workgroup memory.
fn place(thread: Thread, own: u32, neuron: u32) -> u32 {
    return (thread.team * OWN + own) * WIDTH + neuron;
}

fn times_inputs(w: vec4f, at: u32) -> Jet {
    return w.x * sh_h[at] + w.y * sh_h[at + 1u] + w.z * sh_h[at + 2u] + w.w * sh_h[at + 3u];
}

// z = W h + b, for the invocation's neuron.
fn hidden_sums(thread: Thread, layer: u32) -> Jets {
    let base = (thread.first_plane + first_plane(layer)) * WIDTH + thread.neuron;
    var z = Jets();
    var w = weights[base];
    for (var quad = 0u; quad < QUADS; quad++) {
        // It loads while the sums are taken. After the last quad, it is the bias.
        let next = weights[base + (quad + 1u) * WIDTH];
//# for r in owned
        z[{{ r }}] += times_inputs(w, place(thread, {{ r }}u, 4u * quad));
//# endfor
        w = next;
    }
    return Jets({% for r in owned %}z[{{ r }}] + constant(w.x), {% endfor %});
}

// The sums over the neurons of the team's rows, as a tree. Every invocation of the team gets them.
fn sum_over_neurons(thread: Thread, terms: vec4f) -> vec4f {
    workgroupBarrier();
    sh_sums[thread.index] = terms;
    for (var reach = 1u << firstLeadingBit(WIDTH - 1u); reach > 0u; reach >>= 1u) {
        workgroupBarrier();
        if thread.neuron < reach && thread.neuron + reach < WIDTH {
            sh_sums[thread.index] += sh_sums[thread.index + reach];
        }
    }
    workgroupBarrier();
    return sh_sums[thread.team * WIDTH];
}

//# if product != "residuals"
// One row's derivatives by one quad of a hidden layer's weights: z_bar . h for each of four inputs
// h, or by the bias, the value of z_bar.
fn hidden_jacobian(tile_row: u32, neuron: u32, quad: u32) -> vec4f {
    let z_bar = sh_z_bar[tile_row * WIDTH + neuron];
    if quad == QUADS {
        return vec4f(unpack(z_bar).value, 0.0, 0.0, 0.0);
    }
    let at = tile_row * WIDTH + 4u * quad;
    return vec4f(jet_dot(z_bar, sh_h[at]), jet_dot(z_bar, sh_h[at + 1u]), jet_dot(z_bar, sh_h[at + 2u]), jet_dot(z_bar, sh_h[at + 3u]));
}

// h_bar = W' z_bar, for the invocation's neuron in the layer below.
fn h_bars_below(thread: Thread, layer: u32) -> Jets {
    let base = (thread.first_plane + first_plane(layer) + thread.neuron / 4u) * WIDTH;
    var h_bar = Jets();
    for (var above = 0u; above < WIDTH; above += 4u) {
//# for k in range(4)
        let w_{{ k }} = weights[base + above + {{ k }}u][thread.neuron % 4u];
//# endfor
//# for k in range(4)
//# for r in owned
        h_bar[{{ r }}] += w_{{ k }} * sh_z_bar[place(thread, {{ r }}u, above + {{ k }}u)];
//# endfor
//# endfor
    }
    return h_bar;
}
//# endif

//# if product == "gradient"
// One invocation owns each quad of the workgroup's share, and adds the rows in their order.
fn emit(thread: Thread, plane: u32, w_bar: vec4f) {
    workgroupBarrier();
    sh_sums[thread.index] = w_bar;
    workgroupBarrier();
    if thread.team == 0u {
        var sum = vec4f();
        for (var team = 0u; team < TEAMS; team++) {
            sum += sh_sums[team * WIDTH + thread.neuron];
        }
        shares[(thread.share * (PLANES + 1u) + plane) * WIDTH + thread.neuron] += sum;
    }
}

fn emit_hidden(thread: Thread, layer: u32) {
    for (var quad = thread.team; quad <= QUADS; quad += TEAMS) {
        let at = (thread.share * (PLANES + 1u) + first_plane(layer) + quad) * WIDTH + thread.neuron;
        let earlier = shares[at];
        var sum = vec4f();
        for (var team = 0u; team < TEAMS; team++) {
//# for r in owned
            sum += hidden_jacobian(team * OWN + {{ r }}u, thread.neuron, quad);
//# endfor
        }
        shares[at] = earlier + sum;
    }
}
//# elif product == "jacobian"
// OWN is 1.
fn emit(thread: Thread, plane: u32, w_bar: vec4f) {
    if thread.row < batch.rows {
        jacobian[(thread.row * PLANES + plane) * WIDTH + thread.neuron] = w_bar;
    }
}

fn emit_hidden(thread: Thread, layer: u32) {
    for (var quad = 0u; quad <= QUADS; quad++) {
        emit(thread, first_plane(layer) + quad, hidden_jacobian(thread.team, thread.neuron, quad));
    }
}
//# endif

// Each row has an array of its own, because Mesa 22's GL miscompiles an array of arrays here.
fn run_tile(thread: Thread) {
    let input = weights[thread.first_plane * WIDTH + thread.neuron];
//# for r in owned
    let row_{{ r }} = rows[thread.first_row + min(thread.row + {{ r }}u, batch.rows - 1u)];
    var neurons_{{ r }}: array<Neuron, DEPTH>;
    neurons_{{ r }}[0] = neuron_at(first_sum(row_{{ r }}, input));
//# endfor
    for (var layer = 1u; layer < DEPTH; layer++) {
        workgroupBarrier();
//# for r in owned
        sh_h[place(thread, {{ r }}u, thread.neuron)] = forward(row_{{ r }}, neurons_{{ r }}[layer - 1u]);
//# endfor
        workgroupBarrier();
        let z = hidden_sums(thread, layer);
//# for r in owned
        neurons_{{ r }}[layer] = neuron_at(z[{{ r }}]);
//# endfor
    }
    let output = weights[(thread.first_plane + OUTPUT_PLANE) * WIDTH + thread.neuron];
    // The team's rows are the first OWN parts of these.
    var terms = vec4f();
    var targets = vec4f();
//# for r in owned
    let jacobian_{{ r }} = output_jacobian(row_{{ r }}, forward(row_{{ r }}, neurons_{{ r }}[DEPTH - 1u]), thread.neuron == 0u);
    terms[{{ r }}] = dot(output, jacobian_{{ r }});
    targets[{{ r }}] = row_{{ r }}.point.w;
//# endfor

//# if product == "jacobian"
    let seeds = vec4f(1.0);
//# else
    let residual = sum_over_neurons(thread, terms) - targets;
//# endif
//# if product == "residuals"
    // OWN is 1.
    if thread.neuron == 0u && thread.row < batch.rows {
        residuals[batch.first_row + thread.row] = residual.x;
    }
//# else
//# if product == "gradient"
    let seeds = select(vec4f(), 2.0 * residual, thread.row + vec4u(0u, 1u, 2u, 3u) < vec4u(batch.rows));
    emit(thread, PLANES, vec4f(0.5 * dot(seeds, residual)));
//# endif
    emit(thread, OUTPUT_PLANE, {% for r in owned %}{{ " + " if r else "" }}seeds[{{ r }}] * jacobian_{{ r }}{% endfor %});
    var h_bar = Jets({% for r in owned %}seeds[{{ r }}] * last_h_bar(row_{{ r }}, output), {% endfor %});
    for (var layer = DEPTH - 1u; layer > 0u; layer--) {
        workgroupBarrier();
//# for r in owned
        sh_z_bar[place(thread, {{ r }}u, thread.neuron)] = backward(row_{{ r }}, neurons_{{ r }}[layer], h_bar[{{ r }}]);
        sh_h[place(thread, {{ r }}u, thread.neuron)] = forward(row_{{ r }}, neurons_{{ r }}[layer - 1u]);
//# endfor
        workgroupBarrier();
        emit_hidden(thread, layer);
        h_bar = h_bars_below(thread, layer);
    }
    var w_bar = vec4f();
//# for r in owned
    w_bar += first_jacobian(row_{{ r }}, backward(row_{{ r }}, neurons_{{ r }}[0], h_bar[{{ r }}]));
//# endfor
    emit(thread, 0u, w_bar);
//# endif
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32) {
    let start = group.x * batch.rows_per_group;
    let end = min(start + batch.rows_per_group, batch.rows);
    for (var first = start; first < end; first += TILE) {
        let team = index / WIDTH;
        let share = group.y * batch.shares + group.x;
        run_tile(Thread(share, group.y * PLANES, group.y * batch.rows, team, first + team * OWN, index % WIDTH, index));
    }
}
