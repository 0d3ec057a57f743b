//! Batches, read and prepared by a few threads just ahead of the one that trains.

use std::{
    ops::Range,
    sync::{Arc, mpsc},
    thread,
};

use clipscope_dist::Shard;
use clipscope_engine::Error;
use clipscope_experiment::{Augmentation, Recipe, Scheme};
use rand::seq::SliceRandom;

use crate::random::{Purpose, generator};

/// Each loader holds two batches at most, so this bounds their memory.
const MOST_LOADERS: usize = 12;

pub(crate) struct Batch {
    /// Each sample has a row of the same length, so that workers can share them out. Images are normalized, with
    /// channels innermost.
    pub(crate) inputs: Vec<f32>,
    /// An image has one label. A window has two, for the start and the end of its answer.
    pub(crate) labels: Vec<u32>,
    /// These are the samples' indices in their split, which seed their dropout.
    pub(crate) samples: Vec<usize>,
}

/// Which epoch of which run a batch is for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draw {
    pub(crate) seed: u64,
    pub(crate) epoch: usize,
}

/// One labelled split, as one model gets it.
pub(crate) trait Load: Send + Sync {
    fn count(&self) -> usize;

    fn load(&self, samples: &[usize], draw: Draw, augmentation: Augmentation) -> Result<Batch, Error>;
}

#[derive(Clone)]
pub(crate) struct Feed(pub(crate) Arc<dyn Load>);

impl Feed {
    /// Loads this shard's part of the first `samples` samples, without augmentation.
    pub(crate) fn in_order(
        &self,
        samples: usize,
        batch: usize,
        shard: Shard,
    ) -> impl Iterator<Item = Result<Batch, Error>> + use<> {
        let batches = shard.test_batches(samples.min(self.0.count()), batch);
        self.stream(batches, Draw { seed: 0, epoch: 0 }, Augmentation::None)
    }

    /// Loads at most `batches` batches. The samples are evenly spaced, because neighbouring windows share their
    /// context.
    pub(crate) fn spaced(
        &self,
        batches: usize,
        batch: usize,
    ) -> impl Iterator<Item = Result<Batch, Error>> + use<> {
        let (count, taken) = (self.0.count(), batches.saturating_mul(batch).min(self.0.count()));
        let samples: Vec<usize> = (0..taken).map(|nth| nth * count / taken).collect();
        self.stream(
            samples.chunks(batch).map(<[usize]>::to_vec).collect(),
            Draw { seed: 0, epoch: 0 },
            Augmentation::None,
        )
    }

    /// What one worker loads for these steps of an epoch.
    pub(crate) fn shuffled(
        &self,
        draw: Draw,
        recipe: &Recipe,
        shard: Shard,
        steps: Range<usize>,
    ) -> impl Iterator<Item = Result<Batch, Error>> + use<> {
        let mut order: Vec<usize> = (0..self.0.count()).collect();
        order.shuffle(&mut generator(draw.seed, Purpose::Order { epoch: draw.epoch }));
        let batches = match recipe.scheme {
            Scheme::Gather if shard.rank == 0 => shard.global_batches(&order, recipe.batch),
            Scheme::Gather => vec![Vec::new(); order.len().div_ceil(recipe.global_batch())],
            _ => shard.training_batches(&order, recipe.batch),
        };
        self.stream(batches.into_iter().take(steps.end).skip(steps.start).collect(), draw, recipe.augment)
    }

    /// Loaders take turns, and each ends when nobody waits for its batches.
    fn stream(
        &self,
        order: Vec<Vec<usize>>,
        draw: Draw,
        augmentation: Augmentation,
    ) -> impl Iterator<Item = Result<Batch, Error>> + use<> {
        let (batches, order) = (order.len(), Arc::new(order));
        let loaders = rayon::current_num_threads().min(MOST_LOADERS);
        let start = |first: usize| {
            let ((sender, receiver), feed, order) = (mpsc::sync_channel(1), self.clone(), order.clone());
            thread::spawn(move || {
                let mut own = order.iter().skip(first).step_by(loaders);
                own.try_for_each(|samples| sender.send(feed.0.load(samples, draw, augmentation)).ok())
            });
            receiver
        };
        let receivers: Vec<_> = (0..loaders).map(start).collect();
        (0..batches)
            .map(move |nth| receivers[nth % loaders].recv().expect("a loader sends each of its batches"))
    }
}
