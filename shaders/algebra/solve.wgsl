//# include "algebra/task.wgsl"

// Multiplies C, of at most SIDE rows, by the inverse of the lower half of A.
//
// An invocation owns a column. Loop trips: under SIDE^2.

const SIDE = {{ side }}u;

// Column after column, with the reciprocals of the diagonal.
var<workgroup> sh_lower: array<Scalar, SIDE * SIDE>;

@compute @workgroup_size(SIDE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own: u32) {
    let task = take_task(group);
    if own < task.rows {
        for (var k = 0u; k < own; k++) {
            sh_lower[k * SIDE + own] = load(task.a, own, k);
        }
        sh_lower[own * SIDE + own] = reciprocal(load(task.a, own, own));
    }
    workgroupBarrier();
    if own >= task.columns {
        return;
    }
    var solved: array<Scalar, SIDE>;
    for (var i = 0u; i < task.rows; i++) {
        var entry = load(task.c, i, own);
        for (var k = 0u; k < i; k++) {
            entry = mad(-sh_lower[k * SIDE + i], solved[k], entry);
        }
        solved[i] = mul(entry, sh_lower[i * SIDE + i]);
        store(task.c, i, own, solved[i]);
    }
}
