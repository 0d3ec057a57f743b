// Floats to codes. A shader's division may be off by a few units in the last place, so this one
// searches the exact values at which the CPU's code changes.

// For each code from the lowest, the `float_order` of the least float that has it.
@group(0) @binding(2) var<storage, read> thresholds: array<i32>;

fn code_of(bits: i32, channel: u32) -> i32 {
    let order = float_order(bits);
    var found = 0;
    for (var stride = (op.codes.y - op.codes.x + 1) / 2; stride > 0; stride /= 2) {
        found += select(0, stride, order >= thresholds[found + stride]);
    }
    return op.codes.x + found;
}
