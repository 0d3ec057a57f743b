//! What more workers or another link would give. All of it is prediction.

use clipscope_model::Note;

use crate::{Link, LinkSweep, ScaleReport, ScaleRow, Scheme, Timeline};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scenario {
    pub link: Link,
    /// This is the batch of each worker.
    pub batch: usize,
    /// The width at which gradients are sent.
    pub gradient_bits: usize,
}

/// A forecast assumes that every worker computes as one does alone, and that the buckets go round a ring one
/// after another.
#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// The link is fitted to the uncrowded sweep with the fewest workers, or for imported times to the
    /// estimates by subtraction.
    pub link: Link,
    /// Each entry is a lone worker's batch and the seconds of its step. They are in order, and there is at
    /// least one.
    steps: Vec<[f64; 2]>,
    /// Each bucket has the share of the computing that is done when it is ready, and its bytes at 32 bits.
    buckets: Vec<[f64; 2]>,
    /// This share of the computing is done when the backward pass ends.
    backward_end: f64,
    /// Whether a recorded step tells when the buckets are ready.
    pub overlaps: bool,
}

impl Forecast {
    /// Returns `None` unless the report has one worker's time, the gradient's size and some communication, of
    /// a scheme that is a ring. Workers that shared cores or GPUs count for nothing.
    pub fn new(report: &ScaleReport) -> Option<Self> {
        let (samples, bytes) = (report.samples?, report.gradient_bytes?);
        let estimate = |row: &ScaleRow| {
            Some((row.workers, bytes, row.communication_by_subtraction_seconds? / row.steps? as f64))
        };
        let link = match &report.workload {
            Some(workload) if workload.scheme != Scheme::AllReduce => return None,
            Some(_) => report.sweeps.iter().find(|sweep| !is_crowded(report, sweep))?.fit?,
            None => Link::fit(report.rows.iter().filter_map(estimate))?,
        };
        let step = |row: &ScaleRow| {
            let batch = row.batch_per_worker.min(samples) as f64;
            Some([batch, row.epoch_seconds? * batch / samples as f64])
                .filter(|step| step[1].is_normal() && step[1] > 0.0)
        };
        let mut steps: Vec<_> = report.rows.iter().filter(|row| row.workers == 1).filter_map(step).collect();
        steps.sort_by(|a, b| a[0].total_cmp(&b[0]));
        steps.dedup_by_key(|step| step[0]);
        let timelines = report
            .rows
            .iter()
            .filter(|row| !row.is_crowded())
            .filter_map(|row| Some((row.workers, row.measured.as_ref()?.timeline.as_ref()?)));
        let timeline = timelines.min_by_key(|found| found.0).map(|found| found.1);
        let (buckets, backward_end) = timeline.map_or((vec![[1.0, bytes as f64]], 1.0), shares);
        (!steps.is_empty()).then_some(Self {
            link,
            steps,
            buckets,
            backward_end,
            overlaps: timeline.is_some(),
        })
    }

    /// Says so if crowded workers are why a report has no forecast, or are left out of it.
    pub fn note(report: &ScaleReport) -> Option<Note> {
        report.workload.as_ref().filter(|workload| workload.scheme == Scheme::AllReduce)?;
        let crowded = report.sweeps.iter().filter(|sweep| is_crowded(report, sweep)).count();
        let text = match crowded {
            0 => return None,
            all if all == report.sweeps.len() => {
                "there is no prediction for more workers, as all that were timed together shared cores or GPUs. Time two or more that each have their own"
            }
            _ => "the prediction for more workers leaves out those that shared cores or GPUs",
        };
        Some(Note::info(text))
    }

    /// Returns the measured batch that is nearest to 128.
    pub fn usual_batch(&self) -> usize {
        let distance = |step: &&[f64; 2]| (step[0] / 128.0).ln().abs();
        self.steps
            .iter()
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
            .map_or(128, |step| step[0] as usize)
    }

    /// Predicts the speedup over one worker with the same batch: first with each bucket sent when it is
    /// ready, and then with all sent at the end.
    pub fn speedups(&self, scenario: Scenario, workers: usize) -> [f64; 2] {
        let compute = self.compute_seconds(scenario.batch as f64);
        let transfer =
            |bytes: f64| scenario.link.seconds(workers, bytes * scenario.gradient_bits as f64 / 32.0);
        let last_back = self
            .buckets
            .iter()
            .fold(0.0, |free: f64, &[ready, bytes]| free.max(ready * compute) + transfer(bytes));
        let exposed = (last_back - self.backward_end * compute).max(0.0);
        let all: f64 = self.buckets.iter().map(|bucket| transfer(bucket[1])).sum();
        [exposed, all].map(|waiting| workers as f64 * compute / (compute + waiting))
    }

    /// Interpolates linearly between the measured batches, and scales in proportion beyond them.
    fn compute_seconds(&self, batch: f64) -> f64 {
        let above = self.steps.partition_point(|step| step[0] < batch);
        match (above.checked_sub(1).map(|below| self.steps[below]), self.steps.get(above)) {
            (Some([x0, y0]), Some([x1, y1])) => y0 + (y1 - y0) * (batch - x0) / (x1 - x0),
            (Some([x, y]), None) | (None, Some(&[x, y])) => y * batch / x,
            (None, None) => unreachable!("there is a step"),
        }
    }
}

/// A sweep runs on one thread of the host for each worker, so only the rows tell what those shared in training.
fn is_crowded(report: &ScaleReport, sweep: &LinkSweep) -> bool {
    sweep.cluster.is_crowded()
        || report.rows.iter().any(|row| row.workers == sweep.workers() && row.is_crowded())
}

fn shares(timeline: &Timeline) -> (Vec<[f64; 2]>, f64) {
    let compute = timeline.backward.end + timeline.update.seconds();
    let share = |seconds: f64| (seconds / compute).clamp(0.0, 1.0);
    let buckets = timeline.buckets.iter().map(|bucket| [share(bucket.ready), bucket.bytes as f64]);
    (buckets.collect(), share(timeline.backward.end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_outlasts_the_backward_pass_is_waited_for() {
        let link = Link { latency_seconds: 0.0, gb_per_second: 1.0 };
        let buckets = vec![[0.5, 2e9], [0.75, 1e9]];
        let forecast =
            Forecast { link, steps: vec![[1.0, 4.0]], buckets, backward_end: 0.75, overlaps: true };
        // The buckets travel from 2 s to 4 s and on to 5 s, and the backward pass ends at 3 s.
        assert_eq!(
            forecast.speedups(Scenario { link, batch: 1, gradient_bits: 32 }, 2),
            [8.0 / 6.0, 8.0 / 7.0]
        );
    }
}
