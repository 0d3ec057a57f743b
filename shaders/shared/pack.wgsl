// The entry point of kernels that write codes, a word to a thread. Each defines `code_of`.

@group(0) @binding(1) var<storage, read> input: array<i32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let words = words_per_pixel(op.input_channels);
    let first = index % words * 4u;
    var word = 0u;
    for (var byte = 0u; byte < min(4u, op.input_channels - first); byte++) {
        word |= pack_code(code_of(input[index / words * op.input_channels + first + byte], first + byte), byte);
    }
    output[index] = word;
}
