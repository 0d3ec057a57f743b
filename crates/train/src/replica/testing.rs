//! One pass over the test split, which the workers share out.

use std::time::Instant;

use clipscope_experiment::{Tested, TrainReport};

use super::Replica;
use crate::{
    Stage,
    feed::Batch,
    loss::{Tally, cross_entropy},
    squad::{self, Guess},
    stop::{Stop, agree},
    task::Task,
};

impl Replica<'_> {
    pub(super) fn test(&mut self) -> Result<Tested, Stop> {
        let (start, mut own, mut guesses) = (Instant::now(), Tally::default(), Vec::new());
        let TrainReport { recipe, data, .. } = self.report();
        let mut batches = self.test.in_order(usize::MAX, recipe.batch, self.group().shard());
        for _ in 0..data.test_samples.div_ceil(recipe.global_batch()) {
            let tested =
                batches.next().map_or(Ok(Tally::default()), |batch| self.test_batch(batch?, &mut guesses));
            let told = self.tell(Stage::Testing);
            own += agree(self.group(), tested.and_then(|tally| Ok(told.map(|()| tally)?)))?;
        }
        let total = self.exchange.total(own)?;
        if !total.loss().is_finite() {
            return Err(Stop::Diverged(format!("the test loss was {}", total.loss())));
        }
        let (accuracy, f1) = match &self.run.task {
            Task::Images { .. } => (total.accuracy(), None),
            Task::Questions { splits, .. } => {
                let [exact, f1] = squad::scores(&splits.test, self.group().exchange(&guesses)?.concat());
                (exact, Some(f1))
            }
        };
        Ok(Tested { loss: total.loss(), accuracy, f1, seconds: Some(start.elapsed().as_secs_f64()) })
    }

    fn test_batch(
        &mut self,
        Batch { inputs, labels, samples }: Batch,
        guesses: &mut Vec<Guess>,
    ) -> Result<Tally, Stop> {
        let logits = self.learner.logits(inputs)?;
        if let Task::Questions { splits, .. } = &self.run.task {
            let windows = samples.iter().zip(logits.chunks(logits.len() / samples.len()));
            guesses.extend(windows.filter_map(|(&window, logits)| Guess::best(&splits.test, window, logits)));
        }
        Ok(cross_entropy(&logits, &labels).0)
    }
}
