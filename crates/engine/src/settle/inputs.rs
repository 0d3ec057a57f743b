//! The ways in which stored values could become a model's input.

use std::num::NonZeroU32;

use clipscope_experiment::words::figures;
use clipscope_formats::{Images, Numbers, Reading, Survey};
use clipscope_model::{Alpha, Normalization, Note};

use super::evidence::DECISIVE;
use crate::Error;

/// The handicaps of what is common but not the likeliest, and of what is rare.
const LESS_LIKELY: f64 = 1.5;
const UNLIKELY: f64 = 3.0;
const BYTE: f64 = 1.0 / 255.0;

/// What is known of the mean and the std.
#[derive(Clone, Debug)]
pub(super) enum Scaling {
    Unknown,
    /// The user gave these figures.
    Given(Normalization),
    /// The model's files state these figures.
    Stated(Normalization),
}

/// One way to turn stored values into the model's input, with how far it starts behind the likeliest.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Input {
    pub(super) reading: Reading,
    pub(super) bgr: bool,
    /// The mean and the std. Raw arrays have none.
    pub(super) normalization: Option<Normalization>,
    /// What a normalization that was guessed is called.
    pub(super) guess: Option<&'static str>,
    pub(super) handicap: f64,
}

/// The known facts that narrow down how stored values become the model's input.
#[derive(Clone)]
pub(super) struct Circumstances {
    pub(super) asked: Reading,
    /// How a checkpoint's training data was read.
    pub(super) trained: Option<Reading>,
    pub(super) scaling: Scaling,
    /// Whether blue comes first, or `None` if the colour order is open.
    pub(super) bgr: Option<bool>,
    pub(super) channels: usize,
    pub(super) outputs: usize,
}

impl Circumstances {
    /// The possible inputs, the likeliest first. There is at least one.
    pub(super) fn inputs(&self, images: &Images) -> Result<Vec<Input>, Error> {
        let (readings, bgr) = (self.readings(images)?, self.bgr == Some(true));
        let mut inputs = Vec::new();
        for (reading, handicap) in readings {
            let plain = Input { reading, bgr, normalization: None, guess: None, handicap };
            match &self.scaling {
                _ if reading.raw => inputs.push(plain),
                Scaling::Given(known) | Scaling::Stated(known) => {
                    inputs.push(Input { normalization: Some(known.clone()), ..plain })
                }
                Scaling::Unknown => inputs.extend(self.usual(&plain)),
            }
        }
        // The same values may be reached twice, as raw ones from 0 to 1 are.
        let mut distinct: Vec<Input> = Vec::new();
        inputs.sort_by(|a, b| a.handicap.total_cmp(&b.handicap));
        for input in inputs {
            distinct.extend(
                (!distinct.iter().any(|earlier| earlier.gives_the_values_of(&input))).then_some(input),
            );
        }
        Ok(distinct)
    }

    fn readings(&self, images: &Images) -> Result<Vec<(Reading, f64)>, Error> {
        let is_array = images.shape().is_some();
        if (self.asked.raw && is_array) || images.are_features() {
            return Ok(vec![(Reading::RAW, 0.0)]);
        }
        let survey = images.survey()?;
        let scales = match (survey.numbers, self.asked.white) {
            (None, _) => vec![(Reading::default(), 0.0)],
            (Some(_), Some(white)) => vec![(with_white(white.get()), 0.0)],
            (Some(numbers), None) if is_array => self.scales_of_array(numbers, images.labels().is_some()),
            (Some(numbers), None) => {
                // A stuck pixel or a glare can lie far above the white of the rest, which only labels show.
                let below = [1023, 4095, 16383].into_iter().filter(|&white| f64::from(white) < numbers.most);
                let below =
                    below.filter(|_| images.labels().is_some()).map(|white| (with_white(white), DECISIVE));
                depths(numbers.most).into_iter().chain(below).collect()
            }
        };
        let mut readings = Vec::new();
        for (alpha, handicap) in alphas(survey, self.asked.alpha) {
            readings.extend(scales.iter().map(|&(scale, own)| (Reading { alpha, ..scale }, own + handicap)));
        }
        let is_open = self.asked == Reading::default();
        if let Some(trained) = self.trained.filter(|&trained| is_open && suits(trained, survey, is_array)) {
            readings.retain(|reading| reading.0 != trained);
            readings.iter_mut().for_each(|reading| reading.1 = reading.1.max(DECISIVE));
            readings.insert(0, (trained, 0.0));
        }
        Ok(readings)
    }

