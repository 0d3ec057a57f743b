//! A mean over the workers that travels as packed codes, with error feedback (Seide et al., 2014).
//!
//! Each worker owns one part of every segment. It gets the others' codes of that part, adds them to its own floats,
//! and hands the sum out as codes. So it sends the share of the bytes that a ring would, and all unpack the same mean.

use std::{ops::Range, sync::mpsc, thread};

use clipscope_quant::Packing;

use crate::{
    GroupError, Shard,
    transport::{Outcome, Transport},
};

/// A part has at most this many values, so that one is packed while the last is on its way.
const PART: usize = 1 << 18;

/// How a bucket is packed, and what this worker's codes have missed of it so far.
#[derive(Debug)]
pub struct Feedback {
    pub packing: Packing,
    /// There is one for each value. They start as zeros.
    pub errors: Vec<f32>,
}

/// Replaces the values with their means, and returns the bytes that this worker has sent.
pub(crate) fn average(
    transport: &dyn Transport,
    shard: Shard,
    values: &mut [f32],
    Feedback { packing, errors }: &mut Feedback,
) -> Result<usize, GroupError> {
    let segments = Vec::from_iter((0..values.len()).step_by(PART * shard.workers).map(|start| {
        let range = start..values.len().min(start + PART * shard.workers);
        Segment { range, shard, packing: *packing }
    }));
    let segments = &segments[..];
    thread::scope(|scope| {
        let ((packed, to_send), (arrived, to_unpack)) =
            (mpsc::channel::<Vec<u8>>(), mpsc::channel::<Vec<u8>>());
        // It ends early only if the transport has failed, whose error is the one to report.
        scope.spawn(move || {
            segments.iter().try_for_each(|segment| packed.send(segment.pack_others(values, errors))).ok()?;
            for segment in segments {
                packed.send(segment.pack_sum(&to_unpack.recv().ok()?, values, errors)).ok()?;
            }
            segments
                .iter()
                .try_for_each(|segment| to_unpack.recv().map(|all| segment.unpack(&all, values)))
                .ok()
        });
        let round = |collective: &dyn Fn(&[u8], &mut [u8]) -> Outcome| {
            segments.iter().try_for_each(|segment| {
                let mut all = vec![0; shard.workers * segment.part_bytes()];
                collective(&to_send.recv().map_err(|_| GroupError::Lost)?, &mut all)?;
                arrived.send(all).map_err(|_| GroupError::Lost)
            })
        };
        round(&|own, all| transport.all_to_all(own, all))?;
        round(&|own, all| transport.all_gather(own, all))?;
        Ok(2 * (shard.workers - 1) * segments.iter().map(Segment::part_bytes).sum::<usize>())
    })
}

/// The values that go into one collective.
struct Segment {
    range: Range<usize>,
    shard: Shard,
    packing: Packing,
}

impl Segment {
    fn part_len(&self) -> usize {
        self.range.len().div_ceil(self.shard.workers)
    }

    fn part_bytes(&self) -> usize {
        self.packing.bytes(self.part_len())
    }

    /// The last parts may be short or empty.
    fn part(&self, owner: usize) -> Range<usize> {
        let edge = |owner: usize| self.range.end.min(self.range.start + owner * self.part_len());
        edge(owner)..edge(owner + 1)
    }

    fn is_another(&self, rank: usize) -> bool {
        rank != self.shard.rank
    }

    fn pack_others(&self, values: &[f32], errors: &mut [f32]) -> Vec<u8> {
        let mut all = vec![0; self.shard.workers * self.part_bytes()];
        for (owner, bytes) in all.chunks_mut(self.part_bytes()).enumerate().filter(|it| self.is_another(it.0))
        {
            self.packing.pack(&values[self.part(owner)], &mut errors[self.part(owner)], bytes);
        }
        all
    }

    fn pack_sum(&self, all: &[u8], values: &mut [f32], errors: &mut [f32]) -> Vec<u8> {
        let (own, mut bytes) = (self.part(self.shard.rank), vec![0; self.part_bytes()]);
        for (_, theirs) in all.chunks(self.part_bytes()).enumerate().filter(|it| self.is_another(it.0)) {
            self.packing.add_unpacked(theirs, &mut values[own.clone()]);
        }
        self.packing.pack(&values[own.clone()], &mut errors[own], &mut bytes);
        bytes
    }

    fn unpack(&self, all: &[u8], values: &mut [f32]) {
        for (owner, bytes) in all.chunks(self.part_bytes()).enumerate() {
            self.packing.unpack(bytes, (self.shard.workers as f32).recip(), &mut values[self.part(owner)]);
        }
    }
}
