//! Scores, timings, calibrations and steps as rows of text, the same in the terminal and in the page. The first row is the header.

use crate::{
    AllReduceRow, AllReduceTiming, CalibratedTensor, CalibrationReport, Choice, LayerReport, LinkSweep,
    Measured, Prediction, QuantizeReport, Run, ScaleReport, ScaleRow, Score, StageScore, words::*,
};

type Column<'a> = (&'a str, &'a dyn Fn(&ScaleRow) -> Option<String>);

/// A layer's name, and then the grid, the clips and the squared error of its weights and of its input.
pub fn layer(layer: &LayerReport) -> Vec<String> {
    let grids = layer.weight_grid.zip(layer.input_grid).zip(layer.input_clip);
    let cells = grids.map(|((weights, input), clip)| {
        let [weight_mse, input_mse] = [layer.weight_mse, layer.input_mse].map(number);
        [
            grid(weights),
            range(&layer.weight_clips),
            weight_mse,
            grid(input),
            ends(layer.input_low, clip),
            input_mse,
        ]
    });
    let in_float = ["float", "–", "–", "float", "–", "–"].map(String::from);
    [layer.name.clone()].into_iter().chain(cells.unwrap_or(in_float)).collect()
}

/// The float model, and each quantized one that the report sets against it.
pub fn scores(report: &QuantizeReport, name: impl Fn(&Run) -> String) -> Vec<Vec<String>> {
    let instead = report.analyses.original.iter().map(|it| &it.instead);
    let runs = report.baseline.iter().map(|it| &it.run).chain([&report.run]).chain(instead);
    let distillation = report.analyses.distillation.as_ref();
    let before = distillation.into_iter().map(|it| {
        let resumed = it.checks.first().filter(|check| check.step > 0);
        let label =
            resumed.map_or("before distilling".into(), |check| format!("resumed at step {}", check.step));
        (label, it.before.score, it.before.kl_divergence, report.run.weight_bytes)
    });
    let label = |run| distillation.map_or_else(|| name(run), |_| "distilled".into());
    let runs = before.chain(runs.map(|run| (label(run), run.score, run.kl_divergence, run.weight_bytes)));
    let share = |share: Option<f64>| share.map_or("–".into(), percent);
    let row = |(label, score, divergence, size): (String, Score, Option<f64>, usize)| {
        let gap = score.against_float;
        if !report.gives_classes() {
            return vec![label, score.words(), score_interval(gap), bytes(size)];
        }
        let divergence = divergence.map_or("–".into(), number);
        vec![label, share(score.accuracy), difference(gap), share(score.agreement), divergence, bytes(size)]
    };
    let header: &[&str] = match report.gives_classes() {
        true => &["", "accuracy", "against float (95% interval)", "agreement", "KL divergence", "weights"],
        false => &["", "signal to noise", "95% interval", "weights"],
    };
    let mut float = vec!["float".into(), share(report.float_accuracy)];
    float.resize(header.len() - 1, String::new());
    float.push(bytes(4 * report.model.weights));
    [header.iter().map(|&it| it.into()).collect(), float].into_iter().chain(runs.map(row)).collect()
}

/// Explains how the marks in these tables are to be read, if there are any.
pub fn marks(report: &ScaleReport) -> Option<&'static str> {
    report
        .rows
        .iter()
        .any(ScaleRow::is_extrapolated)
        .then_some("* marks an epoch that is extrapolated from its first steps")
}

