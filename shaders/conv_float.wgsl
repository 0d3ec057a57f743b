// Convolution and linear layers in f32, with bias.

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let blocks_per_pixel = words_per_pixel(op.output_channels);
    let block = blocks[index % blocks_per_pixel];
    let window = window_of(index / blocks_per_pixel);

    var sums = bitcast<vec4f>(block.bias);
    for (var y = 0u; y < op.kernel.x; y++) {
        for (var x = 0u; x < op.kernel.y; x++) {
            let pixel = tap_pixel(window, vec2u(y, x));
            if pixel == OUTSIDE {
                continue;
            }
            let start = pixel * op.input_channels + block.first_word;
            let weight = block.first_weight + (y * op.kernel.y + x) * block.words;
            for (var word = 0u; word < block.words; word++) {
                sums += bitcast<f32>(input[start + word]) * bitcast<vec4f>(weights[weight + word]);
            }
        }
    }
    store_block(index / blocks_per_pixel, index % blocks_per_pixel, bitcast<vec4u>(sums));
}
