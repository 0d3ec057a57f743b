//! Running models over the scored samples, and comparing their answers.

use std::hash::Hasher;

use clipscope_experiment::{Answer, Difference, Score};
use clipscope_model::{Arithmetic, Plan, Program, Values};
use fnv::FnvHasher;

use crate::{
    Error, Monitor,
    cache::{key, plan_key},
    device::Runner,
    job::Job,
};

const MILESTONES: usize = 256;

/// A model's answers on the first so many scored samples.
#[derive(Clone, Default)]
pub(crate) struct Predictions {
    pub(crate) answers: Vec<Answer>,
    /// Of the last layer's sums, if it has any.
    digest: Option<u64>,
}

impl Predictions {
    pub(crate) fn digest(&self) -> Option<String> {
        self.digest.map(|digest| format!("{digest:016x}"))
    }
}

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

impl<'a, M: Monitor> Job<'a, M> {
    pub(crate) fn lower(&self, plan: &Plan, arithmetic: Arithmetic) -> Result<Program, Error> {
        Program::lower(self.network(), plan, arithmetic).map_err(Error::in_file(&self.subject.name))
    }

    /// Scores one model, as one part of the present stage.
    pub(crate) async fn predict(
        &mut self,
        plan: &Plan,
        arithmetic: Arithmetic,
    ) -> Result<Predictions, Error> {
        Ok(self.predict_together(&[plan], arithmetic, |_, _| {}).await?.swap_remove(0))
    }

    /// Scores several models batch by batch, so that `on_batch` can compare them on the way.
    pub(crate) async fn predict_together(
        &mut self,
        plans: &[&Plan],
        arithmetic: Arithmetic,
        mut on_batch: impl FnMut(&mut Self, &[Predictions]),
    ) -> Result<Vec<Predictions>, Error> {
        let total = self.scored.len();
        let keys: Vec<u64> = plans.iter().map(|plan| key((plan_key(plan), arithmetic, total))).collect();
        let mut all: Vec<Predictions> =
            keys.iter().map(|&key| self.caches.predictions.get(key).unwrap_or_default()).collect();
        let mut runners = Vec::new();
        for (nth, plan) in plans.iter().enumerate().filter(|(nth, _)| all[*nth].answers.len() < total) {
            runners.push((nth, self.device.load(self.lower(plan, arithmetic)?)?));
        }
        let batch = runners.iter().map(|runner| self.device.batch(runner.1.program())).min().unwrap_or(1);
        while let Some(done) =
            all.iter().map(|so_far| so_far.answers.len()).min().filter(|&done| done < total)
        {
            self.check_in(done, total).await?;
            let end = (done + batch).min(total);
            let input = self.test_input(&self.scored[done..end])?;
            // Keeping and comparing cost as much as all that came before, so they happen a fixed number of times.
            let is_milestone = done / total.div_ceil(MILESTONES) != end / total.div_ceil(MILESTONES)
                || end == total
                || done == 0;
            for (nth, runner) in &mut runners {
                let ahead = (all[*nth].answers.len() - done) * self.network().input_shape().size();
                if ahead < input.len() {
                    self.extend(&mut all[*nth], runner, &input[ahead..]).await?;
                }
                if is_milestone {
                    self.caches.predictions.insert(keys[*nth], all[*nth].clone());
                }
            }
            if is_milestone {
                on_batch(self, &all);
            }
        }
        self.finish_part();
        Ok(all)
    }

    async fn extend(
        &self,
        predictions: &mut Predictions,
        runner: &mut Runner<'a>,
        input: &[f32],
    ) -> Result<(), Error> {
        let output = self.network().output();
        let slot = runner.program().slot_of(output);
        let values = runner.run(input, &[slot]).await?.swap_remove(0);
        if let Values::Sums(sums) = &values {
            let mut hasher = predictions.digest.map_or_else(FnvHasher::default, FnvHasher::with_key);
            sums.iter().for_each(|sum| hasher.write(&sum.to_le_bytes()));
            predictions.digest = Some(hasher.finish());
        }
        let logits = runner.program().slots()[slot].reals(&values);
        if !logits.iter().all(|logit| logit.is_finite()) {
            return Err(self.overflow(output));
        }
        predictions.answers.extend(logits.chunks(self.network().classes()).map(top_answer));
        Ok(())
    }

    /// Of the scored samples. Without any, the float model's answers so far stand in.
    pub(crate) fn labels(&self) -> impl Iterator<Item = u32> {
        let labels = self.subject.data.test.labels();
        let label = move |(nth, &index): (usize, &usize)| {
            labels.map(|labels| labels[index]).or(self.float_classes.get(nth).copied())
        };
        self.scored.iter().enumerate().map_while(label)
    }

    /// On the samples that both have answered.
    pub(crate) fn score(&self, answers: &[Answer], float: &[Answer]) -> Score {
        let samples = answers.len().min(float.len());
        let share = |count: usize| count as f64 / samples.max(1) as f64;
        let right =
            answers[..samples].iter().zip(self.labels()).filter(|(answer, label)| answer.class == *label);
        Score {
            accuracy: self.subject.data.test.labels().map(|_| share(right.count())),
            samples,
            agreement: share(answers.iter().zip(float).filter(|(a, b)| a.class == b.class).count()),
            against_float: self.difference(answers, float),
        }
    }

    /// The accuracy of `first` less that of `second`, on the samples that both have answered.
    pub(crate) fn difference(&self, first: &[Answer], second: &[Answer]) -> Difference {
        let only = |right: &[Answer], wrong: &[Answer]| {
            right
                .iter()
                .zip(wrong)
                .zip(self.labels())
                .filter(|((a, b), label)| a.class == *label && b.class != *label)
                .count()
        };
        Difference::paired(only(first, second), only(second, first), first.len().min(second.len()))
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
