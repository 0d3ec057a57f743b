// Convolution and linear layers in f32, with bias.

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let tile = tile_of(index);
    let block = blocks[tile.block];

    let bias = bitcast<vec4f>(block.bias);
    var sums = array(bias, bias, bias, bias);
    var weight = block.first_weight;
    for (var y = 0u; y < op.kernel.x; y++) {
        for (var x = 0u; x < op.kernel.y; x++) {
            let pixels = tap_pixels(tile, vec2u(y, x));
            for (var word = block.first_word; word < block.first_word + block.words; word++) {
                let values = bitcast<vec4f>(load_words(pixels, op.input_channels, word));
                let w = bitcast<vec4f>(weights[weight]);
                sums[0] += values.x * w;
                sums[1] += values.y * w;
                sums[2] += values.z * w;
                sums[3] += values.w * w;
                weight++;
            }
        }
    }
    store_pixel(tile, 0u, bitcast<vec4u>(sums[0]));
    store_pixel(tile, 1u, bitcast<vec4u>(sums[1]));
    store_pixel(tile, 2u, bitcast<vec4u>(sums[2]));
    store_pixel(tile, 3u, bitcast<vec4u>(sums[3]));
}
