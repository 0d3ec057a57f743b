use clipscope_quant::{Bits, Cpu, Grid, GridKind, Method};

/// OCTAV's clip for 4 bits, and the codes that it gives.
pub fn codes(values: &[f32]) -> (f32, Vec<i16>) {
    let grid = Grid::signed(Bits::FOUR, GridKind::Standard);
    let clip = Cpu::Simd.clip(values, grid, Method::Octav);
    let mut codes = vec![0; values.len()];
    Cpu::Simd.quantize(values, grid, grid.step(clip), &mut codes);
    (clip, codes)
}
