// One pass of the paper's recursion, for the benchmark to set `octav_bins` against: each tile's totals at a clip.

@group(0) @binding(1) var<storage, read> values: array<vec4f>;
@group(0) @binding(2) var<storage, read> clip: f32;
@group(0) @binding(3) var<storage, read_write> tiles: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    let tile = tile_of(thread.workgroup) / 4u;
    let threshold = vec4f(clip);
    var sum = vec4f();
    var clipped = vec4f();
    var nonzero = vec4f();
    for (var index = tile.x + thread.lane; index < tile.y; index += THREADS) {
        let magnitudes = abs(values[index]);
        sum += select(vec4f(), magnitudes, magnitudes > threshold);
        clipped += vec4f(magnitudes > threshold);
        nonzero += vec4f(magnitudes > vec4f());
    }
    let ones = vec4f(1.0);
    let totals = total(vec4f(dot(sum, ones), dot(clipped, ones), dot(nonzero, ones), 0.0), thread.lane);
    if thread.lane == 0u {
        tiles[thread.workgroup.x] = totals;
    }
}
