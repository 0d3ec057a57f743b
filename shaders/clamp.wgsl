// Keeps sums or floats between two bounds. A NaN stays one.

@group(0) @binding(1) var<storage, read> input: array<i32>;
// The bits of the lowest and the highest value, for each channel.
@group(0) @binding(2) var<storage, read> bounds: array<vec2i>;
@group(0) @binding(3) var<storage, read_write> output: array<i32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let bound = bounds[index % op.input_channels];
    output[index] = within(input[index], order(bound.x), order(bound.y));
}
