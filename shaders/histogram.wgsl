// Adds nonzero values to the bins of `Histogram` in Rust: a 64-bit count and a 64-bit sum of offsets each.

const OFFSET_BITS = 14u;

@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> totals: array<atomic<u32>>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let tile = tile_of(thread.workgroup);
    for (var index = tile.x + thread.lane; index < tile.y; index += WORKGROUP) {
        let bits = values[index];
        if (bits & MAGNITUDE) != 0u {
            add_wide(4u * (bits >> OFFSET_BITS), 1u);
            add_wide(4u * (bits >> OFFSET_BITS) + 2u, bits & ((1u << OFFSET_BITS) - 1u));
        }
    }
}
