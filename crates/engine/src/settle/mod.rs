//! Settling all that a model's and a data set's files leave open: the model's form, what the stored values stand for,
//! the normalization, the colour order and the numbering of classes.
//!
//! What the user or the files say is taken. For the rest, `inputs`, `orders` and the model's forms list the
//! explanations, `race` runs the float model under each, and `evidence` has the rule by which one is taken or the user
//! is asked.

mod challenge;
mod doubt;
mod evidence;
mod inputs;
mod numbering;
mod orders;
mod questions;
mod race;
mod search;
mod votes;

use std::{rc::Rc, sync::Arc};

use clipscope_formats::{BuiltModel, Dataset, Model, Reading, Role, Stated};
use clipscope_model::{Normalization, Note, Preprocessing, Question};

pub(crate) use self::{doubt::Doubt, inputs::unchanged};
use self::{
    inputs::{Circumstances, Scaling},
    numbering::on_images,
    questions::{own_figures, question},
    race::{Build, Probes, Race, Trial},
};
pub use self::{
    inputs::{natural_reading, reading_notes},
    orders::numbered_by,
    votes::Places,
};
use crate::{DataOptions, Device, Error, Monitor, Preprocessor, preprocess, split};

/// A model before its form is chosen, or one that has only one.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Model(&'a Model),
    Built(&'a str, &'a BuiltModel),
}

/// A model and its data, with nothing left open.
#[derive(Clone)]
pub struct Settled {
    pub name: String,
    pub model: BuiltModel,
    /// The data, read as the model needs it and with the model's outputs for labels.
    pub data: Arc<Dataset>,
    /// Its preprocessing and normalization are those that were settled.
    pub options: DataOptions,
    /// What became of each label of the data as it was given.
    pub places: Places,
    pub notes: Vec<Note>,
    pub(crate) doubt: Option<Arc<Doubt>>,
}

impl Settled {
    /// Takes everything as it is, as for a model that is being trained on this data.
    pub fn unquestioned(name: &str, model: BuiltModel, data: Arc<Dataset>, options: DataOptions) -> Self {
        let (places, notes) = (Places::new(), [&model.notes[..], &data.notes].concat());
        Self { name: name.to_owned(), model, data, options, places, notes, doubt: None }
    }

    /// The same samples, prepared alike, for another model with the same input and outputs.
    pub fn with_model(&self, other: &Model) -> Result<Self, Error> {
        let (input, first) = (self.model.network.input_shape(), &self.model.network.outputs()[0].name);
        let forms = other.forms(input);
        let model = match &self.data.inputs[..] {
            [] => other.build_as(
                input,
                forms.iter().find(|form| form.output.as_ref() == Some(first)).unwrap_or(&forms[0]),
            )?,
            arrays => other.build_for(arrays)?,
        };
        Ok(Self { name: other.name().to_owned(), model, doubt: None, ..self.clone() })
    }

    /// Whether other explanations still stand, which gave the same figure.
    pub fn has_guesses(&self) -> bool {
        self.doubt.is_some()
    }

    /// `trains` is whether the model is to be retrained on the data.
    pub async fn new(
        model: &Model,
        data: Arc<Dataset>,
        options: DataOptions,
        trains: bool,
        device: &mut Device,
        monitor: &mut impl Monitor,
    ) -> Result<Self, Error> {
        let source = Source::Model(model);
        device
            .with_fallback(async |device: &Device| {
                settle(source, &data, options.clone(), trains, device, monitor).await
            })
            .await
    }
}

impl Source<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Model(model) => model.name(),
            Self::Built(name, _) => name,
        }
    }

    fn stated(&self) -> Stated {
        let (trained, stated) = match self {
            Self::Model(model) => (model.trained(), model.stated().clone()),
            Self::Built(_, built) => (built.trained.as_ref(), Stated::default()),
        };
        trained.map_or(stated, |trained| Stated {
            preprocessing: Some(trained.preprocessing),
            normalization: trained.normalization.clone(),
            classes: trained.classes.clone(),
            ..Stated::default()
        })
    }
}

