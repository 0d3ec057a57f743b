//! `clipscope quantize`.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result};
use clap::Args;
use clipscope_engine::{DataOptions, Device, Workbench};
use clipscope_experiment::{Budget, Operand, QuantizeRequest, Report, Target, apply_clips};
use clipscope_formats::{Dataset, decode_text, read_dataset, read_tensors};
use clipscope_model::{LayerSettings, Normalization, Settings, Signedness};
use clipscope_quant::{Bits, Granularity, Method};

use crate::{
    embedded,
    options::{Output, Quantization},
    print,
    progress::Bar,
};

#[derive(Args)]
pub(crate) struct Arguments {
    /// A LeNet's weights as safetensors, or a built-in one: lenet-fashion or lenet-cifar10.
    #[arg(default_value = "lenet-fashion")]
    model: PathBuf,
    /// The architecture that the weights belong to.
    #[arg(long, default_value = "lenet", value_parser = ["lenet"])]
    arch: String,
    #[command(flatten)]
    quantization: Quantization,
    /// [default: --bits]
    #[arg(long, value_name = "N")]
    weight_bits: Option<Bits>,
    /// [default: --bits]
    #[arg(long, value_name = "N")]
    activation_bits: Option<Bits>,
    /// The least width of the first and the last layer.
    #[arg(long, default_value = "8", value_name = "N")]
    edge_bits: Bits,
    /// One weight clip for each output channel, or for each tensor.
    #[arg(long, default_value = "channel")]
    granularity: Granularity,
    /// auto makes an activation unsigned where the graph proves that it can be; signed never does.
    #[arg(long, default_value = "auto")]
    activations: Signedness,
    /// One layer's exceptions, such as conv2:weight-bits=3,method=max. Changes are float, method, bits,
    /// weight-bits, activation-bits, input-clip, weight-clip and weight-clip.CHANNEL. May be repeated.
    #[arg(long, value_name = "NAME:CHANGES")]
    layer: Vec<String>,
    /// Use the clips of a saved report in place of the method's.
    #[arg(long, value_name = "FILE")]
    clips: Option<PathBuf>,
    #[command(flatten)]
    data: Data,
    #[command(flatten)]
    analyses: Analyses,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
#[command(next_help_heading = "Data")]
struct Data {
    /// A folder of IDX or CIFAR-10 binary files, or the built-in fashion-mnist.
    #[arg(long, default_value = "fashion-mnist", value_name = "FOLDER")]
    data: PathBuf,
    /// How many samples to calibrate on.
    #[arg(long, default_value = "1000", value_name = "N", value_parser = count)]
    calibration: NonZeroUsize,
    /// Calibrate on this data set in place of the training split.
    #[arg(long, value_name = "FOLDER")]
    calibration_data: Option<PathBuf>,
    /// Score only the first N samples.
    #[arg(long, value_name = "N", value_parser = count)]
    limit: Option<NonZeroUsize>,
    /// An input is (pixel / 255 - mean) / std. One figure, or one for each channel with commas between.
    #[arg(long, default_value = "0.5", value_delimiter = ',', allow_hyphen_values = true)]
    mean: Vec<f64>,
    /// See --mean.
    #[arg(long, default_value = "0.5", value_delimiter = ',', allow_hyphen_values = true)]
    std: Vec<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "Analyses")]
struct Analyses {
    /// Also score this method at the same widths.
    #[arg(long, value_name = "METHOD")]
    baseline: Option<Method>,
    /// Score weights only, activations only, both, and all-integer.
    #[arg(long)]
    ladder: bool,
    /// Score every method at 2 to 8 bits.
    #[arg(long)]
    bits_sweep: bool,
    /// Measure each layer's signal-to-noise ratio, its own and accumulated.
    #[arg(long)]
    snr: bool,
    /// Score each layer quantized alone, and spared alone.
    #[arg(long)]
    sensitivity: bool,
    /// Choose each layer's weight bits for a budget: 20000 (bytes), 20kB, 1.5MB, or 3.5bits for each weight.
    #[arg(long, value_name = "SIZE")]
    fit_size: Option<Budget>,
    /// List the answers that changed, and the confusion matrix.
    #[arg(long)]
    answers: bool,
    /// Show each layer's integer arithmetic for the test image with this index.
    #[arg(long, value_name = "IMAGE")]
    trace: Option<usize>,
    /// Add each layer's histograms to the document.
    #[arg(long)]
    histograms: bool,
    /// Study error against clip for LAYER:input, or for the weights of LAYER or LAYER:CHANNEL.
    #[arg(long, value_name = "TENSOR", value_parser = target)]
    inspect: Option<Target>,
}

fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a whole number of at least 1")
}

fn target(text: &str) -> Result<Target, std::convert::Infallible> {
    let (layer, operand, channel) =
        match text.rsplit_once(':').map(|(layer, part)| (layer, part.parse(), part.parse())) {
            Some((layer, Ok(operand), _)) => (layer, operand, 0),
            Some((layer, _, Ok(channel))) => (layer, Operand::Weights, channel),
            _ => (text, Operand::Weights, 0),
        };
    Ok(Target { layer: Some(layer.to_owned()), operand, channel })
}

pub(crate) async fn run(arguments: &Arguments) -> Result<()> {
    let request = arguments.request()?;
    let built_in = embedded::model(&arguments.model.to_string_lossy());
    let file = built_in.map_or_else(|| clipscope_store::read(&arguments.model), Ok)?;
    let weights = read_tensors(&file, None)?;

    let Data { data, calibration, calibration_data, mean, std, .. } = &arguments.data;
    let mut options = DataOptions::default();
    options.calibration = *calibration;
    options.calibration_data = calibration_data.as_deref().map(open_dataset).transpose()?;
    options.normalization = Normalization { mean: mean.clone(), std: std.clone() };
    let mut workbench = Workbench::from_weights(&file.name, &weights, open_dataset(data)?, options)?;
    arguments.output.check(&arguments.model)?;

    let mut device = Device::open(arguments.quantization.device).await?;
    let report = workbench.quantize(&mut device, &request, &mut Bar::new()).await?;
    arguments.output.emit(&print::quantize(&report), Report::Quantize(report.into()))
}

/// The built-in name wins; a folder called the same is `./fashion-mnist`.
fn open_dataset(path: &Path) -> Result<Rc<Dataset>> {
    let name = path.to_string_lossy();
    let built_in = embedded::dataset(&name);
    Ok(Rc::new(if built_in.is_empty() {
        clipscope_store::open_dataset(path)?
    } else {
        read_dataset(&name, &built_in)?
    }))
}

impl Arguments {
    fn request(&self) -> Result<QuantizeRequest> {
        let mut request = QuantizeRequest::default();
        request.settings = self.settings()?;
        request.limit = self.data.limit.map(NonZeroUsize::get);
        let Analyses {
            baseline,
            ladder,
            bits_sweep,
            snr,
            sensitivity,
            fit_size,
            answers,
            trace,
            histograms,
            ..
        } = self.analyses;
        (request.baseline, request.ladder, request.bits_sweep) = (baseline, ladder, bits_sweep);
        (request.snr, request.sensitivity, request.size_fit) = (snr, sensitivity, fit_size);
        (request.answers, request.trace, request.histograms) = (answers, trace, histograms);
        request.inspection = self.analyses.inspect.clone();
        Ok(request)
    }

    fn settings(&self) -> Result<Settings> {
        let Quantization { bits, method, grid, .. } = self.quantization;
        let mut settings = Settings::default().with_method(method);
        settings.weight_bits = self.weight_bits.unwrap_or(bits);
        settings.activation_bits = self.activation_bits.unwrap_or(bits);
        (settings.edge_bits, settings.granularity) = (self.edge_bits, self.granularity);
        (settings.grid, settings.activations) = (grid, self.activations);
        for text in &self.layer {
            let (name, changes) = LayerSettings::split(text).context("--layer")?;
            settings.layer(name).apply(changes).context("--layer")?;
        }
        if let Some(path) = &self.clips {
            let file = clipscope_store::read(path)?;
            apply_clips(&decode_text(&file.bytes), &mut settings).context(file.name)?;
        }
        Ok(settings)
    }
}
