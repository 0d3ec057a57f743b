// Sums or codes to floats.

// The real value of 1, for each channel.
@group(0) @binding(2) var<storage, read> units: array<f32>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    output[index] = f32(first_value(index)) * units[index % op.input_channels];
}
