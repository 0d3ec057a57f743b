// The entry point for layers with groups, or with few channels, whose threads have little to share.

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let all_blocks = words_per_pixel(op.output_channels);
    let block = index % all_blocks;
    let first_pixel = index / all_blocks * 4u;
    let corners = corners_from(first_pixel);
    let first_word = blocks[block].first_word;
    var quad = biases_of(block);
    var weight = block;
    for (var y = 0u; y < op.kernel.x; y++) {
        for (var x = 0u; x < op.kernel.y; x++) {
            for (var word = first_word; word < first_word + op.words; word++) {
                quad = multiply_add(quad, load_words(corners, vec2u(y, x), word), weights[weight]);
                weight += all_blocks;
            }
        }
    }
    store(quad, first_pixel, block);
}