    fn scales_of_array(&self, numbers: Numbers, is_labelled: bool) -> Vec<(Reading, f64)> {
        let Numbers { most, are_whole, are_floats, .. } = numbers;
        let (mut pixels, are_plain_pixels) = match most {
            _ if numbers.go_below_zero() => return vec![(Reading::RAW, 0.0)],
            ..=1.5 => (vec![(with_white(1), 0.0)], true),
            ..=255.0 if are_whole => (vec![(with_white(255), 0.0)], true),
            ..=65535.0 if are_whole => (depths(most), false),
            16.0..=380.0 => (vec![(with_white(255), 0.0)], false),
            _ => (Vec::new(), false),
        };
        let are_pixels = match &self.scaling {
            // The user would not give a mean and a std for nothing, so they are in the array's own units.
            Scaling::Given(given) if *given != unchanged() => {
                pixels.extend(
                    (!are_plain_pixels)
                        .then_some((with_white(1), if pixels.is_empty() { 0.0 } else { UNLIKELY })),
                );
                true
            }
            Scaling::Given(_) | Scaling::Stated(_) => are_plain_pixels,
            Scaling::Unknown => are_plain_pixels && !are_floats,
        };
        let behind = if is_labelled || !are_floats { LESS_LIKELY } else { DECISIVE };
        pixels.iter_mut().filter(|_| !are_pixels).for_each(|reading| reading.1 += behind);
        pixels.push((Reading::RAW, if are_pixels { DECISIVE } else { 0.0 }));
        pixels
    }

    fn usual(&self, plain: &Input) -> Vec<Input> {
        let is_imagenet = matches!((self.channels, self.outputs), (3, 1000 | 1001));
        let caffe = Normalization::new(&[123.68 * BYTE, 116.779 * BYTE, 103.939 * BYTE], &[BYTE]);
        let cifar = |std: [f64; 3]| Normalization::new(&[0.4914, 0.4822, 0.4465], &std);
        let mut usual = vec![
            ("pixels from −1 to 1", Normalization::default()),
            ("ImageNet's", Normalization::imagenet()),
            ("pixels from 0 to 1", unchanged()),
            ("pixels from 0 to 255", bytes()),
        ];
        match self.channels {
            _ if is_imagenet => {
                usual.swap(0, 1);
                usual.push(("Caffe's", caffe.clone()));
            }
            3 => usual.extend([
                ("CIFAR-10's", cifar([0.247, 0.2435, 0.2616])),
                ("CIFAR-10's as often copied", cifar([0.2023, 0.1994, 0.201])),
            ]),
            _ => usual.extend([
                ("MNIST's", Normalization::new(&[0.1307], &[0.3081])),
                ("Fashion-MNIST's", Normalization::new(&[0.286], &[0.353])),
            ]),
        }
        let counts = plain.reading.white.filter(|white| white.get() > 255);
        usual.extend(
            counts.map(|white| {
                ("the stored counts", Normalization::new(&[0.0], &[1.0 / f64::from(white.get())]))
            }),
        );
        usual.retain(|usual| usual.1.check(self.channels).is_ok());
        let guessed = |name, normalization: Normalization, bgr: bool, behind: f64| Input {
            normalization: Some(if bgr { reversed(normalization) } else { normalization }),
            guess: Some(name),
            handicap: plain.handicap + behind,
            bgr,
            reading: plain.reading,
        };
        let behind = |nth: usize| {
            if nth == 0 {
                0.0
            } else if is_imagenet {
                UNLIKELY
            } else {
                LESS_LIKELY
            }
        };
        let usual = usual
            .into_iter()
            .enumerate()
            .map(|(nth, usual)| guessed(usual.0, usual.1, plain.bgr, behind(nth)));
        let blue_first = [("Keras's", caffe), ("pixels from 0 to 255", bytes())];
        let blue_first = blue_first.into_iter().filter(|_| self.channels == 3 && self.bgr != Some(false));
        usual.chain(blue_first.map(|(name, figures)| guessed(name, figures, true, UNLIKELY))).collect()
    }
}

