// Shows whether a workgroup of LANES invocations is the lanes 0 to LANES - 1 of one subgroup,
// as subgroup.wgsl needs. No API promises it, and a wrong guess gives wrong sums and no error.
// If it is, lane n reports the thread index n ^ (LANES - 1). No loops.

const LANES = {{ lanes }}u;

@group(0) @binding(0) var<storage, read_write> partners: array<vec2u, LANES>;

@compute @workgroup_size(LANES)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_invocation_id) lane: u32) {
    partners[thread] = vec2u(lane, subgroupShuffleXor(thread, LANES - 1u));
}
