//! What a result is, in file names, in a list of facts and as a command. All of it comes from the result.

use clipscope_experiment::{
    ClipReport, DeviceChoice, Operand, QuantizeReport, QuantizeRequest, Steps, tables, words::*,
};
use clipscope_formats::Checkpoint;
use clipscope_model::{Note, Settings, Signedness, shell_word};
use clipscope_quant::Bits;

use crate::{
    inputs::Inputs,
    job_spec::{JobSpec, LabTensor},
    outcome::Outcome,
    prose::{self, common_widths, run_name},
    rows::{Rows, under},
};

/// Returns a name such as `resnet-int8`, `resnet-w4a8` or `resnet-mixed`. A run's checkpoint is named after
/// its folder.
pub fn file_stem(report: &QuantizeReport) -> String {
    let model = &report.model.name;
    let folder = model.strip_suffix(Checkpoint::FILE_NAME).and_then(|rest| rest.strip_suffix('/'));
    let file = folder.unwrap_or(model).rsplit('/').next().unwrap_or_default();
    let stem = file.rsplit_once('.').filter(|_| folder.is_none()).map_or(file, |split| split.0);
    // A C file includes its header by this name.
    let stem = stem.replace(|c: char| "\"'\\?".contains(c) || c.is_control(), "_");
    // A target may keep 8-bit weights to fewer, and they are still stored as int8.
    let widest = report.settings.weight_grid(Bits::EIGHT).bits;
    let as_asked = |bits: Bits| if bits == widest { bits.max(report.settings.weight_bits) } else { bits };
    match common_widths(report).map(|[weights, activations]| [as_asked(weights), activations]) {
        Some([weights, activations]) if weights == activations => format!("{stem}-int{weights}"),
        Some([weights, activations]) => format!("{stem}-w{weights}a{activations}"),
        None => format!("{stem}-mixed"),
    }
}

/// Returns the name that the quantized model is downloaded by.
pub fn file_name(report: &QuantizeReport) -> String {
    format!("{}.{}", file_stem(report), report.settings.target.ending())
}

