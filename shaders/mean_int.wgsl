// Global average pooling on codes. It only adds: the division is part of the next multiplier.

@group(0) @binding(1) var<storage, read> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> output: array<i32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let pixels = op.input_size.x * op.input_size.y;
    let at = locate_code(index / op.input_channels * pixels * op.input_channels + index % op.input_channels);
    var total = 0;
    for (var pixel = 0u; pixel < pixels; pixel++) {
        total += unpack_code(input[at.x + pixel * words_per_pixel(op.input_channels)], at.y, op.first_kind);
    }
    output[index] = total;
}
