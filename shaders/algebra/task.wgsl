//# set is_scalar = true
//# include "numbers/elementary.wgsl"

// What the kernels of dense algebra share. A workgroup does one task, on matrices in two buffers.

// Entry (i, j) has the address start + i down + j across. The sum wraps, so a stride may be negative.
struct View {
    start: u32,
    down: u32,
    across: u32,
}

// Each kernel's header says what it makes of these.
struct Task {
    a: View,
    b: View,
    c: View,
    rows: u32,
    columns: u32,
    depth: u32,
    alpha: f32,
    beta: f32,
    zero: u32,
    most: u32,
}

@group(0) @binding(0) var<storage, read> tasks: array<Task>;
@group(0) @binding(1) var<storage, read_write> scratch: array<Scalar>;
// It has the addresses from KEPT up.
@group(0) @binding(2) var<storage, read_write> kept: array<Scalar>;

const KEPT = {{ kept }}u;

fn take_task(group: vec3u) -> Task {
    let task = tasks[group.x];
    begin(task.zero);
    return task;
}

fn load(view: View, i: u32, j: u32) -> Scalar {
    let at = view.start + i * view.down + j * view.across;
    if at >= KEPT {
        return kept[at - KEPT];
    }
    return scratch[at];
}

fn store(view: View, i: u32, j: u32, entry: Scalar) {
    let at = view.start + i * view.down + j * view.across;
    if at >= KEPT {
        kept[at - KEPT] = entry;
    } else {
        scratch[at] = entry;
    }
}

// c[i, j] = alpha entry + beta c[i, j]. Each factor is 0 or, but for its sign, a power of two.
fn blend(task: Task, i: u32, j: u32, entry: Scalar) {
    var sum = scaled(entry, task.alpha);
    if task.beta != 0.0 {
        sum = add(sum, scaled(load(task.c, i, j), task.beta));
    }
    store(task.c, i, j, sum);
}
