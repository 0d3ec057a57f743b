//! The least and the greatest value of each channel.

/// A channel that has seen no value lies at zero.
#[derive(Clone, Debug)]
pub struct ChannelRanges {
    lows: Vec<f32>,
    highs: Vec<f32>,
}

impl ChannelRanges {
    pub fn new(channels: usize) -> Self {
        Self { lows: vec![f32::INFINITY; channels], highs: vec![f32::NEG_INFINITY; channels] }
    }

    /// `values` have channels innermost. A NaN is passed over.
    pub fn add(&mut self, values: &[f32]) {
        for pixel in values.chunks(self.lows.len()) {
            for ((low, high), &value) in self.lows.iter_mut().zip(&mut self.highs).zip(pixel) {
                // These are one instruction each, where `min` and `max` are several.
                (*low, *high) =
                    (if value < *low { value } else { *low }, if value > *high { value } else { *high });
            }
        }
    }

    /// A zero has no sign here, so the order of the values does not matter.
    pub fn ends(&self) -> Vec<[f32; 2]> {
        self.lows
            .iter()
            .zip(&self.highs)
            .map(|(&low, &high)| if low <= high { [low + 0.0, high + 0.0] } else { [0.0; 2] })
            .collect()
    }
}
