//! Images as a model gets them: read, augmented and normalized.

use clipscope_engine::{DataOptions, Error, Preprocessor};
use clipscope_experiment::Augmentation;
use clipscope_formats::{BuiltModel, Images};
use clipscope_model::{Normalization, Shape};
use rand::Rng;

use crate::{
    augment,
    feed::{Batch, Draw, Load},
    random::{Purpose, generator},
};

pub(crate) struct Loader {
    pub(crate) images: Images,
    pub(crate) preprocessor: Preprocessor,
    pub(crate) shape: Shape,
    pub(crate) normalization: Normalization,
}

impl Load for Loader {
    fn count(&self) -> usize {
        self.images.count()
    }

    fn load(&self, samples: &[usize], draw: Draw, augmentation: Augmentation) -> Result<Batch, Error> {
        let Self { images, preprocessor, shape, normalization } = self;
        let tables: Vec<_> = (0..shape.channels).map(|channel| normalization.table(channel)).collect();
        let black: Vec<f32> = tables.iter().map(|table| table[0]).collect();
        let mut inputs = Vec::with_capacity(samples.len() * shape.size());
        for (nth, &sample) in samples.iter().enumerate() {
            let random = &mut generator(draw.seed, Purpose::Augmentation { epoch: draw.epoch, sample });
            let picture = match augmentation {
                Augmentation::ResizedCrop => {
                    preprocessor.stretched_part(images, sample, |whole| augment::random_part(whole, random))
                }
                _ => preprocessor.picture(images, sample),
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

/// The preprocessing and the normalization that a model is being trained with.
pub(crate) fn options_of(model: &BuiltModel) -> DataOptions {
    let mut options = DataOptions::default();
    if let Some(trained) = &model.trained {
        (options.preprocessing, options.normalization) =
            (trained.preprocessing, trained.normalization.clone());
    }
    options
}
