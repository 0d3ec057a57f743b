//! The order in which explanations are tried. All of them together would cost a large model minutes.

use std::rc::Rc;

use clipscope_formats::{Dataset, Form, Model};
use clipscope_model::{DECISIVE_MISFIT, Normalization, Preprocessing, Resize, Shape, Size};

use super::{
    Source,
    evidence::DECISIVE,
    inputs::{Circumstances, Input, unchanged},
    orders::Weighed,
    race::{Build, Race, Trial, work_of},
};
use crate::{Error, Monitor, preprocess};

/// A model of fewer multiply-adds than this tries every form with every input.
pub(super) const SMALL_MODEL: u64 = 1 << 25;
const STATISTICS_IMAGES: usize = 8;

pub(super) struct Found {
    /// The best trial, and then its rivals.
    pub(super) standing: Vec<Trial>,
    /// The first form with each input.
    pub(super) tried: Vec<Trial>,
    /// Whether the model's form was a guess.
    pub(super) has_other_forms: bool,
}

/// The likeliest form, at the likeliest size.
pub(super) fn first_build(source: Source, data: &Dataset, steps: Preprocessing) -> Result<Build, Error> {
    match source {
        Source::Built(_, built) => Ok(Build { model: built.clone(), form: None, steps, handicap: 0.0 }),
        Source::Model(model) if !data.inputs.is_empty() => {
            Ok(Build { model: model.build_for(&data.inputs)?, form: None, steps, handicap: 0.0 })
        }
        Source::Model(model) => {
            let sizes = preprocess::sizes(model, data, steps)?;
            let form = model.forms(sizes.likeliest).swap_remove(0);
            let mut build = build(model, sizes.likeliest, form, steps, 0.0)?;
            build.model.notes.extend(sizes.note(sizes.likeliest));
            Ok(build)
        }
    }
}

/// For a model without class scores, whose answers cannot speak for any input. Every guess then stands.
pub(super) fn untested(
    first: Rc<Build>,
    data: &Dataset,
    circumstances: &Circumstances,
) -> Result<Found, Error> {
    let mut inputs = circumstances.inputs(&data.test)?;
    let likeliest = inputs[0].clone();
    inputs.retain(|input| *input == likeliest || (likeliest.guess.is_some() && input.handicap < DECISIVE));
    let standing: Vec<Trial> = inputs.into_iter().map(|input| Trial::new(&first, input)).collect();
    Ok(Found { tried: standing.clone(), standing, has_other_forms: false })
}

fn build(
    model: &Model,
    input: Shape,
    form: Form,
    steps: Preprocessing,
    handicap: f64,
) -> Result<Build, Error> {
    Ok(Build { model: model.build_as(input, &form)?, form: Some(form), steps, handicap })
}

