// A thread computes four output channels of four pixels, so that each load serves four sums.

// Four output channels. `Block` in Rust.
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
    windows: array<Window, 4>,
}

// Past the batch's end, a tile repeats the last pixel.
fn tile_of(index: u32) -> Tile {
    let blocks_per_pixel = words_per_pixel(op.output_channels);
    let first = index / blocks_per_pixel * 4u;
    let pixels = min(first + vec4u(0u, 1u, 2u, 3u), vec4u(op.output_pixels - 1u));
    let windows = array(window_of(pixels.x), window_of(pixels.y), window_of(pixels.z), window_of(pixels.w));
    return Tile(index % blocks_per_pixel, first, windows);
}

fn tap_pixels(tile: Tile, tap: vec2u) -> vec4u {
    let w = tile.windows;
    return vec4u(tap_pixel(w[0], tap), tap_pixel(w[1], tap), tap_pixel(w[2], tap), tap_pixel(w[3], tap));
}

// One word of each pixel, or zero in the padding.
fn load_words(pixels: vec4u, words_in_pixel: u32, word: u32) -> vec4u {
    let inside = pixels != vec4u(OUTSIDE);
    let at = select(vec4u(), pixels * words_in_pixel + word, inside);
    return select(vec4u(), vec4u(input[at.x], input[at.y], input[at.z], input[at.w]), inside);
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
