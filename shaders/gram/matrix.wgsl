// Adds a strip's share to the Gram matrix J'J, which is stored column after column, each from the
// diagonal down.
//
// A workgroup owns SIDE x SIDE blocks of 4 x 4 entries. SLICES invocations each take every
// SLICES-th row for one block, and then add their sums in turn. Each round brings ROUND rows into
// workgroup memory. Loop trips: under rows + 64.

//# include "gram/sizes.wgsl"

const SIDE = {{ columns // 4 }}u;
const SLICES = 4u;
const ROUND = SLICES * SIDE;

// The parameter of each column. They rise.
@group(0) @binding(2) var<storage, read> parameters: array<u32>;
@group(0) @binding(3) var<storage, read_write> gram: array<i64>;

// Each is [row][block].
var<workgroup> sh_down: array<vec4i, ROUND * SIDE>;
var<workgroup> sh_across: array<vec4i, ROUND * SIDE>;

// What it gives past the last column goes only into sums that are not stored.
fn load(row: u32, block: u32) -> vec4i {
    if row >= sizes.rows {
        return vec4i();
    }
    let at = row * sizes.columns + min(4u * block + vec4u(0u, 1u, 2u, 3u), vec4u(sizes.columns - 1u));
    return vec4i(strip[at.x], strip[at.y], strip[at.z], strip[at.w]);
}

fn store(down: u32, across: u32, sum: i64) {
    if across <= down && down < sizes.columns {
        let column = parameters[across];
        gram[column * (2u * sizes.parameters - column - 1u) / 2u + parameters[down]] += sum;
    }
}

@compute @workgroup_size(SIDE, SIDE, SLICES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    if group.x < group.y {
        return;
    }
    let corner = SIDE * group.xy;
    // The row of each round that it loads.
    let own = local.z * SIDE + local.y;
//# for k in range(4)
    var sums_{{ k }} = vec4<i64>();
//# endfor
    for (var first = 0u; first < sizes.rows; first += ROUND) {
        workgroupBarrier();
        sh_down[own * SIDE + local.x] = load(first + own, corner.x + local.x);
        sh_across[own * SIDE + local.x] = load(first + own, corner.y + local.x);
        workgroupBarrier();
        for (var row = local.z; row < ROUND; row += SLICES) {
            let down = vec4<i64>(sh_down[row * SIDE + local.x]);
            let across = vec4<i64>(sh_across[row * SIDE + local.y]);
//# for k in range(4)
            sums_{{ k }} += down * across[{{ k }}];
//# endfor
        }
    }
    let block = 4u * (corner + local.xy);
    for (var slice = 0u; slice < SLICES; slice++) {
        storageBarrier();
        if local.z == slice {
//# for k in range(4)
//# for j in range(4)
            store(block.x + {{ j }}u, block.y + {{ k }}u, sums_{{ k }}[{{ j }}]);
//# endfor
//# endfor
        }
    }
}
