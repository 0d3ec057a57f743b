//! Settling all that a model's and a data set's files leave open: the model's form, what the stored values stand for,
//! the normalization, the colour order and the numbering of classes.
//!
//! What the user or the files say is taken. For the rest, `inputs`, `numbering` and the model's forms list the
//! explanations, `race` runs the float model under each, and `evidence` has the rule by which one is taken or the user
//! is asked.

mod doubt;
mod evidence;
mod inputs;
mod numbering;
mod race;
mod search;
mod votes;

use std::{rc::Rc, sync::Arc};

use clipscope_formats::{Dataset, Fitted, Model, Reading, Stated};
use clipscope_model::{Note, Preprocessing, Question};

pub(crate) use self::{doubt::Doubt, inputs::unchanged};
use self::{
    evidence::Verdict,
    inputs::{Circumstances, Scaling},
    numbering::on_images,
    race::{Build, Probes, Race, Trial},
};
pub use self::{
    inputs::{natural_reading, reading_notes},
    numbering::Places,
};
use crate::{DataOptions, Device, Error, Intake, Monitor, intake};

const MOST_ANSWERS: usize = 4;
/// A model that is surer of its answers than they deserve by this share is not being run as it was trained.
const OVERCONFIDENCE: f64 = 0.4;

/// A model before its form is chosen, or one that has only one.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Model(&'a Model),
    Fitted(&'a str, &'a Fitted),
}

/// A model and its data, with nothing left open.
#[derive(Clone)]
pub struct Settled {
    pub name: String,
    pub model: Fitted,
    /// Read as the model needs it, and with the model's outputs for labels.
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
    pub fn unquestioned(name: &str, model: Fitted, data: Arc<Dataset>, options: DataOptions) -> Self {
        let (places, notes) = (Places::new(), [&model.notes[..], &data.notes].concat());
        Self { name: name.to_owned(), model, data, options, places, notes, doubt: None }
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
            Self::Fitted(name, _) => name,
        }
    }

    fn stated(&self) -> Stated {
        let (trained, stated) = match self {
            Self::Model(model) => (model.trained(), model.stated().clone()),
            Self::Fitted(_, fitted) => (fitted.trained.as_ref(), Stated::default()),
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
    let circumstances = circumstances(&first, &stated, &options, &mut notes);

    let names = &stated.classes[..];
    let mut race = Race {
        data: witness,
        probes: Probes::new(witness),
        names,
        numbering: options.numbering,
        device,
        monitor,
    };
    let search::Found { mut standing, tried, has_other_forms } =
        race.search(source, first, data, &circumstances).await?;
    let (renumbered, places) = if race.is_labelled() {
        race.conclude(name, &mut standing, has_other_forms, trains, &mut notes).await?
    } else {
        race.check_response(name, &mut standing, &tried).await?;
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
    let mut all_notes = taken.build.fitted.notes.clone();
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
    let model = Rc::try_unwrap(taken.build).map_or_else(|shared| shared.fitted.clone(), |build| build.fitted);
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
    let applies =
        steps.resize.is_none() && steps.crop.is_none() && !(is_published && data.test.shape().is_some());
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
        (steps.resize, steps.crop) = (own.resize, own.crop);
    }
    steps.interpolation = steps.interpolation.or(own.interpolation);
    let note = (applies && is_published)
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
    let network = &build.fitted.network;
    if network.classes() == 1 {
        return Err(Error::Input(format!(
            "{name}: it has a single output, and an answer here is the largest of several. Give a model with one score for each class"
        )));
    }
    if let Some(normalization) = &options.normalization {
        normalization
            .check(network.input_shape().channels)
            .map_err(|error| Error::Input(error.to_string()))?;
    }
    intake::check_raw(options.preprocessing, sets.clone().map(|data| &**data))?;
    sets.into_iter().try_for_each(|data| Intake::new(network.input_shape(), build.steps).check(name, data))
}

fn circumstances(
    first: &Build,
    stated: &Stated,
    options: &DataOptions,
    notes: &mut Vec<Note>,
) -> Circumstances {
    let (Fitted { network, interface, trained, .. }, asked) = (&first.fitted, options.preprocessing);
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
            Note::info(format!("no mean and std were given, so the agreement is measured with {guess}. An export needs the true ones"))
        };
        note.give("mean").give("std")
    });
    let is_stated = taken.build.fitted.trained.is_some();
    let order = (taken.input.bgr && !asked.bgr && !is_stated)
        .then(|| Note::info("the model gets blue first").set("rgb", true));
    guess.into_iter().chain(order).collect()
}

fn own_figures() -> Note {
    Note::advice("Give the mean and std that it was trained with").give("mean").give("std")
}

/// Each of these is an answer.
fn question(cause: String, trials: &[Trial]) -> Question {
    let all: Vec<&Trial> = trials.iter().collect();
    let mut answers: Vec<Note> = trials.iter().take(MOST_ANSWERS).map(|trial| trial.answer(&all)).collect();
    answers.retain(|answer| !answer.remedy.is_empty());
    answers.dedup();
    answers.extend(trials.iter().any(|trial| trial.input.guess.is_some()).then(own_figures));
    Question::new(cause, answers)
}

