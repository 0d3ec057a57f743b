//! `clipscope quantize`.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use clipscope_engine::{Device, Settled, Workbench};
use clipscope_experiment::{
    Budget, ClipRequest, ClipSettings, Goal, Look, Operand, QuantizeRequest, Report, Steps, Target,
    TracedOutput, apply_clips,
};
use clipscope_formats::{Model, Opened, decode_text, read_model, read_tensors};
use clipscope_model::{Architecture, LayerSettings, Note, Runtime, Settings, Tensor};
use clipscope_quant::{Grid, Method};

use crate::{
    export,
    inputs::{self, Data, Lacking},
    options::{DeviceFlag, QuantizingFlags},
    outputs::{Kind, Output},
    print,
    progress::Bar,
};

#[derive(Args)]
pub(crate) struct Arguments {
    /// An ONNX model; the weights of a built-in architecture, as safetensors or from torch.save;
    /// hf:OWNER/NAME, from Hugging Face; lenet-fashion, lenet-cifar10, mobilenet-fashion or upscaler-fashion;
    /// or a checkpoint or folder of
    /// `clipscope train`, whose own settings are then the defaults.
    #[arg(default_value = "lenet-fashion")]
    model: PathBuf,
    /// The architecture of a weights file, where its names and shapes leave a choice: lenet, resnet8, resnet20,
    /// resnet32, resnet56, cifar-resnet18, resnet18, resnet50, resnet101, mobilenet-v2, mobilenet-v3-small or
    /// mobilenet-v3-large.
    #[arg(long)]
    arch: Option<Architecture>,
    #[command(flatten)]
    quantizers: QuantizingFlags,
    #[command(flatten)]
    device: DeviceFlag,
    /// The textbook quantizer, which is the paper's baseline: no zero points, no equalization, and nearest rounding.
    /// Its sums are the same in every release.
    #[arg(long)]
    plain: bool,
    /// One layer's exceptions, such as conv2:weight-bits=3,method=max. Changes are float, method, bits,
    /// weight-bits, activation-bits, input-clip, weight-clip, weight-clip.CHANNEL and keep-codes. In NAME, * stands
    /// for any text. May be repeated.
    #[arg(long, value_name = "NAME:CHANGES")]
    layer: Vec<String>,
    /// Use the clips of a saved report in place of the method's, and the steps that it took.
    #[arg(long, value_name = "FILE")]
    clips: Option<PathBuf>,
    /// The float original of a model that is already quantized. The file is measured against it, beside what the
    /// quantizer's settings make of it.
    #[arg(long, value_name = "MODEL", conflicts_with = "clips")]
    float: Option<PathBuf>,
    #[command(flatten)]
    goal: GoalFlags,
    #[command(flatten)]
    data: Data,
    #[command(flatten)]
    analyses: Analyses,
    #[command(flatten)]
    output: Output,
    /// Save the quantized model, or with --fit-size the fitted one. A name that ends in .tflite gives LiteRT's file, .c
    /// gives C and its header, and any other ONNX.
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    out: Option<PathBuf>,
    /// Save the first test image as the model gets it, before the mean and the std.
    #[arg(long, value_name = "FILE.png", help_heading = "Output")]
    preview: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Budgets")]
#[group(multiple = true, conflicts_with_all = ["fit_size", "clips", "float"])]
struct GoalFlags {
    /// Find the best model whose file takes at most this: 20000 (bytes), 20kB or 1.5MB. If no model keeps all budgets,
    /// none is saved and the exit code is 3.
    #[arg(long, value_name = "SIZE", value_parser = Goal::parse_size)]
    max_size: Option<usize>,
    /// Find the smallest model that loses at most so many points of accuracy, or without labels of agreement.
    #[arg(long, value_name = "POINTS", value_parser = Goal::parse_drop)]
    max_drop: Option<f64>,
    /// Find the smallest model whose every output has at least this signal-to-noise ratio.
    #[arg(long, value_name = "DB", value_parser = Goal::parse_snr)]
    min_snr: Option<f64>,
}

/// No model keeps the budgets.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct OverBudget(String);

#[derive(Args)]
#[command(next_help_heading = "Analyses")]
struct Analyses {
    /// Also score this method at the same widths.
    #[arg(long, value_name = "METHOD")]
    baseline: Option<Method>,
    /// Score weights only, activations only, both, and all-integer.
    #[arg(long)]
    ladder: bool,
    /// Score max-scaling, OCTAV, and then each further step.
    #[arg(long)]
    stages: bool,
    /// Time the device: both clips of a large tensor, and the float and integer models.
    #[arg(long)]
    benchmark: bool,
    /// Score every method at 2 to 8 bits.
    #[arg(long)]
    bits_sweep: bool,
    /// Measure each layer's signal-to-noise ratio, its own and accumulated.
    #[arg(long)]
    snr: bool,
    /// Add the network's graph, with the noise that each layer adds to the outputs. A report in HTML draws it.
    #[arg(long)]
    map: bool,
    /// Score each layer quantized alone, and spared alone.
    #[arg(long)]
    sensitivity: bool,
    /// Choose each layer's weight bits for a budget: 20000 (bytes), 20kB, 1.5MB, or 3.5bits for each weight.
    #[arg(long, value_name = "SIZE")]
    fit_size: Option<Budget>,
    /// List the answers that changed, and the confusion matrix.
    #[arg(long)]
    answers: bool,
    /// List the samples with the most noise, and add one's float and integer output to the document: the worst, or the
    /// one with this index.
    #[arg(long, value_name = "SAMPLE")]
    close_up: Option<Option<usize>>,
    /// Show each layer's integer arithmetic for the test image with this index.
    #[arg(long, value_name = "IMAGE")]
    trace: Option<usize>,
    /// Trace this output of a layer in place of its largest. May be repeated.
    #[arg(long, value_name = "LAYER:CHANNEL[,ROW,COLUMN]", requires = "trace")]
    trace_output: Vec<TracedOutput>,
    /// Add each layer's histograms to the document.
    #[arg(long)]
    histograms: bool,
    /// Study error against clip for LAYER:input, or for the weights of LAYER or LAYER:CHANNEL.
    #[arg(long, value_name = "TENSOR", value_parser = target)]
    inspect: Option<Target>,
}

fn target(text: &str) -> Result<Target, std::convert::Infallible> {
    let (layer, operand, channel) =
        match text.rsplit_once(':').map(|(layer, part)| (layer, part.parse(), part.parse())) {
            Some((layer, Ok(operand), _)) => (layer, operand, 0),
            Some((layer, _, Ok(channel))) => (layer, Operand::Weights, channel),
            _ => (text, Operand::Weights, 0),
        };
    let mut target = Target::new(operand);
    (target.layer, target.channel) = (Some(layer.to_owned()), channel);
    Ok(target)
}

/// What the flags come to.
struct Asked {
    request: QuantizeRequest,
    /// The number of calibration samples that a file's clips need.
    calibration: Option<usize>,
    note: Option<Note>,
}

pub(crate) async fn run(arguments: &Arguments) -> Result<()> {
    let (asked, file) = (arguments.asked(arguments.base())?, inputs::model_file(&arguments.model)?);
    let inputs =
        [&arguments.model].into_iter().chain(&arguments.clips).chain(&arguments.float).map(PathBuf::as_path);
    let inputs: Vec<&Path> = inputs.chain(arguments.data.paths()).collect();
    let model = match read_model(&file, arguments.arch.filter(|_| arguments.float.is_none()))? {
        Opened::Weights(tensors, why) if !arguments.needs_a_network(&asked.request) => {
            arguments.output.check("clip", &inputs, &[])?;
            let why = Lacking::new(&file, why);
            return weights_only(
                arguments,
                &asked.request.settings,
                &file.name,
                tensors,
                &why.to_string(),
                &why.export_help(),
            )
            .await;
        }
        opened => arguments.data.preparation.model(&file, opened)?,
    };
    if let Some(needs) = arguments.data.lacking(&model) {
        let why = format!("{} needs --data to calibrate on: {}", file.name, needs.words());
        ensure!(!arguments.needs_a_network(&asked.request), why);
        arguments.output.check("clip", &inputs, &[])?;
        return weights_only(
            arguments,
            &asked.request.settings,
            &file.name,
            read_tensors(&file, None)?,
            &why,
            "",
        )
        .await;
    }
    if model.is_quantized() && arguments.float.is_none() {
        ensure!(
            asked.request.settings == Settings::default()
                && arguments.out.is_none()
                && asked.request.baseline.is_none(),
            "{}: the model is already quantized, so it takes no settings and is not saved again. Give its original with --float",
            file.name
        );
    }
    let trained = model.trained().and_then(|trained| trained.settings.as_ref());
    let own = trained.map(Settings::without_exceptions).map(|own| match arguments.plain {
        true => Steps::default().applied_to(&own),
        false => own,
    });
    let Asked { request, calibration, note } = own.map_or(Ok(asked), |own| arguments.asked(own))?;
    let header = arguments.out.as_deref().and_then(|path| export::header_of(path, request.settings.target));
    arguments.output.check(
        "quantize",
        &inputs,
        &[(Kind::Export, &arguments.out), (Kind::Export, &header), (Kind::Preview, &arguments.preview)],
    )?;
    let mut device = arguments.device.open().await?;
    let (mut workbench, mut original) = arguments.open(&model, &mut device).await?;
    drop(model);
    if let Some((count, path)) = calibration.zip(arguments.clips.as_ref()) {
        ensure!(
            count == workbench.calibration_samples(),
            "{}: its clips hold for the equalization that {count} calibration samples gave, and this run has {}. \
             Give the same --calibration and data, or leave out --clips",
            path.display(),
            workbench.calibration_samples()
        );
    }
    if arguments.out.is_some() {
        original.as_mut().unwrap_or(&mut workbench).check_guesses(&mut device, &mut Bar::new()).await?;
    }

    let mut report = match &mut original {
        Some(original) => workbench.quantize_beside(original, &mut device, &request, &mut Bar::new()).await?,
        None => workbench.quantize(&mut device, &request, &mut Bar::new()).await?,
    };
    report.notes.extend(note);
    let (fitted, chosen, miss) = (report.fitted_settings(), report.settings.clone(), report.missed_goal());
    // A failure to print or save the report must not cost the model, nor the other way round.
    let emitted = arguments
        .output
        .emit(&print::quantize(&report, &arguments.input_flags()), Report::Quantize(report.into()));
    if let Some(miss) = miss {
        return emitted.and(Err(OverBudget(format!("{}: {miss}", file.name)).into()));
    }
    if let Some(path) = &arguments.out {
        ensure!(
            fitted.is_some() || request.fit_size.is_none(),
            "{}: nothing fits the size, so no model is saved. Raise --fit-size, or lower --edge-bits",
            path.display()
        );
        let which = if fitted.is_some() { ", with the fitted widths" } else { "" };
        export::save(
            original.as_mut().unwrap_or(&mut workbench),
            &mut device,
            &fitted.unwrap_or(chosen),
            path,
            which,
        )
        .await?;
    }
    if let Some(path) = &arguments.preview {
        clipscope_store::write(
            path,
            &workbench.preprocessor().picture(&workbench.data().test, 0)?.into_png(),
        )?;
    }
    emitted
}

/// The clips and errors of weights that cannot be run.
async fn weights_only(
    arguments: &Arguments,
    settings: &Settings,
    name: &str,
    mut tensors: Vec<Tensor>,
    why: &str,
    help: &str,
) -> Result<()> {
    let is_weight = |tensor: &Tensor| tensor.shape().len() > 1;
    if tensors.iter().any(is_weight) {
        tensors.retain(is_weight);
    }
    let grid = Grid::signed(settings.weight_bits, settings.grid);
    let request =
        ClipRequest::new(ClipSettings { method: settings.method, grid, granularity: settings.granularity });
    let mut device = arguments.device.open().await?;
    let mut report = clipscope_engine::clip(&mut device, name, &tensors, &request, &mut Bar::new()).await?;
    report.notes.push(Note::info(format!("only the weights were analysed. {why}")));
    arguments.output.emit(&(print::clip(&report) + help), Report::Clip(report.into()))
}

impl Arguments {
    /// The settings that the other flags change, for a model that was not trained with any.
    fn base(&self) -> Settings {
        if self.plain { Settings::plain() } else { Settings::default() }
    }

