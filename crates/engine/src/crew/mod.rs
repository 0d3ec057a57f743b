//! Sharing a program's samples among workers that share no memory, as a page's do.
//!
//! Each sample is computed whole by one of them, and histograms hold integers, so no result depends on their number.

mod helper;
mod message;

use std::{
    pin::Pin,
    sync::atomic::{AtomicBool, AtomicU32, Ordering},
};

use bytemuck::Pod;
use clipscope_model::{Program, SlotId, Values};
use clipscope_quant::Histogram;

pub use self::helper::Helper;
use self::message::Verb;

/// Sending a weight and packing it take about as long as this many multiply-adds.
const WORK_PER_WEIGHT: u64 = 256;
/// Likewise for a value of the input or of a result.
const WORK_PER_VALUE: u64 = 16;
/// Likewise for a message and its reply.
const WORK_PER_MESSAGE: u64 = 1 << 22;
/// The helpers' copies of one program hold at most this many weights together, or two copies.
const MOST_WEIGHTS: usize = 1 << 26;

/// A helper's reply, or `None` if it has stopped.
pub type Reply = Pin<Box<dyn Future<Output = Option<Vec<u32>>>>>;

/// The way to some workers, each of which has a [`Helper`].
pub trait Helpers: Send + Sync {
    fn count(&self) -> usize;

    /// Sends a message at once, whether or not the reply is awaited. A helper answers its messages in order.
    fn ask(&self, helper: usize, message: Vec<u32>) -> Reply;
}

pub(crate) struct Crew {
    helpers: Box<dyn Helpers>,
    programs: AtomicU32,
    has_failed: AtomicBool,
}

impl Crew {
    pub(crate) fn new(helpers: Box<dyn Helpers>) -> Self {
        Self { helpers, programs: AtomicU32::new(0), has_failed: AtomicBool::new(false) }
    }

    /// It has none left once one has stopped.
    pub(crate) fn count(&self) -> usize {
        if self.has_failed.load(Ordering::Relaxed) { 0 } else { self.helpers.count() }
    }

    pub(crate) fn share(&self) -> Shared<'_> {
        Shared { crew: self, id: self.programs.fetch_add(1, Ordering::Relaxed), holders: None, work: 0 }
    }
}

/// One program, which goes to the helpers once it has had enough work.
pub(crate) struct Shared<'a> {
    crew: &'a Crew,
    id: u32,
    /// How many helpers have it, once that is decided.
    holders: Option<usize>,
    work: u64,
}

impl Shared<'_> {
    /// This is `None` if the caller had better compute it, or must because a helper has stopped.
    pub(crate) async fn run<T: Pod>(
        &mut self,
        program: &Program,
        input: &[T],
        wanted: &[SlotId],
    ) -> Option<Vec<Values>> {
        let returned = wanted.iter().map(|&slot| program.slots()[slot].shape.size()).sum();
        let replies = self.send(program, Verb::Run, input, wanted, returned)?;
        let parts = self
            .gather(replies)
            .await?
            .into_iter()
            .map(|reply| message::read_values(program, wanted, &reply));
        parts.reduce(Values::append_each)
    }

    /// Has the helpers add float slots to their own histograms. This is `Some(false)` if the caller had better do that, and
    /// `None` if a helper has stopped.
    pub(crate) async fn observe(
        &mut self,
        program: &Program,
        input: &[f32],
        slots: &[SlotId],
    ) -> Option<bool> {
        let Some(replies) = self.send(program, Verb::Observe, input, slots, 0) else { return Some(false) };
        self.gather(replies).await.map(|_| true)
    }

    /// Adds all that the helpers have observed.
    pub(crate) async fn merge_into(&mut self, histograms: &mut [Histogram]) -> Option<()> {
        for reply in self.gather(self.tell_all(Verb::Histograms, &[])).await? {
            histograms
                .iter_mut()
                .zip(message::read_histograms(&reply))
                .for_each(|(all, part)| all.merge(&part));
        }
        Some(())
    }

    fn send<T: Pod>(
        &mut self,
        program: &Program,
        verb: Verb,
        input: &[T],
        slots: &[SlotId],
        returned: usize,
    ) -> Option<Vec<Reply>> {
        let (sample, each) = (program.slots()[0].shape.size(), program.work_per_sample());
        let (samples, copying) = (input.len() / sample, WORK_PER_VALUE * (sample + returned) as u64);
        // Two helpers save half of the work.
        let saved = (samples as u64 * (each / 2).saturating_sub(copying)).checked_sub(WORK_PER_MESSAGE);
        self.work += saved.filter(|_| samples > 1 && self.crew.count() > 0)?;
        if self.holders.is_none() && self.work >= WORK_PER_WEIGHT * program.weight_count() as u64 {
            let (bytes, room) = (program.to_bytes(), (MOST_WEIGHTS / program.weight_count().max(1)).max(2));
            self.holders = Some(if bytes.is_some() { self.crew.count().min(room) } else { 0 });
            self.tell_all(Verb::Load, &bytes.unwrap_or_default());
        }
        let parts = input.chunks(samples.div_ceil(self.holders.filter(|&holders| holders > 0)?) * sample);
        Some(
            parts
                .enumerate()
                .map(|(nth, part)| self.crew.helpers.ask(nth, message::write(verb, self.id, slots, part)))
                .collect(),
        )
    }

    fn tell_all(&self, verb: Verb, bytes: &[u8]) -> Vec<Reply> {
        let tell = |helper: usize| self.crew.helpers.ask(helper, message::write(verb, self.id, &[], bytes));
        (0..self.holders.unwrap_or(0)).map(tell).collect()
    }

    async fn gather(&self, replies: Vec<Reply>) -> Option<Vec<Vec<u32>>> {
        let mut all = Vec::new();
        for reply in replies {
            let reply = reply.await;
            self.crew.has_failed.fetch_or(reply.is_none(), Ordering::Relaxed);
            all.push(reply?);
        }
        Some(all)
    }
}

impl Drop for Shared<'_> {
    fn drop(&mut self) {
        self.tell_all(Verb::Forget, &[]);
    }
}
