// Floats to codes. A shader's arithmetic may be off by a few units in the last place, so it only makes
// a guess, and then walks the exact values at which the CPU's code changes.

// The function `thresholds` in Rust writes this.
struct Thresholds {
    // Roughly 1 / step.
    scale: f32,
    // For each code from the lowest, the `float_order` of the least float that has it.
    least: array<i32>,
}

@group(0) @binding(2) var<storage, read> thresholds: Thresholds;

fn code_of(bits: i32, channel: u32) -> i32 {
    let order = float_order(bits);
    let guess = i32(round(bitcast<f32>(bits) * thresholds.scale));
    var found = clamp(guess, op.codes.x, op.codes.y) - op.codes.x;
    while found > 0 && order < thresholds.least[found] {
        found--;
    }
    while found < op.codes.y - op.codes.x && order >= thresholds.least[found + 1] {
        found++;
    }
    return op.codes.x + found;
}
