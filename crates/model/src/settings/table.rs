//! Each setting of the quantizer, spelled once. Flags, links, a layer's changes and study files all read this table.

use clipscope_quant::{Bits, Granularity, GridKind, SettingError};

use super::{LayerSettings, Rounding, Runtime, Settings, Signedness};

/// The simplest work that a setting has a say in. It applies to all that follow too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Clipping a tensor that belongs to no model.
    Tensor,
    Training,
    /// Quantizing a model that has been trained.
    Quantizing,
}

/// How a setting's value becomes text and back, within a `T`.
pub struct Spelling<T> {
    /// This gives `None` where there is no one value to tell.
    pub print: fn(&T) -> Option<String>,
    pub parse: fn(&mut T, &str) -> Result<(), SettingError>,
}

/// One row of [`SETTINGS`].
pub struct Setting {
    /// The name of its flag, and its key everywhere else.
    pub key: &'static str,
    /// What help calls its value. A switch has none, and is spelled `true` or `false`.
    pub value_name: Option<&'static str>,
    /// The values that a shell offers to complete.
    pub words: fn() -> Vec<String>,
    pub help: &'static str,
    pub reach: Reach,
    /// The key of a shorthand that sets this one together with others.
    pub part_of: Option<&'static str>,
    pub in_model: Spelling<Settings>,
    /// This is present if a single layer may have a value of its own.
    pub in_layer: Option<Spelling<LayerSettings>>,
}

/// The spelling of one field of [`Settings`].
macro_rules! in_model {
    ($field:ident) => {
        Spelling {
            print: |it| Some(it.$field.to_string()),
            parse: |it, text| text.parse().map(|value| it.$field = value),
        }
    };
}

/// The spelling of a step that is on or off.
macro_rules! on_or_off {
    ($field:ident) => {
        Spelling {
            print: |it| Some(ON_OR_OFF[usize::from(!it.$field)].to_owned()),
            parse: |it, text| parse_on_or_off(text).map(|is_on| it.$field = is_on),
        }
    };
}

/// The spelling of a flag that takes no value.
macro_rules! switch {
    ($field:ident) => {
        Spelling {
            print: |it| Some(it.$field.to_string()),
            parse: |it, text| parse_switch(text).map(|is_on| it.$field = is_on),
        }
    };
}

const ON_OR_OFF: [&str; 2] = ["on", "off"];

/// The spelling of one field of [`LayerSettings`].
macro_rules! in_layer {
    ($field:ident) => {
        Some(Spelling {
            print: |it| it.$field.map(|value| value.to_string()),
            parse: |it, text| text.parse().map(|value| it.$field = Some(value)),
        })
    };
}

/// A shorthand stands before its parts, so that flags which are applied in this order let the parts win.
pub static SETTINGS: [Setting; 14] = [
    Setting {
        key: "method",
        value_name: Some("METHOD"),
        words: || words(&["max", "octav", "sweep", "percentile:99.9", "sigma:3", "entropy"]),
        help: "max, octav, sweep, percentile:P, sigma:K or entropy. Training can also learn the clips, by lsq or pact.",
        reach: Reach::Tensor,
        part_of: None,
        in_model: in_model!(method),
        in_layer: in_layer!(method),
    },
    Setting {
        key: Setting::BITS,
        value_name: Some("N"),
        words: || words(&Bits::ALL),
        help: "The width of the codes, from 2 to 8.",
        reach: Reach::Tensor,
        part_of: None,
        in_model: Spelling {
            print: |it| (it.weight_bits == it.activation_bits).then(|| it.weight_bits.to_string()),
            parse: |it, text| text.parse().map(|bits| (it.weight_bits, it.activation_bits) = (bits, bits)),
        },
        in_layer: Some(Spelling {
            print: |_| None,
            parse: |it, text| {
                text.parse().map(|bits| (it.weight_bits, it.activation_bits) = (Some(bits), Some(bits)))
            },
        }),
    },
    Setting {
        key: "weight-bits",
        value_name: Some("N"),
        words: || words(&Bits::ALL),
        help: "The width of the weights.",
        reach: Reach::Training,
        part_of: Some(Setting::BITS),
        in_model: in_model!(weight_bits),
        in_layer: in_layer!(weight_bits),
    },
    Setting {
        key: "activation-bits",
        value_name: Some("N"),
        words: || words(&Bits::ALL),
        help: "The width of the layers' inputs.",
        reach: Reach::Training,
        part_of: Some(Setting::BITS),
        in_model: in_model!(activation_bits),
        in_layer: in_layer!(activation_bits),
    },
    Setting {
        key: "edge-bits",
        value_name: Some("N"),
        words: || words(&Bits::ALL),
        help: "The least width of the first and the last layer.",
        reach: Reach::Training,
        part_of: None,
        in_model: in_model!(edge_bits),
        in_layer: None,
    },
    Setting {
        key: "granularity",
        value_name: Some("GRANULARITY"),
        words: || words(Granularity::ALL),
        help: "One weight clip for each output channel, or for each tensor.",
        reach: Reach::Training,
        part_of: None,
        in_model: in_model!(granularity),
        in_layer: None,
    },
    Setting {
        key: "grid",
        value_name: Some("GRID"),
        words: || words(GridKind::ALL),
        help: "standard puts the clip on the highest code; paper puts it one step above; narrow is standard without the lowest code.",
        reach: Reach::Tensor,
        part_of: None,
        in_model: in_model!(grid),
        in_layer: None,
    },
    Setting {
        key: "activations",
        value_name: Some("ACTIVATIONS"),
        words: || words(Signedness::ALL),
        help: "auto makes an activation unsigned where the graph proves that it can be; signed never does.",
        reach: Reach::Training,
        part_of: None,
        in_model: in_model!(activations),
        in_layer: None,
    },
    Setting {
        key: "bias-correction",
        value_name: None,
        words: Vec::new,
        help: "Move each bias to cancel the mean error of its rounded weights, and show the effect.",
        reach: Reach::Quantizing,
        part_of: None,
        in_model: switch!(bias_correction),
        in_layer: None,
    },
    Setting {
        key: "zero-points",
        value_name: Some("on|off"),
        words: || words(&ON_OR_OFF),
        help: "Choose both ends of each activation that may be negative, and not one clip for both.",
        reach: Reach::Quantizing,
        part_of: None,
        in_model: on_or_off!(zero_points),
        in_layer: None,
    },
    Setting {
        key: "equalize",
        value_name: Some("on|off"),
        words: || words(&ON_OR_OFF),
        help: "Bring the channels of each activation to a like range. The float function stays as it is.",
        reach: Reach::Quantizing,
        part_of: None,
        in_model: on_or_off!(equalize),
        in_layer: None,
    },
    Setting {
        key: "rounding",
        value_name: Some("ROUNDING"),
        words: || words(Rounding::ALL),
        help: "nearest, or compensated: the weights still to be rounded make up for each one's error.",
        reach: Reach::Quantizing,
        part_of: None,
        in_model: in_model!(rounding),
        in_layer: None,
    },
    Setting {
        key: "target",
        value_name: Some("TARGET"),
        words: || words(Runtime::ALL),
        help: "Where the model will run: onnx, xnnpack, tensorrt, litert, c, or none for no limits. An --out that ends in .tflite or .c implies it.",
        reach: Reach::Quantizing,
        part_of: None,
        in_model: in_model!(target),
        in_layer: None,
    },
    Setting {
        key: "signed-weights",
        value_name: None,
        words: Vec::new,
        help: "Give an ONNX file's weights all 8 bits of an int8. Runtimes lose accuracy with these on x86 without VNNI.",
        reach: Reach::Quantizing,
        part_of: None,
        in_model: switch!(signed_weights),
        in_layer: None,
    },
];

