//! What several workers add to a run's report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Cluster;

/// What several workers add to a run's report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Parallel {
    #[serde(flatten)]
    pub cluster: Cluster,
    #[serde(flatten)]
    pub buckets: BucketSizes,
    /// Each worker put this many bytes into the buckets of one step.
    pub gradient_bytes: usize,
    /// Batch norm's running statistics take this many bytes.
    pub buffer_bytes: usize,
    /// This is the first worker's timeline of the latest full batch.
    pub timeline: Option<Timeline>,
    /// A hash of each worker's weights after the last epoch, with its running statistics unless those are local.
    pub replica_digests: Vec<String>,
}

/// A bucket of gradients is sent as soon as it holds this much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BucketSizes {
    pub first_bucket_bytes: usize,
    pub bucket_bytes: usize,
}

impl Default for BucketSizes {
    fn default() -> Self {
        Self { first_bucket_bytes: 1 << 20, bucket_bytes: 25 << 20 }
    }
}

/// One worker's step. Times are seconds from its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    pub forward: Span,
    pub backward: Span,
    /// The update begins when the last bucket is back.
    pub update: Span,
    pub buckets: Vec<Bucket>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    pub start: f64,
    pub end: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bucket {
    pub bytes: usize,
    /// The backward pass handed over the bucket's last gradient at this time. A GPU may have computed that
    /// later.
    pub ready: f64,
    /// The bucket's reduction took this span, including the wait for the other workers.
    #[serde(flatten)]
    pub span: Span,
}

impl Span {
    pub fn seconds(self) -> f64 {
        self.end - self.start
    }
}

impl Timeline {
    /// Returns the time in which buckets were reduced while the backward pass ran.
    pub fn hidden_seconds(&self) -> f64 {
        self.buckets
            .iter()
            .map(|bucket| (bucket.span.end.min(self.backward.end) - bucket.span.start).max(0.0))
            .sum()
    }

    /// Counts the buckets that were back before the backward pass ended.
    pub fn hidden_buckets(&self) -> usize {
        self.buckets.iter().filter(|bucket| bucket.span.end <= self.backward.end).count()
    }
}
