// One of OCTAV's passes over a long row. The workgroup's bins fill its 16 KiB exactly.

@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read> coarse_root: u32;
@group(0) @binding(3) var<storage, read_write> totals: array<atomic<u32>>;

var<workgroup> counts: array<atomic<u32>, BINS>;
var<workgroup> offsets: array<atomic<u32>, BINS>;

// More threads than usual, since so much workgroup memory leaves room for few workgroups.
const THREADS = 256u;

fn add(magnitude: u32, chosen: u32) {
    let is_fine = rows.variant != COARSE && magnitude >> COARSE_SHIFT == chosen;
    let shift = select(COARSE_SHIFT, FINE_SHIFT, is_fine);
    let bin = (magnitude >> shift) % BINS;
    let offset = (magnitude & ((1u << shift) - 1u)) >> select(COARSE_DROP, 0u, is_fine);
    if is_fine && rows.variant == GUESSED {
        atomicAdd(&totals[3u * (BINS + bin)], 1u);
        add_wide(3u * (BINS + bin) + 1u, offset);
    } else {
        atomicAdd(&counts[bin], 1u);
        atomicAdd(&offsets[bin], offset);
    }
}

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    let chosen = coarse_root >> COARSE_SHIFT;
    // A guessed pass leaves the bins below its guess empty, and counts their values in the one that it splits.
    let first_bin = select(0u, chosen, rows.variant == GUESSED) + thread.lane;
    // Burn launches kernels without clearing their workgroup memory.
    for (var bin = first_bin; bin < BINS; bin += THREADS) {
        atomicStore(&counts[bin], 0u);
        atomicStore(&offsets[bin], 0u);
    }
    workgroupBarrier();
    let tile = tile_of(thread.workgroup);
    let lowest = vec4u(select(chosen, 0u, rows.variant == COARSE));
    let highest = vec4u(select(BINS, chosen, rows.variant == FINE));
    var below = vec4u();
    // Four loads are under way before any is needed.
    for (var first = tile.x + thread.lane; first < tile.y; first += 4u * THREADS) {
        let places = first + THREADS * vec4u(0u, 1u, 2u, 3u);
        let at = min(places, vec4u(tile.y - 1u));
        let magnitudes = vec4u(values[at.x], values[at.y], values[at.z], values[at.w]) & vec4u(MAGNITUDE);
        let coarse = magnitudes >> vec4u(COARSE_SHIFT);
        let is_counted = (places == at) & (magnitudes != vec4u());
        below += vec4u(is_counted & (coarse < lowest));
        let is_binned = is_counted & (coarse >= lowest) & (coarse <= highest);
        // Few values are binned, so threads that run in step seldom go round twice.
        for (var left = dot(vec4u(is_binned), vec4u(1u, 2u, 4u, 8u)); left != 0u; left &= left - 1u) {
            add(magnitudes[firstTrailingBit(left)], chosen);
        }
    }
    if rows.variant == GUESSED {
        atomicAdd(&counts[chosen], dot(below, vec4u(1u)));
    }
    workgroupBarrier();
    for (var bin = first_bin; bin < BINS; bin += THREADS) {
        let count = atomicLoad(&counts[bin]);
        if count > 0u {
            let is_below = rows.variant == GUESSED && bin == chosen;
            let at = 3u * select(select(0u, BINS, rows.variant == FINE) + bin, 0u, is_below);
            atomicAdd(&totals[at], count);
            add_wide(at + 1u, atomicLoad(&offsets[bin]));
        }
    }
}
