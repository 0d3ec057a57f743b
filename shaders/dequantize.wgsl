// Sums or codes to floats.

@group(0) @binding(1) var<storage, read> input: array<u32>;
// The real value of 1, for each channel.
@group(0) @binding(2) var<storage, read> units: array<f32>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    var count: i32;
    if op.first_kind == SUMS {
        count = bitcast<i32>(input[index]);
    } else {
        let at = locate_code(index);
        count = unpack_code(input[at.x], at.y, op.first_kind);
    }
    output[index] = f32(count) * units[index % op.input_channels];
}
