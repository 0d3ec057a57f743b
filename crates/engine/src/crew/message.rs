//! What a worker and its helpers send each other, as words. Both ends are the same build.

use bytemuck::Pod;
use clipscope_model::{Kind, Program, SlotId, Values};
use clipscope_quant::Histogram;

#[derive(Clone, Copy)]
pub(super) enum Verb {
    /// The body is the program.
    Load,
    /// The body is samples, and the reply has the values of the slots.
    Run,
    /// The body is samples, and the slots go into histograms.
    Observe,
    /// The reply has those histograms, which then start afresh.
    Histograms,
    Forget,
}

/// Reads one list after another.
pub(super) struct Lists<'a>(&'a [u32]);

impl<'a> Lists<'a> {
    pub(super) fn next<T: Pod>(&mut self) -> &'a [T] {
        let (bytes, rest) = (self.0[0] as usize, &self.0[1..]);
        self.0 = &rest[bytes.div_ceil(4)..];
        bytemuck::cast_slice(&bytemuck::cast_slice::<u32, u8>(rest)[..bytes])
    }
}

fn push<T: Pod>(words: &mut Vec<u32>, list: &[T]) {
    let (bytes, start) = (bytemuck::cast_slice::<T, u8>(list), words.len() + 1);
    words.push(bytes.len() as u32);
    words.resize(start + bytes.len().div_ceil(4), 0);
    bytemuck::cast_slice_mut(&mut words[start..])[..bytes.len()].copy_from_slice(bytes);
}

pub(super) fn write<T: Pod>(verb: Verb, program: u32, slots: &[SlotId], body: &[T]) -> Vec<u32> {
    let mut words = vec![verb as u32, program];
    push(&mut words, &Vec::from_iter(slots.iter().map(|&slot| slot as u32)));
    push(&mut words, body);
    words
}

/// What [`write`] was given. The body is the next list.
pub(super) fn read(words: &[u32]) -> (Verb, u32, Vec<SlotId>, Lists<'_>) {
    let verb = [Verb::Load, Verb::Run, Verb::Observe, Verb::Histograms, Verb::Forget][words[0] as usize];
    let mut lists = Lists(&words[2..]);
    (verb, words[1], lists.next::<u32>().iter().map(|&slot| slot as usize).collect(), lists)
}

pub(super) fn write_values(all: &[Values]) -> Vec<u32> {
    let mut words = Vec::new();
    for values in all {
        match values {
            Values::Floats(floats) => push(&mut words, floats),
            Values::Sums(sums) => push(&mut words, sums),
            Values::Codes(codes) => push(&mut words, codes),
        }
    }
    words
}

pub(super) fn read_values(program: &Program, slots: &[SlotId], words: &[u32]) -> Vec<Values> {
    let mut lists = Lists(words);
    let read = |&slot: &SlotId| match program.slots()[slot].kind {
        Kind::Floats => Values::Floats(lists.next().to_vec()),
        Kind::Sums { .. } => Values::Sums(lists.next().to_vec()),
        Kind::Codes(_) => Values::Codes(lists.next().to_vec()),
    };
    slots.iter().map(read).collect()
}

/// Each is a list of bins: an index, a count and a sum. The first has the largest magnitude and the length instead.
pub(super) fn write_histograms(histograms: &[Histogram]) -> Vec<u32> {
    let mut words = Vec::new();
    for histogram in histograms {
        let (len, max) = histogram.len_and_max();
        let bins = [(max.to_bits(), len, 0)].into_iter().chain(histogram.bins());
        push(
            &mut words,
            &Vec::from_iter(
                bins.map(|(index, count, sum)| bytemuck::cast::<_, [u32; 6]>([index.into(), count, sum])),
            ),
        );
    }
    words
}

pub(super) fn read_histograms(words: &[u32]) -> impl Iterator<Item = Histogram> {
    let mut lists = Lists(words);
    std::iter::from_fn(move || {
        let list = (!lists.0.is_empty()).then(|| lists.next::<[u32; 6]>())?;
        let mut bins = list
            .iter()
            .map(|&bin| bytemuck::cast::<_, [u64; 3]>(bin))
            .map(|[index, count, sum]| (index as u32, count, sum));
        let (max, len, _) = bins.next()?;
        Some(Histogram::from_bins(bins, len, f32::from_bits(max)))
    })
}
