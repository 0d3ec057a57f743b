//! The parts of a report as people read them, the same in the terminal and in the page.

use clipscope_model::{Arithmetic, Preprocessing, Runtime, Settings};
use clipscope_quant::{Bits, Grid};

pub use crate::numbers::*;
use crate::{
    Augmentation, BatchNorm, BiasCorrection, DataInfo, Difference, Inspection, Optimizer, QuestionData,
    Recipe, Schedule, Scheme, Spread, TrainData, TrainReport, Workload,
};

pub fn interval(difference: Difference) -> String {
    let [low, _, high] = difference.shown().map(signed);
    format!("{low} to {high}")
}

/// Prints the interval of a score against float. A signal-to-noise ratio is no change, so it has no plus sign.
pub fn score_interval(against_float: Difference) -> String {
    if against_float.in_decibels { interval(against_float).replace('+', "") } else { interval(against_float) }
}

/// Prints a difference without its interval. Points go without saying, and decibels do not.
pub fn estimate(difference: Difference) -> String {
    signed(difference.shown()[1]) + if difference.in_decibels { " dB" } else { "" }
}

/// As [`estimate`], always with the unit.
pub fn amount(difference: Difference) -> String {
    estimate(difference) + if difference.in_decibels { "" } else { " points" }
}

pub fn difference(difference: Difference) -> String {
    format!("{} ({})", estimate(difference), interval(difference))
}

/// Prints a mean accuracy, with its standard deviation in points if there is more than one seed.
pub fn spread(spread: Option<Spread>) -> String {
    match spread {
        Some(Spread { mean, deviation: Some(deviation), .. }) => {
            format!("{} ± {:.2}", percent(mean), 100.0 * deviation)
        }
        Some(Spread { mean, .. }) => percent(mean),
        None => "–".into(),
    }
}

/// Says what a run learned from, and what it was tested on.
pub fn samples(run: &TrainReport) -> String {
    let TrainData { train_samples, test_samples, questions, .. } = run.data;
    let Some(QuestionData { train, test, max_length, .. }) = questions else {
        return format!("{} images to train and {} to test", count(train_samples), count(test_samples));
    };
    let [train_words, test] = [train, test].map(|split| {
        format!("{} of {}", plural(split.questions, "question"), plural(split.articles, "article"))
    });
    let splits = match (run.recipe.epochs, train.questions) {
        (_, 0) => test,
        (0, _) => format!("{train_words} to calibrate and {test} to test"),
        _ => format!("{train_words} to train and {test} to test"),
    };
    format!("{splits}, in windows of {max_length} tokens")
}

