//! The sentences that state a result. Each follows the figures, whichever method wins.

use clipscope_experiment::{
    Difference, Explanation, LayerReport, OutputReport, QuantizeReport, Run, Sample, Sensitivity, Stage,
    Steps, Work, words::*,
};
use clipscope_model::{Note, Runtime};
use clipscope_quant::{Bits, Method};

pub fn method_name(method: Method) -> String {
    match method {
        Method::Max => "Max-scaling".into(),
        Method::Octav => "OCTAV".into(),
        Method::Sweep => "Sweep".into(),
        Method::Percentile(percent) => format!("Percentile {percent}"),
        Method::Sigma(multiple) => format!("{multiple} sigma"),
        Method::Entropy => "Entropy".into(),
        Method::Lsq => "LSQ".into(),
        Method::Pact => "PACT".into(),
        other => other.to_string(),
    }
}

pub fn method_meaning(method: Method) -> &'static str {
    match method {
        Method::Max => {
            "Puts the clip at the largest value. Nothing is cut off, but one outlier coarsens every step."
        }
        Method::Octav => {
            "Finds the clip that balances rounding error against clipping error, by a short recursion (Sakr et al., 2022)."
        }
        Method::Sweep => "Tries 100 clips and keeps the one with the least measured error.",
        Method::Percentile(_) => "Puts the clip at a fixed percentile of the magnitudes, whatever the width.",
        Method::Sigma(_) => "Puts the clip at a fixed multiple of the root mean square, whatever the width.",
        Method::Entropy => {
            "Keeps the clip whose quantized histogram is closest to the original, by KL divergence."
        }
        Method::Lsq => {
            "Learns every step in training (Esser et al., 2020). At any other width, OCTAV finds the clips."
        }
        Method::Pact => {
            "Learns the activations' clips in training (Choi et al., 2018). At any other width, OCTAV finds them."
        }
        _ => "",
    }
}

pub fn sample_name(sample: Sample) -> &'static str {
    match sample {
        Sample::Gaussian => "Gaussian",
        Sample::Laplace => "Laplace",
        Sample::StudentT => "Student-t",
        Sample::Relu => "After ReLU",
        Sample::Silu => "After SiLU",
        Sample::Sparse => "Sparse",
        Sample::Outliers => "Far outliers",
    }
}

/// Returns the main run's name, which admits to any clips that its method did not choose.
pub fn run_name(report: &QuantizeReport) -> String {
    if report.model.is_quantized {
        return "The file".into();
    }
    if report.has_only_given_clips() {
        return "Given clips".into();
    }
    let changed = if report.settings.overrides_clips() { " with your changes" } else { "" };
    format!("{}{changed}", method_name(report.run.method))
}

/// Returns the name of the report's main run or of its baseline.
pub fn name_of(report: &QuantizeReport, run: &Run) -> String {
    if std::ptr::eq(run, &report.run) { run_name(report) } else { method_name(run.method) }
}

/// What the quantized model's file takes.
pub fn size(report: &QuantizeReport) -> Option<String> {
    let size = bytes(report.run.file_bytes?);
    Some(match report.settings.target {
        Runtime::C => format!("The file takes about {size} of flash"),
        _ => format!("The file takes {size}"),
    })
}

pub fn note(note: &Note) -> String {
    format!("{}: {}", if note.is_warning() { "Warning" } else { "Note" }, note.text)
}

pub fn target_name(target: Runtime) -> &'static str {
    match target {
        Runtime::Onnx => "ONNX Runtime or OpenVINO",
        Runtime::Xnnpack => "ONNX Runtime on Arm",
        Runtime::Tensorrt => "TensorRT",
        Runtime::Litert => "LiteRT (TensorFlow Lite)",
        Runtime::C => "Plain C",
        _ => "No particular runtime",
    }
}

/// Lists the steps that a run took.
pub fn steps(steps: Steps) -> String {
    match &steps.words()[..] {
        [] => "no step beyond the textbook".into(),
        [only] => only.clone(),
        [all @ .., last] => format!("{} and {last}", all.join(", ")),
    }
}

/// Says which steps the scores in view come from, unless they took none and none is on its way.
pub fn steps_taken(report: &QuantizeReport) -> Option<String> {
    let who = if report.baseline.is_some() { "Both methods run" } else { "It runs" };
    let taken = (!report.steps.are_plain()).then(|| format!("{who} with {}.", steps(report.steps)));
    let coming = report
        .is_preview
        .then(|| "These are nearest rounding's scores, until compensated rounding ends.".to_owned());
    taken.into_iter().chain(coming).reduce(|taken, coming| format!("{taken} {coming}"))
}

