// Maps a float's bits to an integer of the same order, and back.
fn float_order(bits: i32) -> i32 {
    return bits ^ ((bits >> 31u) & 0x7fffffff);
}

// A NaN must reach the check that refuses it, so it loses its sign and orders above all numbers.
fn unsigned_if_nan(bits: i32) -> i32 {
    let magnitude = bits & 0x7fffffff;
    return select(bits, magnitude, op.first_kind == FLOATS && magnitude > 0x7f800000);
}
