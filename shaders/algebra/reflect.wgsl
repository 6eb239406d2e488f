//# include "algebra/task.wgsl"

// Householder QR of the `rows` of A under the upper triangle C, for at most PANEL columns. C becomes
// their R. The reflection of column j is along [e_j; v], and v takes the place of A's column.
//
// SLICES invocations own a column, and each takes every SLICES-th row. Loop trips: under
// (2 PANEL + 1) (rows / SLICES + SLICES + 4).

const PANEL = {{ panel }}u;
const SLICES = 8u;

// Each invocation's share of the product of its column with column j.
var<workgroup> sh_products: array<Scalar, PANEL * SLICES>;

@compute @workgroup_size(SLICES, PANEL)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let task = take_task(group);
    let own = local.y;
    // Its column is scaled to v only at the end, since the others read it until then.
    var own_scale = Scalar();
    for (var j = 0u; j < task.columns; j++) {
        let is_left = j <= own && own < task.columns;
        var head = Scalar();
        var beside = Scalar();
        if is_left {
            var product = Scalar();
            for (var i = local.x; i < task.rows; i += SLICES) {
                product = mad(load(task.a, i, j), load(task.a, i, own), product);
            }
            sh_products[own * SLICES + local.x] = product;
            head = load(task.c, j, j);
            beside = load(task.c, j, own);
        }
        storageBarrier();
        workgroupBarrier();
        if is_left {
            var square = Scalar();
            var product = Scalar();
            for (var slice = 0u; slice < SLICES; slice++) {
                square = add(square, sh_products[j * SLICES + slice]);
                product = add(product, sh_products[own * SLICES + slice]);
            }
            var entry = scaled(root(mad(head, head, square)), select(-1.0, 1.0, is_positive(-head)));
            let scale = reciprocal(sub(head, entry));
            if own == j {
                own_scale = scale;
            } else {
                let tau = twice(reciprocal(mad(mul(square, scale), scale, from_floats(1.0))));
                let share = mul(tau, mad(scale, product, beside));
                let factor = -mul(share, scale);
                for (var i = local.x; i < task.rows; i += SLICES) {
                    store(task.a, i, own, mad(factor, load(task.a, i, j), load(task.a, i, own)));
                }
                entry = sub(beside, share);
            }
            if local.x == 0u {
                store(task.c, j, own, entry);
            }
        }
        storageBarrier();
        workgroupBarrier();
    }
    for (var i = local.x; i < task.rows && own < task.columns; i += SLICES) {
        store(task.a, i, own, mul(own_scale, load(task.a, i, own)));
    }
}
