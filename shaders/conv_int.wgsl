// Convolution and linear layers: packed 8-bit codes to exact i32 sums, with bias.

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let blocks_per_pixel = words_per_pixel(op.output_channels);
    let block = blocks[index % blocks_per_pixel];
    let window = window_of(index / blocks_per_pixel);
    // The dot product is signed, so unsigned codes enter less 128. The bias makes up for that.
    let flip = select(0u, 0x80808080u, op.first_kind == UNSIGNED_CODES);

    var sums = bitcast<vec4i>(block.bias);
    var weight = block.first_weight;
    for (var y = 0u; y < op.kernel.x; y++) {
        for (var x = 0u; x < op.kernel.y; x++) {
            let pixel = tap_pixel(window, vec2u(y, x));
            let start = pixel * words_per_pixel(op.input_channels) + block.first_word;
            for (var word = 0u; word < block.words; word++) {
                var codes = flip;
                if pixel != OUTSIDE {
                    codes ^= input[start + word];
                }
                let w = weights[weight];
                sums += vec4i(dot_bytes(codes, w.x), dot_bytes(codes, w.y), dot_bytes(codes, w.z), dot_bytes(codes, w.w));
                weight++;
            }
        }
    }
    store_block(index / blocks_per_pixel, index % blocks_per_pixel, bitcast<vec4u>(sums));
}
