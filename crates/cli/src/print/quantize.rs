use clipscope_experiment::{Distillation, LayerReport, OutputReport, QuantizeReport, Score, words::*};

use super::{analyses, device_line, headed, notes, table};

/// `inputs` has the flags that named and prepared the model and the data.
pub(crate) fn quantize(report: &QuantizeReport, inputs: &[(&str, String)]) -> String {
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
    let input = if report.has_rows() {
        format!("{} values", count(model.input.size()))
    } else {
        model.input.to_string()
    };
    text += &format!("input   {input}: {}\n", preprocessing(data));
    if !report.steps.are_plain() {
        text += &format!("steps   {}\n", report.steps.words().join(", "));
    }
    if let (Some(size), false) = (report.run.file_bytes, model.is_quantized) {
        text += &format!("target  {}\n", target(&report.settings, size));
    }
    text += &device_line(&report.device);
    text += &table(
        &["layer", "weights", "clips", "mse", "input", "clip", "mse"],
        report.run.layers.iter().map(layer),
    );

    if let Some(coverage) = &report.coverage {
        text += &format!("{}\n{}\n", headed(coverage.table()), coverage.words());
    }
    let name = report.label(&report.run);
    text += &scores(report);
    if let Some(baseline) = &report.baseline {
        text += &format!("\n{name} against {}: {}\n", baseline.run.method, difference(baseline.gain));
    }
    if let Some(Distillation { train_samples, held_out_samples, planned_steps, kept_step, before, .. }) =
        &report.analyses.distillation
    {
        text += &format!(
            "\ndistilling gains {}: {} samples trained it, and {} others chose step {} of {}\n",
            difference(before.gain),
            count(*train_samples),
            count(*held_out_samples),
            count(*kept_step),
            count(*planned_steps)
        );
    }
    if report.has_telling_outputs() {
        text += &headed(OutputReport::table(&report.run.outputs));
    }
    if let Some(correction) = &report.bias_correction {
        text += &format!("\nbias correction: {}\n", bias_effect(correction));
    }
    text += &(analyses::all(report) + &notes(&report.notes));
    if !report.advice.is_empty() {
        text += "\nwhat to try next:\n";
        text.extend(report.advice.iter().map(|advice| format!("  - {advice}\n")));
        text.extend(report.distilling_command(inputs).map(|command| format!("    {command}\n")));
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

/// A run's name, score, KL divergence and bytes of weights.
type Row = (String, Score, Option<f64>, usize);

fn scores(report: &QuantizeReport) -> String {
    let instead = report.analyses.original.iter().map(|it| &it.instead);
    let runs = report.baseline.iter().map(|it| &it.run).chain([&report.run]).chain(instead);
    let distillation = report.analyses.distillation.as_ref();
    let before = distillation.into_iter().map(|it| {
        let resumed = it.checks.first().filter(|check| check.step > 0);
        let label =
            resumed.map_or("before distilling".into(), |check| format!("resumed at step {}", check.step));
        (label, it.before.score, it.before.kl_divergence, report.run.weight_bytes)
    });
    let label = |run| distillation.map_or_else(|| report.label(run), |_| "distilled".into());
    let runs = before.chain(runs.map(|run| (label(run), run.score, run.kl_divergence, run.weight_bytes)));
    let float_bytes = bytes(4 * report.model.weights);
    if !report.gives_classes() {
        let row = |(label, score, _, size): Row| {
            vec![label, score.words(), score_interval(score.against_float), bytes(size)]
        };
        let float = vec!["float".into(), "–".into(), String::new(), float_bytes];
        return table(
            &["", "signal to noise", "95% interval", "weights"],
            [float].into_iter().chain(runs.map(row)),
        );
    }
    let row = |(label, score, divergence, size): Row| {
        let [accuracy, agreement] =
            [score.accuracy, score.agreement].map(|share| share.map_or("–".into(), percent));
        vec![
            label,
            accuracy,
            difference(score.against_float),
            agreement,
            divergence.map_or("–".into(), number),
            bytes(size),
        ]
    };
    let accuracy = report.float_accuracy.map_or("–".into(), percent);
    let float = vec!["float".into(), accuracy, String::new(), String::new(), String::new(), float_bytes];
    let header = ["", "accuracy", "against float (95% interval)", "agreement", "KL divergence", "weights"];
    table(&header, [float].into_iter().chain(runs.map(row)))
}
