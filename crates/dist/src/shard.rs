//! How the samples are shared out among the workers.

/// One worker's place among all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub rank: usize,
    pub workers: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { rank: 0, workers: 1 };

    /// Cuts `order` into each step's samples for all workers together. The first samples are repeated at the end, to
    /// make the shards equal.
    pub fn global_batches(self, order: &[usize], batch: usize) -> Vec<Vec<usize>> {
        let padded: Vec<usize> =
            order.iter().copied().cycle().take(order.len().next_multiple_of(self.workers)).collect();
        padded.chunks(batch.saturating_mul(self.workers)).map(<[usize]>::to_vec).collect()
    }

    /// This worker's part of each global batch.
    pub fn training_batches(self, order: &[usize], batch: usize) -> Vec<Vec<usize>> {
        let own = |all: Vec<usize>| {
            all[self.rank * all.len() / self.workers..][..all.len() / self.workers].to_vec()
        };
        self.global_batches(order, batch).into_iter().map(own).collect()
    }

    /// The workers take whole batches in turn, so each sample is seen once, and in the batch that one worker would make.
    pub fn test_batches(self, samples: usize, batch: usize) -> Vec<Vec<usize>> {
        let starts = (0..samples).step_by(batch).skip(self.rank).step_by(self.workers);
        starts.map(|start| (start..samples.min(start.saturating_add(batch))).collect()).collect()
    }
}
