// The recursion's next clip, from the totals of `recursion_pass`.

@group(0) @binding(1) var<storage, read> tiles: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> clip: f32;

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    var share = vec4f();
    for (var tile = thread.lane; tile < arrayLength(&tiles); tile += THREADS) {
        share += tiles[tile];
    }
    let totals = total(share, thread.lane);
    if thread.lane == 0u {
        clip = totals.x / (rows.noise * (totals.z - totals.y) + totals.y);
    }
}
