// OCTAV's root on the bins of `octav_bins`, each taken as one point at its mean. That leaves both
// sides of the inequality exact at every bin's edge, so the root stays in its true bin.

@group(0) @binding(1) var<storage, read> totals: array<u32>;
// The coarse root, then the fine one.
@group(0) @binding(2) var<storage, read_write> roots: array<u32, 2>;

fn point(index: u32) -> Point {
    let count = totals[3u * index];
    let chosen = select(BINS, roots[0] >> COARSE_SHIFT, rows.variant == 1u);
    if count == 0u || index == chosen {
        return Point(0u, 0.0);
    }
    let mean = (f32(totals[3u * index + 2u]) * 4294967296.0 + f32(totals[3u * index + 1u])) / f32(count);
    var edge = index << COARSE_SHIFT;
    var offset = min(u32(round(mean * f32(1u << COARSE_DROP))), (1u << COARSE_SHIFT) - 1u);
    if index >= BINS {
        edge = (chosen << COARSE_SHIFT) + ((index - BINS) << FINE_SHIFT);
        offset = min(u32(round(mean)), (1u << FINE_SHIFT) - 1u);
    }
    return Point(max(edge + offset, 1u), f32(count));
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let root = find_root(vec2u(0u, (rows.variant + 1u) * BINS), thread.lane);
    storageBarrier();
    if thread.lane == 0u {
        roots[rows.variant] = root;
    }
}
