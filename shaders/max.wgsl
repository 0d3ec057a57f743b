// The largest magnitude of each row. Magnitudes order as their bits do, with NaN above all.

@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> maxima: array<atomic<u32>>;

var<workgroup> tile_max: atomic<u32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    // Burn launches kernels without clearing their workgroup memory.
    atomicStore(&tile_max, 0u);
    workgroupBarrier();
    let tile = tile_of(thread.workgroup);
    var largest = 0u;
    for (var index = tile.x + thread.lane; index < tile.y; index += WORKGROUP) {
        largest = max(largest, values[index] & MAGNITUDE);
    }
    atomicMax(&tile_max, largest);
    workgroupBarrier();
    if thread.lane == 0u {
        atomicMax(&maxima[thread.workgroup.y], atomicLoad(&tile_max));
    }
}
