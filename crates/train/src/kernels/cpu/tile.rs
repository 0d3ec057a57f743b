//! Sums that stay in registers: `ROWS` values, broadcast one by one, times `VECTORS` vectors.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, prelude::*};

/// Runs a kernel with the tile of this many lanes, from [`lanes_for`]. Each fills most of the registers.
macro_rules! with_tile {
    ($lanes:expr, $kernel:ident($($argument:expr),*)) => {{
        use fearless_simd::{Level, dispatch, f32x8};
        match (Level::new(), $lanes) {
            (level, 8) => dispatch!(level, simd => $kernel::<_, f32x8<_>, 8, 1>(simd, $($argument),*)),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512(simd), lanes) => {
                use fearless_simd::{Simd, f32x16};
                match lanes / 16 {
                    1 => simd.vectorize(#[inline(always)] || $kernel::<_, f32x16<_>, 8, 1>(simd, $($argument),*)),
                    2 => simd.vectorize(#[inline(always)] || $kernel::<_, f32x16<_>, 8, 2>(simd, $($argument),*)),
                    3 => simd.vectorize(#[inline(always)] || $kernel::<_, f32x16<_>, 8, 3>(simd, $($argument),*)),
                    _ => simd.vectorize(#[inline(always)] || $kernel::<_, f32x16<_>, 6, 4>(simd, $($argument),*)),
                }
            }
            (level, _) => dispatch!(level, simd => $kernel::<_, f32x8<_>, 6, 2>(simd, $($argument),*)),
        }
    }};
}
pub(super) use with_tile;

/// The lanes of the widest tile that reaches less than 16 values past a row of this length.
pub(super) fn lanes_for(len: usize) -> usize {
    match Level::new() {
        _ if len <= 8 => 8,
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => {
            16 * (2..=4).rfind(|&vectors| len.div_ceil(16).is_multiple_of(vectors)).unwrap_or(1)
        }
        _ => 16,
    }
}

pub(super) trait Vector<S: Simd>: SimdFloat<S, Element = f32> {}

impl<S: Simd, V: SimdFloat<S, Element = f32>> Vector<S> for V {}

#[inline(always)]
pub(super) fn load<S: Simd, V: Vector<S>, const VECTORS: usize>(simd: S, values: &[f32]) -> [V; VECTORS] {
    let mut vectors = [V::splat(simd, 0.0); VECTORS];
    for (vector, lanes) in vectors.iter_mut().zip(values[..VECTORS * V::LEN].chunks_exact(V::LEN)) {
        *vector = V::from_slice(simd, lanes);
    }
    vectors
}

#[inline(always)]
pub(super) fn store<S: Simd, V: Vector<S>, const VECTORS: usize>(to: &mut [f32], sums: [V; VECTORS]) {
    for (lanes, sum) in to[..VECTORS * V::LEN].chunks_exact_mut(V::LEN).zip(sums) {
        sum.store_slice(lanes);
    }
}

#[inline(always)]
pub(super) fn add_to<S: Simd, V: Vector<S>, const VECTORS: usize>(
    simd: S,
    totals: &mut [f32],
    sums: [V; VECTORS],
) {
    for (lanes, sum) in totals[..VECTORS * V::LEN].chunks_exact_mut(V::LEN).zip(sums) {
        (V::from_slice(simd, lanes) + sum).store_slice(lanes);
    }
}

#[inline(always)]
pub(super) fn multiply_add<S: Simd, V: Vector<S>, const VECTORS: usize>(
    sums: &mut [V; VECTORS],
    value: V,
    vectors: [V; VECTORS],
) {
    for (sum, vector) in sums.iter_mut().zip(vectors) {
        *sum = value.mul_add(vector, *sum);
    }
}

/// Adds `values[starts[r] + k] · panel[k]` to row `r` of the tile, for every `k` of the panel.
#[inline(always)]
pub(super) fn accumulate<S: Simd, V: Vector<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    mut tile: [[V; VECTORS]; ROWS],
    values: &[f32],
    starts: [usize; ROWS],
    panel: &[f32],
) -> [[V; VECTORS]; ROWS] {
    let panel = panel.chunks_exact(VECTORS * V::LEN);
    let mut rows = [values; ROWS];
    for (row, start) in rows.iter_mut().zip(starts) {
        *row = &values[start..][..panel.len()];
    }
    for (k, vectors) in (0..panel.len()).zip(panel) {
        let vectors = load(simd, vectors);
        for (sums, row) in tile.iter_mut().zip(rows) {
            multiply_add(sums, V::splat(simd, row[k]), vectors);
        }
    }
    tile
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; 16]);

/// Floats whose vectors never straddle two cache lines, which would take two loads.
pub(super) struct Aligned {
    lines: Vec<CacheLine>,
    len: usize,
}

impl Aligned {
    pub(super) fn zeros(len: usize) -> Self {
        Self { lines: vec![CacheLine::zeroed(); len.div_ceil(16)], len }
    }
}

impl Deref for Aligned {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}
