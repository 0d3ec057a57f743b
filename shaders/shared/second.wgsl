// Reads the second operand, as `first_value` does the first.

@group(0) @binding(2) var<storage, read> second: array<u32>;

fn second_value(index: u32, channels: u32) -> i32 {
    if op.second_kind != CODES {
        return bitcast<i32>(second[index]);
    }
    let at = locate_code(index, channels);
    return unpack_code(second[at.x], at.y, op.zero_points.y);
}

// The value that meets this one of the first operand. A gate of one pixel serves every pixel of its sample.
fn partner(index: u32) -> i32 {
    let sample_len = op.input_size.x * op.input_size.y * op.input_channels;
    let in_gate = index / sample_len * op.input_channels + index % op.input_channels;
    return second_value(select(index, in_gate, op.second_pixels == 1u), op.input_channels);
}
