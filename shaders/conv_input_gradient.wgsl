// The output's gradient times the weights. A row is an input pixel, and a column an input channel.

const DEPTH_IS_INNERMOST = true;

fn row_of(index: u32) -> vec3i {
    return pixel_of(index, op.input);
}

fn depth_of(index: u32) -> vec3i {
    return tap_of(index, op.output_channels);
}

// The output pixel that sees this input through the tap, if a stride lands there.
fn left(pixel: vec3i, tap: vec3i) -> i32 {
    let reach = pixel.xy + op.pad - tap.xy * op.dilation;
    let at = reach / op.stride;
    return select(NOWHERE, value_at(pixel.z, at, op.output, tap.z, op.output_channels), all(at * op.stride == reach));
}

fn right(channel: u32, tap: vec3i) -> i32 {
    return weight_at(tap.z, i32(channel), tap.xy);
}

fn place(row: u32, column: u32) -> u32 {
    return row * op.columns + column;
}
