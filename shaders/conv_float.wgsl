// Convolution and linear layers in f32, with bias.

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let words = op.input_channels;
    let tile = tile_of(index, words);
    let block = blocks[tile.block];

    let bias = bitcast<vec4f>(block.bias);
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
                let values = bitcast<vec4f>(load_words(tile.start + word, mask));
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
