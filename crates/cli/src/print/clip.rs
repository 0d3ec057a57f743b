use clipscope_experiment::{ClipReport, TensorReport, words::*};

use super::{device_line, notes, table};

pub(crate) fn clip(report: &ClipReport) -> String {
    let settings = report.settings;
    let mut text = format!("file    {}: {} values\n", report.data.name, count(report.data.values));
    text += &format!(
        "grid    {}, {}, a clip for each {}\n",
        grid(settings.grid),
        settings.grid.kind,
        settings.granularity
    );
    text += &device_line(&report.device);
    let row = |tensor: &TensorReport| {
        vec![
            tensor.name.clone(),
            shape(&tensor.shape),
            number(tensor.max),
            range(&tensor.clips),
            number(tensor.mse),
        ]
    };
    text += &table(
        &["tensor", "shape", "max", &format!("{} clip", settings.method), "mse"],
        report.tensors.iter().map(row),
    );
    for tensor in &report.tensors {
        if let Some(explanation) = &tensor.explanation {
            text += &super::analyses::explanation(&tensor.name, explanation);
        }
        if let Some(timing) = tensor.timing {
            let times = [
                ("max", timing.max_seconds),
                ("octav", timing.octav_seconds),
                ("sweep", timing.sweep_seconds),
            ];
            let row = |(method, seconds): (&str, f64)| {
                vec![method.into(), duration(seconds), format!("{:.1}×", seconds / timing.octav_seconds)]
            };
            text += &table(&[&tensor.name, "time", "against octav"], times.map(row));
        }
    }
    text + &notes(&report.notes)
}