/// The likeliest reading of the images for a model that is yet to be trained, where only the values can tell.
pub fn natural_reading(
    images: &Images,
    asked: Reading,
    given: Option<&Normalization>,
) -> Result<Reading, Error> {
    let scaling = given.cloned().map_or(Scaling::Stated(Normalization::default()), Scaling::Given);
    let circumstances = Circumstances { asked, trained: None, scaling, bgr: None, channels: 1, outputs: 0 };
    Ok(circumstances.inputs(images)?[0].reading)
}

pub(crate) fn unchanged() -> Normalization {
    Normalization::new(&[0.0], &[1.0])
}

pub(super) fn bytes() -> Normalization {
    Normalization::new(&[0.0], &[BYTE])
}

fn reversed(mut normalization: Normalization) -> Normalization {
    normalization.mean.reverse();
    normalization.std.reverse();
    normalization
}

fn with_white(white: u32) -> Reading {
    Reading { white: NonZeroU32::new(white), ..Reading::default() }
}

/// Cameras keep 10, 12 or 14 bits in 16. The fewest that hold the values are the likeliest.
fn depths(most: f64) -> Vec<(Reading, f64)> {
    let whites =
        [8, 10, 12, 14, 16].map(|bits| (1 << bits) - 1).into_iter().filter(|&white| most <= f64::from(white));
    let is_nearly_filled = |white: u32| most > 0.75 * f64::from(white) && most <= f64::from(white);
    let behind = if whites.clone().any(is_nearly_filled) { DECISIVE } else { LESS_LIKELY };
    whites.enumerate().map(|(nth, white)| (with_white(white), if nth == 0 { 0.0 } else { behind })).collect()
}

fn alphas(survey: Survey, asked: Option<Alpha>) -> Vec<(Option<Alpha>, f64)> {
    let [only, on_white, on_black] = [Alpha::Only, Alpha::OnWhite, Alpha::OnBlack].map(Some);
    match survey {
        _ if asked.is_some() || !survey.has_transparency => vec![(asked, 0.0)],
        Survey { is_blank_without_alpha: true, .. } => vec![(only, 0.0), (on_white, LESS_LIKELY)],
        _ => vec![(None, 0.0), (on_white, DECISIVE), (on_black, DECISIVE), (only, DECISIVE)],
    }
}

/// Whether images with this survey could be like those that were read in this way.
fn suits(reading: Reading, survey: Survey, is_array: bool) -> bool {
    let has_depth = match (survey.numbers, reading.white.map(|white| f64::from(white.get()))) {
        _ if reading.raw => is_array,
        (None, white) => white.is_none(),
        (Some(numbers), Some(white)) => {
            !numbers.go_below_zero() && (white / 16.0..=white * 1.5).contains(&numbers.most)
        }
        (Some(_), None) => false,
    };
    has_depth && reading.alpha.is_some() == survey.is_blank_without_alpha
}

impl Input {
    fn gives_the_values_of(&self, other: &Self) -> bool {
        let is_as_stored = |input: &Self| match (&input.normalization, input.reading.white) {
            (Some(normalization), Some(white)) => {
                *normalization == Normalization::new(&[0.0], &[1.0 / f64::from(white.get())])
            }
            _ => input.reading.raw,
        };
        let is_same = (self.reading, &self.normalization) == (other.reading, &other.normalization);
        self.bgr == other.bgr && (is_same || (is_as_stored(self) && is_as_stored(other)))
    }

    /// This input with blue first. Figures that the user gave may be in either order.
    pub(super) fn with_blue_first(&self) -> Vec<Self> {
        let flipped = |normalization| Self {
            bgr: true,
            normalization,
            handicap: self.handicap + DECISIVE,
            ..self.clone()
        };
        let mut both = vec![flipped(self.normalization.clone().map(reversed))];
        both.extend(self.guess.is_none().then(|| flipped(self.normalization.clone())));
        both.dedup();
        both
    }

    /// This input with a normalization that is none of the usual ones.
    pub(super) fn with_figures(&self, name: &'static str, normalization: Normalization, behind: f64) -> Self {
        Self {
            normalization: Some(normalization),
            guess: Some(name),
            handicap: self.handicap + behind,
            ..self.clone()
        }
    }

