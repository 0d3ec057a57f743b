//! Which values are stored, and where.
//!
//! A sum is computed when it is read, so mostly bytes are stored: a quarter of the room. Two values share room unless
//! both are needed at once.

use std::ops::Range;

use clipscope_model::{Kernel, Kind, Program, SlotId};

use super::parts::{Part, Parts};

/// Sums that would be computed more often than this are stored. A 3×3 pool of stride 2 stays under it.
const MOST_REPEATS: f64 = 2.5;

pub(super) struct Arena {
    /// The loops in their order, each with the slots that it stores. All of those come from one value.
    pub(super) passes: Vec<Vec<SlotId>>,
    /// For each stored slot, the byte at which it starts.
    pub(super) starts: Vec<Option<usize>>,
    pub(super) bytes: usize,
}

impl Arena {
    pub(super) fn plan(program: &Program, parts: &Parts) -> Self {
        let (slots, passes) = (program.slots(), passes(program, parts));
        // The last pass that reads each slot, itself or through sums that are not stored. The outputs come after all.
        let (mut written, mut last_read) = (vec![None; slots.len()], vec![0; slots.len()]);
        for (nth, pass) in passes.iter().enumerate() {
            pass.iter().for_each(|&slot| written[slot] = Some(nth));
        }
        parts.sums.iter().for_each(|&slot| last_read[slot] = passes.len());
        for slot in parts.slots(Part::Integers).rev() {
            let when = written[slot].unwrap_or(last_read[slot]);
            for &source in program.writer(slot).iter().flat_map(|step| &step.inputs) {
                last_read[source] = last_read[source].max(when);
            }
        }
        let room = |slot: SlotId| match slots[slot].kind {
            Kind::Codes(_) => slots[slot].shape.size().next_multiple_of(4),
            Kind::Sums { .. } | Kind::Floats => 4 * slots[slot].shape.size(),
        };
        let mut stored = passes.concat();
        stored.sort_by_key(|&slot| std::cmp::Reverse(room(slot)));
        let (mut starts, mut bytes) = (vec![None; slots.len()], 0);
        for &slot in &stored {
            let meets = |&other: &SlotId| {
                written[other] <= Some(last_read[slot]) && written[slot] <= Some(last_read[other])
            };
            let rivals = stored.iter().copied().filter(meets);
            let mut taken: Vec<Range<usize>> =
                rivals.filter_map(|other| starts[other].map(|start| start..start + room(other))).collect();
            taken.sort_by_key(|range| range.start);
            let start = taken.iter().fold(0, |start: usize, range| {
                if start + room(slot) > range.start { start.max(range.end) } else { start }
            });
            (starts[slot], bytes) = (Some(start), bytes.max(start + room(slot)));
        }
        Self { passes, starts, bytes }
    }
}

fn passes(program: &Program, parts: &Parts) -> Vec<Vec<SlotId>> {
    let (slots, mut passes) = (program.slots(), Vec::<Vec<SlotId>>::new());
    let (mut repeats, mut quantized) = (vec![0.0; slots.len()], vec![Vec::new(); slots.len()]);
    parts.sums.iter().for_each(|&slot| repeats[slot] += 1.0);
    for slot in parts.slots(Part::Integers).rev() {
        let Some(step) = program.writer(slot).filter(|_| !parts.codes.contains(&slot)) else { continue };
        if let Kernel::Requantize(_) = step.kernel {
            quantized[step.inputs[0]].push(slot);
            continue;
        }
        // One loop serves all the quantizers of a value. Loops run in the order of the values that they read.
        if !quantized[slot].is_empty() {
            repeats[slot] += 1.0;
            passes.push(std::mem::take(&mut quantized[slot]));
        }
        if repeats[slot] > MOST_REPEATS {
            passes.push(vec![slot]);
            repeats[slot] = 1.0;
        }
        let reads = slots[slot].shape.size() * step.kernel.window().map_or(1, |window| window.taps());
        let all: usize = step.inputs.iter().map(|&source| slots[source].shape.size()).sum();
        for &source in &step.inputs {
            repeats[source] += repeats[slot] * reads as f64 / all as f64;
        }
    }
    passes.reverse();
    passes
}
