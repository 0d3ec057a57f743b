//! What the user asks of a quantization.

mod changes;
mod layer;
mod runtime;
mod table;

use std::collections::BTreeMap;

use clipscope_quant::{Bits, Granularity, GridKind, Method, keyword_enum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

pub use self::{
    layer::LayerSettings,
    runtime::Runtime,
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

keyword_enum! {
    /// How weights become codes.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Rounding {
        /// Each weight gets its nearest level. A stored file that names no rounding means this.
        #[default]
        Nearest = "nearest",
        /// The error of each weight is made up for by those not yet rounded.
        Compensated = "compensated",
    }
}

/// The default is 8 bits and OCTAV, per channel, with zero points, equalization and compensated rounding, for
/// ONNX Runtime.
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
    /// Gives each activation that may be negative a range with two ends, and so a zero point.
    #[serde(default)]
    pub zero_points: bool,
    /// Brings the channels of each activation to a like range, which leaves the float function as it is.
    #[serde(default)]
    pub equalize: bool,
    #[serde(default)]
    pub rounding: Rounding,
    #[serde(default, skip_serializing_if = "Runtime::is_none")]
    pub target: Runtime,
    /// Gives an ONNX file's weights all 8 bits of an int8, although x86 without VNNI then saturates.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub signed_weights: bool,
    /// Exceptions, by layer name. In a name, `*` stands for any text and `?` for one character.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub layers: BTreeMap<String, LayerSettings>,
    /// These replace the method's choice for the operands of nodes without weights, by node name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub operand_clips: BTreeMap<String, Vec<f32>>,
    /// The lower end of each of those operands that has a zero point.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub operand_lows: BTreeMap<String, Vec<Option<f32>>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            zero_points: true,
            equalize: true,
            rounding: Rounding::Compensated,
            target: Runtime::Onnx,
            ..Self::plain()
        }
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
            zero_points: false,
            equalize: false,
            rounding: Rounding::Nearest,
            target: Runtime::None,
            signed_weights: false,
            layers: BTreeMap::new(),
            operand_clips: BTreeMap::new(),
            operand_lows: BTreeMap::new(),
        }
    }

    /// The same settings with this width for both weights and activations.
    pub fn with_bits(self, bits: Bits) -> Self {
        Self { weight_bits: bits, activation_bits: bits, ..self }
    }

    /// The same settings with these layers' weights at these widths. Clips of weights were for other widths, and go.
    pub fn with_weight_bits<'a>(&self, layers: impl IntoIterator<Item = (&'a str, Option<Bits>)>) -> Self {
        let mut settings = self.clone();
        for layer in settings.layers.values_mut() {
            (layer.weight_bits, layer.weight_clips, layer.channel_clips) = (None, None, Vec::new());
        }
        layers.into_iter().for_each(|(name, bits)| settings.layer_mut(name).weight_bits = bits);
        settings
    }

    /// The same settings with nothing that narrows any layer's weights.
    pub fn with_free_widths(&self) -> Self {
        let mut settings = Self { weight_bits: Bits::EIGHT, ..self.with_weight_bits([]) };
        settings.layers.retain(|_, layer| *layer != LayerSettings::default());
        settings
    }

    /// The same widths with every clip chosen by `method`: no layer keeps a method or clip of its own.
    pub fn with_method(mut self, method: Method) -> Self {
        for layer in self.layers.values_mut() {
            let LayerSettings { float, weight_bits, activation_bits, .. } = *layer;
            *layer = LayerSettings { float, weight_bits, activation_bits, ..LayerSettings::default() };
        }
        Self { method, operand_clips: BTreeMap::new(), operand_lows: BTreeMap::new(), ..self }
    }

    /// The same settings without any exception or given clip.
    pub fn without_exceptions(&self) -> Self {
        Self {
            layers: BTreeMap::new(),
            operand_clips: BTreeMap::new(),
            operand_lows: BTreeMap::new(),
            ..*self
        }
    }

    /// The same settings with every clip left to its method.
    pub fn without_clips(&self) -> Self {
        let mut settings =
            Self { operand_clips: BTreeMap::new(), operand_lows: BTreeMap::new(), ..self.clone() };
        settings.layers.retain(|_, layer| {
            layer.clear_clips();
            *layer != LayerSettings::default()
        });
        settings
    }

    /// Whether any layer has a method or a clip of its own.
    pub fn overrides_clips(&self) -> bool {
        self.clone().with_method(self.method) != *self
    }

    /// The settings that compensated rounding works with: those without the clips that are given after it.
    pub fn before_kept_codes(&self) -> Self {
        let mut settings = self.clone();
        let late = settings.layers.iter_mut().filter(|(key, _)| self.of_layer(key).keep_codes);
        late.for_each(|(_, layer)| layer.clear_clips());
        settings.layers.retain(|_, layer| *layer != LayerSettings::default());
        settings
    }

    /// All that is given for a layer. Where several names match it, the one that spells out more of it wins.
    pub fn of_layer(&self, name: &str) -> LayerSettings {
        let mut matching: Vec<_> = self.layers.iter().filter(|(key, _)| names_layer(key, name)).collect();
        matching.sort_by_key(|(key, _)| (*key == name, key.chars().filter(|&letter| letter != '*').count()));
        matching.into_iter().fold(LayerSettings::default(), |so_far, (_, more)| more.over(so_far))
    }

    /// The exceptions of one layer, to change. A layer that has none gets an empty entry.
    pub fn layer_mut(&mut self, name: &str) -> &mut LayerSettings {
        self.layers.entry(name.to_owned()).or_default()
    }
}

/// Whether a key of [`Settings::layers`] stands for the layer of this name.
pub fn names_layer(key: &str, name: &str) -> bool {
    key == name || (key.contains(['*', '?']) && WildMatch::new(key).matches(name))
}
