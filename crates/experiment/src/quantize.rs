//! The report of a quantized model.

use clipscope_model::{Normalization, Note, Preprocessing, Settings, Shape, shell_word};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Analyses, Baseline, Coverage, DeviceInfo, Difference, Distillation, LayerReport, Run, Score, Steps,
};

/// A quantized model: its clips, its score and any analyses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QuantizeReport {
    pub model: ModelInfo,
    pub settings: Settings,
    /// The steps that both runs took. This is absent if they took none.
    #[serde(default, skip_serializing_if = "Steps::are_plain")]
    pub steps: Steps,
    /// Whether this is nearest rounding's result, shown until compensated rounding ends. It is never saved.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub is_preview: bool,
    pub data: DataInfo,
    pub device: DeviceInfo,
    /// This is absent where the data has no labels.
    pub float_accuracy: Option<f64>,
    #[serde(flatten)]
    pub run: Run,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// This is present if any part but a layer that the settings spare stayed in float.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// This is present once scored, if the settings correct the biases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bias_correction: Option<BiasCorrection>,
    #[serde(flatten)]
    pub analyses: Analyses,
    /// What to try next, after a large drop.
    #[serde(flatten, with = "crate::notes::advice")]
    #[schemars(with = "crate::notes::advice::Advice")]
    pub advice: Vec<Note>,
    /// What the reader should know about this result.
    #[serde(flatten, with = "crate::notes::remarks")]
    #[schemars(with = "crate::notes::remarks::Remarks")]
    pub notes: Vec<Note>,
}

impl QuantizeReport {
    /// The float model's [`Score::figure`]. Its signal-to-noise ratio has no bound, and so no figure.
    pub fn float_figure(&self) -> Option<f64> {
        self.gives_classes().then(|| self.float_accuracy.unwrap_or(1.0))
    }

    /// Whether the model answers with a class. If not, its scores are signal-to-noise ratios.
    pub fn gives_classes(&self) -> bool {
        self.model.classes > 0
    }

    /// Whether its outputs have more to tell than its score does.
    pub fn has_telling_outputs(&self) -> bool {
        self.run.outputs.len() > usize::from(self.gives_classes())
    }

    /// The settings of the model that was fitted to a size, if one was.
    pub fn fitted_settings(&self) -> Option<Settings> {
        let widths = &self.analyses.fit_size.as_ref()?.fitted.as_ref()?.weight_bits;
        let names = self.run.layers.iter().map(|layer| layer.name.as_str());
        Some(self.settings.with_weight_bits(names.zip(widths.iter().copied())))
    }

    /// Whether the scores cover all the samples that were to be scored.
    pub fn is_scored(&self) -> bool {
        self.run.score.samples == self.data.scored_samples
    }

    /// Whether the method chose none of the layers' clips, as with a file of clips.
    pub fn has_only_given_clips(&self) -> bool {
        let is_given = |layer: &LayerReport| layer.given_clips || layer.method.is_none();
        self.settings.overrides_clips() && self.run.layers.iter().all(is_given)
    }

    /// A run's method as flags spell it, which admits to any clips that the method did not choose.
    pub fn label(&self, run: &Run) -> String {
        if self.model.is_quantized && std::ptr::eq(run, &self.run) {
            return "the file".to_owned();
        }
        match std::ptr::eq(run, &self.run) && self.settings.overrides_clips() {
            _ if self.model.is_quantized => "Clipscope instead".to_owned(),
            true if self.has_only_given_clips() => "given clips".to_owned(),
            true => format!("{} with changes", run.method),
            false => run.method.to_string(),
        }
    }

    /// The command that distills this result, if that is advised. `inputs` has the flags that name and prepare the model and the
    /// data, where a switch has the value `true`.
    pub fn distilling_command(&self, inputs: &[(&str, String)]) -> Option<String> {
        let usual = Settings::default().pairs();
        let is_usual =
            |pair: &(&str, String)| usual.contains(pair) || (pair.0, pair.1.as_str()) == ("bits", "8");
        let settings = self.settings.short_pairs().into_iter().filter(|pair| !is_usual(pair));
        let flag = |(key, value): (&str, String)| match value.as_str() {
            "true" => format!(" --{key}"),
            value if value.starts_with('-') => format!(" --{key}={}", shell_word(value)),
            value => format!(" --{key} {}", shell_word(value)),
        };
        let flags: String = inputs.iter().cloned().chain(settings).map(flag).collect();
        self.advice.contains(&Distillation::advice()).then(|| format!("clipscope train --distill{flags}"))
    }

    /// Whether its samples are rows of features, and no images.
    pub fn has_rows(&self) -> bool {
        (self.model.input.channels, self.model.input.height) == (1, 1)
    }

    /// What one of its samples is called.
    pub fn sample_noun(&self) -> &'static str {
        match self.has_rows() {
            true if self.gives_classes() => "row",
            true => "sample",
            false => "image",
        }
    }

    /// What [`Score::figure`] is.
    pub fn measure(&self) -> &'static str {
        match (self.gives_classes(), self.data.labelled) {
            (false, _) => "signal to noise",
            (true, true) => "accuracy",
            (true, false) => "agreement",
        }
    }
}

/// What correcting the biases did to the main run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BiasCorrection {
    pub without: Score,
    /// The main run's accuracy less that one.
    pub gain: Difference,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModelInfo {
    pub name: String,
    /// The built-in architecture that a file of weights was recognized as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub architecture: Option<String>,
    pub input: Shape,
    /// This is absent where nothing shows that the model answers with a class.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub classes: usize,
    /// The number of weights, without biases.
    pub weights: usize,
    /// Whether its file came quantized, so that the run has the file's own codes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_quantized: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DataInfo {
    pub name: String,
    /// The size of the test split, which image indices refer to.
    pub test_samples: usize,
    pub scored_samples: usize,
    /// Samples that calibrated. None of them is scored.
    pub calibration_samples: usize,
    /// Which samples those were, in words.
    pub calibration_source: String,
    pub labelled: bool,
    /// These are the steps applied to the scored images, with any steps that the model's size implied.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
    #[serde(flatten)]
    pub normalization: Normalization,
    /// A name for each of the model's classes, and for any label beyond them.
    pub class_names: Vec<String>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
