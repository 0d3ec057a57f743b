//! The time of an epoch by workers and batch.

mod timing;

use std::{cmp::Ordering, collections::BTreeSet};

use clipscope_experiment::{ScaleReport, ScaleRow, TrainReport, Workload, words};
use clipscope_model::Note;

use crate::{Hardware, Run, SweepSizes, TrainError, host};

const FIRST_BATCH: usize = 32;
const BATCH_GROWTH: usize = 4;
/// The link between the workers is timed with messages of these bytes, and of the size of the gradients.
const LINK_SIZES: [usize; 7] = [8, 1 << 10, 1 << 15, 1 << 18, 1 << 20, 1 << 22, 1 << 24];

/// What [`Run::scale`] times.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scaling {
    /// One worker is timed in any case, as the baseline.
    pub workers: Vec<usize>,
    /// Each is one worker's batch. If there are none, they grow fourfold from 32 until memory or the data runs out.
    pub batches: Vec<usize>,
    /// Also shares each batch out among the workers.
    pub strong: bool,
    /// This many steps are taken first, untimed.
    pub warmup_steps: usize,
    /// Times only this many steps, and extrapolates to an epoch.
    pub steps: Option<usize>,
    /// Times a batch's rows in turn this often, so that a change in the machine's speed reaches all alike.
    /// 0 is taken as 1.
    pub repeats: usize,
    /// A machine's CPU workers may take this many bytes together. The default is what is free at the start.
    pub memory: Option<u64>,
}

impl Scaling {
    /// The numbers of workers to time where none are chosen: each power of two that fits the hardware, and all of it.
    pub fn default_workers(hardware: &Hardware) -> Vec<usize> {
        let most = hardware.capacity();
        (0..=most.ilog2()).map(|power| 1 << power).chain([most]).collect()
    }

    fn check(&self) -> Result<(), TrainError> {
        if self.workers.contains(&0) || self.batches.contains(&0) {
            return Err(TrainError::must_be(
                if self.workers.contains(&0) { "workers" } else { "batch" },
                "at least 1",
            ));
        }
        Ok(())
    }

