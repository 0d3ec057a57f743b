//! Which samples calibrate, and which are scored. No sample does both.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use clipscope_formats::{Dataset, Images};

use crate::{DataOptions, Error, cache::key};

pub(crate) struct Split {
    calibration_data: Arc<Dataset>,
    /// Indices into [`Split::calibration_images`].
    pub(crate) calibration: Vec<usize>,
    /// Indices into the test split.
    pub(crate) scored: Vec<usize>,
    pub(crate) source: String,
}

impl Split {
    /// `trained_on` is the size of the single split that the model was trained on, if it was.
    pub(crate) fn new(
        data: &Arc<Dataset>,
        options: &DataOptions,
        trained_on: Option<usize>,
    ) -> Result<Self, Error> {
        let calibration_data = options.calibration_data.as_ref().unwrap_or(data).clone();
        let (pool, wanted) = (pool(&calibration_data), options.calibration.get());
        let mut scored: Vec<usize> = (0..data.test.count()).collect();
        let is_training_data = data.train.is_none() && trained_on == Some(scored.len());
        let mut trained = Vec::new();
        if is_training_data {
            [trained, scored] = single_split(&data.test);
        }
        let (calibration, source) = if options.calibration_data.is_none() && is_training_data {
            let chosen =
                evenly_spaced(wanted.min(trained.len()), trained.len()).into_iter().map(|nth| trained[nth]);
            (chosen.collect(), "of those that it was trained on, none of which is scored".to_owned())
        } else if options.calibration_data.is_none() && data.train.is_none() {
            let chosen = held_out(wanted.min(pool.count() / 5), pool);
            scored.retain(|index| chosen.binary_search(index).is_err());
            (chosen, "held out, evenly spaced".to_owned())
        } else {
            let count = wanted.min(pool.count());
            let origin = options.calibration_data.as_ref().map_or("the training split", |other| &other.name);
            if pool.labels().map_or(pool.shape().is_none(), is_sorted_by_class) {
                (evenly_spaced(count, pool.count()), format!("evenly spaced in {origin}"))
            } else {
                ((0..count).collect(), format!("the first of {origin}"))
            }
        };
        if options.calibration_data.is_some() {
            // The user's own calibration set may overlap the test split, or be it.
            let fingerprint = |images: &Images, index: usize| images.picture(index).map(key);
            let seen: HashSet<u64> =
                calibration.iter().map(|&index| fingerprint(pool, index)).collect::<Result<_, _>>()?;
            let unseen = |index: usize| {
                fingerprint(&data.test, index)
                    .map(|print| (!seen.contains(&print)).then_some(index))
                    .transpose()
            };
            scored = scored.into_iter().filter_map(unseen).collect::<Result<_, _>>()?;
        }
        // Folders list one class after another, and the first so many samples should not be all of one.
        if let Some(labels) =
            data.test.labels().filter(|&labels| data.test.shape().is_none() && is_sorted_by_class(labels))
        {
            take_turns(&mut scored, labels);
        }
        if calibration.is_empty() || scored.is_empty() {
            return Err(Error::Input(format!(
                "{}: its {} images are too few to calibrate on some and score others. Add images, or separate ones to calibrate on",
                data.name,
                data.test.count()
            )));
        }
        Ok(Self { calibration_data, calibration, scored, source })
    }

    pub(crate) fn calibration_images(&self) -> &Images {
        pool(&self.calibration_data)
    }
}

/// The data as training uses it: at most so many images of each split, and the classes taking turns where
/// they came one after another. Data with a single split gives a tenth of it for testing.
pub fn training_splits(
    data: &Dataset,
    most_train: Option<usize>,
    most_test: Option<usize>,
) -> Result<Dataset, Error> {
    let (all, mut split) = (|images: &Images| (0..images.count()).collect::<Vec<_>>(), data.clone());
    let (mut train, mut test) = (all(pool(data)), all(&data.test));
    if data.train.is_none() {
        [train, test] = single_split(&data.test);
        split.notes.push(format!(
            "{} has a single split, so {} evenly spaced images are kept from training, for testing",
            data.name,
            test.len()
        ));
    }
    let first = |images: &Images, mut indices: Vec<usize>, most: Option<usize>| {
        let refuse = |cause: &str| Error::Input(format!("{}: {cause}", data.name));
        let labels = images.labels().ok_or_else(|| {
            refuse("training needs labels for both splits. Put each class's images in a folder of its name")
        })?;
        if is_sorted_by_class(labels) {
            take_turns(&mut indices, labels);
        }
        indices.truncate(most.unwrap_or(usize::MAX));
        images
            .subset(&indices)
            .ok_or_else(|| refuse("one image is too few to train and to test on. Add images"))
    };
    split.train = Some(first(pool(data), train, most_train)?);
    split.test = first(&data.test, test, most_test)?;
    Ok(split)
}

/// Those to train on, and the tenth to test on.
fn single_split(images: &Images) -> [Vec<usize>; 2] {
    let test = held_out(images.count().div_ceil(10), images);
    [(0..images.count()).filter(|index| test.binary_search(index).is_err()).collect(), test]
}

/// Orders indices so that each class has its first image before any has its second.
fn take_turns(indices: &mut [usize], labels: &[u32]) {
    let mut seen_of_class = HashMap::new();
    indices.sort_by_cached_key(|&index| {
        *seen_of_class.entry(labels[index]).and_modify(|seen| *seen += 1).or_insert(0)
    });
}

fn pool(data: &Dataset) -> &Images {
    data.train.as_ref().unwrap_or(&data.test)
}

/// Evenly spaced. Where labels come round in a cycle, that could take all of a class, so it is then
/// evenly spaced in the order of the labels.
fn held_out(count: usize, images: &Images) -> Vec<usize> {
    let (mut chosen, labels) = (evenly_spaced(count, images.count()), images.labels().unwrap_or_default());
    let mut tallies: HashMap<u32, [usize; 2]> = HashMap::new();
    for (index, &label) in labels.iter().enumerate() {
        tallies.entry(label).or_default()[usize::from(chosen.binary_search(&index).is_ok())] += 1;
    }
    if tallies.values().any(|&[scored, held]| held >= 5 && held > 2 * scored) {
        let mut by_label: Vec<usize> = (0..labels.len()).collect();
        by_label.sort_by_key(|&index| labels[index]);
        chosen.iter_mut().for_each(|place| *place = by_label[*place]);
        chosen.sort_unstable();
    }
    chosen
}

fn evenly_spaced(count: usize, len: usize) -> Vec<usize> {
    (0..count as u64).map(|nth| (nth * len as u64 / count as u64) as usize).collect()
}

/// Each class is one unbroken run, in any order.
fn is_sorted_by_class(labels: &[u32]) -> bool {
    let mut seen = HashSet::new();
    labels.chunk_by(|a, b| a == b).all(|run| seen.insert(run[0])) && seen.len() > 1
}
