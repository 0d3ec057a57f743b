//! How a run on images starts.

use std::sync::Arc;

use clipscope_engine::{
    Device, Places, Preprocessor, Settled, Unwatched, Workbench, check_raw, fingerprints,
    held_out_for_training, natural_reading, numbered_by, reading_notes, training_splits,
};
use clipscope_experiment::{Augmentation, ImageData, TrainData, TrainModel};
use clipscope_formats::{Dataset, Model, Reading, SplitRecord, Trained};
use clipscope_model::{Architecture, Network, Normalization, Note};
use clipscope_quant::Cpu;

use crate::{
    Options, Start, TrainError,
    beginning::Beginning,
    checks::static_warning,
    fresh,
    selection::{Selection, contents_digest, labels_digest, train_split},
    task::Task,
};

/// Labels that are numbers make as many classes as the largest needs, so a stray one could make a huge model.
const MOST_CLASSES: usize = 1 << 15;

pub(crate) fn begin(start: Start, data: &Dataset, options: &Options) -> Result<Beginning, TrainError> {
    if options.recipe.epochs == 0 {
        return Err(TrainError::must_be(
            "epochs",
            "at least 1 for images, or score the model by quantizing it",
        ));
    }
    let is_from_scratch = matches!(start, Start::Scratch(_));
    let Settled { name, mut model, data: whole, options: settled, places, mut notes, .. } = match start {
        Start::Scratch(architecture) => untrained(architecture, data, options)?,
        Start::Model(model) => trained(&model, data, options)?,
        Start::Bert(_) => unreachable!("BERT has a beginning of its own"),
    };
    notes.extend(model.ready_for_training().map_err(|error| TrainError::Input(format!("{name}: {error}")))?);
    if whole.test.are_features() && options.recipe.augment != Augmentation::None {
        let cause =
            format!("{}: its rows are features, and {} is for images", data.name, options.recipe.augment);
        return Err(TrainError::asking(
            cause,
            [Note::advice("Leave the rows as they are").set("augment", Augmentation::None)],
        ));
    }
    let earlier = model.trained.take();
    let held_out = held_out_for_training(&whole, earlier.as_ref())?;
    let data = training_splits(&whole, options.train_limit, options.test_limit, held_out.as_deref())?;
    notes.extend(data.notes[whole.notes.len()..].iter().cloned());
    // Every image is decoded here, so that a damaged one stops the run before its first step.
    let prints = [fingerprints(train_split(&data))?, fingerprints(&data.test)?];

    let network = &model.network;
    let preprocessor = Preprocessor::new(network.input_shape(), settled.preprocessing);
    preprocessor.picture(&data.test, 0)?;
    let (preprocessing, is_raw) = (preprocessor.preprocessing(&data.test), data.test.are_normalized());
    let normalization = settled.normalization.filter(|_| !is_raw);
    notes.extend(options.quantization.as_ref().and_then(|qat| static_warning(qat, network, is_from_scratch)));
    let earlier = earlier.as_ref().and_then(|earlier| earlier.split.as_ref());
    let is_seen = earlier.is_some_and(|earlier| !earlier.were_trained_on(&prints[1]).contains(&false));
    notes.extend(is_seen.then(|| {
        Note::warning(format!(
            "{name} was trained on every test image of this run, so its accuracy is too high"
        ))
        .give("data")
    }));
    // People move image files between splits, so the model records which it has seen. Arrays that come in two splits
    // stay as they are, and their record would outweigh a small model.
    let needs_record = whole.train.is_none() || earlier.is_some() || whole.test.shape().is_none();
    model.trained = Some(Trained {
        preprocessing,
        normalization: normalization.clone(),
        classes: data.classes.clone(),
        settings: None,
        plan: None,
        distilled: None,
        single_split_images: (whole.train.is_none() && held_out.is_none()).then(|| whole.test.count()),
        split: needs_record
            .then(|| SplitRecord::new(&prints[0], if is_seen { &[] } else { &prints[1] }, earlier))
            .flatten(),
        unfinished: None,
    });
    let normalization = normalization.unwrap_or_else(|| Normalization::new(&[0.0], &[1.0]));
    Ok(Beginning {
        init: (!is_from_scratch).then(|| name.clone()),
        model: TrainModel {
            name,
            architecture: model.architecture.clone(),
            input: Some(network.input_shape()),
            classes: Some(network.classes()),
            weights: network.weight_count(),
        },
        data: TrainData {
            name: data.name.clone(),
            train_samples: train_split(&data).count(),
            test_samples: data.test.count(),
            images: Some(ImageData { preprocessing, normalization }),
            questions: None,
        },
        digest: labels_digest(&data)?,
        contents: Some(contents_digest(&data, Some(&prints))?),
        selection: Selection::new(places, held_out),
        layer_names: network.layers().map(|(index, _)| network.nodes()[index].name.clone()).collect(),
        notes,
        task: Task::Images { model: model.into(), data: data.into() },
    })
}

