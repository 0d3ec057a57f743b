//! How often the top class is the label.

use clipscope_experiment::{Answer, Difference, Score};

/// The lowest index among the largest logits, and its softmax probability.
pub(crate) fn top_answer(logits: &[f64]) -> Answer {
    let class = top_class(logits);
    let total: f64 = logits.iter().map(|logit| (logit - logits[class]).exp()).sum();
    Answer { class: class as u32, confidence: total.recip() as f32 }
}

/// The lowest index among the largest logits.
pub fn top_class(logits: &[f64]) -> usize {
    (0..logits.len()).fold(0, |best, class| if logits[class] > logits[best] { class } else { best })
}

/// Scores answers against the labels and against the float model, on the samples that the float model has answered.
pub(crate) struct Accuracy<'a> {
    /// Where the data has none, the float model's answers stand in.
    pub(crate) labels: Vec<u32>,
    is_labelled: bool,
    float: &'a [Answer],
}

impl<'a> Accuracy<'a> {
    pub(crate) fn new(labels: Option<impl Iterator<Item = u32>>, float: &'a [Answer]) -> Self {
        let is_labelled = labels.is_some();
        let labels = match labels {
            Some(labels) => labels.take(float.len()).collect(),
            None => float.iter().map(|answer| answer.class).collect(),
        };
        Self { labels, is_labelled, float }
    }

    pub(crate) fn score(&self, answers: &[Answer]) -> Score {
        let samples = answers.len().min(self.float.len());
        let share = |count: usize| count as f64 / samples.max(1) as f64;
        let right = answers.iter().zip(&self.labels).filter(|(answer, label)| answer.class == **label);
        Score {
            accuracy: self.is_labelled.then(|| share(right.count())),
            samples,
            agreement: share(answers.iter().zip(self.float).filter(|(a, b)| a.class == b.class).count()),
            against_float: self.difference(answers, self.float),
        }
    }

    /// The accuracy of `first` less that of `second`, on the samples that both have answered.
    pub(crate) fn difference(&self, first: &[Answer], second: &[Answer]) -> Difference {
        let only = |right: &[Answer], wrong: &[Answer]| {
            let all = right.iter().zip(wrong).zip(&self.labels);
            all.filter(|&((a, b), &label)| a.class == label && b.class != label).count()
        };
        let samples = first.len().min(second.len()).min(self.labels.len());
        Difference::paired(only(first, second), only(second, first), samples)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_lowest_index_wins_a_tie() {
        let answer = super::top_answer(&[-1e9, 3.0, 3.0]);
        assert_eq!((answer.class, answer.confidence), (1, 0.5));
    }
}
