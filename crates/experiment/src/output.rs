//! How close a quantized model's outputs are to the float model's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::numbers::{decibels, number, percent};

/// One output, over the scored samples. Beside its ratio, it has whichever measures suit it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OutputReport {
    pub name: String,
    /// The power of the float output over that of the error. This is absent where there is no error or no signal.
    pub snr_db: Option<f64>,
    /// Large values can hide the error of small ones, and this shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_channel: Option<ChannelSnr>,
    /// An image's peak signal-to-noise ratio. The peak is the span of the float model's values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub psnr_db: Option<f64>,
    /// A mask's intersection with the float model's over their union, as a mean over the classes that occur.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mask_overlap: Option<f64>,
    /// The share of an integer output's values that are the float model's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agreement: Option<f64>,
    /// The root mean square error against the data's targets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The same for the float model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub float_rmse: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChannelSnr {
    pub channel: usize,
    pub snr_db: f64,
}

impl OutputReport {
    /// The ratio of the noisiest output. Integers such as classes have no size, so they count only if all outputs are.
    pub fn lowest_snr(outputs: &[Self]) -> Option<f64> {
        let has_signal = outputs.iter().any(|output| output.agreement.is_none());
        outputs
            .iter()
            .filter(|it| it.agreement.is_none() || !has_signal)
            .filter_map(|it| it.snr_db)
            .reduce(f64::min)
    }

    /// Its ratio, as tables show it.
    pub fn snr_words(&self) -> String {
        self.snr_db.map_or("–".into(), |decibels| format!("{decibels:.1} dB"))
    }

    /// Each output with its ratio. This gives `None` for a single output, whose score says as much.
    pub fn listed(outputs: &[Self]) -> Option<String> {
        let each = outputs.iter().map(|output| format!("{} {}", output.name, output.snr_words()));
        (outputs.len() > 1).then(|| each.collect::<Vec<_>>().join(", "))
    }

    /// A row for each output, under a header. A measure that none has gets no column.
    pub fn table(outputs: &[Self]) -> Vec<Vec<String>> {
        type Column = (&'static str, fn(&OutputReport) -> Option<String>);
        let all: [Column; 8] = [
            ("Output", |it| Some(it.name.clone())),
            ("Signal to noise", |it| Some(it.snr_words())),
            ("Worst channel", |it| {
                it.worst_channel
                    .map(|worst| format!("{} (channel {})", decibels(Some(worst.snr_db)), worst.channel))
            }),
            ("PSNR", |it| it.psnr_db.map(|ratio| decibels(Some(ratio)))),
            ("Overlap", |it| it.mask_overlap.map(percent)),
            ("Agreement", |it| it.agreement.map(percent)),
            ("RMS error", |it| it.rmse.map(number)),
            ("In float", |it| it.float_rmse.map(number)),
        ];
        let columns =
            Vec::from_iter(all.into_iter().filter(|column| outputs.iter().any(|it| column.1(it).is_some())));
        let row =
            |output: &Self| columns.iter().map(|column| column.1(output).unwrap_or("–".into())).collect();
        [columns.iter().map(|column| column.0.to_owned()).collect()]
            .into_iter()
            .chain(outputs.iter().map(row))
            .collect()
    }
}

/// What to show of the outputs. Wherever it is silent, the worst is shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Look {
    /// An index into the test split.
    pub sample: Option<usize>,
    pub output: Option<String>,
    pub channel: Option<usize>,
}

/// One output of one sample, in float and in integers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CloseUp {
    /// The samples on which the output has the most noise, the worst first.
    pub worst: Vec<SampleSnr>,
    pub sample: usize,
    pub output: String,
    /// The channel that is shown. This is absent where all are: in a row, and in a colour image.
    pub channel: Option<usize>,
    /// How many channels there are to choose among.
    pub channels: usize,
    /// The sides of the values that follow. Where the output is larger, each stands for a block, and is the one with the
    /// largest error in it.
    pub height: usize,
    pub width: usize,
    /// The side of such a block.
    pub block: usize,
    /// Pixel by pixel, with one value or three for each.
    pub float: Vec<f32>,
    pub quantized: Vec<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SampleSnr {
    pub sample: usize,
    /// The mean signal of all samples, over the noise of this one.
    pub snr_db: Option<f64>,
}
