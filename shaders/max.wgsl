// The largest magnitude of each row. Magnitudes order as their bits do, with NaN above all.

@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> maxima: array<atomic<u32>>;

var<workgroup> tile_max: atomic<u32>;

// A tile is long, so with fewer threads a large GPU would have too few loads under way.
const THREADS = 256u;

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    // Burn launches kernels without clearing their workgroup memory.
    atomicStore(&tile_max, 0u);
    workgroupBarrier();
    let tile = tile_of(thread.workgroup);
    var largest = vec4u();
    for (var first = tile.x + thread.lane; first < tile.y; first += 4u * THREADS) {
        let at = min(first + THREADS * vec4u(0u, 1u, 2u, 3u), vec4u(tile.y - 1u));
        largest = max(largest, vec4u(values[at.x], values[at.y], values[at.z], values[at.w]) & vec4u(MAGNITUDE));
    }
    atomicMax(&tile_max, max(max(largest.x, largest.y), max(largest.z, largest.w)));
    workgroupBarrier();
    if thread.lane == 0u {
        atomicMax(&maxima[thread.workgroup.y], atomicLoad(&tile_max));
    }
}
