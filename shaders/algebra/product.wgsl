//# include "algebra/task.wgsl"

// C = alpha A B' + beta C, for a tile C of at most SIDE x SIDE entries. A and B have `depth` columns.
//
// An invocation owns 4 x 4 entries, 8 apart. Each round brings ROUND columns of A and of B into
// workgroup memory. Loop trips: under 2 depth + 10.

const SIDE = {{ side }}u;
const ROUND = 8u;
// One more than SIDE, so that neighbours in either direction use different banks.
const PITCH = SIDE + 1u;

var<workgroup> sh_a: array<Scalar, ROUND * PITCH>;
var<workgroup> sh_b: array<Scalar, ROUND * PITCH>;

// The row and the column of a round's nth entry. Neighbouring invocations read neighbouring addresses.
fn place(view: View, n: u32) -> vec2u {
    return select(vec2u(n / ROUND, n % ROUND), vec2u(n % SIDE, n / SIDE), view.down == 1u);
}

fn load_or_zero(view: View, at: vec2u, size: vec2u) -> Scalar {
    if all(at < size) {
        return load(view, at.x, at.y);
    }
    return Scalar();
}

@compute @workgroup_size(8, 8)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let task = take_task(group);
    //# for i in range(4)
    //# for j in range(4)
    var sum{{ i }}{{ j }} = Scalar();
    //# endfor
    //# endfor
    for (var first = 0u; first < task.depth; first += ROUND) {
        workgroupBarrier();
        for (var n = 8u * local.y + local.x; n < ROUND * SIDE; n += 64u) {
            let a = place(task.a, n);
            let b = place(task.b, n);
            sh_a[a.y * PITCH + a.x] = load_or_zero(task.a, a + vec2u(0u, first), vec2u(task.rows, task.depth));
            sh_b[b.y * PITCH + b.x] = load_or_zero(task.b, b + vec2u(0u, first), vec2u(task.columns, task.depth));
        }
        workgroupBarrier();
        for (var k = 0u; k < ROUND * PITCH; k += PITCH) {
            //# for i in range(4)
            let a{{ i }} = sh_a[k + local.x + {{ 8 * i }}u];
            let b{{ i }} = sh_b[k + local.y + {{ 8 * i }}u];
            //# endfor
            //# for i in range(4)
            //# for j in range(4)
            sum{{ i }}{{ j }} = mad(a{{ i }}, b{{ j }}, sum{{ i }}{{ j }});
            //# endfor
            //# endfor
        }
    }
    var sums = array({% for n in range(16) %}sum{{ n % 4 }}{{ n // 4 }}, {% endfor %});
    for (var n = 0u; n < 16u; n++) {
        let at = local.xy + 8u * vec2u(n % 4u, n / 4u);
        if at.x < task.rows && at.y < task.columns {
            blend(task, at.x, at.y, sums[n]);
        }
    }
}
