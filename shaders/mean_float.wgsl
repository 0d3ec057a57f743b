// Global average pooling in f32.

@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let pixels = op.input_size.x * op.input_size.y;
    let first = index / op.input_channels * pixels * op.input_channels + index % op.input_channels;
    var total = 0.0;
    for (var pixel = 0u; pixel < pixels; pixel++) {
        total += input[first + pixel * op.input_channels];
    }
    output[index] = total / f32(pixels);
}
