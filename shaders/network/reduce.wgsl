// gradient = the sum of the workgroups' shares, in a fixed order. The shares are left zero.
//
// A workgroup owns COLUMNS quads. SLICES invocations each add every SLICES-th share of one quad,
// and the first of them adds those sums. Loop trips: shares / SLICES + SLICES + 2.

const SLICES = {{ slices }}u;
const COLUMNS = {{ columns }}u;

// [copy][share][quad], and [copy][quad]. Each row of workgroups has a copy.
@group(0) @binding(0) var<storage, read_write> shares: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> gradient: array<vec4f>;

var<workgroup> sh_sums: array<vec4f, SLICES * COLUMNS>;

@compute @workgroup_size(COLUMNS, SLICES)
fn main(
    @builtin(global_invocation_id) global: vec3u,
    @builtin(local_invocation_id) local: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let quads = arrayLength(&gradient) / groups.y;
    let length = arrayLength(&shares) / groups.y;
    let end = select(0u, (group.y + 1u) * length, global.x < quads);
    var sum = vec4f();
    for (var at = group.y * length + local.y * quads + global.x; at < end; at += SLICES * quads) {
        sum += shares[at];
        shares[at] = vec4f();
    }
//# if slices > 1
    sh_sums[local.y * COLUMNS + local.x] = sum;
    workgroupBarrier();
//# endif
    if local.y == 0u && global.x < quads {
        for (var slice = 1u; slice < SLICES; slice++) {
            sum += sh_sums[slice * COLUMNS + local.x];
        }
        gradient[group.y * quads + global.x] = sum;
    }
}
