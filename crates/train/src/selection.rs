//! How a run took its images from the data, so that it takes the same when it continues.

use std::hash::Hasher;

use clipscope_engine::{Places, training_splits};
use clipscope_formats::{Dataset, Images, Reading};
use fnv::FnvHasher;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::TrainError;

/// A checkpoint stores this. The default takes the data as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Selection {
    /// Pairs each label with the model's output for it. It is empty if every label is its own output.
    places: Vec<(u32, Option<u32>)>,
    /// The images of a single split that are tested on, if they are not the usual tenth.
    held_out: Option<Vec<usize>>,
}

impl Selection {
    pub(crate) fn new(places: Places, held_out: Option<Vec<usize>>) -> Self {
        let is_moved = places.iter().any(|(&label, &place)| place != Some(label));
        Self { places: places.into_iter().filter(|_| is_moved).collect(), held_out }
    }

    /// Makes both splits from the data as its files give it.
    pub(crate) fn apply(
        &self,
        data: &Dataset,
        reading: Reading,
        limits: [Option<usize>; 2],
    ) -> Result<Dataset, TrainError> {
        let places: Places = self.places.iter().copied().collect();
        let renumbered = (!places.is_empty()).then(|| data.renumbered(&places)).flatten();
        let data = renumbered.as_ref().unwrap_or(data).read_as(reading);
        Ok(training_splits(&data, limits[0], limits[1], self.held_out.as_deref())?)
    }
}

pub(crate) fn train_split(data: &Dataset) -> &Images {
    data.train.as_ref().expect("`training_splits` gives both")
}

fn splits(data: &Dataset) -> impl Iterator<Item = &Images> {
    data.train.iter().chain([&data.test])
}

/// Hashes every label, and each split's first and last image.
pub(crate) fn labels_digest(data: &Dataset) -> Result<String, TrainError> {
    let mut hasher = FnvHasher::default();
    for images in splits(data) {
        images.labels().unwrap_or_default().iter().for_each(|label| hasher.write(&label.to_le_bytes()));
        for index in [0, images.count() - 1] {
            hasher.write(&images.identity(index)?);
        }
    }
    Ok(format!("{:016x}", hasher.finish()))
}

/// Hashes every image. Where the splits' fingerprints are known, they spare reading arrays again.
pub(crate) fn contents_digest(
    data: &Dataset,
    fingerprints: Option<&[Vec<u64>; 2]>,
) -> Result<String, TrainError> {
    let mut hasher = FnvHasher::default();
    for (nth, images) in splits(data).enumerate() {
        let of_image = |index: usize| {
            if images.shape().is_some() {
                return fingerprints.map_or_else(|| images.fingerprint(index), |known| Ok(known[nth][index]));
            }
            let mut hasher = FnvHasher::default();
            images.identity(index).map(|bytes| hasher.write(&bytes)).map(|()| hasher.finish())
        };
        let digests = (0..images.count()).into_par_iter().map(of_image).collect::<Result<Vec<u64>, _>>()?;
        digests.iter().for_each(|digest| hasher.write(&digest.to_le_bytes()));
    }
    Ok(format!("{:016x}", hasher.finish()))
}
