// Adds nonzero values to the bins of `Histogram` in Rust: a 64-bit count and a 64-bit sum of offsets each.
//
// Workgroup memory holds the bins of four powers of two. So each tile has a workgroup for each sign and each such band
// below the largest magnitude, and only the few smaller values go to the totals one by one.

const OFFSET_BITS = 14u;
const BAND_BINS = 2048u;
// `BANDS` in Rust counts both signs.
const BANDS = 3u;
const THREADS = 256u;

@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read> largest: u32;
@group(0) @binding(3) var<storage, read_write> totals: array<atomic<u32>>;

var<workgroup> counts: array<atomic<u32>, BAND_BINS>;
var<workgroup> offsets: array<atomic<u32>, BAND_BINS>;

fn add_to_totals(bin: u32, count: u32, offset: u32) {
    add_wide(4u * bin, count);
    add_wide(4u * bin + 2u, offset);
}

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    let sign = thread.workgroup.x % 2u;
    let band = thread.workgroup.x / 2u;
    let top = (sign << (31u - OFFSET_BITS)) + (largest >> OFFSET_BITS);
    let tile = tile_of(vec3u(thread.workgroup.y, 0u, 0u));
    for (var index = tile.x + thread.lane; index < tile.y; index += THREADS) {
        let bits = values[index];
        if (bits & MAGNITUDE) != 0u && bits >> 31u == sign {
            let below = top - (bits >> OFFSET_BITS);
            let offset = bits & ((1u << OFFSET_BITS) - 1u);
            if below / BAND_BINS == band {
                atomicAdd(&counts[below % BAND_BINS], 1u);
                atomicAdd(&offsets[below % BAND_BINS], offset);
            } else if band == BANDS - 1u && below >= BANDS * BAND_BINS {
                add_to_totals(bits >> OFFSET_BITS, 1u, offset);
            }
        }
    }
    workgroupBarrier();
    for (var bin = thread.lane; bin < BAND_BINS; bin += THREADS) {
        let count = atomicLoad(&counts[bin]);
        if count > 0u {
            add_to_totals(top - band * BAND_BINS - bin, count, atomicLoad(&offsets[bin]));
        }
    }
}