impl<M: Monitor> Race<'_, M> {
    /// The start of a question about these.
    fn undecided(&self, model: &str, standing: &[Trial]) -> String {
        let varies = |part: &dyn Fn(&Trial) -> bool| standing.iter().any(part);
        let first = &standing[0];
        let open = match () {
            _ if varies(&|it| {
                it.build.form.as_ref().map(|form| &form.output)
                    != first.build.form.as_ref().map(|form| &form.output)
            }) =>
            {
                "which output has the classes"
            }
            _ if varies(&|it| it.input.normalization != first.input.normalization) => {
                "how its input is normalized"
            }
            _ if varies(&|it| it.build.form != first.build.form) => "what lies between its layers",
            _ => "what input it takes",
        };
        let witness = match standing.iter().map(|trial| trial.answers.len()).min() {
            Some(images) if self.is_labelled() => {
                format!("{images} images of {} leave more than one way", self.data.name)
            }
            _ => format!("{} has no labels to tell the ways apart", self.data.name),
        };
        format!("{model}: nothing says {open}; {witness}")
    }

    /// Numbers the classes as the best explanation needs, and asks if the figure is in doubt.
    async fn conclude(
        &mut self,
        model: &str,
        standing: &mut [Trial],
        has_other_forms: bool,
        trains: bool,
        notes: &mut Vec<Note>,
    ) -> Result<(Dataset, Places), Error> {
        let weighed = self.numbering(&mut standing[0]).await?;
        let (taken, support) = (&standing[0], weighed.support());
        let orders = self.orders(taken);
        let (order, note) = orders.decide(model, &weighed, trains).map_err(Error::Question)?;
        let is_guess = taken.input.guess.is_some() || has_other_forms;
        let is_overconfident =
            support.images() >= 50 && taken.answers.confidence() - support.accuracy() > OVERCONFIDENCE;
        if ((is_guess || orders.is_guess(&weighed)) && !support.beats_chance())
            || (is_guess && is_overconfident)
        {
            let cause = format!(
                "{model} does not fit {} in any usual way: the best gives {}",
                self.data.name,
                on_images(support)
            );
            let mut question = Question::new(cause, taken.input.guess.map(|_| own_figures()));
            if let Some(form) = taken.build.form.as_ref().filter(|_| has_other_forms) {
                let (setting, value) = form
                    .variant
                    .as_ref()
                    .map_or(("output", form.output.as_ref()), |it| ("variant", Some(it)));
                question.answers.extend(value.map(|value| {
                    Note::advice(format!("Use {} all the same", form.words)).set(setting, value)
                }));
                question.answers.extend(
                    form.variant
                        .is_some()
                        .then(|| Note::advice("Export the model to ONNX, which records all its operations")),
                );
            }
            let is_open = orders.is_guess(&weighed);
            question.answers.extend(orders.answers().into_iter().take(if is_open {
                MOST_ANSWERS
            } else {
                0
            }));
            return Err(Error::Question(question));
        }
        let supports = self.supports(standing);
        if (Verdict { best: 0, rivals: (1..standing.len()).collect() }).is_open(&supports) {
            let cause = format!("{}, with different accuracies", self.undecided(model, standing));
            return Err(Error::Question(question(cause, standing)));
        }
        notes.extend(note);
        let no_images = || {
            Error::Input(format!(
                "{}: one of its splits has no image of the model's classes. Add some",
                self.data.name
            ))
        };
        Ok((orders.apply(&order).ok_or_else(no_images)?, order.places))
    }

    /// Without labels, all that shows is whether the model responds to the images as a classifier does.
    async fn check_response(
        &mut self,
        model: &str,
        standing: &mut [Trial],
        tried: &[Trial],
    ) -> Result<(), Error> {
        if tried.len() == 1 && standing.len() == 1 {
            return Ok(());
        }
        self.extend(standing, 16).await?;
        let (taken, rivals) = (&standing[0], &standing[1..]);
        let is_dead = |rival: &Trial| {
            !rival.answers.is_saturated()
                && rival.answers.information() > 4.0 * taken.answers.information() + 0.1
        };
        let output = |trial: &Trial| trial.build.form.as_ref().and_then(|form| form.output.clone());
        let is_other_output = |rival: &Trial| {
            output(rival) != output(taken)
                && rival.input == taken.input
                && rival.answers.tops != taken.answers.tops
        };
        if taken.answers.is_saturated() || rivals.iter().any(|rival| is_dead(rival) || is_other_output(rival))
        {
            let mut ways = if rivals.is_empty() { tried.to_vec() } else { standing.to_vec() };
            let response = |trial: &Trial| {
                if trial.answers.len() == 0 {
                    0.0
                } else if trial.answers.is_saturated() {
                    -1.0
                } else {
                    trial.answers.information()
                }
            };
            ways.sort_by(|a, b| response(b).total_cmp(&response(a)));
            return Err(Error::Question(question(self.undecided(model, &ways), &ways)));
        }
        Ok(())
    }
}