/// Returns a name as it stands inside a sentence.
fn within(name: &str) -> String {
    match name {
        "Given clips" => "the model with given clips".into(),
        _ if name.starts_with("OCTAV") => name.to_owned(),
        _ => name.to_lowercase(),
    }
}

/// Returns the widths of the weights and of the activations, if all layers share them but for what the edge
/// bits add.
pub(crate) fn common_widths(report: &QuantizeReport) -> Option<[Bits; 2]> {
    let of_layer = |layer: &LayerReport| Some([layer.weight_grid?.bits, layer.input_grid?.bits]);
    let all: Vec<[Bits; 2]> = report.run.layers.iter().map(of_layer).collect::<Option<_>>()?;
    let common = *all.get(all.len() / 2)?;
    let [weights, activations] = common.map(|bits| bits.max(report.settings.edge_bits));
    let at_edge = [report.settings.weight_grid(weights).bits, activations];
    let fits = |(nth, &own): (usize, &[Bits; 2])| {
        own == common || (own == at_edge && (nth == 0 || nth + 1 == all.len()))
    };
    all.iter().enumerate().all(fits).then_some(common)
}

pub fn headline(report: &QuantizeReport) -> String {
    let widths = match common_widths(report) {
        None => "At mixed widths".to_owned(),
        Some([weights, activations]) if weights == activations => format!("At {weights} bits"),
        Some([weights, activations]) => {
            format!("With {weights}-bit weights and {activations}-bit activations")
        }
    };
    let (main, figure) = (within(&run_name(report)), report.run.score.words());
    if let Some([_, textbook, .., last]) = report.analyses.stages.as_deref()
        && (last.stage, report.settings.method) == (Stage::Compensated, Method::Octav)
        && Steps::asked_by(&report.settings) == Steps::all()
    {
        return format!(
            "{widths}, the textbook quantizer gets {}, and Clipscope {figure}.",
            textbook.score.words()
        );
    }
    let Some(baseline) = &report.baseline else {
        return match report.float_accuracy.map(percent) {
            Some(float) => format!("{widths}, {main} scores {figure}, against {float} in float."),
            None if !report.gives_classes() => {
                format!("{widths}, {main} has a signal-to-noise ratio of {figure}.")
            }
            None => {
                format!("{widths}, {main} agrees with float on {figure} of the {}s.", report.sample_noun())
            }
        };
    };
    let other = within(&method_name(baseline.run.method));
    let (winner, loser) = if baseline.gain.estimate > 0.0 { (&main, &other) } else { (&other, &main) };
    if main == other {
        format!("{widths}, {main} is compared with itself.")
    } else if !report.is_scored() {
        format!("{widths}, scoring {main} against {other}…")
    } else if baseline.gain.is_clear() {
        format!("{widths}, {winner} beats {loser} by {:.2} {}.", baseline.gain.shown()[1].abs(), unit(report))
    } else {
        format!("{widths}, {main} and {other} are too close to call.")
    }
}

/// Says what the interval of the headline's difference allows.
pub fn verdict(report: &QuantizeReport) -> String {
    let Some(baseline) = &report.baseline else { return String::new() };
    let (main, other) = (run_name(report), within(&method_name(baseline.run.method)));
    format!(
        "{main} minus {other}: {} {}, {}",
        signed(baseline.gain.shown()[1]),
        unit(report),
        chance(baseline.gain)
    )
}

fn unit(report: &QuantizeReport) -> &'static str {
    match (report.gives_classes(), report.data.labelled) {
        (false, _) => "dB",
        (true, true) => "points",
        (true, false) => "points of agreement",
    }
}

pub fn chance(difference: Difference) -> &'static str {
    if difference.is_clear() { "more than chance would give" } else { "which chance alone could give" }
}

/// Names every layer whose interval overlaps the worst one's, since their order may be luck.
pub fn blame(layers: &[Sensitivity]) -> String {
    let mut harmful: Vec<_> = layers.iter().map(|layer| (&layer.name, layer.only.against_float)).collect();
    harmful.retain(|layer| layer.1.high < 0.0 || layer.1.in_decibels);
    harmful.sort_by(|a, b| a.1.estimate.total_cmp(&b.1.estimate));
    let Some(&(_, worst)) = harmful.first() else {
        return "No single layer costs more than chance would.".into();
    };
    let cost = |gap: Difference| match gap.in_decibels {
        true => format!("it alone leaves {}", decibels(Some(gap.estimate))),
        false => amount(gap),
    };
    let rivals = harmful.iter().filter(|layer| layer.1.low <= worst.high);
    let named: Vec<String> = rivals.map(|(name, gap)| format!("{name} ({})", cost(*gap))).collect();
    format!("Costliest on {} own: {}.", if named.len() > 1 { "their" } else { "its" }, named.join(", "))
}