pub(crate) async fn settle(
    source: Source<'_>,
    data: &Arc<Dataset>,
    mut options: DataOptions,
    trains: bool,
    device: &Device,
    monitor: &mut impl Monitor,
) -> Result<Settled, Error> {
    // The evidence comes from whichever set has labels, and the other is read to match.
    let apart = options.calibration_data.take();
    let is_swapped =
        data.test.labels().is_none() && apart.as_ref().is_some_and(|apart| apart.test.labels().is_some());
    let (witness, other) = match &apart {
        Some(apart) if is_swapped => (apart, Some(data)),
        _ => (data, apart.as_ref()),
    };
    let (name, stated, asked) = (source.name(), source.stated(), options.preprocessing);
    let (steps, mut notes) = steps_for(source, &stated, asked, data)?;
    let first = Rc::new(search::first_build(source, data, steps)?);
    check(name, &first, [data].into_iter().chain(&apart), &options)?;
    let role = first.model.interface.role(&first.model.network.outputs()[0].name);
    let has_scores = matches!(role, Role::Scores | Role::Row) && witness.test.target(0).is_none();
    if trains && first.model.quantized.is_some() {
        return Err(Error::Input(format!(
            "{name}: the model is already quantized. Train the float model that it was made from"
        )));
    }
    if trains && !has_scores {
        return Err(Error::Input(format!(
            "{name}: it gives no class scores, which training needs. Give a model with one score for each class"
        )));
    }
    if !trains && apart.is_none() && first.model.trained.is_none() {
        split::check_size(data)?;
    }
    let circumstances = circumstances(&first, &stated, &options, &mut notes);

    let names = &stated.classes[..];
    let unlabelled = (!has_scores).then(|| Arc::new(witness.unlabelled()));
    let evidence = unlabelled.as_ref().unwrap_or(witness);
    let mut race = Race {
        data: evidence,
        probes: Probes::new(evidence),
        names,
        numbering: options.numbering,
        device,
        monitor,
    };
    let search::Found { mut standing, tried, has_other_forms } = match has_scores {
        true => race.search(source, first, data, &circumstances).await?,
        false => search::untested(first, evidence, &circumstances)?,
    };
    let (renumbered, places) = if race.is_labelled() {
        if !stated.source.is_empty()
            && (steps != asked || (options.normalization.is_none() && stated.normalization.is_some()))
        {
            let input = standing[0].build.model.network.input_shape();
            let plain = search::first_build(source, data, asked)
                .ok()
                .filter(|plain| plain.model.network.input_shape() != input);
            race.extend(&mut standing[..1], 32).await?;
            race.check_config([name, &stated.source], &standing[0], plain, &circumstances).await?;
        }
        let (data, places) = race.conclude(name, &mut standing, has_other_forms, trains, &mut notes).await?;
        race.check_subset(name, &standing[0], &tried[0], &places).await?;
        (data, places)
    } else {
        let has_truth = witness.test.target(0).is_some()
            || (witness.test.labels().is_some_and(|labels| labels.iter().all(|&label| label < 2))
                && standing[0].build.model.network.classes() == 1);
        if has_scores {
            race.check_response(name, &standing, &tried).await?;
        } else if has_truth && standing.len() > 1 {
            let cause =
                format!("{name}: nothing says how its input is normalized, and its score depends on that");
            return Err(Error::Question(question(cause, &standing)));
        }
        (Dataset::clone(witness), Places::new())
    };
    let taken = standing[0].clone();
    notes.splice(..0, input_notes(&race, &taken, &tried, &standing, asked));

    let witness = Arc::new(renumbered.read_as(taken.input.reading));
    let other = other.map(|other| read_to_match(other, &taken, circumstances)).transpose()?;
    let (mut data, calibration_data) = match other {
        Some(other) if is_swapped => (other, Some(witness)),
        other => (witness, other),
    };
    if data.classes.is_empty() && !stated.classes.is_empty() {
        Arc::make_mut(&mut data).classes = stated.classes.clone();
    }
    let mut all_notes = taken.build.model.notes.clone();
    for data in [&data].into_iter().chain(&calibration_data) {
        let own = data.notes.iter().cloned().chain(reading_notes(
            &data.name,
            data.test.reading(),
            Reading::of(&asked),
        ));
        all_notes.extend(own.filter(|note| !all_notes.contains(note)).collect::<Vec<_>>());
    }
    options.preprocessing = taken.steps();
    data.test.reading().record_in(&mut options.preprocessing);
    options.normalization =
        taken.input.normalization.clone().or(options.normalization).or(stated.normalization.clone());
    options.calibration_data = calibration_data;
    let doubt = (standing.len() > 1).then(|| {
        let cause = format!(
            "{}, and a model that is quantized for the wrong one loses accuracy",
            race.undecided(name, &standing)
        );
        Arc::new(Doubt::new(race.probes.clone(), &standing, question(cause, &standing)))
    });
    drop((standing, tried));
    let model = Rc::try_unwrap(taken.build).map_or_else(|shared| shared.model.clone(), |build| build.model);
    Ok(Settled {
        name: name.to_owned(),
        model,
        data,
        options,
        places,
        notes: [all_notes, notes].concat(),
        doubt,
    })
}