    /// The flags that were given about the model and the data, as `train` spells them.
    fn input_flags(&self) -> Vec<(&'static str, String)> {
        let model =
            [("init", Some(self.model.display().to_string())), ("model", self.arch.map(|it| it.to_string()))];
        model.into_iter().filter_map(|(key, value)| Some((key, value?))).chain(self.data.flags()).collect()
    }

    /// The model with its data, and any float original with the same samples, prepared alike.
    async fn open(&self, model: &Model, device: &mut Device) -> Result<(Workbench, Option<Workbench>)> {
        let Some(path) = &self.float else {
            let (data, options) = self.data.open(model)?;
            return Ok((
                Workbench::of(Settled::new(model, data, options, false, device, &mut Bar::new()).await?)?,
                None,
            ));
        };
        let file = inputs::model_file(path)?;
        let float = self.data.preparation.model(&file, read_model(&file, self.arch)?)?;
        let (data, options) = self.data.open(&float)?;
        let original = Settled::new(&float, data, options, false, device, &mut Bar::new()).await?;
        Ok((Workbench::of(original.with_model(model)?)?, Some(Workbench::of(original)?)))
    }

    /// The flags over `base`, with the target that `--out` implies.
    fn settings(&self, mut base: Settings) -> Result<Settings> {
        let Some(path) = &self.out else { return Ok(self.quantizers.over(base)) };
        ensure!(
            path.extension().is_none_or(|ending| ending != "h"),
            "{}: for C, give --out a name that ends in .c. Its header comes with it",
            path.display()
        );
        base.target = export::target_of(path).unwrap_or(if base.target.holds_floats() {
            base.target
        } else {
            Runtime::Onnx
        });
        let (ending, settings) = (base.target.ending(), self.quantizers.over(base));
        ensure!(
            settings.target.ending() == ending,
            "{}: the file of the target {} ends in .{}. Give --out such a name, or another --target",
            path.display(),
            settings.target,
            settings.target.ending()
        );
        Ok(settings)
    }

