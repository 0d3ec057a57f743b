// Inputs times the output's gradient. A row is a tap and an input channel, and a column an output channel.

const DEPTH_IS_INNERMOST = false;

fn row_of(index: u32) -> vec3i {
    return tap_of(index, op.input_channels);
}

fn depth_of(index: u32) -> vec3i {
    return pixel_of(index, op.output);
}

fn left(tap: vec3i, pixel: vec3i) -> i32 {
    return input_at(pixel, tap);
}

fn right(channel: u32, pixel: vec3i) -> i32 {
    return value_at(pixel.z, pixel.xy, op.output, i32(channel), op.output_channels);
}

fn place(row: u32, column: u32) -> u32 {
    let tap = row_of(row);
    return u32(weight_at(i32(column), tap.z, tap.xy));
}
