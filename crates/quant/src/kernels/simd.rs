//! Vector kernels. Those that add in f32 use eight lanes on every instruction set, so all round alike.

use fearless_simd::{f32x8, f64x4, i32x8, prelude::*};

use super::scalar;
use crate::{Grid, Levels};

/// A kernel handles this many values before it writes to a heap buffer or adds to an f64 total.
const BLOCK: usize = 512;

#[inline(always)]
pub(super) fn max<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (groups, rest) = values.as_chunks::<32>();
    let mut maxima = [i32x8::splat(simd, 0); 4];
    for group in groups {
        for (max, lanes) in maxima.iter_mut().zip(group.as_chunks::<8>().0) {
            *max = max.max(magnitude_bits(simd, lanes));
        }
    }
    let bits = maxima[0].max(maxima[1]).max(maxima[2].max(maxima[3])).reduce_max();
    f32::from_bits(bits as u32).max(scalar::max(rest))
}

#[inline(always)]
pub(super) fn beyond<S: Simd>(simd: S, values: &[f32], clip: f32) -> (usize, f64) {
    let vectors = values.chunks_exact(S::f32s::LEN);
    let (count, sum) = scalar::beyond(vectors.remainder(), clip);
    let (zeros, ones) = (S::i32s::splat(simd, 0), S::i32s::splat(simd, 1));
    let (mut counts, mut totals) = (zeros, [S::f64s::splat(simd, 0.0); 2]);
    for lanes in vectors {
        let bits = S::i32s::from_slice(simd, bytemuck::cast_slice(lanes)) & i32::MAX;
        let above = bits.simd_gt(clip.to_bits() as i32);
        let (low, high) = above.select(bits, zeros).bitcast::<S::f32s>().widen();
        (counts, totals) = (counts + above.select(ones, zeros), [totals[0] + low, totals[1] + high]);
    }
    (count + counts.reduce_sum() as usize, sum + (totals[0] + totals[1]).reduce_sum())
}

#[inline(always)]
pub(super) fn sum_of_squares<S: Simd>(simd: S, values: &[f32]) -> f64 {
    let (vectors, rest) = values.as_chunks::<8>();
    let mut totals = [f64x4::splat(simd, 0.0); 2];
    for lanes in vectors {
        let (low, high) = f32x8::load_array_ref(simd, lanes).widen();
        totals = [totals[0] + low * low, totals[1] + high * high];
    }
    (totals[0] + totals[1]).iter().sum::<f64>() + scalar::sum_of_squares(rest)
}

#[inline(always)]
pub(super) fn gather<S: Simd>(simd: S, values: &[f32], floor: f32) -> (Vec<f32>, usize) {
    let lanes = S::i32s::LEN;
    let (mut magnitudes, mut nonzero) = (Vec::new(), 0);
    let (mut staged, mut filled) = ([0; 2 * BLOCK + 16], 0);
    for block in values.chunks(BLOCK) {
        if filled >= BLOCK {
            magnitudes.extend_from_slice(bytemuck::cast_slice(&staged[..filled]));
            filled = 0;
        }
        let block: &[i32] = bytemuck::cast_slice(block);
        let (vectors, mut counts) = (block.chunks_exact(lanes), S::i32s::splat(simd, 0));
        for vector in vectors.clone() {
            prefetch(vector.as_ptr().wrapping_add(2 * BLOCK));
            let bits = S::i32s::from_slice(simd, vector) & i32::MAX;
            let above = bits.simd_gt(floor.to_bits() as i32);
            bits.compress(above).store_slice(&mut staged[filled..filled + lanes]);
            filled += above.to_bitmask().count_ones() as usize;
            counts += bits.min(1);
        }
        nonzero += counts.reduce_sum() as usize;
        for bits in vectors.remainder().iter().map(|bits: &i32| bits & i32::MAX) {
            staged[filled] = bits;
            filled += usize::from(bits > floor.to_bits() as i32);
            nonzero += usize::from(bits > 0);
        }
    }
    magnitudes.extend_from_slice(bytemuck::cast_slice(&staged[..filled]));
    (magnitudes, nonzero)
}

