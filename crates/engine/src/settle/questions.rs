//! When the evidence leaves the figure in doubt, and how the user is asked.

use clipscope_formats::Dataset;
use clipscope_model::{Note, Question};

use super::{
    evidence::{Support, Verdict},
    numbering::on_images,
    race::{Race, Trial, UNLABELLED_IMAGES},
    votes::Places,
};
use crate::{Error, Monitor};

const MOST_ANSWERS: usize = 4;
/// A model that is surer of its answers than they deserve by this share is not being run as it was trained.
const OVERCONFIDENCE: f64 = 0.4;
/// A model that favours some classes by this much is not being run as it was trained either.
const SKEW: f64 = 0.3;

pub(super) fn own_figures() -> Note {
    Note::advice("Give the mean and std that it was trained with").give("mean").give("std")
}

/// A question whose answers choose among these trials.
pub(super) fn question(cause: String, trials: &[Trial]) -> Question {
    let variant = |trial: &Trial| trial.build.form.as_ref().and_then(|form| form.variant.clone());
    let (alike, others): (Vec<&Trial>, Vec<&Trial>) =
        trials.iter().partition(|trial| variant(trial) == variant(&trials[0]));
    // Where any input could go with any variant, the input is asked first, so that no answer decides both.
    let is_apart =
        alike.len() > 1 && others.iter().all(|other| alike.iter().any(|it| it.input == other.input));
    let all = if is_apart { alike } else { trials.iter().collect() };
    let (shown, rest) = all.split_at(all.len().min(MOST_ANSWERS));
    let raw = rest.iter().find(|trial| trial.input.reading.raw);
    let mut answers: Vec<Note> = shown.iter().chain(raw).map(|trial| trial.answer(&all)).collect();
    answers.retain(|answer| !answer.remedy.is_empty());
    answers.dedup();
    let has_more = rest.iter().any(|trial| shown.iter().all(|it| variant(it) != variant(trial)));
    answers.extend(has_more.then(|| Note::advice("Name another variant").give("variant")));
    answers.extend(trials.iter().any(|trial| trial.input.guess.is_some()).then(own_figures));
    Question::new(cause, answers)
}

impl<M: Monitor> Race<'_, M> {
    /// The opening words of a question about the trials that still stand.
    pub(super) fn undecided(&self, model: &str, standing: &[Trial]) -> String {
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
    pub(super) async fn conclude(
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
        // A model that knows nothing of the classes can learn them in any order.
        let numbering = if orders.is_guess(&weighed) && !trains { orders.answers() } else { Vec::new() };
        self.check_fit(model, taken, support, has_other_forms, numbering)?;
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

    /// A poor fit is the model's own only if nothing was guessed. `numbering` has answers if that was.
    fn check_fit(
        &self,
        model: &str,
        taken: &Trial,
        support: &Support,
        has_other_forms: bool,
        numbering: Vec<Note>,
    ) -> Result<(), Error> {
        let remedies = self.data.notes.iter().flat_map(|note| &note.remedy);
        let has_other_labels = remedies.into_iter().any(|change| change.setting == "labels");
        let is_guess = taken.input.guess.is_some() || has_other_forms;
        let is_overconfident =
            support.images() >= 50 && taken.answers.confidence() - support.accuracy() > OVERCONFIDENCE;
        let has_many_of_each = support.images() >= (10 * taken.build.model.network.classes()).max(100);
        let is_unlike_itself = is_overconfident || (has_many_of_each && support.skew > SKEW);
        let is_in_doubt = match support.beats_chance() {
            true => is_guess && is_unlike_itself,
            false => is_guess || has_other_labels || !numbering.is_empty(),
        };
        // Calibration names the layer that overflows.
        if !is_in_doubt || taken.answers.has_overflowed {
            return Ok(());
        }
        let (data, best) = (&self.data.name, on_images(support));
        let cause = match support.skill() > 0.5 && !is_unlike_itself {
            true => {
                format!("{data} has too few images to show how {model} takes them: the best way gives {best}")
            }
            false => format!("{model} does not fit {data} in any usual way: the best gives {best}"),
        };
        let mut answers = Vec::from_iter((!taken.input.reading.raw).then(own_figures));
        answers.extend(has_other_labels.then(|| Note::advice("Take other labels").give("labels")));
        answers.extend(numbering.into_iter().take(MOST_ANSWERS));
        if let Some(form) = taken.build.form.as_ref().filter(|_| has_other_forms) {
            let keep = Note::advice(format!("Use {} all the same", form.words));
            answers.extend(form.output.iter().map(|output| keep.clone().set("output", output)));
            if let Some(variant) = &form.variant {
                answers.extend([
                    keep.set("variant", variant),
                    Note::advice("Export the model to ONNX, which records all its operations"),
                ]);
            }
        }
        Err(Error::Question(Question::new(cause, answers)))
    }

    /// Without labels, all that shows is whether the model responds to the images as a classifier does.
    pub(super) async fn check_response(
        &mut self,
        model: &str,
        standing: &[Trial],
        tried: &[Trial],
    ) -> Result<(), Error> {
        if tried.len() == 1 && standing.len() == 1 {
            return Ok(());
        }
        // Floats that could be pixels have no rival unless the model is dead to them.
        let mut ways = standing.to_vec();
        ways.extend(
            tried.iter().skip(1).filter(|_| standing.len() == 1 && standing[0].input.reading.raw).cloned(),
        );
        self.extend(&mut ways, UNLABELLED_IMAGES).await?;
        let (taken, rivals) = (&ways[0], &ways[1..]);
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
            ways.extend(tried.iter().skip(1).filter(|_| ways.len() == 1).cloned().collect::<Vec<_>>());
            self.extend(&mut ways, UNLABELLED_IMAGES).await?;
            let response =
                |trial: &Trial| if trial.answers.is_saturated() { -1.0 } else { trial.answers.information() };
            ways.sort_by(|a, b| response(b).total_cmp(&response(a)));
            return Err(Error::Question(question(self.undecided(model, &ways), &ways)));
        }
        Ok(())
    }
}
