//# include "algebra/task.wgsl"

// Multiplies each entry of C by that of A.
//
// An invocation owns a row. Loop trips: the columns.

@compute @workgroup_size({{ side }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) i: u32) {
    let task = take_task(group);
    for (var j = 0u; j < task.columns && i < task.rows; j++) {
        store(task.c, i, j, mul(load(task.a, i, j), load(task.c, i, j)));
    }
}
