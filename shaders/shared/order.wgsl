// Maps a float's bits to an integer of the same order, and back.
fn float_order(bits: i32) -> i32 {
    return bits ^ ((bits >> 31u) & 0x7fffffff);
}

// An integer of the same order as a word of the first operand, be it a sum or a float.
fn order(bits: i32) -> i32 {
    return select(bits, float_order(bits), op.first_kind == FLOATS);
}

fn is_nan(bits: i32) -> bool {
    return op.first_kind == FLOATS && (bits & 0x7fffffff) > 0x7f800000;
}

// Keeps a word between two bounds, which are given by their order. A NaN stays one.
fn within(bits: i32, low: i32, high: i32) -> i32 {
    return select(order(clamp(order(bits), low, high)), bits, is_nan(bits));
}

// A NaN must reach the check that refuses it, so it loses its sign and orders above all numbers.
fn unsigned_if_nan(bits: i32) -> i32 {
    return select(bits, bits & 0x7fffffff, is_nan(bits));
}
