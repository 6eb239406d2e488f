//# include "algebra/task.wgsl"

// Step k = `depth` of Gram-Schmidt with pivoting on the columns of C, but for `project.wgsl`, which
// leaves under each column its square and its last share.
//
// b[k - 1] becomes the norm of those shares. If the squares sum to over alpha and k < `most`, the
// largest column, made orthogonal to the earlier ones once more, becomes column k of the basis A, and
// b[k] becomes 1. Loop trips: under 2 (k + THREADS) (rows + THREADS) / THREADS + columns / THREADS + 300.

const THREADS = {{ pivot_threads }}u;

var<workgroup> sh_sums: array<Scalar, THREADS>;
var<workgroup> sh_largest: array<Scalar, THREADS>;
var<workgroup> sh_places: array<u32, THREADS>;
var<workgroup> sh_total: Scalar;

// The sum over the workgroup.
fn total(own: u32, term: Scalar) -> Scalar {
    sh_sums[own] = term;
    workgroupBarrier();
    if own == 0u {
        var sum = Scalar();
        for (var other = 0u; other < THREADS; other++) {
            sum = add(sum, sh_sums[other]);
        }
        sh_total = sum;
    }
    workgroupBarrier();
    return sh_total;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own: u32) {
    let task = take_task(group);
    let k = task.depth;
    var squares = Scalar();
    var shares = Scalar();
    var largest = Scalar();
    var place = 0u;
    for (var j = own; j < task.columns; j += THREADS) {
        let square = load(task.c, task.rows, j);
        let share = load(task.c, task.rows + 1u, j);
        squares = add(squares, square);
        shares = mad(share, share, shares);
        if is_positive(sub(square, largest)) {
            largest = square;
            place = j;
        }
    }
    sh_largest[own] = largest;
    sh_places[own] = place;
    let size = root(total(own, shares));
    if own == 0u {
        if k > 0u && is_positive(load(task.b, k - 1u, 0u)) {
            store(task.b, k - 1u, 0u, size);
        }
        for (var other = 1u; other < THREADS; other++) {
            if is_positive(sub(sh_largest[other], largest)) {
                largest = sh_largest[other];
                place = sh_places[other];
            }
        }
        sh_places[0] = place;
    }
    let goes_on = is_positive(sub(total(own, squares), from_floats(task.alpha))) && k < task.most;
    place = sh_places[0];
    let rows = select(0u, task.rows, goes_on);

    // The column's share of each earlier vector waits in the second column of b.
    for (var earlier = own; earlier < k && goes_on; earlier += THREADS) {
        var share = Scalar();
        for (var i = 0u; i < rows; i++) {
            share = mad(load(task.a, i, earlier), load(task.c, i, place), share);
        }
        store(task.b, earlier, 1u, share);
    }
    storageBarrier();
    var square = Scalar();
    for (var i = own; i < rows; i += THREADS) {
        var entry = load(task.c, i, place);
        for (var earlier = 0u; earlier < k; earlier++) {
            entry = mad(-load(task.b, earlier, 1u), load(task.a, i, earlier), entry);
        }
        store(task.a, i, k, entry);
        square = mad(entry, entry, square);
    }
    let scale = reciprocal(root(total(own, square)));
    for (var i = own; i < rows; i += THREADS) {
        store(task.a, i, k, mul(scale, load(task.a, i, k)));
    }
    if own == 0u && goes_on {
        store(task.b, k, 0u, from_floats(1.0));
    }
}
