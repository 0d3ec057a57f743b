use clipscope_experiment::{Distillation, OutputReport, QuantizeReport, tables, words::*};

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
        report.run.layers.iter().map(tables::layer),
    );

    if let Some(coverage) = &report.coverage {
        text += &format!("{}\n{}\n", headed(coverage.table()), coverage.words());
    }
    let name = report.label(&report.run);
    text += &headed(tables::scores(report, |run| report.label(run)));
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
