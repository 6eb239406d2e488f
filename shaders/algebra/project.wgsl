//# include "algebra/task.wgsl"

// Unless b[0] is 0, takes the unit vector A out of each column of C. The two rows below C's `rows` get
// the square of what is left, and the share that was taken.
//
// An invocation owns a column. Loop trips: 2 rows + 2.

@compute @workgroup_size({{ side }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own: u32) {
    let task = take_task(group);
    if own >= task.columns || !is_positive(load(task.b, 0u, 0u)) {
        return;
    }
    var share = Scalar();
    for (var i = 0u; i < task.rows; i++) {
        share = mad(load(task.a, i, 0u), load(task.c, i, own), share);
    }
    var square = Scalar();
    for (var i = 0u; i < task.rows; i++) {
        let entry = mad(-share, load(task.a, i, 0u), load(task.c, i, own));
        store(task.c, i, own, entry);
        square = mad(entry, entry, square);
    }
    store(task.c, task.rows, own, square);
    store(task.c, task.rows + 1u, own, share);
}
