//! The sweep of all-reduce sizes.

use std::collections::BTreeSet;

use clipscope_dist::time_all_reduce;
use clipscope_experiment::{AllReduceReport, GradientCodes, LinkSweep, words};
use clipscope_model::Note;

use crate::{Hardware, TrainError, host};

/// A worker holds a message this many times: as its values, as its sums, and in its transport.
const COPIES: u64 = 3;

/// The messages that [`Hardware::sweep`] times, in bytes. Each is rounded up to whole floats.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SweepSizes {
    /// The latency and the bandwidth are fitted to these.
    pub fitted: Vec<usize>,
    /// These are measured too, and compared with what the fit predicts.
    pub held_out: Vec<usize>,
    /// The floats travel as these, if there are any.
    pub codes: Option<GradientCodes>,
}

impl SweepSizes {
    /// Holds out the geometric middle of the two largest, if there is room between them.
    pub fn new(mut fitted: Vec<usize>) -> Self {
        fitted.sort_unstable();
        fitted.dedup();
        let middle =
            fitted.last_chunk().map(|&[below, above]| (below as f64 * above as f64).sqrt() as usize / 4 * 4);
        Self {
            held_out: middle.filter(|middle| *middle > 0 && !fitted.contains(middle)).into_iter().collect(),
            fitted,
            codes: None,
        }
    }

    /// Fills in a list that is empty. By default the sizes run from 16 bytes to 64 MiB in steps of four, and
    /// [`SweepSizes::new`] holds one out. A size that is held out is never fitted, so none may be left to fit.
    pub fn with_defaults(sizes: &[usize], held_out: &[usize]) -> Self {
        let usual = || (4..=26).step_by(2).map(|power| 1 << power).collect();
        let mut sizes = Self::new(if sizes.is_empty() { usual() } else { sizes.to_vec() });
        if !held_out.is_empty() {
            sizes.fitted.retain(|size| !held_out.contains(size));
            sizes.held_out = held_out.to_vec();
        }
        sizes
    }
}

impl Hardware<'_> {
    /// The numbers of workers to sweep, in order and once each. If none are chosen, it is all processes or two threads.
    pub fn workers_to_sweep(&self, chosen: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let chosen = BTreeSet::from_iter(chosen);
        if chosen.is_empty() { vec![self.processes().unwrap_or(2)] } else { Vec::from_iter(chosen) }
    }

    /// Sweeps with each number of workers, of which there must be at least one. Every process must call it, and only
    /// the leader gets the report.
    pub fn all_reduce_report(
        &self,
        workers: &[usize],
        sizes: &SweepSizes,
    ) -> Result<Option<AllReduceReport>, TrainError> {
        let sweeps = workers.iter().filter_map(|&workers| self.sweep(workers, sizes).transpose());
        let sweeps = sweeps.collect::<Result<Vec<LinkSweep>, _>>()?;
        if !self.is_leader() {
            return Ok(None);
        }
        let wrong: usize = sweeps.iter().map(LinkSweep::wrong).sum();
        let mut notes: Vec<Note> = sweeps.iter().flat_map(|sweep| sweep.cluster.warnings()).collect();
        if wrong > 0 {
            notes.push(Note::warning(format!("{wrong} sums were wrong. Do not train over this link")));
        }
        let sent = sizes.codes.map(|codes| format!(" of {codes}")).unwrap_or_default();
        notes.extend(sizes.codes.map(|_| {
            Note::info("sizes and bandwidths are those of the floats that the codes stand for, and times include packing them")
        }));
        let name = format!("All-reduce{sent} over {}", sweeps[0].cluster.carrier());
        Ok(Some(AllReduceReport { name, description: None, sweeps, notes }))
    }

    /// Times an all-reduce of each size among so many workers. Every process must call it, and one that has no
    /// worker gets `None`.
    pub fn sweep(&self, workers: usize, sizes: &SweepSizes) -> Result<Option<LinkSweep>, TrainError> {
        let largest = sizes.fitted.iter().chain(&sizes.held_out).copied().fold(0, usize::max);
        let need = (largest as u64).saturating_mul(COPIES * self.workers_here(workers) as u64);
        if let Some(memory) = host::memory().filter(|memory| need > memory.available) {
            let [largest, need, available] =
                [largest, need as usize, memory.available as usize].map(words::bytes);
            return Err(TrainError::asking(
                format!("messages of {largest} need about {need} of memory, and {available} is free"),
                [Note::advice("Give smaller ones").give("sizes")],
            ));
        }
        let codes = sizes.codes;
        let sweep = self.each([workers; 2], |mut worker| {
            let measure = |sizes: &[usize]| {
                sizes
                    .iter()
                    .map(|bytes| time_all_reduce(&worker.group, bytes.div_ceil(4), codes))
                    .collect::<Result<Vec<_>, _>>()
            };
            let (rows, held_out) = (measure(&sizes.fitted)?, measure(&sizes.held_out)?);
            // The sums are made on the host by one thread each, whatever the workers train on.
            for placement in &mut worker.cluster.workers {
                (placement.adapter, placement.device) = (None, crate::device::Device::cpu(None).info);
                placement.device.threads = 1;
            }
            Ok(LinkSweep { gradients: codes, ..LinkSweep::new(worker.cluster, rows, &held_out) })
        })?;
        self.world.processes().rest()?;
        Ok(sweep)
    }
}
