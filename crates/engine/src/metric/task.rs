//! Whether a model answers with a class, and how.

use clipscope_experiment::Answer;
use clipscope_formats::Role;
use clipscope_model::Network;

/// Up to so many values could as well be angles or coordinates, however peaked they are.
const FEWEST_TELLING_SCORES: usize = 5;
/// A trained classifier is on average at least this sure of its answer, and an embedding is not.
const LEAST_CONFIDENCE: f32 = 0.25;
/// Coordinates in pixels lie further apart than logits do.
const WIDEST_LOGITS: f64 = 100.0;
/// ImageNet's classes, with or without a background. No embedding has such a width.
const IMAGENET_WIDTHS: [usize; 2] = [1000, 1001];

/// How the first output gives a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// It has a score for each of so many.
    Scores(usize),
    /// It is the probability of class 1.
    Probability,
    /// It is the logit of class 1.
    Logit,
    /// It is the index of one of so many.
    Index(usize),
    /// It gives none.
    Signal,
}

impl Task {
    /// `outputs` runs the float model on a few samples, for where neither the graph nor labels can tell.
    pub(crate) fn of<E>(
        network: &Network,
        role: Role,
        labels: Option<&[u32]>,
        has_targets: bool,
        outputs: impl Fn() -> Result<Vec<f64>, E>,
    ) -> Result<Self, E> {
        let (size, are_binary) =
            (network.classes(), labels.map(|labels| labels.iter().all(|&label| label < 2)));
        Ok(match role {
            // Several targets are no one class, whatever the output is called.
            Role::Scores if has_targets && labels.is_none() => Self::Signal,
            Role::Scores => Self::Scores(size),
            Role::Row if !has_targets && IMAGENET_WIDTHS.contains(&size) => Self::Scores(size),
            Role::Row if labels.is_some() || (!has_targets && look_like_logits(&outputs()?, size)) => {
                Self::Scores(size)
            }
            Role::Probability if are_binary.unwrap_or(!has_targets) => Self::Probability,
            Role::Number if are_binary == Some(true) => {
                match outputs()?.iter().all(|value| (-0.5..=1.5).contains(value)) {
                    true => Self::Probability,
                    false => Self::Logit,
                }
            }
            Role::Integers if size == 1 => {
                let chooser = &network.nodes()[network.before_moves(network.output())];
                let is_choice = chooser
                    .foreign()
                    .is_some_and(|it| matches!(it.kind.as_str(), "ArgMax" | "ArgMin" | "TopK"));
                if is_choice {
                    Self::Index(network.nodes()[chooser.inputs[0]].shape.size())
                } else {
                    Self::Signal
                }
            }
            _ => Self::Signal,
        })
    }

    pub(crate) fn classes(self) -> usize {
        match self {
            Self::Scores(classes) | Self::Index(classes) => classes,
            Self::Probability | Self::Logit => 2,
            Self::Signal => 0,
        }
    }

    /// `values` are one sample's.
    pub(crate) fn answer(self, values: &[f64]) -> Option<Answer> {
        Some(match self {
            Self::Scores(_) => top_answer(values),
            Self::Logit => top_answer(&[0.0, values[0]]),
            Self::Probability => Answer {
                class: (values[0] > 0.5).into(),
                confidence: (0.5 + (values[0] - 0.5).abs()).min(1.0) as f32,
            },
            Self::Index(classes) => {
                Answer { class: (values[0] as u32).min(classes as u32 - 1), confidence: 1.0 }
            }
            Self::Signal => return None,
        })
    }
}

fn look_like_logits(outputs: &[f64], size: usize) -> bool {
    let answers: Vec<Answer> = outputs.chunks(size).map(top_answer).collect();
    // Logits lie around zero or below it, and a forecast of prices does not.
    size >= FEWEST_TELLING_SCORES
        && 5 * outputs.iter().filter(|&&value| value < 0.0).count() >= outputs.len()
        && answers.iter().map(|answer| answer.confidence).sum::<f32>()
            >= LEAST_CONFIDENCE.max(1.5 / size as f32) * answers.len() as f32
        && outputs.chunks(size).all(|row| row.iter().all(|value| row[top_class(row)] - value < WIDEST_LOGITS))
}

/// The lowest index among the largest logits, and its softmax probability.
fn top_answer(logits: &[f64]) -> Answer {
    let class = top_class(logits);
    let total: f64 = logits.iter().map(|logit| (logit - logits[class]).exp()).sum();
    Answer { class: class as u32, confidence: total.recip() as f32 }
}

/// The lowest index among the largest logits.
pub fn top_class(logits: &[f64]) -> usize {
    (0..logits.len()).fold(0, |best, class| if logits[class] > logits[best] { class } else { best })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_lowest_index_wins_a_tie() {
        let answer = super::top_answer(&[-1e9, 3.0, 3.0]);
        assert_eq!((answer.class, answer.confidence), (1, 0.5));
    }
}
