//# include "algebra/task.wgsl"

// C = alpha A + beta C. Loop trips: a 64th of the entries.

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let task = take_task(group);
    for (var n = local; n < task.rows * task.columns; n += 64u) {
        let at = vec2u(n % task.rows, n / task.rows);
        blend(task, at.x, at.y, load(task.a, at.x, at.y));
    }
}
