//! The device's own measure of the time that its shaders take.

use std::sync::{MutexGuard, PoisonError};

use crate::Gpu;

/// While it runs, each submission is timed from the start of its first launch to the end of its last.
pub(crate) struct Stopwatch {
    /// The start and the end.
    pub(crate) queries: wgpu::QuerySet,
    pub(crate) ticks: u64,
}

impl Gpu {
    /// Does some work, and gives the seconds of its shaders too, if the adapter has timestamp queries.
    /// Browsers round each timestamp, Chromium to 0.07 ms.
    #[doc(hidden)]
    pub async fn timed<T>(&self, work: impl Future<Output = T>) -> (T, Option<f64>) {
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        let has_timestamps = self.device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        *self.stopwatch() = has_timestamps
            .then(|| Stopwatch { queries: self.device.create_query_set(&descriptor), ticks: 0 });
        let result = work.await;
        let ticks = self.stopwatch().take().map(|stopwatch| stopwatch.ticks);
        (result, ticks.map(|ticks| ticks as f64 * f64::from(self.queue.get_timestamp_period()) / 1e9))
    }

    pub(crate) fn stopwatch(&self) -> MutexGuard<'_, Option<Stopwatch>> {
        self.stopwatch.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