    /// Whether any flag would go unheeded if only the weights were analysed.
    fn needs_a_network(&self, request: &QuantizeRequest) -> bool {
        let mut bare = QuantizeRequest::default();
        bare.settings = self.quantizers.over(self.base());
        *request != bare
            || request.settings.bias_correction
            || self.data.is_given()
            || self.arch.is_some()
            || self.float.is_some()
            || self.out.is_some()
            || self.preview.is_some()
    }

    fn request(&self, settings: Settings) -> QuantizeRequest {
        let mut request = QuantizeRequest::default();
        request.settings = settings;
        request.limit = self.data.limit.map(NonZeroUsize::get);
        let GoalFlags { max_size, max_drop, min_snr } = self.goal;
        request.goal = Some(Goal { max_size, max_drop, min_snr }).filter(|goal| !goal.is_empty());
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
        (request.snr, request.sensitivity, request.fit_size) = (snr, sensitivity, fit_size);
        (request.answers, request.trace, request.histograms) = (answers, trace, histograms);
        (request.benchmark, request.stages) = (self.analyses.benchmark, self.analyses.stages);
        request.map = self.analyses.map;
        request.close_up = self.analyses.close_up.map(|sample| Look { sample, ..Look::default() });
        request.trace_outputs = self.analyses.trace_output.clone();
        request.inspection = self.analyses.inspect.clone();
        request
    }