pub fn speedups(report: &ScaleReport) -> Vec<Vec<String>> {
    let times = |speedup: f64| format!("{speedup:.2}×");
    let epoch = |row: &ScaleRow| match row.epoch_seconds {
        Some(seconds) => Some(duration(seconds) + if row.is_extrapolated() { "*" } else { "" }),
        None => row.out_of_memory.then(|| "out of memory".into()),
    };
    // With a fixed global batch only one worker has a speedup of this kind, which says nothing.
    let several = || report.rows.iter().filter(|row| row.workers > 1);
    let is_weak =
        several().any(|row| row.speedup.is_some()) || several().all(|row| row.strong_speedup.is_none());
    let columns: [Column; 6] = [
        ("Steps", &|row| row.steps.map(count)),
        ("Epoch", &epoch),
        ("Speedup", &|row| row.speedup.filter(|_| is_weak).map(times)),
        ("Efficiency", &|row| row.efficiency.filter(|_| is_weak).map(whole_percent)),
        ("Strong speedup", &|row| row.strong_speedup.filter(|_| row.workers > 1).map(times)),
        ("Strong efficiency", &|row| row.strong_efficiency.filter(|_| row.workers > 1).map(whole_percent)),
    ];
    by_row(report.rows.iter(), &columns)
}

/// Shows where an epoch's time goes.
pub fn times(report: &ScaleReport) -> Vec<Vec<String>> {
    let measured = |row: &ScaleRow, part: fn(&Measured) -> f64| row.measured.as_ref().map(part).map(duration);
    let of_several = |row: &ScaleRow, seconds: Option<f64>| seconds.filter(|_| row.workers > 1).map(duration);
    let columns: [Column; 8] = [
        ("Loading", &|row| measured(row, |it| it.loading_seconds)),
        ("Compute", &|row| measured(row, |it| it.compute_seconds)),
        ("Communication", &|row| of_several(row, row.measured.as_ref().and(row.communication_seconds))),
        ("Not hidden", &|row| {
            of_several(row, row.measured.as_ref().map(|it| it.exposed_communication_seconds))
        }),
        ("By subtraction (estimate)", &|row| of_several(row, row.communication_by_subtraction_seconds)),
        ("Sent a step", &|row| {
            report.gradient_codes().and(row.sent_bytes).filter(|_| row.workers > 1).map(bytes)
        }),
        ("Bus GB/s", &|row| {
            row.bus_gb_per_second.map(|bus| if bus < 1.0 { number(bus) } else { format!("{bus:.2}") })
        }),
        ("Of peak", &|row| row.share_of_peak.map(whole_percent)),
    ];
    by_row(
        report.rows.iter().filter(|row| row.measured.is_some() || row.workers > 1 && !row.out_of_memory),
        &columns,
    )
}

/// Uses the names and units of nccl-tests, with the out-of-place columns before the in-place ones.
pub fn all_reduce(sweep: &LinkSweep) -> Vec<Vec<String>> {
    let timing = |it: AllReduceTiming| {
        let bandwidths =
            [it.algorithm_gb_per_second, it.bus_gb_per_second].map(|figure| format!("{figure:.2}"));
        [format!("{:.1}", 1e6 * it.seconds)].into_iter().chain(bandwidths).chain([it.wrong.to_string()])
    };
    let row = |row: &AllReduceRow| {
        let (kind, operation) =
            sweep.gradients.map_or(("float".into(), "sum"), |codes| (format!("int{}", codes.bits), "avg"));
        let message = [row.bytes.to_string(), row.count.to_string(), kind, operation.into(), "-1".into()];
        message.into_iter().chain(timing(row.out_of_place)).chain(timing(row.in_place)).collect()
    };
    let of_timing = ["time (us)", "algbw (GB/s)", "busbw (GB/s)", "#wrong"];
    let header = ["size (B)", "count", "type", "redop", "root"].iter().chain(&of_timing).chain(&of_timing);
    [header.map(ToString::to_string).collect()].into_iter().chain(sweep.rows.iter().map(row)).collect()
}

