// Joins the channels of two tensors. Codes become sums.

@group(0) @binding(3) var<storage, read_write> output: array<i32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let pixel = index / op.output_channels;
    let channel = index % op.output_channels;
    let second_channels = op.output_channels - op.input_channels;
    if channel < op.input_channels {
        output[index] = first_value(pixel * op.input_channels + channel);
    } else {
        output[index] = second_value(pixel * second_channels + channel - op.input_channels, second_channels);
    }
}
