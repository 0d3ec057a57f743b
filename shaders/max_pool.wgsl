// Max pooling on sums or floats. Padding never wins.

@group(0) @binding(1) var<storage, read> input: array<i32>;
@group(0) @binding(2) var<storage, read_write> output: array<i32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let window = window_of(index / op.output_channels);
    var largest = i32(-0x80000000);
    for (var y = 0u; y < op.kernel.x; y++) {
        for (var x = 0u; x < op.kernel.y; x++) {
            let pixel = tap_pixel(window, vec2u(y, x));
            if pixel != OUTSIDE {
                let bits = input[pixel * op.input_channels + index % op.output_channels];
                largest = max(largest, order(unsigned_if_nan(bits)));
            }
        }
    }
    output[index] = order(largest);
}