    /// `base` has the settings that no flag changes.
    fn asked(&self, base: Settings) -> Result<Asked> {
        let mut settings = self.settings(base)?;
        for text in &self.layer {
            let (name, changes) = LayerSettings::split(text).context("--layer")?;
            settings.layer_mut(name).apply(changes).context("--layer")?;
        }
        let Some(path) = &self.clips else {
            // A clip that is given by hand is in the model's own units, which equalization would change.
            let would_equalize = settings.equalize;
            settings.equalize &= !settings.before_kept_codes().layers.values().any(LayerSettings::has_clips);
            let settings = self.quantizers.over(settings);
            let text = "equalization is off, so that your clips are in the model's own units. With it they are in those that its report shows";
            let note =
                (would_equalize && !settings.equalize).then(|| Note::warning(text).set("equalize", "on"));
            return Ok(Asked { request: self.request(settings), calibration: None, note });
        };
        let file = clipscope_store::read(path)?;
        let calibration =
            apply_clips(&decode_text(&file.bytes()?), &mut settings).context(file.name.clone())?;
        let (is_equalized, settings) = (settings.equalize, self.settings(settings)?);
        ensure!(
            settings.equalize == is_equalized && (!self.plain || Steps::asked_by(&settings).are_plain()),
            "{}: its clips hold only for the steps that it records. Leave out --plain and --equalize, or --clips",
            file.name
        );
        Ok(Asked { request: self.request(settings), calibration, note: None })
    }
}
