// 64-bit totals as two words. Shaders have only 32-bit integer atomics.
fn add_wide(at: u32, amount: u32) {
    if atomicAdd(&totals[at], amount) + amount < amount {
        atomicAdd(&totals[at + 1u], 1u);
    }
}
