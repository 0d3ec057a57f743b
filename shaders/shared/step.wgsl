// Activations are stored pixel by pixel. Floats and sums take a word each. Codes take an unsigned byte each,
// with their zero point added, and a pixel's channels are padded to whole words.

// The twin of `StepParams` in Rust. Pairs are vertical, then horizontal.
struct Step {
    threads: u32,
    // One of the kinds below, for each operand.
    first_kind: u32,
    second_kind: u32,
    input_channels: u32,
    input_size: vec2u,
    output_size: vec2u,
    kernel: vec2u,
    stride: vec2u,
    dilation: vec2u,
    padding: vec2u,
    // The lowest and highest code of the output.
    codes: vec2i,
    output_channels: u32,
    // The number of output pixels in the whole batch.
    output_pixels: u32,
    // The number of pixels in one sample of the second operand.
    second_pixels: u32,
    // How many words of each input pixel a convolution's block reads.
    words: u32,
    // The zero point of each operand that holds codes.
    zero_points: vec2i,
}

const FLOATS = 0u;
const SUMS = 1u;
const CODES = 2u;
const OUTSIDE = 0xffffffffu;

@group(0) @binding(0) var<uniform> op: Step;

fn words_per_pixel(channels: u32) -> u32 {
    return (channels + 3u) / 4u;
}

// The word that holds the code of the value with this index, and its byte in that word.
fn locate_code(index: u32, channels: u32) -> vec2u {
    let channel = index % channels;
    return vec2u(index / channels * words_per_pixel(channels) + channel / 4u, channel % 4u);
}

fn unpack_code(word: u32, byte: u32, zero_point: i32) -> i32 {
    return i32((word >> (8u * byte)) & 0xffu) - zero_point;
}

fn pack_code(code: i32, byte: u32) -> u32 {
    return u32(code - op.codes.x) << (8u * byte);
}

// A window over the input. Its corner wraps below zero where it lies in the padding.
struct Window {
    first_pixel: u32,
    corner: vec2u,
}

// Pixels are counted through the whole batch.
fn window_of(output_pixel: u32) -> Window {
    let row = output_pixel / op.output_size.y;
    let place = vec2u(row % op.output_size.x, output_pixel % op.output_size.y);
    return Window(row / op.output_size.x * op.input_size.x * op.input_size.y, place * op.stride - op.padding);
}

// The input pixel under a tap, or OUTSIDE in the padding.
fn tap_pixel(window: Window, tap: vec2u) -> u32 {
    let place = window.corner + tap * op.dilation;
    return select(OUTSIDE, window.first_pixel + place.x * op.input_size.y + place.y, all(place < op.input_size));
}
