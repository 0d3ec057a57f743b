//! How much work makes a submission, by the time that the last ones took.

use std::sync::atomic::{AtomicU64, Ordering};

/// Systems reset a device that stays busy for seconds, and a much shorter submission would mostly wait for the host.
const SECONDS: f64 = 0.025;
const LEAST_WORK: u64 = 1 << 24;

/// The multiply-adds of one submission.
pub(crate) struct Pace(AtomicU64);

impl Default for Pace {
    fn default() -> Self {
        Self(AtomicU64::new(4 * LEAST_WORK))
    }
}

impl Pace {
    pub(crate) fn work(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// It moves by bounded steps, since one time may include compiling a shader, and another may be of an easy program.
    pub(crate) fn record(&self, work: u64, seconds: f64) {
        let (before, fitting) = (self.work(), (work as f64 * SECONDS / seconds) as u64);
        // A quick answer to little work only shows the host's delay.
        let least = if seconds > SECONDS { before / 2 } else { before };
        self.0.store(
            fitting.clamp(least, before.max(work.saturating_mul(8))).max(LEAST_WORK),
            Ordering::Relaxed,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_settles_on_what_the_device_does_in_the_time() {
        let (pace, seconds) = (Pace::default(), |work: u64, rate: f64| 0.002 + work as f64 / rate);
        for rate in [2e13, 5e9, 1e11] {
            (0..16).for_each(|_| pace.record(pace.work(), seconds(pace.work(), rate)));
            let settled = pace.work();
            assert!((seconds(settled, rate) / SECONDS - 1.0).abs() < 0.01, "{rate}");
            pace.record(1000, seconds(1000, rate));
            pace.record(1000, 0.0);
            assert_eq!(pace.work(), settled);
        }
    }
}
