//! Which samples calibrate, and which are scored. No sample does both.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use clipscope_experiment::words::count;
use clipscope_formats::{Dataset, Images, Trained};
use clipscope_model::Note;
use clipscope_quant::Cpu;
use rand::{SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64;

use crate::{DataOptions, Error, cache::key};

/// A single split gives at most one image in so many for calibration, and so many of those are held out in turn.
const CALIBRATING_ONE_IN: usize = 5;
const MOST_HELD_OUT: usize = 200;

pub(crate) struct Split {
    calibration_data: Arc<Dataset>,
    /// Indices into [`Split::calibration_images`].
    pub(crate) calibration: Vec<usize>,
    /// The same, shuffled and in two parts: those that steps are fitted to, and those that they are checked on.
    pub(crate) fitting: Vec<usize>,
    pub(crate) held_out: Vec<usize>,
    /// Indices into the test split.
    pub(crate) scored: Vec<usize>,
    pub(crate) source: String,
}

impl Split {
    pub(crate) fn new(
        data: &Arc<Dataset>,
        options: &DataOptions,
        checkpoint: Option<&Trained>,
        notes: &mut Vec<Note>,
    ) -> Result<Self, Error> {
        let calibration_data = options.calibration_data.as_ref().unwrap_or(data).clone();
        let (pool, wanted) = (pool(&calibration_data), options.calibration.get());
        let [trained, mut scored] = trained_and_unseen(data, checkpoint, notes)?;
        if scored.is_empty() {
            return Err(Error::Input(format!(
                "{}: the model was trained on every one of these images. Give others to score",
                data.name
            )));
        }
        let has_one_split = options.calibration_data.is_none() && data.train.is_none();
        let (calibration, source) = if has_one_split
            && trained.len() >= wanted.min(pool.count() / CALIBRATING_ONE_IN).max(1)
        {
            let chosen =
                evenly_spaced(wanted.min(trained.len()), trained.len()).into_iter().map(|nth| trained[nth]);
            (chosen.collect(), "of those that it was trained on, none of which is scored".to_owned())
        } else if has_one_split {
            let chosen = held_out(wanted.min(pool.count() / CALIBRATING_ONE_IN), pool);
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
            let keys = |images: &Images, indices: &[usize]| {
                Cpu::Simd
                    .map_chunks(indices, 1, |one| images.picture(one[0]).map(key))
                    .into_iter()
                    .collect::<Result<Vec<u64>, _>>()
            };
            let (seen, own) =
                (HashSet::<u64>::from_iter(keys(pool, &calibration)?), keys(&data.test, &scored)?);
            scored = scored.into_iter().zip(own).filter(|it| !seen.contains(&it.1)).map(|it| it.0).collect();
        }
        // Folders list one class after another, and the first so many samples should not be all of one.
        if let Some(labels) =
            data.test.labels().filter(|&labels| data.test.shape().is_none() && is_sorted_by_class(labels))
        {
            take_turns(&mut scored, labels);
        }
        if scored.is_empty() && options.calibration_data.is_some() {
            return Err(Error::Input(format!(
                "{}: every one of its samples also calibrates, so none is left to score. Give no separate calibration data, and a part is held out",
                data.name
            )));
        }
        if calibration.is_empty() || scored.is_empty() {
            return Err(too_few(data));
        }
        let mut fitting = calibration.clone();
        fitting.shuffle(&mut Pcg64::seed_from_u64(0));
        let checking = (fitting.len() / CALIBRATING_ONE_IN).min(MOST_HELD_OUT);
        let held_out = fitting.split_off(fitting.len() - checking);
        Ok(Self { calibration_data, calibration, fitting, held_out, scored, source })
    }

    pub(crate) fn calibration_images(&self) -> &Images {
        pool(&self.calibration_data)
    }
}

pub(crate) fn check_size(data: &Dataset) -> Result<(), Error> {
    if data.train.is_none() && data.test.count() < CALIBRATING_ONE_IN { Err(too_few(data)) } else { Ok(()) }
}

fn too_few(data: &Dataset) -> Error {
    let samples = if data.test.are_features() { "samples" } else { "images" };
    Error::Input(format!(
        "{}: its {} {samples} are too few to calibrate on some and score others. Add {samples}, or separate ones to calibrate on",
        data.name,
        data.test.count()
    ))
}

/// The test images that a checkpoint was trained on, and the others.
fn trained_and_unseen(
    data: &Dataset,
    checkpoint: Option<&Trained>,
    notes: &mut Vec<Note>,
) -> Result<[Vec<usize>; 2], Error> {
    let (images, all) = (&data.test, 0..data.test.count());
    let Some(checkpoint) = checkpoint.filter(|it| it.single_split_images.is_some() || it.split.is_some())
    else {
        return Ok([Vec::new(), all.collect()]);
    };
    let by_place = (data.train.is_none() && checkpoint.single_split_images == Some(all.len()))
        .then(|| single_split(images));
    let Some(record) = &checkpoint.split else {
        let may_be_its_data =
            by_place.is_none() && data.train.is_none() && data.classes == checkpoint.classes;
        notes.extend(may_be_its_data.then(|| {
            Note::warning("this checkpoint does not record which images it was trained on. Any that are here are scored too")
        }));
        return Ok(by_place.unwrap_or_else(|| [Vec::new(), all.collect()]));
    };
    let were_trained_on = record.were_trained_on(&fingerprints(images)?);
    let (trained, unseen): (Vec<usize>, Vec<usize>) = all.partition(|&index| were_trained_on[index]);
    if trained.is_empty() || unseen.is_empty() {
        return Ok([trained, unseen]);
    }
    notes.push(Note::info(format!(
        "{} samples of {} were trained on, and are not scored",
        count(trained.len()),
        data.name
    )));
    // A run with a limit leaves images that it neither trained nor tested on.
    Ok(by_place
        .filter(|[_, held_out]| held_out.iter().all(|&index| !were_trained_on[index]))
        .unwrap_or([trained, unseen]))
}

/// The fingerprint of every image. This decodes them all.
pub fn fingerprints(images: &Images) -> Result<Vec<u64>, Error> {
    let all: Vec<usize> = (0..images.count()).collect();
    let of_part =
        |part: &[usize]| part.iter().map(|&index| images.fingerprint(index)).collect::<Result<Vec<_>, _>>();
    Ok(Cpu::Simd.map_chunks(&all, 64, of_part).into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}

/// The images of a single split to test on, where a model that has been trained on some of them is trained again.
pub fn held_out_for_training(data: &Dataset, earlier: Option<&Trained>) -> Result<Option<Vec<usize>>, Error> {
    if data.train.is_some() {
        return Ok(None);
    }
    let [trained, unseen] = trained_and_unseen(data, earlier, &mut Vec::new())?;
    let chosen = evenly_spaced(unseen.len().min(data.test.count().div_ceil(10)), unseen.len());
    Ok((!trained.is_empty() && !unseen.is_empty())
        .then(|| chosen.into_iter().map(|nth| unseen[nth]).collect()))
}

/// The data as training uses it: at most so many images of each split, and the classes taking turns where
/// they came one after another. Data with a single split gives a tenth of it for testing, or
/// else the images that are `held_out`, in rising order.
pub fn training_splits(
    data: &Dataset,
    most_train: Option<usize>,
    most_test: Option<usize>,
    held_out: Option<&[usize]>,
) -> Result<Dataset, Error> {
    let (all, mut split) = (|images: &Images| (0..images.count()).collect::<Vec<_>>(), data.clone());
    let (mut train, mut test) = (all(pool(data)), all(&data.test));
    if data.train.is_none() {
        [train, test] = match held_out {
            Some(chosen) => {
                let (test, train) = test.iter().partition(|index| chosen.binary_search(index).is_ok());
                [train, test]
            }
            None => single_split(&data.test),
        };
        split.notes.push(Note::info(format!(
            "{} has a single split, so {} evenly spaced images are kept from training, for testing",
            data.name,
            test.len()
        )));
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

/// The same samples in two splits, if they have one: a tenth is kept for scoring. It need not have labels.
pub(crate) fn distilling_splits(data: &Dataset, earlier: Option<&Trained>) -> Result<Dataset, Error> {
    let mut split = data.clone();
    if data.train.is_none() {
        check_size(data)?;
        let [trained, _] = trained_and_unseen(data, earlier, &mut Vec::new())?;
        let mut test = held_out(data.test.count().div_ceil(10), &data.test);
        // A run that goes on keeps its tenth, and so its held-out samples too.
        if test.iter().any(|index| trained.binary_search(index).is_ok()) {
            test = held_out_for_training(data, earlier)?.unwrap_or(test);
        }
        let train = Vec::from_iter((0..data.test.count()).filter(|index| test.binary_search(index).is_err()));
        let subset = |indices: &[usize]| data.test.subset(indices).ok_or_else(|| too_few(data));
        (split.train, split.test) = (Some(subset(&train)?), subset(&test)?);
    }
    Ok(split)
}

/// The indices of the images to train on, and of the tenth to test on.
fn single_split(images: &Images) -> [Vec<usize>; 2] {
    let test = held_out(images.count().div_ceil(10), images);
    [(0..images.count()).filter(|index| test.binary_search(index).is_err()).collect(), test]
}

/// Orders indices so that each class has its first image before any has its second.
pub(crate) fn take_turns(indices: &mut [usize], labels: &[u32]) {
    let mut seen_of_class = HashMap::new();
    indices.sort_by_cached_key(|&index| {
        *seen_of_class.entry(labels[index]).and_modify(|seen| *seen += 1).or_insert(0)
    });
}

fn pool(data: &Dataset) -> &Images {
    data.train.as_ref().unwrap_or(&data.test)
}

/// The indices of `count` evenly spaced images. Where labels come round in a cycle, that could take all of a class, so
/// they are then evenly spaced in the order of the labels.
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

/// Whether each class is one unbroken run. The runs may come in any order.
fn is_sorted_by_class(labels: &[u32]) -> bool {
    let mut seen = HashSet::new();
    labels.chunk_by(|a, b| a == b).all(|run| seen.insert(run[0])) && seen.len() > 1
}
