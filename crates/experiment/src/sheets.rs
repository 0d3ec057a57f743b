//! Reports as tables for a spreadsheet. A column has one unit, which ends its name, and shares are fractions.

use crate::{AllReduceReport, GradientCodes, Measured, ScaleReport, StudyReport, Table, TrainReport, row};

pub const SCALE: [&str; 20] = [
    "workers",
    "batch_per_worker",
    "epoch_seconds",
    "out_of_memory",
    "extrapolated",
    "steps",
    "speedup",
    "efficiency",
    "strong_speedup",
    "strong_efficiency",
    "loading_seconds",
    "compute_seconds",
    "communication_seconds",
    "exposed_communication_seconds",
    "communication_by_subtraction_seconds",
    "gradient_bits",
    "gradient_method",
    "sent_bytes",
    "bus_gb_per_second",
    "share_of_peak",
];

pub const ALL_REDUCE: [&str; 12] = [
    "workers",
    "bytes",
    "count",
    "gradient_bits",
    "gradient_method",
    "out_of_place_seconds",
    "out_of_place_algorithm_gb_per_second",
    "out_of_place_bus_gb_per_second",
    "in_place_seconds",
    "in_place_algorithm_gb_per_second",
    "in_place_bus_gb_per_second",
    "wrong",
];

pub const STUDY: [&str; 22] = [
    "model",
    "data",
    "setting",
    "weight_bits",
    "activation_bits",
    "method",
    "estimator",
    "static",
    "epochs",
    "workers",
    "batch_per_worker",
    "lr",
    "gradient_bits",
    "gradient_method",
    "seed",
    "status",
    "steps",
    "test_loss",
    "test_accuracy",
    "test_f1",
    "integer_accuracy",
    "seconds",
];

fn codes(codes: Option<GradientCodes>) -> (u8, Option<String>) {
    (codes.map_or(32, |codes| codes.bits.get()), codes.map(|codes| codes.method.to_string()))
}

pub fn scale(report: &ScaleReport) -> Table {
    let (mut table, (bits, method)) = (Table::new(&SCALE), codes(report.gradient_codes()));
    table.rows.extend(report.rows.iter().map(|it| {
        let measured = |part: fn(&Measured) -> f64| it.measured.as_ref().map(part);
        row![
            it.workers,
            it.batch_per_worker,
            it.epoch_seconds,
            it.out_of_memory,
            it.is_extrapolated(),
            it.steps,
            it.speedup,
            it.efficiency,
            it.strong_speedup,
            it.strong_efficiency,
            measured(|it| it.loading_seconds),
            measured(|it| it.compute_seconds),
            it.communication_seconds,
            measured(|it| it.exposed_communication_seconds),
            it.communication_by_subtraction_seconds,
            bits,
            method.clone(),
            it.sent_bytes,
            it.bus_gb_per_second,
            it.share_of_peak,
        ]
    }));
    table
}

pub fn all_reduce(report: &AllReduceReport) -> Table {
    let mut table = Table::new(&ALL_REDUCE);
    for (sweep, it) in report.sweeps.iter().flat_map(|sweep| sweep.rows.iter().map(move |row| (sweep, row))) {
        let ((bits, method), timings) = (codes(sweep.gradients), [it.out_of_place, it.in_place]);
        let mut cells = row![sweep.workers(), it.bytes, it.count, bits, method];
        cells.extend(
            timings.iter().flat_map(|it| row![it.seconds, it.algorithm_gb_per_second, it.bus_gb_per_second]),
        );
        cells.push((timings[0].wrong + timings[1].wrong).into());
        table.rows.push(cells);
    }
    table
}

/// A row for each run. Those with one `setting` differ only in their seeds, and one that did not finish has no results.
pub fn study(study: &StudyReport) -> Table {
    let mut table = Table::new(&STUDY);
    for group in crate::Group::all(&study.runs) {
        for run @ TrainReport { recipe, quantization, .. } in group.runs.iter().chain(&group.repeats) {
            let (qat, result, (bits, method)) =
                (quantization.as_ref(), run.result(), codes(recipe.gradient_codes()));
            let widths = qat
                .map_or([32; 2], |qat| [qat.settings.weight_bits.get(), qat.settings.activation_bits.get()]);
            table.rows.push(row![
                group.model(),
                run.data.name.as_str(),
                group.label(),
                widths[0],
                widths[1],
                qat.map(|qat| qat.settings.method.to_string()),
                qat.filter(|qat| !qat.settings.method.is_learned()).map(|qat| qat.estimator.to_string()),
                qat.map(|qat| qat.is_static),
                recipe.epochs,
                recipe.workers,
                recipe.batch,
                recipe.lr,
                bits,
                method,
                run.seed,
                run.status.to_string(),
                run.steps,
                result.map(|it| it.loss),
                result.map(|it| it.accuracy),
                result.and_then(|it| it.f1),
                run.integer_accuracy,
                run.seconds().filter(|&seconds| seconds > 0.0),
            ]);
        }
    }
    table
}
