// Inputs times weights. A row is an output pixel, and a column an output channel.

const DEPTH_IS_INNERMOST = true;

fn row_of(index: u32) -> vec3i {
    return pixel_of(index, op.output);
}

fn depth_of(index: u32) -> vec3i {
    return tap_of(index, op.input_channels);
}

fn left(pixel: vec3i, tap: vec3i) -> i32 {
    return input_at(pixel, tap);
}

fn right(channel: u32, tap: vec3i) -> i32 {
    return weight_at(i32(channel), tap.z, tap.xy);
}

fn place(row: u32, column: u32) -> u32 {
    return row * op.columns + column;
}
