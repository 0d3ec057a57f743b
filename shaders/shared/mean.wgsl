// The entry point of average pooling. Each kernel defines `Number` and `finish`.

@group(0) @binding(2) var<storage, read> per_pixel: array<Number>;
@group(0) @binding(3) var<storage, read_write> output: array<Number>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let output_pixel = index / op.output_channels;
    let window = window_of(output_pixel);
    var total = Number();
    for (var y = 0u; y < op.kernel.x; y++) {
        for (var x = 0u; x < op.kernel.y; x++) {
            let pixel = tap_pixel(window, vec2u(y, x));
            if pixel != OUTSIDE {
                total += bitcast<Number>(first_value(pixel * op.input_channels + index % op.output_channels));
            }
        }
    }
    output[index] = finish(total, per_pixel[output_pixel % (op.output_size.x * op.output_size.y)]);
}
