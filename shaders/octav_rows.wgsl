// OCTAV for rows of one tile each: a workgroup solves a row, which stays in cache.

@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> roots: array<u32>;

fn point(index: u32) -> Point {
    return Point(values[index] & MAGNITUDE, 1.0);
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let root = find_root(tile_of(thread.workgroup), thread.lane);
    if thread.lane == 0u {
        roots[thread.workgroup.y] = root;
    }
}
