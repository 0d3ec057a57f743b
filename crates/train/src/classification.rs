//! How a run on images starts.

use std::{hash::Hasher, sync::Arc};

use clipscope_engine::{DataOptions, Intake, Unwatched, Workbench, training_splits};
use clipscope_experiment::{ImageData, ModelInfo, TrainData, TrainModel};
use clipscope_formats::{Dataset, Fitted, Images, Trained};
use clipscope_model::{Architecture, Network, Normalization};
use clipscope_quant::Cpu;
use fnv::FnvHasher;

use crate::{Options, Start, TrainError, checks::static_warning, fresh, setup::Beginning, task::Task};

/// Labels that are numbers make as many classes as the largest needs.
const MOST_CLASSES: usize = 1 << 15;

pub(crate) fn begin(start: Start, data: &Dataset, options: &Options) -> Result<Beginning, TrainError> {
    if options.recipe.epochs == 0 {
        return Err(TrainError::Input(
            "--epochs must be at least 1 for images. To score a model as it is, use `clipscope quantize`"
                .into(),
        ));
    }
    let (classes, single_split_images) = (class_count(data), data.train.is_none().then(|| data.test.count()));
    let data = Arc::new(training_splits(data, options.train_limit, options.test_limit)?);
    let mut data_options = options.data.clone();
    let (name, is_from_scratch, mut model) = match start {
        Start::Scratch(architecture) => (
            architecture.to_string(),
            true,
            untrained(architecture, classes, &data, &mut data_options, options.seed)?,
        ),
        Start::Model(model) => {
            (model.name().to_owned(), false, Workbench::fit(&model, &data, &data_options)?)
        }
        Start::Bert(_) => unreachable!("BERT has a beginning of its own"),
    };
    let mut workbench = Workbench::new(&name, model.clone(), data.clone(), data_options)?;
    let mut cpu = clipscope_engine::Device::cpu(Cpu::Simd);
    let (normalization, how) = pollster::block_on(workbench.normalization(&mut cpu, &mut Unwatched))?;
    let preprocessing = workbench.intake().preprocessing(&data.test);
    let network = &model.network;
    let static_warning =
        options.quantization.as_ref().and_then(|qat| static_warning(qat, network, is_from_scratch));
    let layer_names = network.layers().map(|(index, _)| network.nodes()[index].name.clone()).collect();
    model.trained = Some(Trained {
        preprocessing,
        normalization: (!data.test.are_normalized()).then_some(normalization.clone()),
        classes: data.classes.clone(),
        settings: None,
        single_split_images,
        unfinished: None,
    });
    let ModelInfo { name, architecture, input, classes, weights } = workbench.model_info();
    Ok(Beginning {
        init: (!is_from_scratch).then(|| name.clone()),
        model: TrainModel { name, architecture, input: Some(input), classes: Some(classes), weights },
        data: TrainData {
            name: data.name.clone(),
            train_samples: train_split(&data).count(),
            test_samples: data.test.count(),
            images: Some(ImageData { preprocessing, normalization }),
            questions: None,
        },
        digest: digest(&data)?,
        layer_names,
        notes: workbench.notes().iter().cloned().chain(how).chain(static_warning).collect(),
        task: Task::Images { model: model.into(), data: Dataset::clone(&data).into() },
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

/// Also settles the normalization, since there is no trained one to search for.
fn untrained(
    architecture: Architecture,
    classes: usize,
    data: &Dataset,
    options: &mut DataOptions,
    seed: u64,
) -> Result<Fitted, TrainError> {
    let refuse = |cause: String| TrainError::Input(format!("{}: {cause}", data.name));
    if !(2..=MOST_CLASSES).contains(&classes) {
        return Err(refuse(format!(
            "its labels make {classes} classes. Give from 2 to {MOST_CLASSES}, numbered from 0"
        )));
    }
    let [largest_side, usual_side] = fresh::sides(architecture);
    let input = Intake::natural_input(train_split(data), options.preprocessing, largest_side, usual_side)?;
    let model = fresh::model(architecture, input, classes, seed).map_err(|error| {
        refuse(format!("{architecture} does not fit it: {error}. Choose another size (--resize) or model"))
    })?;
    let normalization = options.normalization.get_or_insert_with(Normalization::default);
    if *normalization == Normalization::imagenet() && input.channels != 3 {
        *normalization = Normalization::new(&[0.449], &[0.226]);
    }
    Ok(model)
}

pub(crate) fn train_split(data: &Dataset) -> &Images {
    data.train.as_ref().expect("`training_splits` gives both")
}

fn class_count(data: &Dataset) -> usize {
    let labels = data.train.iter().chain([&data.test]).flat_map(|images| images.labels().unwrap_or_default());
    labels.map(|&label| label as usize + 1).fold(data.classes.len(), usize::max)
}

/// Of every label, and of each split's first and last image.
pub(crate) fn digest(data: &Dataset) -> Result<String, TrainError> {
    let mut hasher = FnvHasher::default();
    for images in [train_split(data), &data.test] {
        images.labels().unwrap_or_default().iter().for_each(|label| hasher.write(&label.to_le_bytes()));
        for index in [0, images.count() - 1] {
            hasher.write(&images.identity(index)?);
        }
    }
    Ok(format!("{:016x}", hasher.finish()))
}
