// Reductions over equal rows of floats. Workgroup (x, y) takes tile x of row y. Floats are read as
// bits, because shaders may flush subnormals and assume that NaN does not occur.

// The twin of `RowParams` in Rust.
struct Rows {
    row_len: u32,
    tile_len: u32,
    // OCTAV's constant c.
    noise: f32,
    // OCTAV's pass over a long row, or 1 for the MAD estimator.
    variant: u32,
    // The grid's lowest code, its highest, and the steps from zero to the clip.
    lowest: f32,
    highest: f32,
    steps: f32,
    // The number of values in all rows together, for the kernels that have a thread for each value.
    len: u32,
}

const MAGNITUDE = 0x7fffffffu;
const MANTISSA = 0x7fffffu;

@group(0) @binding(0) var<uniform> rows: Rows;

// The indices where a workgroup's tile starts and ends.
fn tile_of(workgroup: vec3u) -> vec2u {
    let start = workgroup.x * rows.tile_len;
    return workgroup.y * rows.row_len + vec2u(start, min(start + rows.tile_len, rows.row_len));
}

fn exponent_of(magnitude: u32) -> u32 {
    return max(magnitude >> 23u, 1u);
}

// A magnitude over the power of two of a larger one, so that no sum overflows or vanishes.
fn scaled(magnitude: u32, exponent: u32) -> f32 {
    let mantissa = (magnitude & MANTISSA) | select(0u, MANTISSA + 1u, magnitude > MANTISSA);
    let drop = min(exponent - exponent_of(magnitude), 100u);
    return f32(mantissa) * bitcast<f32>((104u - drop) << 23u);
}

// The bits of the float that `scaled` maps to this value.
fn unscaled(value: f32, exponent: u32) -> u32 {
    let bits = bitcast<u32>(value);
    let field = i32(bits >> 23u) + i32(exponent) - 127;
    if field > 0 {
        return (u32(field) << 23u) | (bits & MANTISSA);
    }
    return max(((bits & MANTISSA) | (MANTISSA + 1u)) >> u32(min(1 - field, 31)), 1u);
}
