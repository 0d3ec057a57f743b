//! A model and a data set that fit each other.

use std::num::NonZeroUsize;

use clipscope_engine::{DataOptions, Device, Error, Monitor, Settled, Workbench};
use clipscope_experiment::QuantizeRequest;
use clipscope_formats::{Model, read_model};
use clipscope_model::{Normalization, Note, Question, Settings};

use super::{Host, TestImages, shelf::Shelf};
use crate::inputs::{Inputs, Kind};

/// A link that does not say calibrates on this many samples, so the number is a part of the links' format.
const CALIBRATION: NonZeroUsize = NonZeroUsize::new(1000).unwrap();

pub(super) struct Pair {
    pub(super) inputs: Inputs,
    pub(super) workbench: Workbench,
}

impl Pair {
    pub(super) async fn join(
        shelf: &mut Shelf<impl Host>,
        inputs: &Inputs,
        device: &mut Device,
        monitor: &mut impl Monitor,
    ) -> Result<Self, Error> {
        let (model, setup) = (open_model(shelf, inputs).await?, &inputs.setup);
        let mut data = shelf.data(&inputs.data).await?.for_model(
            &model,
            setup.labels.as_deref(),
            setup.preprocessing.raw,
        )?;
        if let Some(list) = &setup.classes {
            let (source, names) = shelf.classes(list).await?;
            data = (*data).clone().with_classes(&source, names)?.into();
        }
        let settled = match Settled::new(&model, data.clone(), options(inputs), false, device, monitor).await
        {
            Err(Error::Question(mut question)) => {
                drop_idle_resizing(&mut question, inputs, &model, &data);
                return Err(Error::Question(question));
            }
            settled => settled?,
        };
        Ok(Self { inputs: inputs.clone(), workbench: Workbench::of(settled)? })
    }

    /// Calibration is where finite weights can still overflow.
    pub(super) async fn try_out(
        &mut self,
        device: &mut Device,
        monitor: &mut impl Monitor,
    ) -> Result<(), Error> {
        let mut trial = QuantizeRequest::default();
        (trial.settings, trial.limit) = (Settings::plain(), Some(1));
        self.workbench.quantize(device, &trial, monitor).await.map(drop)
    }

    pub(super) fn test_images(&self) -> TestImages {
        TestImages { data: self.workbench.data().clone(), preprocessor: self.workbench.preprocessor() }
    }
}

async fn open_model(shelf: &mut Shelf<impl Host>, inputs: &Inputs) -> Result<Model, Error> {
    let (file, setup) = (shelf.file(Kind::Model, &inputs.model).await?, &inputs.setup);
    let model = read_model(&file, setup.architecture)?.runnable()?.known(inputs.model.is_built_in());
    Ok(model.choose(setup.output.as_deref(), setup.variant.as_deref())?)
}

fn options(Inputs { model, setup, .. }: &Inputs) -> DataOptions {
    let mut options = DataOptions::default();
    options.calibration = setup.calibration.and_then(NonZeroUsize::new).unwrap_or(CALIBRATION);
    (options.preprocessing, options.numbering) = (setup.preprocessing, setup.numbering);
    options.normalization =
        Normalization::given(&setup.mean, &setup.std).or(model.is_built_in().then(Normalization::default));
    options.rgb = setup.rgb || model.is_built_in();
    options
}

/// Image files can be brought to any size, and arrays only when the user asks.
pub(super) async fn have_one_size(shelf: &mut Shelf<impl Host>, inputs: &Inputs) -> bool {
    match (shelf.data(&inputs.data).await.map(|data| data.shape()), open_model(shelf, inputs).await) {
        (Ok(_), Ok(model)) if model.needs().is_some_and(|needs| !needs.takes_images) => {
            inputs.data.id.is_some()
        }
        (Ok(shape), Ok(model)) => shape.is_none_or(|shape| model.accepts(shape)),
        _ => false,
    }
}

/// Tells whether a sound model finds nothing of its own kind in these arrays or tables.
pub(super) async fn finds_no_samples(shelf: &mut Shelf<impl Host>, inputs: &Inputs) -> bool {
    match (shelf.data(&inputs.data).await, open_model(shelf, inputs).await) {
        (Ok(data), Ok(model)) => {
            !matches!(data.for_model(&model, None, false), Ok(_) | Err(Error::Question(_)))
        }
        _ => false,
    }
}

/// Returns how many classes the model tells apart, where that is known without its data.
pub(super) async fn outputs(shelf: &mut Shelf<impl Host>, inputs: &Inputs) -> Option<usize> {
    let model = open_model(shelf, inputs).await.ok()?;
    let input = model.usual_input().or(shelf.data(&inputs.data).await.ok().and_then(|data| data.shape()))?;
    Some(model.build(input).ok()?.network.classes())
}

/// Resizing mends nothing where the size is not all that keeps the two apart. A built-in partner was only
/// there by default, so the colours and the classes must show that it is the right one.
fn drop_idle_resizing(
    question: &mut Question,
    inputs: &Inputs,
    model: &Model,
    data: &clipscope_formats::Dataset,
) {
    let is_resizing = |answer: &Note| matches!(&answer.remedy[..], [only] if only.setting == "resize");
    let Some((input, shape)) = model.usual_input().zip(data.test.shape()) else { return };
    if model.accepts(shape)
        || inputs.setup.preprocessing.resize.is_some()
        || !question.answers.iter().any(is_resizing)
    {
        return;
    }
    let labels = data.test.labels().and_then(|labels| labels.iter().max()).map(|&last| last as usize + 1);
    let classes = model.build(input).map_or(0, |built| built.network.classes());
    let helps = match inputs.model.is_built_in() || inputs.data.is_built_in() {
        true => input.channels == shape.channels && labels.is_none_or(|labels| labels == classes),
        false => true,
    };
    question
        .answers
        .retain(|answer| !is_resizing(answer) || (helps && inputs.setup.preprocessing.crop.is_none()));
}
