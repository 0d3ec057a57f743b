// Sums to codes: the exact 64-bit product with a 31-bit multiplier, shifted, ties to even.

// The twin of `Multiplier` in Rust.
struct Multiplier {
    mantissa: u32,
    shift: u32,
}

@group(0) @binding(2) var<storage, read> multipliers: array<Multiplier>;

// The low and the high word of the product. Both factors are at most 2^31, so `middle` cannot wrap.
fn multiply_wide(a: u32, b: u32) -> vec2u {
    let middle = (a >> 16u) * (b & 0xffffu) + (a & 0xffffu) * (b >> 16u);
    let low = a * b;
    return vec2u(low, (a >> 16u) * (b >> 16u) + (middle >> 16u) + u32(low < (middle << 16u)));
}

// Saturates far above any code.
fn shift_wide(value: vec2u, by: u32) -> u32 {
    if by >= 32u {
        return min(value.y >> (by - 32u), 0xffffu);
    }
    if (value.y >> by) != 0u {
        return 0xffffu;
    }
    return min((value.x >> by) | ((value.y << (31u - by)) << 1u), 0xffffu);
}

fn code_of(sum: i32, channel: u32) -> i32 {
    let multiplier = multipliers[channel];
    let product = multiply_wide(u32(abs(sum)), multiplier.mantissa);
    let halves = shift_wide(product, multiplier.shift - 1u);
    let zeros = select(countTrailingZeros(product.x), 32u + countTrailingZeros(product.y), product.x == 0u);
    let exact = zeros + 1u >= multiplier.shift;
    // An exact tie above an even code stays there.
    let magnitude = i32((halves + u32(!exact || (halves & 2u) != 0u)) >> 1u);
    return clamp(select(magnitude, -magnitude, sum < 0), op.codes.x, op.codes.y);
}
