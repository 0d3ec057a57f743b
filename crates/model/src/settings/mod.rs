//! What the user asks of a quantization.

mod changes;
mod layer;
mod table;

use std::collections::BTreeMap;

use clipscope_quant::{Bits, Granularity, GridKind, Method, keyword_enum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    layer::LayerSettings,
    table::{Reach, SETTINGS, Setting, parse_switch},
};

keyword_enum! {
    /// Which activations have a signed grid.
    #[non_exhaustive]
    pub enum Signedness {
        /// Only those that the graph does not prove non-negative.
        Auto = "auto",
        /// All, for hardware without unsigned codes.
        Signed = "signed",
    }
}

/// The default is 8 bits and OCTAV, per channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Settings {
    pub method: Method,
    pub weight_bits: Bits,
    pub activation_bits: Bits,
    /// The least width of the first and the last weighted layer.
    pub edge_bits: Bits,
    pub granularity: Granularity,
    pub grid: GridKind,
    pub activations: Signedness,
    /// Moves each bias to cancel the mean error that rounding the weights makes on the calibration samples.
    #[serde(default)]
    pub bias_correction: bool,
    /// Exceptions, by layer name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub layers: BTreeMap<String, LayerSettings>,
    /// These replace the method's choice for the operands of nodes without weights, by node name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub operand_clips: BTreeMap<String, Vec<f32>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self::plain()
    }
}

impl Settings {
    /// The textbook quantizer at 8 bits, whose sums are the same in every release. Links and studies of format
    /// version 1 leave out what they share with it, so it must not follow the default.
    pub fn plain() -> Self {
        Self {
            method: Method::Octav,
            weight_bits: Bits::EIGHT,
            activation_bits: Bits::EIGHT,
            edge_bits: Bits::EIGHT,
            granularity: Granularity::Channel,
            grid: GridKind::Standard,
            activations: Signedness::Auto,
            bias_correction: false,
            layers: BTreeMap::new(),
            operand_clips: BTreeMap::new(),
        }
    }

    /// The same settings with this width for both weights and activations.
    pub fn with_bits(self, bits: Bits) -> Self {
        Self { weight_bits: bits, activation_bits: bits, ..self }
    }

    /// The same widths with every clip chosen by `method`: no layer keeps a method or clip of its own.
    pub fn with_method(mut self, method: Method) -> Self {
        for layer in self.layers.values_mut() {
            let LayerSettings { float, weight_bits, activation_bits, .. } = *layer;
            *layer = LayerSettings { float, weight_bits, activation_bits, ..LayerSettings::default() };
        }
        Self { method, operand_clips: BTreeMap::new(), ..self }
    }

    /// The same settings without any exception or given clip.
    pub fn without_exceptions(&self) -> Self {
        Self { layers: BTreeMap::new(), operand_clips: BTreeMap::new(), ..*self }
    }

    /// The same settings with every clip left to its method.
    pub fn without_clips(&self) -> Self {
        let mut settings = Self { operand_clips: BTreeMap::new(), ..self.clone() };
        settings.layers.retain(|_, layer| {
            (layer.weight_clips, layer.channel_clips, layer.input_clip) = (None, Vec::new(), None);
            *layer != LayerSettings::default()
        });
        settings
    }

    /// Whether any layer has a method or a clip of its own.
    pub fn overrides_clips(&self) -> bool {
        self.clone().with_method(self.method) != *self
    }

    /// The exceptions of one layer, to change. A layer that has none gets an empty entry.
    pub fn layer_mut(&mut self, name: &str) -> &mut LayerSettings {
        self.layers.entry(name.to_owned()).or_default()
    }
}
