//! The ratio of a value's power to that of its error, which needs no labels and suits a value of any kind.

/// A run keeps about this many values of all its outputs together.
const KEPT_VALUES: f64 = (1 << 17) as f64;

/// Running sums of squares.
#[derive(Clone, Copy, Default)]
pub(crate) struct Powers {
    signal: f64,
    noise: f64,
}

impl Powers {
    /// Each pair is a float value and its quantized counterpart.
    pub(crate) fn add(&mut self, pairs: impl Iterator<Item = (f64, f64)>) {
        let (mut signal, mut noise) = (0.0, 0.0);
        for (clean, noisy) in pairs {
            signal += clean * clean;
            noise += (clean - noisy).powi(2);
        }
        (self.signal, self.noise) = (self.signal + signal, self.noise + noise);
    }

    /// The power of the noise over that of the signal, or 0 where there is no signal.
    pub(crate) fn noise_share(self) -> f64 {
        if self.signal > 0.0 { self.noise / self.signal } else { 0.0 }
    }

    /// This is not finite where there is no noise or no signal.
    pub(crate) fn decibels(self) -> f64 {
        10.0 * libm::log10(self.signal / self.noise)
    }
}

/// Chooses which values of one output a run keeps. Every model keeps the same ones, whatever its batches.
#[derive(Clone, Copy)]
pub(crate) struct Excerpt {
    threshold: u64,
}

impl Excerpt {
    /// The output has `values` values in all the scored samples, and is one of `outputs`.
    pub(crate) fn new(values: u64, outputs: usize) -> Self {
        // The cast saturates, so a small output is kept whole.
        Self { threshold: (KEPT_VALUES / outputs as f64 / values as f64 * u64::MAX as f64) as u64 }
    }

    /// `first` is the place of the first of these among all the output's values.
    pub(crate) fn of(self, first: u64, values: &[f64]) -> impl Iterator<Item = f32> {
        // Multiples of the golden ratio scatter evenly, where a stride could meet one channel only.
        let is_kept = move |place: u64| place.wrapping_mul(0x9e37_79b9_7f4a_7c15) <= self.threshold;
        (first..).zip(values).filter(move |it| is_kept(it.0)).map(|it| *it.1 as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_output_is_sampled_evenly_in_every_channel() {
        let channels: Vec<f64> = (0..1 << 21).map(|place| f64::from(place % 16)).collect();
        let kept: Vec<f32> = Excerpt::new(1 << 21, 1).of(0, &channels).collect();
        for channel in 0..16 {
            assert!(kept.iter().filter(|&&it| it == channel as f32).count().abs_diff(8192) < 40);
        }
        assert_eq!(Excerpt::new(1000, 3).of(0, &channels[..1000]).count(), 1000);
    }
}
