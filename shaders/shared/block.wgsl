// A thread computes four output channels of four pixels, so that each load serves four sums.

// Four output channels: the twin of `Block` in Rust.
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

struct Tile {
    block: u32,
    first_pixel: u32,
    // The corners of the four windows, which wrap below zero in the padding: row, column, and first word.
    y: vec4u,
    x: vec4u,
    start: vec4u,
}

// Past the batch's end, a tile repeats the last pixel.
fn tile_of(index: u32, words_in_pixel: u32) -> Tile {
    let blocks_per_pixel = words_per_pixel(op.output_channels);
    let first = index / blocks_per_pixel * 4u;
    let pixels = min(first + vec4u(0u, 1u, 2u, 3u), vec4u(op.output_pixels - 1u));
    let rows = pixels / op.output_size.y;
    let samples = rows / op.output_size.x;
    let y = (rows - samples * op.output_size.x) * op.stride.x - op.padding.x;
    let x = (pixels - rows * op.output_size.y) * op.stride.y - op.padding.y;
    let start = ((samples * op.input_size.x + y) * op.input_size.y + x) * words_in_pixel;
    return Tile(index % blocks_per_pixel, first, y, x, start);
}

// All ones for a row or a column of the input, and zeros in the padding.
fn inside(places: vec4u, size: u32) -> vec4u {
    return select(vec4u(), vec4u(0xffffffffu), places < vec4u(size));
}

fn load_words(places: vec4u, mask: vec4u) -> vec4u {
    let at = places & mask;
    return vec4u(input[at.x], input[at.y], input[at.z], input[at.w]) & mask;
}

fn store_pixel(tile: Tile, nth: u32, results: vec4u) {
    if tile.first_pixel + nth >= op.output_pixels {
        return;
    }
    let start = (tile.first_pixel + nth) * op.output_channels + 4u * tile.block;
    for (var lane = 0u; lane < min(4u, op.output_channels - 4u * tile.block); lane++) {
        output[start + lane] = results[lane];
    }
}