/// Lists each sweep's fit, once for each size that tested it.
pub fn links(sweeps: &[LinkSweep]) -> Vec<Vec<String>> {
    let header = [
        "Workers",
        "Peak GB/s",
        "Fitted GB/s",
        "Latency",
        "Wrong sums",
        "Tested on",
        "Predicted",
        "Measured",
        "Error",
    ];
    let mut rows = vec![header.map(str::to_owned).to_vec()];
    for sweep in sweeps {
        let figures = [
            sweep.peak_gb_per_second().map(number),
            sweep.fit.map(|fit| number(fit.gb_per_second)),
            sweep.fit.map(|fit| duration(fit.latency_seconds)),
        ];
        let link = [
            vec![count(sweep.workers())],
            figures.map(|figure| figure.unwrap_or("–".into())).into(),
            vec![count(sweep.wrong())],
        ]
        .concat();
        let test = |test: &Prediction| {
            let error = format!("{:+.0}%", 100.0 * test.error()).replace('-', "−");
            vec![bytes(test.bytes), duration(test.predicted_seconds), duration(test.measured_seconds), error]
        };
        let untested = sweep.predictions.is_empty().then(|| vec!["–".into(); 4]);
        rows.extend(
            sweep.predictions.iter().map(test).chain(untested).map(|test| [link.clone(), test].concat()),
        );
    }
    rows
}

/// Corresponds to the paper's Table 6.
pub fn calibration_times(report: &CalibrationReport) -> Vec<Vec<String>> {
    let row = |(name, of_weights): (&str, bool)| {
        let [octav, sweep] = report.seconds(of_weights);
        vec![name.into(), duration(octav), duration(sweep), format!("{}×", number(sweep / octav))]
    };
    let header = ["Tensors", "OCTAV", "Sweep", "Speed-up"].map(str::to_owned).to_vec();
    [header].into_iter().chain([("Weights", true), ("Activations", false)].map(row)).collect()
}

/// Returns the tensors on which the sweep disagrees with OCTAV.
pub fn disagreements(report: &CalibrationReport) -> Vec<Vec<String>> {
    let row = |(tensor, [octav, sweep]): (&CalibratedTensor, [Choice; 2])| {
        let figures = [tensor.max.into(), octav.clip.into(), sweep.clip.into(), octav.mse, sweep.mse];
        [tensor.name.clone()].into_iter().chain(figures.map(|figure: f64| number(figure))).collect()
    };
    let header = ["Tensor", "Max", "OCTAV's clip", "The sweep's", "OCTAV's error", "The sweep's error"];
    [header.map(str::to_owned).to_vec()]
        .into_iter()
        .chain(report.disagreements().into_iter().map(row))
        .collect()
}

fn whole_percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// A column with no figure is left out.
fn by_row<'a>(rows: impl Iterator<Item = &'a ScaleRow> + Clone, columns: &[Column]) -> Vec<Vec<String>> {
    let filled: Vec<_> =
        columns.iter().filter(|column| rows.clone().any(|row| column.1(row).is_some())).collect();
    let header =
        ["Workers × batch"].into_iter().chain(filled.iter().map(|column| column.0)).map(str::to_owned);
    let cells = |row: &ScaleRow| {
        let figures = filled.iter().map(|column| column.1(row).unwrap_or("–".into()));
        [row.name()].into_iter().chain(figures).collect()
    };
    [header.collect()].into_iter().chain(rows.clone().filter(|_| !filled.is_empty()).map(cells)).collect()
}

/// Shows what each step beyond the textbook wins. It has no rows unless that was analysed.
pub fn stages(report: &QuantizeReport) -> Vec<Vec<String>> {
    let header = [
        "Step by step",
        &capitalized(report.measure()),
        "Against the row above (95% interval)",
        "KL divergence",
    ];
    let row = |it: &StageScore| {
        let gain = it.gain.map(difference).unwrap_or_default();
        vec![
            capitalized(it.stage.words()),
            it.score.words(),
            gain,
            it.kl_divergence.map_or("–".into(), number),
        ]
    };
    [header.map(str::to_owned).to_vec()]
        .into_iter()
        .chain(report.analyses.stages.iter().flatten().map(row))
        .collect()
}
