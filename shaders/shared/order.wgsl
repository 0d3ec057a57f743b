// Maps a float's bits to an integer of the same order, and back.
fn float_order(bits: i32) -> i32 {
    return bits ^ ((bits >> 31u) & 0x7fffffff);
}
