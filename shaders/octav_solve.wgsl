// OCTAV's root on the bins of `octav_bins`, each taken as one point at its mean. That leaves both
// sides of the inequality exact at every bin's edge, so the root stays in its true bin.
//
// Clipping a point and all above it gives one step of the recursion. The lesser of that step and
// the point is never above the root, and for one point it is the root. So the largest is.

@group(0) @binding(1) var<storage, read> totals: array<u32>;
// The coarse root, then the fine one.
@group(0) @binding(2) var<storage, read_write> roots: array<u32, 2>;

const THREADS = 256u;
const SHARE = 2u * BINS / THREADS;

var<workgroup> largest: atomic<u32>;
var<workgroup> root: atomic<u32>;
// The count and the sum of each thread's share of the points.
var<workgroup> counts: array<u32, THREADS>;
var<workgroup> sums: array<f32, THREADS>;

// The bits of a point's magnitude, and its count. Points ascend, with the fine bins in place of the chosen coarse one.
fn point(place: u32, chosen: u32) -> vec2u {
    let is_fine = place >= chosen && place < chosen + BINS;
    let index = select(select(place, place - BINS, place >= chosen), BINS + place - chosen, is_fine);
    let count = select(totals[3u * index], 0u, index == chosen && !is_fine);
    let mean = (f32(totals[3u * index + 2u]) * 4294967296.0 + f32(totals[3u * index + 1u])) / f32(max(count, 1u));
    var edge = index << COARSE_SHIFT;
    var offset = min(u32(round(mean * f32(1u << COARSE_DROP))), (1u << COARSE_SHIFT) - 1u);
    if is_fine {
        edge = (chosen << COARSE_SHIFT) + ((index - BINS) << FINE_SHIFT);
        offset = min(u32(round(mean)), (1u << FINE_SHIFT) - 1u);
    }
    return select(vec2u(max(edge + offset, 1u), count), vec2u(), count == 0u);
}

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    // Burn launches kernels without clearing their workgroup memory.
    atomicStore(&largest, 0u);
    atomicStore(&root, 0u);
    let chosen = select(BINS, roots[0] >> COARSE_SHIFT, rows.variant != COARSE);
    workgroupBarrier();
    var points: array<vec2u, SHARE>;
    var top = 0u;
    for (var nth = 0u; nth < SHARE; nth++) {
        points[nth] = point(thread.lane * SHARE + nth, chosen);
        top = max(top, points[nth].x);
    }
    atomicMax(&largest, top);
    workgroupBarrier();
    top = atomicLoad(&largest);
    let exponent = exponent_of(top);

    var clipped = 0u;
    var sum = 0.0;
    for (var nth = 0u; nth < SHARE; nth++) {
        clipped += points[nth].y;
        sum += f32(points[nth].y) * scaled(points[nth].x, exponent);
    }
    counts[thread.lane] = clipped;
    sums[thread.lane] = sum;
    workgroupBarrier();
    var nonzero = 0u;
    clipped = 0u;
    sum = 0.0;
    for (var other = 0u; other < THREADS; other++) {
        nonzero += counts[other];
        clipped += select(0u, counts[other], other > thread.lane);
        sum += select(0.0, sums[other], other > thread.lane);
    }

    var best = 0.0;
    for (var nth = SHARE; nth > 0u; nth--) {
        let here = points[nth - 1u];
        let magnitude = scaled(here.x, exponent);
        clipped += here.y;
        sum += f32(here.y) * magnitude;
        if here.y > 0u {
            best = max(best, min(magnitude, sum / (rows.noise * f32(nonzero - clipped) + f32(clipped))));
        }
    }
    atomicMax(&root, bitcast<u32>(best));
    workgroupBarrier();
    storageBarrier();
    if thread.lane == 0u {
        roots[min(rows.variant, FINE)] = select(unscaled(bitcast<f32>(atomicLoad(&root)), exponent), 0u, top == 0u);
    }
}
