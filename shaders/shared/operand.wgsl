// Reads the first operand, whatever its kind. Floats and sums come as their bits, and codes as sums.

@group(0) @binding(1) var<storage, read> first: array<u32>;

fn first_value(index: u32) -> i32 {
    if op.first_kind != CODES {
        return bitcast<i32>(first[index]);
    }
    let at = locate_code(index, op.input_channels);
    return unpack_code(first[at.x], at.y, op.zero_points.x);
}
