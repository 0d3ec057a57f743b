//! The ratio of a value's power to that of its error, which needs no labels and suits a value of any kind.

/// Running sums of squares.
#[derive(Clone, Copy, Default)]
pub(crate) struct Powers {
    pub(crate) signal: f64,
    pub(crate) noise: f64,
}

impl Powers {
    /// Those of each channel, for values that have channels innermost.
    pub(crate) fn by_channel(clean: &[f64], noisy: &[f64], channels: usize) -> Vec<Self> {
        let mut all = vec![Self::default(); channels];
        for (clean, noisy) in clean.chunks(channels).zip(noisy.chunks(channels)) {
            for (powers, (clean, noisy)) in all.iter_mut().zip(clean.iter().zip(noisy)) {
                *powers = *powers + Self { signal: clean * clean, noise: (clean - noisy).powi(2) };
            }
        }
        all
    }

    pub(crate) fn total(parts: &[Self]) -> Self {
        parts.iter().fold(Self::default(), |total, &part| total + part)
    }

    /// Each pair is a float value and its quantized counterpart.
    pub(crate) fn extend(&mut self, pairs: impl Iterator<Item = (f64, f64)>) {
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

impl std::ops::Add for Powers {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { signal: self.signal + other.signal, noise: self.noise + other.noise }
    }
}

/// The noise's share of the power in one sample. Half of it is the mean over the channels, so that a choice among plans
/// cannot give up small values for large ones.
pub(crate) fn noise_share(clean: &[f64], noisy: &[f64], channels: usize) -> f64 {
    let each = Powers::by_channel(clean, noisy, channels);
    // A single value says little of its channel's signal.
    if clean.len() == channels { Powers::total(&each).noise_share().min(1.0) } else { joint_share(&each) }
}

/// As [`noise_share`] for each of some short rows, against the mean power of all. A prediction near zero is no less exact
/// than any other.
pub(crate) fn noise_shares_of_rows(rows: &[Vec<Powers>]) -> Vec<f64> {
    let mean = |channel: usize| rows.iter().map(|row| row[channel].signal).sum::<f64>() / rows.len() as f64;
    let signals = Vec::from_iter((0..rows.first().map_or(0, Vec::len)).map(mean));
    let share = |row: &Vec<Powers>| {
        let each = Vec::from_iter(row.iter().zip(&signals).map(|(own, &signal)| Powers { signal, ..*own }));
        joint_share(&each)
    };
    rows.iter().map(share).collect()
}

fn joint_share(each: &[Powers]) -> f64 {
    let mean = each.iter().map(|powers| powers.noise_share().min(1.0)).sum::<f64>() / each.len() as f64;
    Powers::total(each).noise_share().midpoint(mean)
}
