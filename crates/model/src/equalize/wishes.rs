//! The factors that would suit one tensor and its readers, were it tied to no other.

/// A channel's range counts as at least this share of its tensor's, so that no factor makes a bias overflow.
const LEAST_SHARE: f32 = 1e-4;

/// A channel's range is taken at its word after this many independent looks.
const TRUSTED_LOOKS: f32 = 64.0;

/// Each channel's largest magnitude that is worth codes, as a share of the largest of all.
pub(super) fn shares(ranges: &[[f32; 2]], moving: Option<[f32; 2]>) -> Vec<f32> {
    let [least, most] = moving.unwrap_or([f32::MIN, f32::MAX]);
    let reaches: Vec<f32> =
        ranges.iter().map(|[low, high]| (-low.max(least)).max(high.min(most)).max(0.0)).collect();
    let widest = reaches.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    reaches.into_iter().map(|reach| reach / widest).collect()
}

/// The median of the ranges that are not zero.
pub fn usual_range(ranges: impl Iterator<Item = f32>) -> Option<f32> {
    let mut live: Vec<f32> = ranges.filter(|&range| range > 0.0).collect();
    live.sort_by(f32::total_cmp);
    live.get(live.len() / 2).copied()
}

/// The factors that give every channel the whole range. They are best wherever no reader sums channels.
///
/// A channel that was seen only a few times may be far wider than it seemed, so it gets only a part of its factor.
pub(super) fn filling(shares: &[f32], samples: usize, pixels: usize) -> Vec<f32> {
    // A sample's pixels are much alike, so they count for less than as many samples.
    let trust = (samples as f32 * (pixels as f32).sqrt() / TRUSTED_LOOKS).min(1.0);
    // A channel that calibration never saw alive may yet wake, most likely to a usual range.
    let usual = usual_range(shares.iter().copied()).unwrap_or(1.0);
    let bounded = shares.iter().map(|&share| if share > 0.0 { share } else { usual }.max(LEAST_SHARE));
    bounded.map(|share| libm::powf(share, trust)).collect()
}

/// A layer that sums channels takes their factors into its weights, which then grow uneven. So the two share the imbalance.
pub(super) fn shared_with_weights(filling: &[f32]) -> impl Iterator<Item = f32> {
    filling.iter().map(|share| share.sqrt())
}

/// The mean ratio of rounding noise to signal in the live channels, as a multiple of that in the widest.
pub(super) fn crowding(shares: &[f32], factors: impl IntoIterator<Item = f32>) -> f32 {
    let live = shares.iter().zip(factors).filter(|it| *it.0 > 0.0);
    // A channel that is narrower than one step can lose no more than all of itself.
    let ratios: Vec<f32> =
        live.map(|(share, factor)| (factor / share).min(f32::from(u8::MAX)).powi(2)).collect();
    ratios.iter().sum::<f32>() / ratios.len().max(1) as f32
}