/// What the user asked for, and where that says nothing, what the model's files do.
fn steps_for(
    source: Source,
    stated: &Stated,
    mut steps: Preprocessing,
    data: &Dataset,
) -> Result<(Preprocessing, Vec<Note>), Error> {
    // An array of the model's size has been through a published model's steps already.
    let is_published = matches!(source, Source::Model(model) if model.trained().is_none());
    let applies = steps.resize.is_none()
        && steps.crop.is_none()
        && steps.pad.is_none()
        && !(is_published && data.test.shape().is_some());
    if let Some(step) = stated.lacking.as_ref().filter(|_| applies) {
        let cause = format!(
            "{}: {} prepares images with {step}, which Clipscope lacks",
            source.name(),
            stated.source
        );
        let answers = [
            Note::advice("Give the nearest steps").give("resize").give("crop"),
            Note::advice("Save the prepared images as arrays"),
        ];
        return Err(Error::Question(Question::new(cause, answers)));
    }
    let Some(own) = stated.preprocessing else { return Ok((steps, Vec::new())) };
    if applies {
        (steps.resize, steps.crop, steps.pad) = (own.resize, own.crop, own.pad);
    }
    steps.interpolation = steps.interpolation.or(own.interpolation);
    let note = (applies && is_published && own.resize.is_some())
        .then(|| Note::info(format!("images are resized and cropped as {} says", stated.source)));
    Ok((steps, Vec::from_iter(note)))
}

/// Refuses what no explanation could mend.
fn check<'a>(
    name: &str,
    build: &Build,
    sets: impl Iterator<Item = &'a Arc<Dataset>> + Clone,
    options: &DataOptions,
) -> Result<(), Error> {
    let network = &build.model.network;
    if let Some(second) = network.inputs().nth(1) {
        return Err(Error::Input(format!(
            "{name}: data feeds a graph through one input, and \"{}\" is a second. Join them",
            second.name
        )));
    }
    let mut others = sets.clone();
    if let Some((first, other)) =
        others.next().zip(others.next()).filter(|(first, other)| first.inputs != other.inputs)
    {
        return Err(Error::Input(format!(
            "{}: its arrays differ from those of {} in their shapes, or in one that serves all samples. Save both alike",
            other.name, first.name
        )));
    }
    if let Some(normalization) = &options.normalization {
        normalization
            .check(network.input_shape().channels)
            .map_err(|error| Error::Input(error.to_string()))?;
    }
    let is_scaled = options.normalization.as_ref().is_some_and(|given| *given != unchanged());
    if let Some(data) = sets.clone().find(|data| is_scaled && data.test.are_features()) {
        return Err(Error::Input(format!(
            "{}: its rows are features, and a mean and std apply only to pixels. Leave those out, and save the rows as the model takes them",
            data.name
        )));
    }
    if let Some(given) = options.normalization.as_ref().filter(|given| given.std.iter().all(|&std| std > 4.0))
    {
        for data in sets.clone() {
            check_units(data, given)?;
        }
    }
    preprocess::check_raw(options.preprocessing, sets.clone().map(|data| &**data))?;
    sets.into_iter()
        .try_for_each(|data| Preprocessor::new(network.input_shape(), build.steps).check(name, data))
}