pub fn lab_headline(explanation: &Explanation) -> String {
    let error_of = |method| explanation.choices.iter().find(|choice| choice.method == method);
    let (Some(max), Some(octav)) = (error_of(Method::Max), error_of(Method::Octav)) else {
        return String::new();
    };
    let start = format!("At {} bits, OCTAV makes", explanation.grid.bits);
    match octav.mse / max.mse {
        ratio if ratio < 0.995 => {
            format!("{start} {:.0}% less error than max-scaling.", 100.0 * (1.0 - ratio))
        }
        ratio if ratio > 1.005 && ratio.is_finite() => {
            format!("{start} {} times max-scaling's error.", number(ratio))
        }
        _ if octav.mse > 0.0 && max.mse == 0.0 => {
            format!("{start} some error, and max-scaling none.")
        }
        _ => format!("{start} the same error as max-scaling."),
    }
}

/// Compares OCTAV's error with a zero point to that without.
pub fn zero_point_gain(symmetric: &Explanation, two_sided: &Explanation) -> Option<String> {
    let [one, two] =
        [symmetric, two_sided].map(|it| it.choices.iter().find(|choice| choice.method == Method::Octav));
    let (range, ratio) = (ends(two?.low, two?.clip), two?.mse / one?.mse);
    ratio.is_finite().then(|| {
        format!("Two-sided OCTAV takes {range}, and makes {} times the error of one clip.", number(ratio))
    })
}

/// Says what a report's benchmark shows, in a few sentences.
pub fn benchmark(report: &QuantizeReport) -> Option<String> {
    let laps = &report.analyses.benchmark.as_ref()?.laps;
    let speed = |work: Work| laps.iter().find(|lap| lap.work == work)?.speed();
    let caveat =
        if report.device.software { " A software adapter's speed says nothing about a GPU's." } else { "" };
    Some(format!(
        "On {}, OCTAV takes {:.1} times as long as max-scaling, and the integer model runs at {:.1} times the float model's speed.{caveat}",
        report.device,
        speed(Work::Max)? / speed(Work::Octav)?,
        speed(Work::IntegerModel)? / speed(Work::FloatModel)?,
    ))
}

/// This says how to read the map of a network.
pub const MAP_READING: &str = "The network runs from top to bottom. The redder a layer and the longer its bar, the more noise \
    it adds to the outputs when it alone is quantized. “w4 a8” means 4-bit weights and an 8-bit input, and hollow squares stay in float.";

/// Says what the float model's score tells of the preprocessing.
pub fn float_check(report: &QuantizeReport) -> String {
    let samples = plural(report.data.scored_samples, report.sample_noun());
    match report.float_accuracy {
        Some(accuracy) => format!(
            "In float it scores {} on {samples}. If that is about what you know of it, go on.",
            percent(accuracy)
        ),
        None => "With no labels to score it on, only you can tell: compare these steps with the model's training code.".into(),
    }
}

/// Says what the file costs and keeps.
pub fn deployed(report: &QuantizeReport) -> String {
    let size = size(report).map(|size| format!("takes {size} and "));
    let score = match (report.float_accuracy, report.run.score.words()) {
        (Some(float), own) => format!("scores {own}, against {} in float", percent(float)),
        (None, own) if report.gives_classes() => {
            format!("agrees with float on {own} of the {}s", report.sample_noun())
        }
        (None, own) => format!("has a signal-to-noise ratio of {own}"),
    };
    let noisiest = OutputReport::lowest_snr(&report.run.outputs).filter(|_| report.run.outputs.len() > 1);
    let noisiest = noisiest.map(|ratio| format!(" Its noisiest output has {}.", decibels(Some(ratio))));
    let budget = match (report.missed_goal(), &report.analyses.search) {
        (Some(miss), _) => format!(" {}.", capitalized(&miss)),
        (None, Some(_)) => " That keeps your budget.".into(),
        (None, None) => String::new(),
    };
    format!("The file {}{score}.{}{budget}", size.unwrap_or_default(), noisiest.unwrap_or_default())
}
