//! The time of an epoch by workers and batch, and the figures that follow from it.

use clipscope_model::Note;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BatchNorm, BucketSizes, Cluster, GradientCodes, LinkSweep, Qat, Scheme, Timeline,
    allreduce::bus_gigabytes, numbers::count,
};

/// The time of an epoch by workers and batch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScaleReport {
    pub name: String,
    pub description: Option<String>,
    /// This is absent if the times were reported by others, and imported.
    pub workload: Option<Workload>,
    /// An epoch has this many samples.
    pub samples: Option<usize>,
    pub gradient_bytes: Option<usize>,
    /// Batch norm's running statistics take this many bytes.
    pub buffer_bytes: Option<usize>,
    /// The rows are sorted by batch, and then by workers.
    pub rows: Vec<ScaleRow>,
    /// These time the link alone, for each number of workers above one.
    pub sweeps: Vec<LinkSweep>,
    #[serde(flatten, with = "crate::notes::remarks")]
    #[schemars(with = "crate::notes::remarks::Remarks")]
    pub notes: Vec<Note>,
}

/// What was timed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Workload {
    pub model: String,
    pub data: String,
    pub quantization: Option<Qat>,
    pub scheme: Scheme,
    pub batch_norm: BatchNorm,
    /// This is absent where gradients travel as floats.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gradients: Option<GradientCodes>,
    #[serde(flatten)]
    pub buckets: BucketSizes,
    /// Each row was timed this often, and holds the timing with the median epoch.
    pub repeats: usize,
}

/// Times are those of a whole epoch. A figure is absent if something that it is computed from is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScaleRow {
    pub workers: usize,
    pub batch_per_worker: usize,
    pub out_of_memory: bool,
    pub steps: Option<usize>,
    pub epoch_seconds: Option<f64>,
    /// This is the speedup over one worker with the same batch per worker (weak scaling).
    pub speedup: Option<f64>,
    /// This is the speedup divided by the number of workers.
    pub efficiency: Option<f64>,
    /// This is the speedup over one worker with the same global batch (strong scaling).
    pub strong_speedup: Option<f64>,
    pub strong_efficiency: Option<f64>,
    /// This is all measured communication. For imported times, it is the estimate by subtraction.
    pub communication_seconds: Option<f64>,
    /// This is the epoch's time, minus one worker's time divided by the number of workers. It counts every
    /// other loss too, and may be negative.
    pub communication_by_subtraction_seconds: Option<f64>,
    /// One worker sends this many bytes of gradients in a step. For floats, it is what a ring would send.
    #[serde(default)]
    pub sent_bytes: Option<usize>,
    /// This is what one worker sends in all steps, divided by `communication_seconds`.
    pub bus_gb_per_second: Option<f64>,
    /// This is the bus bandwidth as a share of the best in the sweep with as many workers.
    pub share_of_peak: Option<f64>,
    pub measured: Option<Measured>,
}

/// Each step's figures are those of the worker that the others waited for. Loading, compute and exposed
/// communication add up to about the epoch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Measured {
    pub cluster: Cluster,
    pub timed_steps: usize,
    /// This is true if fewer steps were timed than the epoch has.
    pub extrapolated: bool,
    /// This time was spent waiting for a batch.
    pub loading_seconds: f64,
    pub compute_seconds: f64,
    /// This communication took place while the backward pass ran.
    pub hidden_communication_seconds: f64,
    /// This communication took place while nothing was computed.
    pub exposed_communication_seconds: f64,
    /// This is the timeline of the step with the median time. It is absent for one worker.
    pub timeline: Option<Timeline>,
}

impl ScaleRow {
    pub fn global_batch(&self) -> usize {
        self.workers.saturating_mul(self.batch_per_worker)
    }

    /// Names the row by its workers and batch, as in `2 × 32`.
    pub fn name(&self) -> String {
        format!("{} × {}", count(self.workers), count(self.batch_per_worker))
    }

    /// Tells whether its workers outnumbered their cores or GPUs.
    pub fn is_crowded(&self) -> bool {
        self.measured.as_ref().is_some_and(|measured| measured.cluster.is_crowded())
    }

    pub fn is_extrapolated(&self) -> bool {
        self.measured.as_ref().is_some_and(|measured| measured.extrapolated)
    }
}

impl ScaleReport {
    /// Sorts the rows, and works out all that follows from their times.
    pub fn derive(&mut self) {
        self.rows.sort_by_key(|row| (row.batch_per_worker, row.workers));
        self.rows = self.rows.iter().map(|row| self.derived(row.clone())).collect();
    }

    /// Returns the epoch of one worker with this batch.
    pub fn alone_seconds(&self, batch: usize) -> Option<f64> {
        self.rows.iter().find(|row| (row.workers, row.batch_per_worker) == (1, batch))?.epoch_seconds
    }

    /// Returns the codes that the gradients travelled in, unless they were floats.
    pub fn gradient_codes(&self) -> Option<GradientCodes> {
        self.workload.as_ref()?.gradients
    }

    /// Returns the cluster with the most workers.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.rows
            .iter()
            .filter_map(|row| Some(&row.measured.as_ref()?.cluster))
            .max_by_key(|it| it.workers.len())
    }

    fn derived(&self, mut row: ScaleRow) -> ScaleRow {
        let workers = row.workers as f64;
        row.steps = self.samples.map(|samples| samples.div_ceil(row.global_batch().max(1)));
        let Some(seconds) = row.epoch_seconds else { return row };
        let [weak, strong] =
            [row.batch_per_worker, row.global_batch()].map(|batch| self.alone_seconds(batch));
        [row.speedup, row.strong_speedup] = [weak, strong].map(|alone| Some(alone? / seconds));
        [row.efficiency, row.strong_efficiency] =
            [row.speedup, row.strong_speedup].map(|speedup| Some(speedup? / workers));
        row.communication_by_subtraction_seconds = weak.or(strong).map(|alone| seconds - alone / workers);
        row.communication_seconds = match &row.measured {
            Some(measured) => {
                Some(measured.hidden_communication_seconds + measured.exposed_communication_seconds)
            }
            None => row.communication_by_subtraction_seconds,
        };
        let sent = match self.gradient_codes() {
            Some(_) => row.sent_bytes.map(|bytes| bytes as f64 / 1e9),
            None => self.gradient_bytes.map(|bytes| bus_gigabytes(row.workers, bytes as f64)),
        };
        row.sent_bytes = sent.map(|gigabytes| (1e9 * gigabytes).round() as usize);
        let communication = row.communication_seconds.filter(|&it| it > 0.0 && row.workers > 1);
        row.bus_gb_per_second = communication.and_then(|seconds| Some(row.steps? as f64 * sent? / seconds));
        let peak = self
            .sweeps
            .iter()
            .find(|sweep| sweep.workers() == row.workers)
            .and_then(LinkSweep::peak_gb_per_second);
        row.share_of_peak = row.bus_gb_per_second.zip(peak).map(|(bus, peak)| bus / peak);
        row
    }
}
