use clipscope_experiment::{LayerReport, OutputReport, QuantizeReport, Run, words::*};

use super::{analyses, device_line, notes, table};

pub(crate) fn quantize(report: &QuantizeReport) -> String {
    let (model, data) = (&report.model, &report.data);
    let mut text = format!(
        "model   {}: {}{} layers, {} weights\n",
        model.name,
        model.architecture.as_ref().map_or(String::new(), |name| format!("{name}, ")),
        report.run.layers.len(),
        count(model.weights)
    );
    text += &format!(
        "data    {}: {} scored, {} to calibrate ({})\n",
        data.name,
        count(data.scored_samples),
        count(data.calibration_samples),
        data.calibration_source
    );
    text += &format!("input   {}: {}\n", model.input, preprocessing(data));
    if !report.steps.are_plain() {
        text += &format!("steps   {}\n", report.steps.words().join(", "));
    }
    text += &device_line(&report.device);
    text += &table(
        &["layer", "weights", "clips", "mse", "input", "clip", "mse"],
        report.run.layers.iter().map(layer),
    );

    let float = vec![
        "float".into(),
        report.float_accuracy.map_or("–".into(), percent),
        String::new(),
        String::new(),
        String::new(),
        bytes(4 * model.weights),
    ];
    let name = report.label(&report.run);
    let baseline = report.baseline.iter().map(|baseline| run(baseline.run.method.to_string(), &baseline.run));
    let header = ["", "accuracy", "against float (95% interval)", "agreement", "KL divergence", "weights"];
    text += &table(&header, [float].into_iter().chain(baseline).chain([run(name.clone(), &report.run)]));
    if let Some(baseline) = &report.baseline {
        text += &format!("\n{name} against {}: {}\n", baseline.run.method, difference(baseline.gain));
    }
    if report.run.outputs.len() > 1 {
        let row = |output: &OutputReport| vec![output.name.clone(), output.snr_words()];
        text += &table(&["output", "signal to noise"], report.run.outputs.iter().map(row));
    }
    if let Some(correction) = &report.bias_correction {
        text += &format!("\nbias correction: {}\n", bias_effect(correction));
    }
    text += &(analyses::all(report) + &notes(&report.notes));
    if !report.advice.is_empty() {
        text += "\nwhat to try next:\n";
        text.extend(report.advice.iter().map(|advice| format!("  - {advice}\n")));
    }
    text
}

fn layer(layer: &LayerReport) -> Vec<String> {
    let (Some(weights), Some(input), Some(clip)) = (layer.weight_grid, layer.input_grid, layer.input_clip)
    else {
        return vec![layer.name.clone(), "float".into()];
    };
    let (weight_mse, input_mse) = (number(layer.weight_mse), number(layer.input_mse));
    vec![
        layer.name.clone(),
        grid(weights),
        range(&layer.weight_clips),
        weight_mse,
        grid(input),
        ends(layer.input_low, clip),
        input_mse,
    ]
}

fn run(name: String, run: &Run) -> Vec<String> {
    let score = run.score;
    vec![
        name,
        score.accuracy.map_or("–".into(), percent),
        difference(score.against_float),
        percent(score.agreement),
        run.kl_divergence.map_or("–".into(), number),
        bytes(run.weight_bytes),
    ]
}
