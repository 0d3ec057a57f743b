// One of OCTAV's two passes over a long row. The workgroup's bins fill its 16 KiB exactly.

@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read> coarse_root: u32;
@group(0) @binding(3) var<storage, read_write> totals: array<atomic<u32>>;

var<workgroup> counts: array<atomic<u32>, BINS>;
var<workgroup> offsets: array<atomic<u32>, BINS>;

// More threads than usual, since so much workgroup memory leaves room for few workgroups.
const THREADS = 256u;

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    // Burn launches kernels without clearing their workgroup memory.
    for (var bin = thread.lane; bin < BINS; bin += THREADS) {
        atomicStore(&counts[bin], 0u);
        atomicStore(&offsets[bin], 0u);
    }
    workgroupBarrier();
    let tile = tile_of(thread.workgroup);
    let fine = rows.variant == 1u;
    let chosen = coarse_root >> COARSE_SHIFT;
    let shift = select(COARSE_SHIFT, FINE_SHIFT, fine);
    for (var index = tile.x + thread.lane; index < tile.y; index += THREADS) {
        let magnitude = values[index] & MAGNITUDE;
        if magnitude != 0u && (!fine || magnitude >> COARSE_SHIFT == chosen) {
            let bin = (magnitude >> shift) % BINS;
            atomicAdd(&counts[bin], 1u);
            atomicAdd(&offsets[bin], (magnitude & ((1u << shift) - 1u)) >> select(COARSE_DROP, 0u, fine));
        }
    }
    workgroupBarrier();
    for (var bin = thread.lane; bin < BINS; bin += THREADS) {
        let count = atomicLoad(&counts[bin]);
        if count > 0u {
            let at = 3u * (rows.variant * BINS + bin);
            atomicAdd(&totals[at], count);
            add_wide(at + 1u, atomicLoad(&offsets[bin]));
        }
    }
}