pub fn recipe(run: &TrainReport) -> String {
    let (recipe, has_images) = (&run.recipe, !run.is_of_questions());
    if recipe.epochs == 0 {
        return format!("no training, batch {}", recipe.batch);
    }
    let Recipe { epochs, batch, lr, momentum, weight_decay, schedule, step_epochs, warmup, augment, .. } =
        recipe;
    let parts = [
        Some(plural(*epochs, "epoch")),
        Some(match recipe.workers {
            1 => format!("batch {batch}"),
            workers if !has_images => format!("batch {workers} × {batch}"),
            workers => format!("batch {workers} × {batch}, {}", sharing(recipe.scheme, recipe.batch_norm)),
        }),
        recipe.gradient_codes().filter(|_| recipe.workers > 1).map(|codes| codes.to_string()),
        Some(match schedule {
            Schedule::Step => format!("rate {lr}, a tenth after every {step_epochs} epochs"),
            _ => format!("{schedule} rate {lr}"),
        }),
        recipe
            .base_batch
            .map(|base| format!("scaled from batch {base} to {}", number(lr * recipe.lr_scale()))),
        (*warmup > 0.0)
            .then(|| format!("{warmup} epoch{} of warm-up", if *warmup == 1.0 { "" } else { "s" })),
        (recipe.optimizer == Optimizer::Adamw).then(|| "AdamW".into()),
        Some(format!("momentum {momentum}, decay {weight_decay}")),
        recipe.max_grad_norm.map(|norm| format!("gradients limited to {norm}")),
        has_images.then(|| {
            if *augment == Augmentation::None { "no augmentation".into() } else { augment.to_string() }
        }),
        recipe.dropout.map(|probability| format!("dropout {probability}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Says how workers share a step.
pub fn sharing(scheme: Scheme, batch_norm: BatchNorm) -> String {
    let scheme = if scheme == Scheme::Gather { "gathered on one worker, " } else { "" };
    format!("{scheme}{batch_norm} batch norm")
}

pub fn workload(workload: &Workload) -> String {
    let Workload { model, data, quantization, scheme, batch_norm, .. } = workload;
    let bits = quantization
        .as_ref()
        .map_or("in float".into(), |qat| format!("at {} ({})", widths(&qat.settings), qat.settings.method));
    let repeats = if workload.repeats > 1 {
        format!("; the median of {} timings", workload.repeats)
    } else {
        String::new()
    };
    let codes = workload.gradients.map(|codes| format!(", {codes}")).unwrap_or_default();
    format!("{model} on {data}, {bits}, {}{codes}{repeats}", sharing(*scheme, *batch_norm))
}

/// Names a grid, as in `int4` or `uint8`.
pub fn grid(grid: Grid) -> String {
    format!("{}int{}", if grid.signed { "" } else { "u" }, grid.bits)
}

/// A clip, or both ends of a range with a zero point.
pub fn ends(low: Option<f32>, clip: f32) -> String {
    low.map_or(String::new(), |low| format!("{}{} to ", if low < 0.0 { "−" } else { "" }, number(low.abs())))
        + &number(clip)
}

/// Prints `4 bits`, or `W4 A8` where weights and activations differ.
pub fn widths(settings: &Settings) -> String {
    match (settings.weight_bits, settings.activation_bits) {
        (weights, activations) if weights == activations => format!("{weights} bits"),
        (weights, activations) => format!("W{weights} A{activations}"),
    }
}

/// The target, what its file takes, and what it has done to the widths.
pub fn target(settings: &Settings, file_bytes: usize) -> String {
    let (target, size) = (settings.target, bytes(file_bytes));
    match settings.weight_grid(Bits::EIGHT).bits {
        _ if target == Runtime::C => format!("{target}: about {size} of flash"),
        Bits::EIGHT => format!("{target}: a file of {size}"),
        most => format!(
            "{target}: a file of {size}, whose weights have at most {most} bits so that no processor saturates"
        ),
    }
}

pub fn layer_widths(widths: &[Option<Bits>]) -> String {
    widths
        .iter()
        .map(|bits| bits.map_or("float".into(), |bits| bits.to_string()))
        .collect::<Vec<_>>()
        .join(" · ")
}

/// Names the inspected tensor, as in `fc1 weights channel 3`.
pub fn inspected(inspection: &Inspection) -> String {
    let channel = inspection.channel.map(|channel| format!(" channel {channel}"));
    format!("{} {}{}", inspection.layer, inspection.operand, channel.unwrap_or_default())
}

/// Says how an image becomes the model's input.
pub fn preprocessing(data: &DataInfo) -> String {
    let Preprocessing { raw, white, alpha, resize, interpolation, pad, crop, bgr, .. } = data.preprocessing;
    let (mean, std) = (figures(&data.normalization.mean), figures(&data.normalization.std));
    let filter = interpolation.map(|filter| format!(", {filter}")).unwrap_or_default();
    let steps = [
        white.map(|white| format!("white {white}")),
        alpha.map(|alpha| format!("alpha {alpha}")),
        resize.map(|resize| format!("resize {resize}{filter}")),
        crop.map(|crop| format!("crop {crop}")).filter(|_| pad.is_none()),
        pad.map(|grey| format!("padded with {grey}")),
        bgr.then(|| "BGR".into()),
        Some(if raw { "raw values".into() } else { format!("mean {mean}; std {std}") }),
    ];
    steps.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

pub fn bias_effect(correction: &BiasCorrection) -> String {
    format!(
        "{} ({}), from {} without it",
        amount(correction.gain),
        interval(correction.gain),
        correction.without.words()
    )
}

pub fn rung_name(arithmetic: Arithmetic) -> &'static str {
    match arithmetic {
        Arithmetic::Weights => "Weights only",
        Arithmetic::Activations => "Activations only",
        Arithmetic::Simulated => "Weights and activations",
        Arithmetic::Integer => "All-integer, i32 bias",
    }
}
