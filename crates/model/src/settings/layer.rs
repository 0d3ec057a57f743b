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
}

impl LayerSettings {
    /// Gives one output channel its clip, in place of any that it was given before.
    pub fn set_channel_clip(&mut self, channel: usize, clip: f32) {
        self.channel_clips.retain(|set| set.0 != channel);
        self.channel_clips.push((channel, clip));
    }
}
