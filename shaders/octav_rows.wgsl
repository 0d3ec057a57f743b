// OCTAV for rows of one tile each: a workgroup solves a row, which stays in cache.

@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> roots: array<u32>;

var<workgroup> largest: atomic<u32>;
var<workgroup> slopes: array<vec4f, WORKGROUP>;

// The bits of the smallest s with c·s·#{0 < |x| ≤ s} ≥ Σ{|x| − s : |x| > s}, for values `span.x` to `span.y`.
fn find_root(span: vec2u, lane: u32) -> u32 {
    // Burn launches kernels without clearing their workgroup memory.
    atomicStore(&largest, 0u);
    workgroupBarrier();
    for (var index = span.x + lane; index < span.y; index += WORKGROUP) {
        atomicMax(&largest, values[index] & MAGNITUDE);
    }
    workgroupBarrier();
    let top = atomicLoad(&largest);
    let exponent = exponent_of(top);

    // The root is in (low, high]. It is at least max / (c·n + 1), so 30 octaves hold it for any n below 2^32.
    // Each round tries four floats between them, and 5^13 exceeds the floats in 30 octaves.
    var high = bitcast<u32>(scaled(max(top, 1u), exponent));
    var low = high - (30u << 23u);
    for (var turn = 0u; turn < 13u; turn++) {
        let tried = min(low + (high - low + 4u) / 5u * vec4u(1u, 2u, 3u, 4u), vec4u(high));
        let clips = bitcast<vec4f>(tried);
        var kept = vec4f();
        var excess = vec4f();
        for (var index = span.x + lane; index < span.y; index += WORKGROUP) {
            let magnitude = values[index] & MAGNITUDE;
            let beyond = scaled(magnitude, exponent) - clips;
            kept += select(vec4f(f32(magnitude != 0u)), vec4f(), beyond > vec4f());
            excess += max(beyond, vec4f());
        }
        slopes[lane] = rows.noise * clips * kept - excess;
        workgroupBarrier();
        var slope = vec4f();
        for (var other = 0u; other < WORKGROUP; other++) {
            slope += slopes[other];
        }
        workgroupBarrier();
        for (var nth = 0u; nth < 4u; nth++) {
            if slope[nth] >= 0.0 {
                high = tried[nth];
                break;
            }
            low = tried[nth];
        }
    }
    return select(unscaled(bitcast<f32>(high), exponent), 0u, top == 0u);
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let root = find_root(tile_of(thread.workgroup), thread.lane);
    if thread.lane == 0u {
        roots[thread.workgroup.y] = root;
    }
}
