//# include "algebra/task.wgsl"

// The pairs of neurons exp(e + i t) of a frozen layer. C has t in each even column and e in the next,
// and gets the real and the imaginary part.
//
// An invocation owns a row. Loop trips: at most 22 a column.

@compute @workgroup_size({{ side }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) i: u32) {
    let task = take_task(group);
    for (var j = 0u; j < task.columns && i < task.rows; j += 2u) {
        let turn = cis(load(task.c, i, j));
        let size = exponential(load(task.c, i, j + 1u));
        store(task.c, i, j, mul(size, turn.re));
        store(task.c, i, j + 1u, mul(size, turn.im));
    }
}
