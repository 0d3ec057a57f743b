// Convolution and linear layers: packed 8-bit codes to exact i32 sums, with bias.

fn dot_channels(codes: u32, w: vec4u) -> vec4i {
    return vec4i(dot_bytes(codes, w.x), dot_bytes(codes, w.y), dot_bytes(codes, w.z), dot_bytes(codes, w.w));
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let words = words_per_pixel(op.input_channels);
    let tile = tile_of(index, words);
    let block = blocks[tile.block];
    let padding = vec4u(u32(op.zero_points.x) * 0x01010101u);

    let bias = bitcast<vec4i>(block.bias);
    var sums = array(bias, bias, bias, bias);
    var weight = block.first_weight;
    let size = op.input_size;
    let dilation = op.dilation;
    let span = op.kernel * dilation;
    for (var y = 0u; y < span.x; y += dilation.x) {
        let in_rows = inside(tile.y + y, size.x);
        for (var x = 0u; x < span.y; x += dilation.y) {
            let mask = in_rows & inside(tile.x + x, size.y);
            let first = (y * size.y + x) * words + block.first_word;
            for (var word = first; word < first + block.words; word++) {
                // The dot product is signed, so bytes enter less 128. The bias makes up for that, and for the zero point.
                let codes = (load_words(tile.start + word, mask) | (padding & ~mask)) ^ vec4u(0x80808080u);
                let w = weights[weight];
                sums[0] += dot_channels(codes.x, w);
                sums[1] += dot_channels(codes.y, w);
                sums[2] += dot_channels(codes.z, w);
                sums[3] += dot_channels(codes.w, w);
                weight++;
            }
        }
    }
    store_pixel(tile, 0u, bitcast<vec4u>(sums[0]));
    store_pixel(tile, 1u, bitcast<vec4u>(sums[1]));
    store_pixel(tile, 2u, bitcast<vec4u>(sums[2]));
    store_pixel(tile, 3u, bitcast<vec4u>(sums[3]));
}
