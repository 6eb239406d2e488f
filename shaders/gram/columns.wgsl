//# if pass == "Norms"
// Adds the squares of each of a strip's columns to its parameter's sum, before the rounding.
//# else
// Adds a strip's share of J'R. Each row of workgroups has a column of R, which is `stride` long
// and has the strip's rows from `first` on. A column of J'R is `count` long.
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
//# if pass == "Project"
@group(0) @binding(4) var<storage, read> residuals: array<i32>;
//# endif

var<workgroup> sh_sums: array<Sum, SLICES * COLUMNS>;

@compute @workgroup_size(COLUMNS, SLICES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) seat: vec3u) {
    let column = group.x * COLUMNS + seat.x;
    let rows = select(0u, sizes.rows, column < sizes.columns);
    var sum = Sum();
    for (var row = seat.y; row < rows; row += SLICES) {
        let slope = strip[row * sizes.columns + column];
//# if pass == "Norms"
        sum += bitcast<f32>(slope) * bitcast<f32>(slope);
//# else
        sum += i64(slope) * i64(residuals[group.y * sizes.stride + sizes.first + row]);
//# endif
    }
    sh_sums[seat.y * COLUMNS + seat.x] = sum;
    workgroupBarrier();
    if seat.y == 0u && column < sizes.columns {
        for (var slice = 1u; slice < SLICES; slice++) {
            sum += sh_sums[slice * COLUMNS + seat.x];
        }
        sums[group.y * sizes.count + parameters[column]] += sum;
    }
}
