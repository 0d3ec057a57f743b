//! The time of an all-reduce by its size, and the model of a link that is fitted to it.

use clipscope_model::Note;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cluster, GradientCodes};

/// What `clipscope allreduce` measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AllReduceReport {
    pub name: String,
    pub description: Option<String>,
    /// Each number of workers has one sweep.
    pub sweeps: Vec<LinkSweep>,
    #[serde(flatten, with = "crate::notes::remarks")]
    #[schemars(with = "crate::notes::remarks::Remarks")]
    pub notes: Vec<Note>,
}

/// A sweep times all-reduces of 32-bit floats in the host's memory, at several sizes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LinkSweep {
    pub cluster: Cluster,
    /// The floats travelled as these codes. Sizes and bandwidths are still those of the floats.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gradients: Option<GradientCodes>,
    pub rows: Vec<AllReduceRow>,
    /// The link is fitted to the in-place times, since training reduces in place.
    pub fit: Option<Link>,
    /// These sizes were measured too, but were kept out of the fit.
    pub predictions: Vec<Prediction>,
}

/// A row has the columns of nccl-tests.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AllReduceRow {
    pub bytes: usize,
    pub count: usize,
    pub out_of_place: AllReduceTiming,
    pub in_place: AllReduceTiming,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AllReduceTiming {
    pub seconds: f64,
    /// This is the size divided by the time.
    pub algorithm_gb_per_second: f64,
    pub bus_gb_per_second: f64,
    /// This counts the wrong sums of all workers.
    pub wrong: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prediction {
    pub bytes: usize,
    pub predicted_seconds: f64,
    pub measured_seconds: f64,
}

/// A ring's all-reduce of M bytes among N workers takes `2(N − 1) · latency + 2M(N − 1) / N / bandwidth`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub latency_seconds: f64,
    pub gb_per_second: f64,
}

/// Returns the gigabytes that each worker of a ring sends.
pub(crate) fn bus_gigabytes(workers: usize, bytes: f64) -> f64 {
    hops(workers) * bytes / 1e9 / workers.max(1) as f64
}

fn hops(workers: usize) -> f64 {
    2.0 * workers.saturating_sub(1) as f64
}

impl AllReduceTiming {
    pub fn new(workers: usize, bytes: usize, seconds: f64, wrong: usize) -> Self {
        let seconds = seconds.max(1e-9);
        Self {
            seconds,
            algorithm_gb_per_second: bytes as f64 / 1e9 / seconds,
            bus_gb_per_second: bus_gigabytes(workers, bytes as f64) / seconds,
            wrong,
        }
    }
}

impl LinkSweep {
    /// Fits the `rows`, and sets the fit against those that are `held_out`.
    pub fn new(cluster: Cluster, rows: Vec<AllReduceRow>, held_out: &[AllReduceRow]) -> Self {
        let workers = cluster.workers.len();
        let fit = Link::fit(rows.iter().map(|row| (workers, row.bytes, row.in_place.seconds)));
        let predict = |row: &AllReduceRow| {
            let predicted_seconds = fit?.seconds(workers, row.bytes as f64);
            Some(Prediction { bytes: row.bytes, predicted_seconds, measured_seconds: row.in_place.seconds })
        };
        Self {
            predictions: held_out.iter().filter_map(predict).collect(),
            cluster,
            gradients: None,
            rows,
            fit,
        }
    }

    pub fn workers(&self) -> usize {
        self.cluster.workers.len()
    }

    /// Returns the highest bus bandwidth of an in-place all-reduce.
    pub fn peak_gb_per_second(&self) -> Option<f64> {
        self.rows.iter().map(|row| row.in_place.bus_gb_per_second).reduce(f64::max).filter(|&peak| peak > 0.0)
    }

    /// Counts the wrong sums of all rows.
    pub fn wrong(&self) -> usize {
        self.rows
            .iter()
            .flat_map(|row| [row.in_place.wrong, row.out_of_place.wrong])
            .fold(0, usize::saturating_add)
    }
}

impl Prediction {
    /// Returns the error as a share of the measured time. It is positive where the model is too slow.
    pub(crate) fn error(self) -> f64 {
        self.predicted_seconds / self.measured_seconds - 1.0
    }
}

impl Link {
    /// Fits a link to samples of workers, bytes and seconds. The latency minimizes the squared relative
    /// errors, so small messages settle it. The bandwidth minimizes the squared errors weighted by one over
    /// the time, so large messages settle it, and no cache flatters those. Where the samples give no positive
    /// pair, the latency is taken as 0.
    pub fn fit(samples: impl IntoIterator<Item = (usize, usize, f64)>) -> Option<Self> {
        let usable = samples.into_iter().filter(|&(workers, _, seconds)| workers > 1 && seconds > 0.0);
        let terms: Vec<[f64; 3]> = usable
            .map(|(workers, bytes, seconds)| [hops(workers), bus_gigabytes(workers, bytes as f64), seconds])
            .collect();
        let equation = |unknown: usize, power: i32| {
            [0, 1, 2].map(|nth| {
                terms.iter().map(|term| term[unknown] * term[nth] / term[2].powi(power)).sum::<f64>()
            })
        };
        let ([a, b, x], [c, d, y]) = (equation(0, 2), equation(1, 1));
        let determinant = a * d - b * c;
        let both = [(x * d - y * b) / determinant, (y * a - x * c) / determinant];
        let is_settled = determinant > 1e-9 * a * d && both[0] >= 0.0 && both[1] > 0.0;
        let [latency_seconds, seconds_per_gb] = if is_settled { both } else { [0.0, y / d] };
        seconds_per_gb.is_normal().then(|| Self { latency_seconds, gb_per_second: seconds_per_gb.recip() })
    }

    /// Predicts the time of one all-reduce.
    pub fn seconds(self, workers: usize, bytes: f64) -> f64 {
        hops(workers) * self.latency_seconds + bus_gigabytes(workers, bytes) / self.gb_per_second
    }

    pub fn bus_gb_per_second(self, workers: usize, bytes: f64) -> f64 {
        bus_gigabytes(workers, bytes) / self.seconds(workers, bytes)
    }
}