#[inline(always)]
pub(super) fn keep_up_to<S: Simd>(simd: S, magnitudes: &mut [f32], ceiling: f32) -> usize {
    let (lanes, mut kept) = (S::i32s::LEN, 0);
    let whole = magnitudes.len() / lanes * lanes;
    let bits: &mut [i32] = bytemuck::cast_slice_mut(magnitudes);
    for at in (0..whole).step_by(lanes) {
        let all = S::i32s::from_slice(simd, &bits[at..at + lanes]);
        let is_kept = all.simd_le(ceiling.to_bits() as i32);
        all.compress(is_kept).store_slice(&mut bits[kept..kept + lanes]);
        kept += is_kept.to_bitmask().count_ones() as usize;
    }
    let more = scalar::keep_up_to(&mut magnitudes[whole..], ceiling);
    magnitudes.copy_within(whole..whole + more, kept);
    kept + more
}

#[inline(always)]
pub(super) fn nonzero<S: Simd>(simd: S, values: &[f32], bits: &mut [u32]) -> usize {
    let (vectors, mut kept) = (values.chunks_exact(S::i32s::LEN), 0);
    for vector in vectors.clone() {
        let all = S::i32s::from_slice(simd, bytemuck::cast_slice(vector));
        let is_nonzero = (all & i32::MAX).simd_gt(0);
        all.compress(is_nonzero).store_slice(bytemuck::cast_slice_mut(&mut bits[kept..][..S::i32s::LEN]));
        kept += is_nonzero.to_bitmask().count_ones() as usize;
    }
    kept + scalar::nonzero(vectors.remainder(), &mut bits[kept..])
}

#[inline(always)]
pub(super) fn dot_product<S: Simd>(simd: S, a: &[i8], b: &[i8]) -> i32 {
    let (a, b, mut sums) =
        (a.chunks_exact(S::i8s::LEN), b.chunks_exact(S::i8s::LEN), S::i32s::splat(simd, 0));
    for (a, b) in a.clone().zip(b.clone()) {
        let (a, b) = (S::i8s::from_slice(simd, a).widen(), S::i8s::from_slice(simd, b).widen());
        sums += a.0.pairwise_dot_product(b.0) + a.1.pairwise_dot_product(b.1);
    }
    sums.reduce_sum() + scalar::dot_product(a.remainder(), b.remainder())
}

#[inline(always)]
pub(super) fn squared_error<S: Simd>(simd: S, values: &[f32], grid: Grid, clip: f32) -> f64 {
    // Errors are summed in steps, which keeps their squares in f32's range.
    let step = f64::from(clip) / f64::from(grid.steps());
    let per_step = step.recip() as f32;
    if !per_step.is_normal() {
        return scalar::squared_error(values, grid, clip);
    }
    let (vectors, rest) = values.as_chunks::<8>();
    let mut total = 0.0;
    for block in vectors.chunks(BLOCK / 8) {
        let mut squares = f32x8::splat(simd, 0.0);
        for lanes in block {
            let position = f32x8::load_array_ref(simd, lanes) * per_step;
            let error = nearest_code(position, grid.levels(1.0)) - position;
            squares += error * error;
        }
        total += scalar::sum(squares.as_slice());
    }
    total * step * step + scalar::squared_error(rest, grid, clip)
}

#[inline(always)]
pub(super) fn quantize<S: Simd>(simd: S, values: &[f32], levels: Levels, codes: &mut [i16]) {
    let (vectors, rest) = values.as_chunks::<8>();
    let (outputs, last_codes) = codes.as_chunks_mut::<8>();
    for (lanes, output) in vectors.iter().zip(outputs) {
        let code: i32x8<S> = nearest_code(f32x8::load_array_ref(simd, lanes) / levels.step, levels).to_int();
        let (low, high) = code.split();
        low.saturating_narrow(high).store_array(output);
    }
    scalar::quantize(rest, levels, last_codes);
}

/// A long loop body leaves the processor too few loads under way to keep up with memory.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "the SIMD crate has no prefetch"))]
fn prefetch(_address: *const i32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint, at any address, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T0)
    };
}

/// Magnitudes order as these integers do, and integer comparisons are the faster ones in WASM.
#[inline(always)]
fn magnitude_bits<S: Simd>(simd: S, lanes: &[f32; 8]) -> i32x8<S> {
    f32x8::load_array_ref(simd, lanes).bitcast::<i32x8<S>>() & i32::MAX
}

#[inline(always)]
fn nearest_code<S: Simd>(position: f32x8<S>, levels: Levels) -> f32x8<S> {
    position.round_ties_even().max(levels.lowest as f32).min(levels.highest as f32)
}
