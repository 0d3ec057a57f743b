//! The device's own measure of the time that its shaders take.

/// While it runs, each submission is timed from the start of its first launch to the end of its last.
pub(crate) struct Stopwatch {
    /// The two timestamps of a submission: its start and its end.
    pub(crate) queries: wgpu::QuerySet,
    pub(crate) ticks: u64,
}

impl Stopwatch {
    /// Returns `None` if the device has no timestamp queries.
    pub(crate) fn start(device: &wgpu::Device) -> Option<Self> {
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        let has_timestamps = device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        has_timestamps.then(|| Self { queries: device.create_query_set(&descriptor), ticks: 0 })
    }

    pub(crate) fn seconds(&self, queue: &wgpu::Queue) -> f64 {
        self.ticks as f64 * f64::from(queue.get_timestamp_period()) / 1e9
    }
}
