//! The sweep of all-reduce sizes.

use clipscope_dist::time_all_reduce;
use clipscope_experiment::{LinkSweep, words};
use clipscope_model::Note;

use crate::{Hardware, TrainError, host};

/// A worker's values, its sums, and what its transport holds on the way.
const COPIES: u64 = 3;

/// The messages that [`Hardware::sweep`] times, in bytes. Each is rounded up to whole floats.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SweepSizes {
    /// Those that the latency and the bandwidth are fitted to.
    pub fitted: Vec<usize>,
    /// Measured too, and compared with what the fit predicts.
    pub held_out: Vec<usize>,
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
        }
    }
}

impl Hardware<'_> {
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
        let sweep = self.each([workers; 2], |mut worker| {
            let measure = |sizes: &[usize]| {
                sizes
                    .iter()
                    .map(|bytes| time_all_reduce(&worker.group, bytes.div_ceil(4)))
                    .collect::<Result<Vec<_>, _>>()
            };
            let (rows, held_out) = (measure(&sizes.fitted)?, measure(&sizes.held_out)?);
            // The sums are made on the host by one thread each, whatever the workers train on.
            for placement in &mut worker.cluster.workers {
                (placement.adapter, placement.device) = (None, crate::device::Device::cpu(None).info);
                placement.device.threads = 1;
            }
            Ok(LinkSweep::new(worker.cluster, rows, &held_out))
        })?;
        self.world.processes().rest()?;
        Ok(sweep)
    }
}