impl Setting {
    const BITS: &str = "bits";

    pub fn named(key: &str) -> Option<&'static Self> {
        SETTINGS.iter().find(|setting| setting.key == key)
    }

    /// Whether giving it makes a training run a quantized one.
    pub fn is_a_width(&self) -> bool {
        self.part_of.unwrap_or(self.key) == Self::BITS
    }

    /// The default as help shows it. A switch is off unless it is given, so it has none.
    pub fn default_text(&self) -> Option<String> {
        self.value_name?;
        self.part_of.map(|shorthand| format!("--{shorthand}")).or((self.in_model.print)(&Settings::default()))
    }
}

impl Settings {
    /// Each key and its value, with no shorthand and without the layers' exceptions.
    pub fn pairs(&self) -> Vec<(&'static str, String)> {
        self.pairs_of(|setting| SETTINGS.iter().all(|other| other.part_of != Some(setting.key)))
    }

    /// As [`Settings::pairs`], but with a shorthand wherever one serves.
    pub fn short_pairs(&self) -> Vec<(&'static str, String)> {
        let is_printed = |setting: &Setting| (setting.in_model.print)(self).is_some();
        self.pairs_of(|setting| !setting.part_of.and_then(Setting::named).is_some_and(is_printed))
    }

    fn pairs_of(&self, is_wanted: impl Fn(&Setting) -> bool) -> Vec<(&'static str, String)> {
        let wanted = SETTINGS.iter().filter(|setting| is_wanted(setting));
        wanted.filter_map(|setting| Some((setting.key, (setting.in_model.print)(self)?))).collect()
    }
}

fn words(values: &[impl ToString]) -> Vec<String> {
    values.iter().map(ToString::to_string).collect()
}

fn parse_on_or_off(text: &str) -> Result<bool, SettingError> {
    let found = ON_OR_OFF.iter().position(|word| word.eq_ignore_ascii_case(text.trim()));
    found.map(|nth| nth == 0).ok_or_else(|| SettingError::new("on or off", text))
}

pub fn parse_switch(text: &str) -> Result<bool, SettingError> {
    text.parse().map_err(|_| SettingError::new("true or false", text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_has_a_row_that_reads_what_it_prints() {
        let given = [
            "sweep",
            "5",
            "3",
            "6",
            "2",
            "tensor",
            "paper",
            "signed",
            "true",
            "on",
            "on",
            "compensated",
            "c",
            "true",
        ];
        let mut changed = Settings::plain();
        SETTINGS
            .iter()
            .zip(given)
            .for_each(|(setting, text)| (setting.in_model.parse)(&mut changed, text).unwrap());
        let [before, after] =
            [Settings::plain(), changed.clone()].map(|it| serde_json::to_value(it).unwrap());
        assert!(after.as_object().unwrap().iter().all(|(field, value)| before[field] != *value), "{after}");
        for settings in [changed.clone(), changed.with_bits(Bits::FOUR)] {
            for pairs in [settings.pairs(), settings.short_pairs()] {
                let mut read = Settings::plain();
                pairs.iter().for_each(|(key, text)| {
                    (Setting::named(key).unwrap().in_model.parse)(&mut read, text).unwrap()
                });
                assert_eq!(read, settings);
            }
        }
    }
}
