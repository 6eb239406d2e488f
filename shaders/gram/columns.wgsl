//# if pass == "Norms"
// Adds the squares of each of a strip's columns to its parameter's sum, before the rounding.
//# else
// Adds a strip's share of the gradients J'R. Each row of workgroups has a column of R.
//# endif
//
// A workgroup owns COLUMNS columns. SLICES invocations each take every SLICES-th row of one, and
// the first of them adds those sums. Loop trips: rows / SLICES + SLICES + 2.

//# include "gram/sizes.wgsl"

const COLUMNS = {{ columns }}u;
const SLICES = {{ 256 // columns }}u;

alias Sum = {{ "f32" if pass == "Norms" else "i64" }};

// The parameter of each column.
@group(0) @binding(2) var<storage, read> parameters: array<u32>;
@group(0) @binding(3) var<storage, read_write> sums: array<Sum>;
//# if pass == "Gradient"
@group(0) @binding(4) var<storage, read> residuals: array<i32>;
//# endif

var<workgroup> sh_sums: array<Sum, SLICES * COLUMNS>;

@compute @workgroup_size(COLUMNS, SLICES)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_id) local: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let column = group.x * COLUMNS + local.x;
    let rows = select(0u, sizes.rows, column < sizes.columns);
//# if pass == "Gradient"
    let first = group.y * (arrayLength(&residuals) / groups.y) + sizes.first_row;
//# endif
    var sum = Sum();
    for (var row = local.y; row < rows; row += SLICES) {
        let entry = strip[row * sizes.columns + column];
//# if pass == "Norms"
        sum += bitcast<f32>(entry) * bitcast<f32>(entry);
//# else
        sum += i64(entry) * i64(residuals[first + row]);
//# endif
    }
    sh_sums[local.y * COLUMNS + local.x] = sum;
    workgroupBarrier();
    if local.y == 0u && column < sizes.columns {
        for (var slice = 1u; slice < SLICES; slice++) {
            sum += sh_sums[slice * COLUMNS + local.x];
        }
        sums[group.y * sizes.parameters + parameters[column]] += sum;
    }
}
