// Workgroups are laid out in two dimensions, since one holds at most 65,535 of them.
const WORKGROUP = 64u;

struct Thread {
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
    @builtin(local_invocation_index) lane: u32,
}

fn global_index(thread: Thread) -> u32 {
    return (thread.workgroup.y * thread.workgroups.x + thread.workgroup.x) * WORKGROUP + thread.lane;
}
