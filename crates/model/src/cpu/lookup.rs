//! From each byte to its entry in a table. There is a table for each channel, or one for all.

use bytemuck::Pod;
use fearless_simd::{Level, dispatch, prelude::*, u8x16};

use super::pass::Pass;

pub(super) const BYTES: usize = 1 << u8::BITS;
/// The tables of so many channels stay in the fastest cache.
const CHANNELS: usize = 32;

pub(super) fn of_any<T: Pod + Send + Sync>(tables: Vec<[T; BYTES]>) -> Pass {
    let pass = Pass::new(1, move |strip, results: &mut [T], _| {
        let (bytes, channels) = (strip.operand::<u8>(0), tables.len());
        if let [table] = &tables[..] {
            return one_by_one(table, bytes, results);
        }
        for (first, tables) in (0..).step_by(CHANNELS).zip(tables.chunks(CHANNELS)) {
            for (results, bytes) in results[first..].chunks_mut(channels).zip(bytes[first..].chunks(channels))
            {
                let each = |((result, &byte), table): ((&mut T, &u8), &[T; BYTES])| {
                    *result = table[usize::from(byte)]
                };
                // A known length lets the loop be unrolled.
                match (
                    results.first_chunk_mut::<CHANNELS>(),
                    bytes.first_chunk::<CHANNELS>(),
                    tables.first_chunk::<CHANNELS>(),
                ) {
                    (Some(results), Some(bytes), Some(tables)) => {
                        results.iter_mut().zip(bytes).zip(tables).for_each(each)
                    }
                    _ => results.iter_mut().zip(bytes).zip(tables).for_each(each),
                }
            }
        }
    });
    Pass { work: 24, ..pass }
}

pub(super) fn of_bytes(tables: Vec<[u8; BYTES]>) -> Pass {
    let (level, &[table]) = (Level::new(), &tables[..]) else { return of_any(tables) };
    Pass::new(
        1,
        move |strip, results, _| dispatch!(level, simd => in_lanes(simd, &table, strip.operand(0), results)),
    )
}

#[inline(always)]
fn one_by_one<T: Copy>(table: &[T; BYTES], bytes: &[u8], results: &mut [T]) {
    results.iter_mut().zip(bytes).for_each(|(result, &byte)| *result = table[usize::from(byte)]);
}

/// The low four bits pick from each sixteenth of the table, and each other bit halves the choice. Narrow vectors gain nothing.
#[inline(always)]
fn in_lanes<S: Simd>(simd: S, table: &[u8; BYTES], bytes: &[u8], results: &mut [u8]) {
    let len = S::u8s::LEN;
    let whole = if len < 32 { 0 } else { bytes.len() / len * len };
    let mut parts = [S::u8s::splat(simd, 0); 16];
    for (part, entries) in parts.iter_mut().zip(table.as_chunks::<16>().0) {
        *part = S::u8s::block_splat(u8x16::load_array_ref(simd, entries));
    }
    for (results, bytes) in results.chunks_exact_mut(len).zip(bytes[..whole].chunks_exact(len)) {
        let (bytes, mut found) = (S::u8s::from_slice(simd, bytes), parts);
        for part in &mut found {
            *part = part.swizzle_dyn_within_blocks(bytes & 15);
        }
        for bit in 4..8 {
            let is_clear = (bytes & (1 << bit)).simd_eq(0);
            for nth in 0..1 << (7 - bit) {
                found[nth] = is_clear.select(found[2 * nth], found[2 * nth + 1]);
            }
        }
        found[0].store_slice(results);
    }
    one_by_one(table, &bytes[whole..], &mut results[whole..]);
}
