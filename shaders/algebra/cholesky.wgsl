//# include "algebra/task.wgsl"

// Replaces the lower half of C, of at most SIDE rows, by its Cholesky factor. A pivot that is not
// positive sets b[0, 0] to 1.
//
// An invocation owns a row. Loop trips: under SIDE^2.

const SIDE = {{ side }}u;

// Column after column.
var<workgroup> sh_lower: array<Scalar, SIDE * SIDE>;
var<workgroup> sh_pivot: Scalar;

@compute @workgroup_size(SIDE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) i: u32) {
    let task = take_task(group);
    for (var j = 0u; j < task.rows; j++) {
        let is_below = j <= i && i < task.rows;
        var entry = Scalar();
        if is_below {
            entry = load(task.c, i, j);
            for (var k = 0u; k < j; k++) {
                entry = mad(-sh_lower[k * SIDE + i], sh_lower[k * SIDE + j], entry);
            }
        }
        if i == j {
            sh_pivot = root(entry);
            if !is_positive(sh_pivot) {
                store(task.b, 0u, 0u, from_floats(1.0));
            }
        }
        workgroupBarrier();
        if is_below {
            entry = mul(entry, reciprocal(sh_pivot));
            sh_lower[j * SIDE + i] = entry;
            store(task.c, i, j, entry);
        }
        workgroupBarrier();
    }
}