impl<M: Monitor> Race<'_, M> {
    /// Tries the inputs, then the model's other forms, and then what lies around the best.
    pub(super) async fn search(
        &mut self,
        source: Source<'_>,
        first: Rc<Build>,
        data: &Dataset,
        circumstances: &Circumstances,
    ) -> Result<Found, Error> {
        let mut inputs = circumstances.inputs(&self.data.test)?;
        inputs.extend(self.own_statistics(&first, &inputs)?);
        let with = |build: &Rc<Build>, inputs: &[Input]| {
            inputs.iter().map(|input| Trial::new(build, input.clone())).collect::<Vec<_>>()
        };
        let tried = with(&first, &inputs);
        let (mut standing, mut has_other_forms) = (self.run(tried.clone()).await?, false);

        if let (Source::Model(model), []) = (source, &data.inputs[..]) {
            let (others, first_stands) = self.other_builds(model, data, &standing[0])?;
            has_other_forms =
                others.iter().any(|build| build.handicap < DECISIVE && build.form != first.form)
                    && (first_stands || others.len() > 1);
            let fits = !self.is_labelled() || self.supports(&standing[..1])[0].beats_chance();
            if work_of(&first) > SMALL_MODEL && first_stands && fits {
                inputs = standing.iter().map(|trial| trial.input.clone()).collect();
            }
            if !others.is_empty() {
                standing.retain(|_| first_stands);
                standing.extend(others.into_iter().flat_map(|build| with(&Rc::new(build), &inputs)));
                standing = self.run(standing).await?;
            }
        }
        if !self.is_labelled() {
            return Ok(Found { standing, tried, has_other_forms });
        }

        if circumstances.channels == 3 && circumstances.bgr.is_none() && !circumstances.asked.raw {
            let best = standing[0].clone();
            standing.extend(
                with(&best.build, &best.input.with_blue_first()).into_iter().filter(|_| !best.input.bgr),
            );
            standing = self.run(standing).await?;
            // The figures that did best with red first need not be those that do with blue.
            if standing[0].input.bgr && standing[0].input.guess.is_some() {
                let flipped = tried
                    .iter()
                    .filter(|trial| !trial.input.bgr)
                    .flat_map(|trial| trial.input.with_blue_first());
                let is_new = |input: &Input| {
                    standing.iter().all(|it| !it.input.bgr || it.input.normalization != input.normalization)
                };
                standing.extend(with(&best.build, &flipped.filter(is_new).collect::<Vec<_>>()));
                standing = self.run(standing).await?;
            }
        }
        self.check_neighbours(source.name(), &standing[0]).await?;
        Ok(Found { standing, tried, has_other_forms })
    }

    /// Many models are trained with the mean and the std of their own images.
    fn own_statistics(&self, first: &Rc<Build>, inputs: &[Input]) -> Result<Option<Input>, Error> {
        let network = &first.model.network;
        let Some(usual) = inputs
            .iter()
            .find(|input| input.guess.is_some() && self.is_labelled() && network.classes() < 1000)
        else {
            return Ok(None);
        };
        let (trial, channels) = (Trial::new(first, usual.clone()), network.input_shape().channels);
        let images = ((1 << 22) / network.input_shape().size()).clamp(1, 256).min(self.probes.len());
        let pictures = self.probes.pictures(self.device, trial.preprocessor(), usual.reading, 0..images)?;
        let values = preprocess::normalized(&pictures, &unchanged());
        let of_channel = |channel: usize| {
            let values = || values.iter().skip(channel).step_by(channels).map(|&value| f64::from(value));
            let (count, rounded) = (values().count() as f64, |figure: f64| (figure * 1e3).round() / 1e3);
            let mean = values().sum::<f64>() / count;
            (
                rounded(mean),
                rounded((values().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt()),
            )
        };
        let (mean, std) = (0..channels).map(of_channel).unzip();
        let own = Normalization { mean, std };
        let is_close = |known: &Normalization| {
            (0..channels).all(|channel| {
                [0.0, 1.0]
                    .iter()
                    .all(|&end| (known.apply(channel, end) - own.apply(channel, end)).abs() < 0.25)
            })
        };
        let is_new = own.check(channels).is_ok()
            && !inputs.iter().filter_map(|input| input.normalization.as_ref()).any(is_close);
        Ok(is_new.then(|| usual.with_figures("the images' own figures", own, 3.0)))
    }

    /// The other builds that batch norm's statistics do not rule out, and whether the first build passes too. This
    /// check needs no labels.
    fn other_builds(&self, model: &Model, data: &Dataset, best: &Trial) -> Result<(Vec<Build>, bool), Error> {
        let (input, steps) = (best.build.model.network.input_shape(), best.build.steps);
        let (forms, sizes) = (model.forms(input), preprocess::sizes(model, data, steps)?);
        let (mut others, mut first_stands) = (Vec::new(), true);
        if forms.len() > 1 {
            let images = 0..STATISTICS_IMAGES.min(self.probes.len());
            let has_enough = images.len() == STATISTICS_IMAGES;
            let pictures =
                self.probes.pictures(self.device, best.preprocessor(), best.input.reading, images)?;
            let values = preprocess::normalized(&pictures, &best.normalization());
            let misfit = |build: &Build| {
                build.model.graph.statistics_misfit(&values).filter(|_| has_enough).unwrap_or(0.0)
            };
            let own = misfit(&best.build);
            let mut least = own;
            for form in forms.into_iter().skip(1) {
                let handicap = if form.is_unusual { DECISIVE } else { 2.0 };
                let Ok(mut other) = build(model, input, form, steps, handicap) else { continue };
                other.model.notes.extend(sizes.note(input));
                let misfit = misfit(&other);
                least = least.min(misfit);
                others.push((other, misfit));
                others.retain(|other| other.1 <= DECISIVE_MISFIT * least);
            }
            first_stands = own <= DECISIVE_MISFIT * least;
            others
                .iter_mut()
                .filter(|_| !first_stands)
                .for_each(|other| other.0.handicap = if other.1 == least { 0.0 } else { 2.0 });
        }
        let mut others: Vec<Build> = others.into_iter().map(|other| other.0).collect();
        if let Some(size) = sizes.other.filter(|_| self.is_labelled())
            && let Ok(mut other) = build(model, size, model.forms(size).swap_remove(0), steps, DECISIVE)
        {
            other.model.notes.extend(sizes.note(size));
            others.push(other);
        }
        let is_cropped_unasked = steps.resize.is_none()
            && steps.crop.is_none()
            && steps.pad.is_none()
            && input.height == input.width;
        if is_cropped_unasked
            && self.is_labelled()
            && best.build.model.network.classes() < 1000
            && self.probes.are_oblong()?
        {
            let (Build { model: built, form, .. }, mut steps) = (&*best.build, steps);
            steps.resize = Some(Resize::Exactly(Size { height: input.height, width: input.width }));
            others.push(Build { model: built.clone(), form: form.clone(), steps, handicap: 2.0 });
        }
        Ok((others, first_stands))
    }

    /// Runs enough images of each class to tell the orders apart.
    pub(super) async fn numbering(&mut self, trial: &mut Trial) -> Result<Weighed, Error> {
        let (classes, is_asked) = (self.data.label_counts().len(), self.orders(trial).is_asked);
        let mut images = if classes <= 32 && !is_asked { (16 * classes).max(64) } else { 64 };
        loop {
            self.extend(std::slice::from_mut(trial), images).await?;
            let weighed = self.weigh(trial, trial.answers.len());
            let is_hopeless = images >= 16 * classes && !weighed.support().beats_chance();
            if is_asked
                || weighed.is_plain()
                || weighed.votes_settle()
                || is_hopeless
                || images >= self.probes.len().min(64 * classes)
            {
                return Ok(weighed);
            }
            images *= 2;
        }
    }
}