    /// Lists the `[workers, batch]` pairs to time for this batch. Those of one worker come first, as the baseline.
    fn cells(&self, batch: usize) -> Vec<[usize; 2]> {
        let workers: BTreeSet<usize> = self.workers.iter().copied().chain([1]).collect();
        let shared = workers.iter().filter(|&&workers| self.strong && batch.is_multiple_of(workers));
        let shared = shared.flat_map(|&workers| [[1, batch / workers], [workers, batch / workers]]);
        let cells = workers.iter().map(|&workers| [workers, batch]).chain(shared);
        cells.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

impl Run {
    /// Times an epoch of this run for each number of workers and each batch, and saves nothing.
    ///
    /// Every process must call it: the leader with its run, and the others with the one that it announces. Only the
    /// leader's report is whole. `on_row` gets the report so far, and the newest timing.
    pub fn scale(
        &self,
        hardware: &Hardware,
        scaling: &Scaling,
        mut on_row: impl FnMut(&ScaleReport, &ScaleRow),
    ) -> Result<ScaleReport, TrainError> {
        scaling.check()?;
        let most_workers = scaling.workers.iter().copied().fold(1, usize::max);
        hardware.check_workers(most_workers)?;
        self.announce(hardware)?;
        let memory =
            scaling.memory.or(host::memory().map(|memory| memory.available)).filter(|_| hardware.is_on_cpu());
        let (mut report, samples) =
            (self.untimed_report(hardware, scaling), self.report().data.train_samples);
        let next = |batch: &usize| Some(batch * BATCH_GROWTH).filter(|next| next * most_workers <= samples);
        let growing = std::iter::successors(Some(FIRST_BATCH), next);
        for batch in if scaling.batches.is_empty() { growing.collect() } else { scaling.batches.clone() } {
            let mut cells = scaling.cells(batch);
            cells.retain(|&cell| report.rows.iter().all(|row| cell_of(row) != cell));
            let mut timings = vec![Vec::new(); cells.len()];
            for _ in 0..scaling.repeats.max(1) {
                for (&cell, timings) in cells.iter().zip(&mut timings) {
                    if timings.iter().any(|row: &ScaleRow| row.out_of_memory) {
                        continue;
                    }
                    let row = match self.shortage(hardware, cell, memory)? {
                        Some(why) => short_of_memory(cell, &why, &mut report),
                        None => self.time_cell(hardware, cell, most_workers, scaling, &mut report)?,
                    };
                    timings.push(row.clone());
                    timings.sort_by(|a, b| {
                        a.epoch_seconds.partial_cmp(&b.epoch_seconds).unwrap_or(Ordering::Equal)
                    });
                    report.rows.retain(|row| cell_of(row) != cell);
                    report.rows.push(if row.out_of_memory {
                        row.clone()
                    } else {
                        timings[timings.len() / 2].clone()
                    });
                    report.derive();
                    on_row(&report, &row);
                }
            }
            if scaling.batches.is_empty() && report.alone_seconds(batch).is_none() {
                break;
            }
        }
        if report.rows.iter().any(|row| row.global_batch() > samples) {
            report.notes.push(Note::info(format!(
                "a global batch above {} is one step on all the samples",
                words::count(samples)
            )));
        }
        let sizes = SweepSizes::new(LINK_SIZES.into_iter().chain(report.gradient_bytes).collect());
        for workers in scaling.workers.iter().copied().filter(|&workers| workers > 1).collect::<BTreeSet<_>>()
        {
            report.sweeps.extend(hardware.sweep(workers, &sizes)?);
        }
        report.derive();
        Ok(report)
    }

    fn untimed_report(&self, hardware: &Hardware, scaling: &Scaling) -> ScaleReport {
        let TrainReport { model, data, recipe, quantization, .. } = self.report();
        let model = model.architecture.clone().unwrap_or(model.name.clone());
        ScaleReport {
            name: format!("{model} on {}", data.name),
            samples: Some(data.train_samples),
            workload: Some(Workload {
                model,
                data: data.name.clone(),
                quantization: quantization.clone(),
                scheme: recipe.scheme,
                batch_norm: recipe.batch_norm,
                gradients: recipe.gradient_codes(),
                buckets: hardware.resources.buckets,
                repeats: scaling.repeats.max(1),
            }),
            ..ScaleReport::default()
        }
    }

    /// Tells why some machine cannot hold its workers, if one cannot. The system kills a process that takes too much,
    /// so this must be estimated and cannot be tried.
    fn shortage(
        &self,
        hardware: &Hardware,
        [workers, batch]: [usize; 2],
        memory: Option<u64>,
    ) -> Result<Option<String>, TrainError> {
        let batch = batch.min(self.report().data.train_samples.div_ceil(workers));
        let need = self.task.footprint(self.report()).bytes(hardware.workers_here(workers), batch);
        let own = memory.filter(|&memory| need > memory).map(|memory| {
            let [need, memory] = [need, memory].map(|bytes| words::bytes(bytes as usize));
            format!("it was not tried, as it would take about {need} of {memory}")
        });
        Ok(hardware.world.processes().objections(own)?.into_iter().next().map(|objection| objection.1))
    }

    /// Every process gets the leader's outcome, so that all go on alike.
    fn time_cell(
        &self,
        hardware: &Hardware,
        cell: [usize; 2],
        most_workers: usize,
        scaling: &Scaling,
        report: &mut ScaleReport,
    ) -> Result<ScaleRow, TrainError> {
        let mut run = self.clone();
        [run.progress.report.recipe.workers, run.progress.report.recipe.batch] = cell;
        let timed = match hardware
            .each([cell[0], most_workers], |worker| timing::time_epoch(run.clone(), worker, scaling))
        {
            // Other processes would still be waiting for the one that failed.
            Err(TrainError::Device(cause))
                if is_shortage(&cause) && (cell[0] == 1 || hardware.processes().is_none()) =>
            {
                Err(cause)
            }
            other => Ok(other?),
        };
        let processes = hardware.world.processes();
        processes.rest()?;
        let timed = match processes.exchange(&timed)?.swap_remove(0) {
            Ok(timed) => timed.expect("the leading process has a worker"),
            Err(cause) => return Ok(short_of_memory(cell, &format!("the GPU failed ({cause})"), report)),
        };
        (report.gradient_bytes, report.buffer_bytes) = (Some(timed.gradient_bytes), Some(timed.buffer_bytes));
        let mut warnings = timed.measured.cluster.warnings();
        warnings.retain(|warning| !report.notes.contains(warning));
        report.notes.extend(warnings);
        Ok(ScaleRow {
            epoch_seconds: Some(timed.epoch_seconds),
            sent_bytes: Some(timed.coded_bytes),
            measured: Some(timed.measured),
            ..row(cell)
        })
    }
}

fn row([workers, batch_per_worker]: [usize; 2]) -> ScaleRow {
    ScaleRow { workers, batch_per_worker, ..ScaleRow::default() }
}

fn cell_of(row: &ScaleRow) -> [usize; 2] {
    [row.workers, row.batch_per_worker]
}

fn short_of_memory(cell: [usize; 2], why: &str, report: &mut ScaleReport) -> ScaleRow {
    report.notes.push(Note::info(format!("{} × {} is out of memory: {why}", cell[0], words::count(cell[1]))));
    ScaleRow { out_of_memory: true, ..row(cell) }
}

/// Burn tells why a device failed only in words.
fn is_shortage(cause: &str) -> bool {
    let cause = cause.to_lowercase();
    ["out of memory", "outofmemory", "allocate", "too big"].iter().any(|words| cause.contains(words))
}

#[cfg(test)]
mod tests {
    use super::Scaling;

    #[test]
    fn no_workers_and_an_empty_batch_are_refused() {
        let passes = |workers, batches| Scaling { workers, batches, ..Scaling::default() }.check().is_ok();
        assert!(passes(vec![2], vec![]) && !passes(vec![2, 0], vec![]) && !passes(vec![], vec![0]));
    }
}
