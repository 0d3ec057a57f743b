// What both forms of convolution share. A thread sums four output channels of four pixels at a time, so that each load
// serves four sums. Each kernel defines `Sums`, `operands_of` and `products`.

// Four output channels: the twin of `Block` in Rust.
struct Block {
    // The bits of four floats or integers.
    bias: vec4u,
    // The first word of each input pixel that they read. It is 0 unless the layer has groups.
    first_word: u32,
}

@group(0) @binding(1) var<storage, read> input: array<u32>;
@group(0) @binding(2) var<storage, read> blocks: array<Block>;
// Tap by tap, then word by word, then block by block, so that neighbouring threads read neighbouring weights.
@group(0) @binding(3) var<storage, read> weights: array<vec4u>;
@group(0) @binding(4) var<storage, read> endings: array<Ending>;
@group(0) @binding(5) var<storage, read_write> output: array<u32>;

// The windows of four pixels, whose corners wrap below zero in the padding: row, column, and pixel of the batch.
struct Corners {
    y: vec4u,
    x: vec4u,
    pixel: vec4u,
}

// The sums of four pixels. They are no array, which a compiler may move out of the registers.
struct Quad {
    a: Sums,
    b: Sums,
    c: Sums,
    d: Sums,
}

// Past the batch's end, the last pixel repeats.
fn corners_from(first: u32) -> Corners {
    let pixels = min(first + vec4u(0u, 1u, 2u, 3u), vec4u(op.output_pixels - 1u));
    let rows = pixels / op.output_size.y;
    let samples = rows / op.output_size.x;
    let y = (rows - samples * op.output_size.x) * op.stride.x - op.padding.x;
    let x = (pixels - rows * op.output_size.y) * op.stride.y - op.padding.y;
    return Corners(y, x, (samples * op.input_size.x + y) * op.input_size.y + x);
}

// One word of the pixel under a tap of each window.
fn load_words(corners: Corners, tap: vec2u, word: u32) -> vec4u {
    let place = tap * op.dilation;
    let is_inside = (corners.y + place.x < vec4u(op.input_size.x)) & (corners.x + place.y < vec4u(op.input_size.y));
    let words = select(op.input_channels, words_per_pixel(op.input_channels), op.first_kind == CODES);
    let at = select(vec4u(), (corners.pixel + place.x * op.input_size.y + place.y) * words + word, is_inside);
    let padding = vec4u(u32(op.zero_points.x) * 0x01010101u);
    return operands_of(select(padding, vec4u(input[at.x], input[at.y], input[at.z], input[at.w]), is_inside));
}

fn biases_of(block: u32) -> Quad {
    let bias = bitcast<Sums>(blocks[block].bias);
    return Quad(bias, bias, bias, bias);
}

fn multiply_add(quad: Quad, operands: vec4u, by: vec4u) -> Quad {
    return Quad(
        quad.a + products(operands.x, by),
        quad.b + products(operands.y, by),
        quad.c + products(operands.z, by),
        quad.d + products(operands.w, by),
    );
}

// Writes codes if the output has levels, and otherwise the clamped sums.
fn store(quad: Quad, first_pixel: u32, block: u32) {
    var each = array(quad.a, quad.b, quad.c, quad.d);
    let lanes = min(4u, op.output_channels - 4u * block);
    for (var pixel = first_pixel; pixel < min(first_pixel + 4u, op.output_pixels); pixel++) {
        let sums = bitcast<vec4i>(each[pixel - first_pixel]);
        if op.codes.x < op.codes.y {
            var word = 0u;
            for (var lane = 0u; lane < lanes; lane++) {
                word |= pack_code(code_of(sums[lane], 4u * block + lane), lane);
            }
            output[pixel * words_per_pixel(op.output_channels) + block] = word;
        } else {
            for (var lane = 0u; lane < lanes; lane++) {
                let ending = endings[4u * block + lane];
                let clamped = within(sums[lane], ending.low, ending.high);
                output[pixel * op.output_channels + 4u * block + lane] = bitcast<u32>(clamped);
            }
        }
    }
}
