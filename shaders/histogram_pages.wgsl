// Marks the pages of a histogram that hold any value, so that only those are read back. A workgroup takes one page.

@group(0) @binding(1) var<storage, read> totals: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> is_used: array<atomic<u32>>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let tile = tile_of(thread.workgroup);
    var counts = 0u;
    for (var bin = tile.x + thread.lane; bin < tile.y; bin += WORKGROUP) {
        counts |= totals[bin].x | totals[bin].y;
    }
    if counts != 0u {
        atomicStore(&is_used[thread.workgroup.x], 1u);
    }
}
