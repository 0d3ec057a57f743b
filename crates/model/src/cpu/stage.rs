//! Passes that run one after another on each strip, so that what only they read never leaves the cache.

use std::ops::Range;

use clipscope_quant::Cpu;

use super::{
    buffer::{Buffer, LINE},
    pass::{Pass, Scratch, Strip},
};
use crate::SlotId;

/// A strip has about this many values, so that its sums fill half of the fastest cache.
const STRIP_VALUES: usize = 1 << 12;
/// Every tile of a convolution divides this many pixels.
const WHOLE_TILES: usize = 24;
/// Handing work to another thread takes about as long as this many multiply-adds.
const LEAST_TASK: usize = 1 << 19;

pub(super) enum Operand {
    /// The result of an earlier member.
    Member(usize),
    /// The same pixels of an earlier stage's result, each of so many bytes.
    Aligned(SlotId, usize),
    Whole(SlotId),
}

pub(super) struct Member {
    pub(super) pass: Pass,
    pub(super) operands: Vec<Operand>,
    pub(super) slot: SlotId,
    pub(super) channels: usize,
    pub(super) bytes_per_pixel: usize,
    /// Whether its whole result is needed afterwards.
    pub(super) is_kept: bool,
}

/// Only the first member has a granule.
pub(super) struct Stage {
    pub(super) members: Vec<Member>,
    /// The pixels of each member's result, in one sample.
    pub(super) pixels: usize,
    /// The slots that no later stage reads.
    pub(super) spent: Vec<SlotId>,
}

#[derive(Default)]
pub(super) struct Worker {
    scratch: Scratch,
    /// One strip of each member that is not kept.
    strips: Buffer,
}

struct Task<'a> {
    pixels: Range<usize>,
    kept: Vec<&'a mut [u8]>,
    worker: &'a mut Worker,
}

impl Stage {
    pub(super) fn kept(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_kept)
    }

    /// Fills a buffer for each kept member. The pixels are shared among the workers, if there is enough to do.
    pub(super) fn run<'a>(
        &self,
        samples: usize,
        slots: &(impl Fn(SlotId) -> &'a [u8] + Sync),
        results: &mut [Buffer],
        workers: &mut [Worker],
    ) {
        let (total, granule) = (samples * self.pixels, self.members[0].pass.granule);
        let work: usize = self
            .members
            .iter()
            .map(|it| it.pass.work.saturating_mul(it.channels))
            .fold(0, usize::saturating_add);
        let tasks = (work.saturating_mul(total) / LEAST_TASK).clamp(1, workers.len());
        let share = total.div_ceil(tasks).next_multiple_of(granule);
        let mut parts =
            Vec::from_iter(results.iter_mut().zip(self.kept()).map(|(all, it)| {
                all.room(total * it.bytes_per_pixel).chunks_mut(share * it.bytes_per_pixel)
            }));
        let task = |(first, worker)| Task {
            pixels: first..total.min(first + share),
            kept: parts.iter_mut().flat_map(Iterator::next).collect(),
            worker,
        };
        let mut tasks = Vec::from_iter((0..total).step_by(share).zip(workers).map(task));
        Cpu::Simd.change_each(&mut tasks, |task| self.run_task(task, slots));
    }

    fn strip_pixels(&self) -> usize {
        let widest = self.members.iter().map(|it| it.channels).fold(1, usize::max);
        let pixels =
            self.members.iter().map(|it| it.pass.least_pixels).fold(STRIP_VALUES / widest, usize::max);
        match self.members[0].pass.granule {
            1 if pixels >= WHOLE_TILES => pixels / WHOLE_TILES * WHOLE_TILES,
            granule => pixels.next_multiple_of(granule),
        }
    }

    fn run_task<'a>(&self, task: &mut Task, slots: &impl Fn(SlotId) -> &'a [u8]) {
        let (Range { start, end }, usual) = (task.pixels.clone(), self.strip_pixels());
        // A short rest joins the last strip.
        let longest = (usual + usual / 2).min(end - start);
        let room = |member: &Member| (longest * member.bytes_per_pixel).next_multiple_of(LINE);
        let Worker { scratch, strips } = task.worker;
        let mut spare = strips.room(self.members.iter().filter(|it| !it.is_kept).map(room).sum());
        let mut kept = task.kept.drain(..);
        let result = |it: &Member| if it.is_kept { kept.next() } else { spare.split_off_mut(..room(it)) };
        let mut results: Vec<&mut [u8]> = self.members.iter().flat_map(result).collect();
        scratch.ring_rows.clear();

        let mut first = start;
        while first < end {
            let len = if end - first <= longest { end - first } else { usual };
            let bytes = |from: usize, each: usize| from * each..(from + len) * each;
            let place = |it: &Member| bytes(if it.is_kept { first - start } else { 0 }, it.bytes_per_pixel);
            for (nth, member) in self.members.iter().enumerate() {
                let (earlier, later) = results.split_at_mut(nth);
                let operands = |nth: usize| match member.operands[nth] {
                    Operand::Member(other) => &earlier[other][place(&self.members[other])],
                    Operand::Aligned(slot, each) => &slots(slot)[bytes(first, each)],
                    Operand::Whole(slot) => slots(slot),
                };
                let strip = Strip { pixels: first..first + len, operands: &operands };
                (member.pass.compute)(&strip, &mut later[0][place(member)], scratch);
            }
            first += len;
        }
    }
}
