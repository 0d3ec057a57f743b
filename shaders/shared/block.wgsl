// Four output channels, computed by one thread. `Block` in Rust.
struct Block {
    // The bits of four floats or integers.
    bias: vec4u,
    // The words of each input pixel that these channels read: all of them, unless the layer has groups.
    first_word: u32,
    words: u32,
    // Weights follow tap by tap, then word by word.
    first_weight: u32,
}

@group(0) @binding(1) var<storage, read> input: array<u32>;
@group(0) @binding(2) var<storage, read> blocks: array<Block>;
@group(0) @binding(3) var<storage, read> weights: array<vec4u>;
@group(0) @binding(4) var<storage, read_write> output: array<u32>;

fn store_block(pixel: u32, block: u32, results: vec4u) {
    for (var lane = 0u; lane < min(4u, op.output_channels - 4u * block); lane++) {
        output[pixel * op.output_channels + 4u * block + lane] = results[lane];
    }
}