    /// Normalizations around this one. If one of them is better, the true one has not been tried.
    pub(super) fn neighbours(&self) -> Vec<Self> {
        let Some(own) = self.normalization.as_ref().filter(|_| self.guess.is_some()) else {
            return Vec::new();
        };
        let moved = |(shift, scale): (f64, f64)| Normalization {
            mean: own.mean.iter().map(|mean| mean + shift).collect(),
            std: own.std.iter().map(|std| std * scale).collect(),
        };
        let around = [(0.0, 2.0), (0.0, 0.5), (0.125, 1.0), (-0.125, 1.0), (0.375, 1.0), (-0.375, 1.0)];
        around.map(|change| self.with_figures("the figures that were found", moved(change), DECISIVE)).into()
    }

    /// This input with black and white exchanged, which no setting does.
    pub(super) fn inverted(&self) -> Option<Self> {
        let Normalization { mean, std } = self.normalization.as_ref().filter(|_| self.guess.is_some())?;
        let (mean, std) =
            (mean.iter().map(|mean| 1.0 - mean).collect(), std.iter().map(|std| -std).collect());
        Some(self.with_figures("inverted images", Normalization { mean, std }, DECISIVE))
    }

    /// The words for a guessed normalization, such as `ImageNet's (mean …; std …)`.
    pub(super) fn describe_guess(&self) -> Option<String> {
        let (name, Normalization { mean, std }) = (self.guess?, self.normalization.as_ref()?);
        Some(format!("{name} (mean {}; std {})", figures(mean), figures(std)))
    }

    /// What sets it apart from some of the others, in words and as settings.
    pub(super) fn distinction(&self, others: &[&Self], words: &mut Vec<String>, mut answer: Note) -> Note {
        let varies = |differ: &dyn Fn(&Self) -> bool| others.iter().any(|other| differ(other));
        if self.reading.raw && varies(&|other| !other.reading.raw) {
            words.push("the arrays as they are".into());
            return answer.set("raw", true);
        }
        if let Some(white) =
            self.reading.white.filter(|_| varies(&|other| other.reading.white != self.reading.white))
        {
            words.push(format!("white at {white}"));
            answer = answer.set("white", white);
        }
        if varies(&|other| other.reading.alpha != self.reading.alpha) {
            let alpha = self.reading.alpha.unwrap_or(Alpha::Drop);
            words.push(describe_alpha(alpha).into());
            answer = answer.set("alpha", alpha);
        }
        if self.bgr || varies(&|other| other.bgr) {
            words.push(if self.bgr { "blue first" } else { "red first" }.into());
            answer = answer.set(if self.bgr { "bgr" } else { "rgb" }, true);
        }
        let is_open = self.guess.is_some() || varies(&|other| other.normalization != self.normalization);
        if let Some(Normalization { mean, std }) = self.normalization.as_ref().filter(|_| is_open) {
            let exactly = |figures: &[f64]| {
                figures.iter().map(|&figure| (figure as f32).to_string()).collect::<Vec<_>>().join(",")
            };
            words.extend(self.guess.map(|name| match name.contains("'s") {
                true => name.replacen("'s", "'s mean and std", 1),
                false => name.to_owned(),
            }));
            answer = answer.set("mean", exactly(mean)).set("std", exactly(std));
        }
        answer
    }
}

fn describe_alpha(alpha: Alpha) -> &'static str {
    match alpha {
        Alpha::Only => "the transparency as the picture",
        Alpha::OnWhite => "white behind the transparency",
        Alpha::OnBlack => "black behind the transparency",
        _ => "no transparency",
    }
}

/// What was assumed, where the user did not say.
pub fn reading_notes(data: &str, reading: Reading, asked: Reading) -> Vec<Note> {
    let raw = (reading.raw && !asked.raw).then(|| {
        Note::info(format!("the arrays of {data} enter the model as they are, with no mean or std"))
    });
    let white = reading.white.filter(|_| asked.white.is_none());
    let white =
        white.map(|white| Note::info(format!("in {data}, white is taken to be {white}")).give("white"));
    let alpha = reading.alpha.filter(|_| asked.alpha.is_none());
    let alpha =
        alpha.map(|alpha| Note::info(format!("{data} is read with {}", describe_alpha(alpha))).give("alpha"));
    [raw, white, alpha].into_iter().flatten().collect()
}