/// A heading, and words that also make sense without it.
pub type Fact = (&'static str, String);

/// Lists all that a report records about how it was made.
pub fn facts(report: &QuantizeReport) -> Vec<Fact> {
    let QuantizeReport { model, data, .. } = report;
    // Given clips are left out here, since the method's name mentions them and the Clips view lists them.
    let settings = &if report.has_only_given_clips() {
        report.settings.clone().with_method(report.run.method)
    } else {
        report.settings.clone()
    };
    let changes =
        settings.layers.iter().filter(|layer| !layer.1.changes().is_empty()).map(|(name, layer)| {
            // A clip for each of a thousand channels would say nothing.
            let mut brief = layer.clone();
            let clips =
                brief.weight_clips.take_if(|clips| clips.len() > 1).map(|_| "given weight clips".to_owned());
            let parts =
                [brief.changes().replace(',', ", ")].into_iter().chain(clips).filter(|it| !it.is_empty());
            format!("{name}: {}", parts.collect::<Vec<_>>().join(", "))
        });
    let changes = clipscope_model::listed(changes, 4);
    vec![
        ("Model", model.name.clone()),
        ("Data", data.name.clone()),
        ("Widths", widths(settings)),
        ("Method", run_name(report)),
        ("Steps", prose::steps(report.steps)),
        ("Target", prose::target_name(settings.target).into()),
        ("Single layers", if changes.is_empty() { "no layer changed".into() } else { changes }),
        ("Edges", format!("{} edge bits", settings.edge_bits)),
        ("Weight clips", format!("per {}", settings.granularity)),
        ("Grid", format!("{} grid", settings.grid)),
        (
            "Signs",
            format!(
                "signed {}",
                if settings.activations == Signedness::Auto { "where needed" } else { "always" }
            ),
        ),
        ("Biases", format!("{}bias correction", if settings.bias_correction { "" } else { "no " })),
        (
            "Scored on",
            format!(
                "{}{}",
                plural(data.scored_samples, report.sample_noun()),
                if data.labelled { "" } else { " with no labels" }
            ),
        ),
        (
            "Calibrated on",
            format!("{} to calibrate ({})", count(data.calibration_samples), data.calibration_source),
        ),
        ("Preprocessing", preprocessing(data)),
    ]
}

/// Lists each layer's quantizers.
pub fn layer_rows(report: &QuantizeReport) -> Rows {
    under(
        &["Layer", "Weights", "Clips", "Squared error", "Input", "Clip", "Squared error"],
        report.run.layers.iter().map(tables::layer),
    )
}

/// Returns the command that gives the same document, where the files have these names.
fn command(device: DeviceChoice, inputs: &Inputs, request: &QuantizeRequest) -> String {
    // A checkpoint has defaults of its own, so no setting goes without saying, unless it is a switch that is off.
    let is_plain = Steps::asked_by(&request.settings).are_plain();
    let says_something = |(key, value): &(&str, String)| {
        let goes_with_plain =
            Steps::KEYS.contains(key) || (*key == "target" && request.settings.target.is_none());
        value != "false" && !(is_plain && goes_with_plain)
    };
    let plain = is_plain.then(|| ("plain", "true".to_owned()));
    let settings = plain.into_iter().chain(request.settings.short_pairs().into_iter().filter(says_something));
    let layers = request.settings.layers.iter().map(|(name, layer)| (name, layer.changes()));
    let switches = [
        ("bgr", inputs.setup.preprocessing.bgr),
        ("histograms", request.histograms),
        ("map", request.map),
        ("ladder", request.ladder),
        ("stages", request.stages),
        ("bits-sweep", request.bits_sweep),
        ("snr", request.snr),
        ("sensitivity", request.sensitivity),
        ("answers", request.answers),
        ("benchmark", request.benchmark),
    ];
    let inspected = request.inspection.as_ref().map(|target| {
        match (target.layer.as_deref().unwrap_or_default(), target.operand) {
            (layer, Operand::Input) => format!("{layer}:input"),
            (layer, Operand::Weights) => format!("{layer}:{}", target.channel),
        }
    });
    let optional = [
        ("baseline", request.baseline.map(|method| method.to_string())),
        ("limit", request.limit.map(|limit| limit.to_string())),
        ("inspect", inspected),
        ("fit-size", request.fit_size.map(|budget| budget.to_string())),
        (
            "close-up",
            request.close_up.as_ref().map(|look| look.sample.map_or("true".into(), |it| it.to_string())),
        ),
        ("trace", request.trace.map(|image| image.to_string())),
        ("device", (device != DeviceChoice::Auto).then(|| device.to_string())),
    ];
    let flags = settings
        .chain(
            layers
                .filter(|layer| !layer.1.is_empty())
                .map(|(name, changes)| ("layer", format!("{name}:{changes}"))),
        )
        .chain(request.goal.unwrap_or_default().pairs())
        .chain(inputs.setup.pairs())
        .chain(switches.into_iter().filter(|switch| switch.1).map(|switch| (switch.0, "true".to_owned())))
        .chain(optional.into_iter().filter_map(|(flag, value)| Some((flag, value?))))
        .chain(request.trace_outputs.iter().map(|output| ("trace-output", output.to_string())));
    line("quantize", &inputs.model.name, [("data", path(&inputs.data.name))].into_iter().chain(flags))
}

/// A switch has the value `true`.
fn line(command: &str, file: &str, flags: impl Iterator<Item = (&'static str, String)>) -> String {
    let flags = flags.fold(Note::info(""), |note, (flag, value)| note.set(flag, value)).remedy;
    let flags: Vec<String> = flags.iter().map(ToString::to_string).collect();
    format!("clipscope {command} {} {}", shell_word(&path(file)), flags.join(" "))
}

/// A file's name must not be taken for a flag.
fn path(name: &str) -> String {
    if name.starts_with('-') { format!("./{name}") } else { name.to_owned() }
}

impl Outcome<QuantizeReport> {
    /// Returns `None` for a saved run, which does not record its flags.
    pub fn command(&self) -> Option<String> {
        let (inputs, mut request) = self.asked().map(|(inputs, request)| (inputs, request.clone()))?;
        // The command line has no way to say "the middle layer".
        if let (Some(target), Some(inspection)) = (&mut request.inspection, &self.report.analyses.inspection)
        {
            target.layer = Some(inspection.layer.clone());
        }
        if self.report.model.is_quantized {
            (request.settings, request.baseline) = (Settings::default(), None);
        }
        Some(command(self.order()?.device, inputs, &request))
    }

    /// As [`Self::command`], but it saves the model too, if there is one to save.
    pub fn saving_command(&self) -> Option<String> {
        let out = format!(" --out {}", shell_word(&path(&file_name(&self.report))));
        let saves = !self.report.model.is_quantized && self.report.missed_goal().is_none();
        Some(self.command()? + if saves { &out } else { "" })
    }
}

impl Outcome<ClipReport> {
    /// Returns `None` for a saved report, and for a tensor of which a calibration has kept only the histogram.
    pub fn command(&self) -> Option<String> {
        let order = self.order()?;
        let JobSpec::Clip { tensor, request, .. } = &order.job else { return None };
        let (file, name) = match tensor {
            LabTensor::Sample(sample) => (format!("sample:{sample}"), None),
            LabTensor::Own(file, name) => (file.as_ref()?.name.clone(), Some(name.clone())),
            LabTensor::Recorded(_) => return None,
        };
        let (grid, switch) = (request.settings.grid, |is_on: bool| is_on.then(|| "true".to_owned()));
        let flags = [
            ("tensor", name),
            ("bits", Some(grid.bits.to_string())),
            ("grid", Some(grid.kind.to_string())),
            ("unsigned", switch(!grid.signed)),
            ("explain", switch(request.explain)),
            ("first-guess", request.first_guess.map(|guess| guess.to_string())),
            ("time", switch(request.timing)),
            ("device", (order.device != DeviceChoice::Auto).then(|| order.device.to_string())),
        ];
        Some(line("clip", &file, flags.into_iter().filter_map(|(flag, value)| Some((flag, value?)))))
    }
}