/// Settles how a trained model reads the data. The result will be deployed, so any guess must pass the same check as
/// for an export.
fn trained(model: &Model, data: &Dataset, options: &Options) -> Result<Settled, TrainError> {
    // This refuses data without labels, which the search would ask about first.
    training_splits(data, Some(1), Some(1), None)?;
    let (mut cpu, data) = (Device::cpu(Cpu::Simd), Arc::new(data.clone()));
    pollster::block_on(async {
        let settled = Settled::new(model, data, options.data.clone(), true, &mut cpu, &mut Unwatched).await?;
        if settled.has_guesses() {
            Workbench::of(settled.clone())?.check_guesses(&mut cpu, &mut Unwatched).await?;
        }
        Ok(settled)
    })
}

pub(crate) fn check(network: &Network, data: &Dataset) -> Result<(), String> {
    let classes = class_count(data);
    if classes > network.classes() {
        return Err(format!(
            "it has {} outputs, but {} has {classes} classes. Give a model with an output for each class",
            network.classes(),
            data.name
        ));
    }
    if network.layers().next().is_none() {
        return Err("it has no convolution or linear layer to train. Give a model with weights".into());
    }
    Ok(())
}

/// There is no trained model to ask, so the values alone show how the images are read.
fn untrained(architecture: Architecture, data: &Dataset, options: &Options) -> Result<Settled, TrainError> {
    let (seed, mut options) = (options.seed, options.data.clone());
    check_raw(options.preprocessing, [data].into_iter())?;
    let asked = Reading::of(&options.preprocessing);
    let reading =
        natural_reading(data.train.as_ref().unwrap_or(&data.test), asked, options.normalization.as_ref())?;
    let (data, places) = match options.numbering {
        Some(rule) => numbered_by(rule, data)?,
        None => (data.clone(), Places::new()),
    };
    let mut data = data.read_as(reading);
    data.notes.extend(reading_notes(&data.name, reading, asked));
    let (splits, classes) = (training_splits(&data, None, None, None)?, class_count(&data));
    let refuse = |cause: String| TrainError::Input(format!("{}: {cause}", data.name));
    if !(2..=MOST_CLASSES).contains(&classes) {
        return Err(refuse(format!(
            "its labels make {classes} classes. Give from 2 to {MOST_CLASSES}, numbered from 0"
        )));
    }
    let [largest_side, usual_side] = fresh::sides(architecture);
    let input =
        Preprocessor::natural_input(train_split(&splits), options.preprocessing, largest_side, usual_side)?;
    let model = fresh::model(architecture, input, classes, seed).map_err(|error| {
        let answers = [
            Note::advice("Choose another size").give("resize"),
            Note::advice("Choose another model").give("model"),
        ];
        TrainError::asking(format!("{}: {architecture} does not fit it: {error}", data.name), answers)
    })?;
    let normalization = options.normalization.get_or_insert_with(Normalization::default);
    if *normalization == Normalization::imagenet() && input.channels != 3 {
        *normalization = Normalization::new(&[0.449], &[0.226]);
    }
    normalization.check(input.channels).map_err(|error| TrainError::Input(error.to_string()))?;
    let mut settled = Settled::unquestioned(&architecture.to_string(), model, data.into(), options);
    settled.places = places;
    Ok(settled)
}

fn class_count(data: &Dataset) -> usize {
    let labels = data.train.iter().chain([&data.test]).flat_map(|images| images.labels().unwrap_or_default());
    labels.map(|&label| label as usize + 1).fold(data.classes.len(), usize::max)
}
