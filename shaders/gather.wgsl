// Transposes, slices, pads and broadcasts, by a table. Codes become sums.

// For each value of a sample, its place in the input sample, or OUTSIDE for a zero.
@group(0) @binding(2) var<storage, read> sources: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<i32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let sample_len = op.output_size.x * op.output_size.y * op.output_channels;
    let source = sources[index % sample_len];
    if source == OUTSIDE {
        output[index] = 0;
    } else {
        output[index] = first_value(index / sample_len * op.input_size.x * op.input_size.y * op.input_channels + source);
    }
}
