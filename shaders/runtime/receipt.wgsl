// Ends every compute pass, so that the host can tell that all of them ran. No loops.

@group(0) @binding(0) var<storage, read_write> count: u32;

@compute @workgroup_size(1)
fn main() {
    count += 1u;
}
