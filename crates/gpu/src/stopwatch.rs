//! The device's own measure of the time that its shaders take.

/// What is timed: the time between two launches counts only where they share a lap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Laps {
    EachSubmission,
    EachLaunch,
}

/// The time from the start of a launch to the end of the same one or of a later one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Lap {
    /// The shader of its first launch.
    pub shader: &'static str,
    pub seconds: f64,
}

pub(crate) struct Stopwatch {
    pub(crate) each: Laps,
    pub(crate) laps: Vec<Lap>,
}

impl Stopwatch {
    /// How many of a submission's launches share a lap. A set of queries holds the two timestamps of only so many laps.
    pub(crate) fn launches_per_lap(&self, launches: usize) -> usize {
        match self.each {
            Laps::EachSubmission => launches,
            Laps::EachLaunch => launches.div_ceil(wgpu::QUERY_SET_MAX_QUERIES as usize / 2),
        }
    }

    /// Each lap has four words: two timestamps of 64 bits.
    pub(crate) fn record(&mut self, queue: &wgpu::Queue, shaders: &[&'static str], words: &[u32]) {
        for (&shader, words) in shaders.iter().zip(words.chunks(4)) {
            let [start, end] = [0, 2].map(|low| u64::from(words[low]) | u64::from(words[low + 1]) << 32);
            let seconds = end.saturating_sub(start) as f64 * f64::from(queue.get_timestamp_period()) / 1e9;
            self.laps.push(Lap { shader, seconds });
        }
    }
}
