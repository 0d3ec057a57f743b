//! How a run of BERT starts.

use clipscope_experiment::{TrainData, TrainModel};
use clipscope_formats::Bert;
use clipscope_model::{Note, Tensor};
use rand::Rng;
use rand_distr::StandardNormal;

use crate::{
    Options, Questions, TrainError,
    beginning::Beginning,
    feed::Load,
    net::linear_names,
    random::{Purpose, generator},
    selection::Selection,
    task::Task,
};

/// BERT draws new weights with this standard deviation.
const DEVIATION: f32 = 0.02;

pub(crate) fn begin(mut model: Bert, data: &Questions, options: &Options) -> Result<Beginning, TrainError> {
    let (trains, mut notes) = (options.recipe.epochs > 0, Vec::new());
    if add_head(&mut model, options.seed) {
        if !trains {
            let cause = "it has not been fine-tuned to answer questions, so there is nothing to score";
            return Err(TrainError::Input(format!(
                "{}: {cause}. Give a model that has, or at least 1 epoch",
                model.name()
            )));
        }
        notes.push(Note::info(format!("{} is new, with weights drawn from the seed", Bert::HEAD)));
    }
    let splits = data.split(&model, options)?;
    notes.extend(splits.notes.clone());
    let matrices = model.parameters().filter(|tensor| tensor.shape().len() > 1);
    Ok(Beginning {
        model: TrainModel {
            name: model.name().to_owned(),
            architecture: Some(model.config().architecture().to_owned()),
            input: None,
            classes: None,
            weights: matrices.map(|tensor| tensor.values().len()).sum(),
        },
        init: Some(model.name().to_owned()),
        data: TrainData {
            name: data.name.clone(),
            train_samples: splits.train.count(),
            test_samples: splits.test.count(),
            images: None,
            questions: Some(splits.figures),
        },
        digest: splits.digest.clone(),
        layer_names: linear_names(model.config()),
        notes,
        selection: Selection::default(),
        contents: None,
        task: Task::Questions { model: model.into(), splits },
    })
}

/// Gives the model a head for answers if it has none, and returns whether it did so.
pub(crate) fn add_head(model: &mut Bert, seed: u64) -> bool {
    let [weight, bias] = ["weight", "bias"].map(|kind| format!("{}.{kind}", Bert::HEAD));
    if model.parameter(&weight).is_some() {
        return false;
    }
    let (hidden, random) = (model.config().hidden, generator(seed, Purpose::Weights { tensor: 0 }));
    let drawn =
        random.sample_iter(StandardNormal).take(2 * hidden).map(|value: f32| DEVIATION * value).collect();
    for tensor in [Tensor::new(weight, vec![2, hidden], drawn), Tensor::new(bias, vec![2], vec![0.0; 2])] {
        model.insert(tensor.expect("drawn weights are finite"));
    }
    true
}
