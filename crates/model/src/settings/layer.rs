use clipscope_quant::{Bits, Method};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What one layer does differently. A width given here also overrides the edge bits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct LayerSettings {
    /// Leaves the layer's weights and input unquantized.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub float: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight_bits: Option<Bits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activation_bits: Option<Bits>,
    /// These replace the method's choice. There is one clip, or one for each output channel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight_clips: Option<Vec<f32>>,
    /// These replace the clips of single output channels, by index.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub channel_clips: Vec<(usize, f32)>,
    /// This replaces the method's choice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_clip: Option<f32>,
    /// The lower end that goes with `input_clip`. Without one, that clip has no zero point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_low: Option<f32>,
    /// Applies this layer's clips after compensated rounding, so that all other codes stay as they are without them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_codes: bool,
}

impl LayerSettings {
    /// Whether any of its clips is given.
    pub fn has_clips(&self) -> bool {
        self.weight_clips.is_some() || !self.channel_clips.is_empty() || self.input_clip.is_some()
    }

    /// Leaves all its clips to the method.
    pub fn clear_clips(&mut self) {
        let Self { float, method, weight_bits, activation_bits, .. } = *self;
        *self = Self { float, method, weight_bits, activation_bits, ..Self::default() };
    }

    /// These exceptions, with those of `other` wherever these are silent. A width or a method takes a layer out of float.
    pub(super) fn over(&self, other: Self) -> Self {
        let is_quantized = self.method.is_some() || self.weight_bits.or(self.activation_bits).is_some();
        Self {
            float: self.float || (other.float && !is_quantized),
            method: self.method.or(other.method),
            weight_bits: self.weight_bits.or(other.weight_bits),
            activation_bits: self.activation_bits.or(other.activation_bits),
            weight_clips: self.weight_clips.clone().or(other.weight_clips),
            channel_clips: [other.channel_clips, self.channel_clips.clone()].concat(),
            input_clip: self.input_clip.or(other.input_clip),
            input_low: if self.input_clip.is_some() { self.input_low } else { other.input_low },
            keep_codes: self.keep_codes || other.keep_codes,
        }
    }

    /// Gives one output channel its clip, in place of any that it was given before.
    pub fn set_channel_clip(&mut self, channel: usize, clip: f32) {
        self.channel_clips.retain(|set| set.0 != channel);
        self.channel_clips.push((channel, clip));
    }
}
