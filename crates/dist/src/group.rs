//! One worker's side of the collectives.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Averaged, Feedback, Shard,
    overlap::Overlap,
    threads,
    transport::{GroupError, Outcome, Transport},
};

/// All members must make the same calls in the same order, with slices of equal lengths. Member 0 is the leader.
pub struct Group {
    shard: Shard,
    pub(crate) transport: Box<dyn Transport>,
    overlap: Overlap,
}

impl Group {
    /// The second transport carries the averages that overlap other work.
    pub(crate) fn new(shard: Shard, [transport, second]: [Box<dyn Transport>; 2]) -> Self {
        Self { shard, transport, overlap: Overlap::new(second, shard) }
    }

    /// Makes a member for each of `workers` threads. When one is dropped, the calls that wait for it fail.
    pub fn of_threads(workers: usize) -> Vec<Self> {
        let pairs = threads::connect(workers).into_iter().zip(threads::connect(workers)).enumerate();
        pairs
            .map(|(rank, (first, second))| {
                Self::new(Shard { rank, workers }, [Box::new(first), Box::new(second)])
            })
            .collect()
    }

    pub fn alone() -> Self {
        Self::of_threads(1).remove(0)
    }

    pub fn shard(&self) -> Shard {
        self.shard
    }

    pub fn size(&self) -> usize {
        self.shard.workers
    }

    pub fn is_leader(&self) -> bool {
        self.shard.rank == 0
    }

    /// Replaces the values with their sums, which have the same bits for every member.
    pub fn all_reduce(&self, values: &mut [f32]) -> Outcome {
        self.transport.all_reduce(values)
    }

    /// Replaces the values with the leader's.
    pub fn broadcast<T: Pod>(&self, values: &mut [T]) -> Outcome {
        self.transport.broadcast(cast_slice_mut(values))
    }

    /// Returns all members' values, in the order of their ranks.
    pub fn all_gather<T: Pod>(&self, own: &[T]) -> Result<Vec<T>, GroupError> {
        let mut all = vec![T::zeroed(); own.len() * self.size()];
        self.transport.all_gather(cast_slice(own), cast_slice_mut(&mut all))?;
        Ok(all)
    }

    /// Gives the leader all members' values, in the order of their ranks. The others get nothing.
    pub fn gather<T: Pod>(&self, own: &[T]) -> Result<Vec<T>, GroupError> {
        if !self.is_leader() {
            return self.transport.send(0, cast_slice(own)).map(|()| Vec::new());
        }
        let mut all = own.repeat(self.size());
        for from in 1..self.size() {
            self.transport.receive(from, cast_slice_mut(&mut all[from * own.len()..][..own.len()]))?;
        }
        Ok(all)
    }

    /// Returns this member's equal part of the leader's values. What the others pass is ignored.
    pub fn scatter<T: Pod>(&self, all: &[T]) -> Result<Vec<T>, GroupError> {
        let len = self.leaders_length(all.len() / self.size())?;
        if self.is_leader() {
            (1..self.size())
                .try_for_each(|to| self.transport.send(to, cast_slice(&all[to * len..][..len])))?;
            return Ok(all[..len].to_vec());
        }
        let mut own = vec![T::zeroed(); len];
        self.transport.receive(0, cast_slice_mut(&mut own))?;
        Ok(own)
    }

    /// Gives every member the leader's bytes, of any length. The others wait without holding a core.
    pub fn announce(&self, mut bytes: Vec<u8>) -> Result<Vec<u8>, GroupError> {
        self.rest()?;
        bytes.resize(self.leaders_length(bytes.len())?, 0);
        self.broadcast(&mut bytes)?;
        Ok(bytes)
    }

    /// Returns every member's value. They travel as JSON, so their sizes may differ.
    pub fn exchange<T: Serialize + DeserializeOwned>(&self, own: &T) -> Result<Vec<T>, GroupError> {
        let garbled = |error: serde_json::Error| GroupError::Garbled(error.to_string());
        let mut json = serde_json::to_vec(own).map_err(garbled)?;
        let longest = self.all_gather(&[json.len() as u64])?.into_iter().fold(1, u64::max) as usize;
        json.resize(longest, b' ');
        self.all_gather(&json)?
            .chunks(longest)
            .map(|json| serde_json::from_slice(json).map_err(garbled))
            .collect()
    }

    /// Returns the objections that were raised, each with its member's rank. If there is none, it sends one byte a
    /// member.
    pub fn objections<T: Serialize + DeserializeOwned>(
        &self,
        own: Option<T>,
    ) -> Result<Vec<(usize, T)>, GroupError> {
        if !self.all_gather(&[u8::from(own.is_some())])?.contains(&1) {
            return Ok(Vec::new());
        }
        // The objection travels as a list, because JSON cannot tell `None` from `Some(None)`.
        let all = self.exchange(&Vec::from_iter(own))?.into_iter().enumerate();
        Ok(all.filter_map(|(rank, mut theirs)| Some((rank, theirs.pop()?))).collect())
    }

    /// Waits for all members, without holding a core.
    pub fn rest(&self) -> Outcome {
        self.transport.rest()
    }

    /// Returns at once. Another thread fetches the values, which may wait for a device, and averages them.
    /// With `feedback` they travel as codes.
    pub fn start_average(
        &self,
        feedback: Option<Feedback>,
        fetch: impl FnOnce() -> Result<Vec<f32>, String> + Send + 'static,
    ) {
        self.overlap.start(Box::new(fetch), feedback);
    }

    /// Waits for the earliest average that is not finished. Panics if none was started.
    pub fn finish_average(&self) -> Result<Averaged, GroupError> {
        self.overlap.finish()
    }

    fn leaders_length(&self, own: usize) -> Result<usize, GroupError> {
        let mut len = [own as u64];
        self.broadcast(&mut len)?;
        Ok(len[0] as usize)
    }
}