/// A std this large is in bytes, as mmcv and Caffe write it, unless the data has units of its own.
fn check_units(data: &Dataset, given: &Normalization) -> Result<(), Error> {
    if data.test.survey()?.numbers.is_some() {
        return Ok(());
    }
    let in_white = |figures: &[f64]| {
        figures.iter().map(|figure| ((figure / 255.0) as f32).to_string()).collect::<Vec<_>>().join(",")
    };
    let answer = Note::advice("Divide both by 255")
        .set("mean", in_white(&given.mean))
        .set("std", in_white(&given.std));
    let cause = format!(
        "{}: its pixels are brought to run from 0 to 1, and the mean and std seem to be for 0 to 255",
        data.name
    );
    Err(Error::Question(Question::new(cause, [answer])))
}

fn circumstances(
    first: &Build,
    stated: &Stated,
    options: &DataOptions,
    notes: &mut Vec<Note>,
) -> Circumstances {
    let (BuiltModel { network, interface, trained, .. }, asked) = (&first.model, options.preprocessing);
    let channels = network.input_shape().channels;
    let scaling = match (
        &options.normalization,
        stated.normalization.clone().filter(|it| it.check(channels).is_ok()),
    ) {
        (Some(given), _) => Scaling::Given(given.clone()),
        _ if interface.takes_bytes() && trained.is_none() => {
            notes.push(Note::info("the model takes bytes, so it gets pixels from 0 to 255"));
            Scaling::Stated(inputs::bytes())
        }
        (None, Some(known)) => {
            notes.extend(
                trained
                    .is_none()
                    .then(|| Note::info(format!("the mean and std are those of {}", stated.source))),
            );
            Scaling::Stated(known)
        }
        (None, None) => Scaling::Unknown,
    };
    let bgr = match (asked.bgr, options.rgb) {
        (false, false) => stated.preprocessing.map(|steps| steps.bgr),
        (bgr, _) => Some(bgr),
    };
    let trained = trained.as_ref().map(|trained| Reading::of(&trained.preprocessing));
    Circumstances { asked: Reading::of(&asked), trained, scaling, bgr, channels, outputs: network.classes() }
}

/// A second data set, read as the first was wherever it is of the same kind.
fn read_to_match(
    data: &Dataset,
    taken: &Trial,
    mut circumstances: Circumstances,
) -> Result<Arc<Dataset>, Error> {
    if let Some(normalization) = &taken.input.normalization {
        circumstances.scaling = Scaling::Stated(normalization.clone());
    }
    circumstances.trained = Some(taken.input.reading).filter(|reading| !reading.raw);
    let inputs = circumstances.inputs(&data.test)?;
    let input = inputs.iter().find(|input| input.reading == taken.input.reading).unwrap_or(&inputs[0]);
    if input.guess.is_some() {
        let cause = format!(
            "{}: these are pixels, and the other data does not show how to normalize them",
            data.name
        );
        return Err(Error::Question(Question::new(cause, [own_figures()])));
    }
    Ok(data.read_as(input.reading).into())
}

fn input_notes(
    race: &Race<impl Monitor>,
    taken: &Trial,
    tried: &[Trial],
    standing: &[Trial],
    asked: Preprocessing,
) -> Vec<Note> {
    let guess = taken.input.describe_guess().map(|guess| {
        let note = if race.is_labelled() {
            let count = tried.iter().filter(|trial| trial.input.reading == taken.input.reading).count();
            let support = race.weigh(taken, taken.answers.len());
            let others = standing.iter().any(|rival| rival.input.normalization != taken.input.normalization);
            Note::info(format!(
                "no mean and std were given, so {count} usual normalizations were tried. The labels fit {guess} best, with {}{}",
                on_images(support.support()),
                if others { "; others fit nearly as well, and give the same figure" } else { "" }
            ))
        } else {
            Note::info(format!("no mean and std were given, so the model is measured with {guess}. An export needs the true ones"))
        };
        note.give("mean").give("std")
    });
    let is_stated = taken.build.model.trained.is_some();
    let order = (taken.input.bgr && !asked.bgr && !is_stated)
        .then(|| Note::info("the model gets blue first").set("rgb", true));
    guess.into_iter().chain(order).collect()
}
