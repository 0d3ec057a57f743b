// Sums to codes: the exact 64-bit product with a 31-bit multiplier, shifted, ties to even. The kernel binds `endings`.

// What becomes of a channel's sums: the twin of `Ending` in Rust.
struct Ending {
    mantissa: u32,
    shift: u32,
    // The least and the greatest code. Where sums or floats are kept, these are the `order` of their bounds.
    low: i32,
    high: i32,
}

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
    let ending = endings[channel];
    let product = multiply_wide(u32(abs(sum)), ending.mantissa);
    let halves = shift_wide(product, ending.shift - 1u);
    let zeros = select(countTrailingZeros(product.x), 32u + countTrailingZeros(product.y), product.x == 0u);
    let exact = zeros + 1u >= ending.shift;
    // An exact tie above an even code stays there.
    let magnitude = i32((halves + u32(!exact || (halves & 2u) != 0u)) >> 1u);
    return clamp(select(magnitude, -magnitude, sum < 0), ending.low, ending.high);
}
