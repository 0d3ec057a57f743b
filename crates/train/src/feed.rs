//! Batches of images, read and prepared by a few threads just ahead of the one that trains.

use std::{
    ops::Range,
    sync::{Arc, mpsc},
    thread,
};

use clipscope_dist::Shard;
use clipscope_engine::{Error, Intake};
use clipscope_experiment::{Augmentation, Recipe, Scheme};
use clipscope_formats::Images;
use clipscope_model::{Normalization, Shape};
use rand::{Rng, seq::SliceRandom};

use crate::{
    augment,
    random::{Purpose, generator},
};

/// Each holds two batches at most, so memory does not grow with the data set.
const MOST_LOADERS: usize = 12;

pub(crate) struct Batch {
    /// Normalized, with channels innermost.
    pub(crate) inputs: Vec<f32>,
    pub(crate) labels: Vec<u32>,
    /// Indices into the split.
    pub(crate) samples: Vec<usize>,
}

/// Which epoch of which run a batch is for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draw {
    pub(crate) seed: u64,
    pub(crate) epoch: usize,
}

/// One labelled split, as one model gets it.
#[derive(Clone)]
pub(crate) struct Feed {
    pub(crate) images: Arc<Images>,
    pub(crate) intake: Intake,
    pub(crate) shape: Shape,
    pub(crate) normalization: Normalization,
}

impl Feed {
    /// The first so many images, unchanged: this shard's part of them.
    pub(crate) fn in_order(
        &self,
        samples: usize,
        batch: usize,
        shard: Shard,
    ) -> impl Iterator<Item = Result<Batch, Error>> + use<> {
        let batches = shard.test_batches(samples.min(self.images.count()), batch);
        self.stream(batches, Draw { seed: 0, epoch: 0 }, Augmentation::None)
    }

    /// What one worker loads for these steps of an epoch.
    pub(crate) fn shuffled(
        &self,
        draw: Draw,
        recipe: &Recipe,
        shard: Shard,
        steps: Range<usize>,
    ) -> impl Iterator<Item = Result<Batch, Error>> + use<> {
        let mut order: Vec<usize> = (0..self.images.count()).collect();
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
                own.try_for_each(|samples| sender.send(feed.load(samples, draw, augmentation)).ok())
            });
            receiver
        };
        let receivers: Vec<_> = (0..loaders).map(start).collect();
        (0..batches)
            .map(move |nth| receivers[nth % loaders].recv().expect("a loader sends each of its batches"))
    }

    fn load(&self, samples: &[usize], draw: Draw, augmentation: Augmentation) -> Result<Batch, Error> {
        let Self { images, intake, shape, normalization, .. } = self;
        let tables: Vec<_> = (0..shape.channels).map(|channel| normalization.table(channel)).collect();
        let black: Vec<f32> = tables.iter().map(|table| table[0]).collect();
        let mut inputs = Vec::with_capacity(samples.len() * shape.size());
        for (nth, &sample) in samples.iter().enumerate() {
            let random = &mut generator(draw.seed, Purpose::Augmentation { epoch: draw.epoch, sample });
            let picture = match augmentation {
                Augmentation::ResizedCrop => {
                    intake.stretched_part(images, sample, |whole| augment::random_part(whole, random))
                }
                _ => intake.picture(images, sample),
            };
            picture?.normalize_into(normalization, &tables, &mut inputs);
            let image = &mut inputs[nth * shape.size()..];
            if augmentation == Augmentation::CropFlip {
                augment::shift(image, *shape, &black, random);
            }
            if augmentation != Augmentation::None && random.random() {
                augment::mirror(image, *shape);
            }
        }
        let labels = images.labels().expect("training takes only labelled splits");
        Ok(Batch {
            inputs,
            labels: samples.iter().map(|&sample| labels[sample]).collect(),
            samples: samples.to_vec(),
        })
    }
}
