//! What to try next after a poor result.

use clipscope_experiment::{Distillation, QuantizeReport, Steps};
use clipscope_model::{Note, Rounding, Signedness};
use clipscope_quant::{Bits, Granularity, Method};

use crate::{barriers, workload::Workload};

/// The drop in accuracy that counts as large. Answers change more often than they turn wrong, so agreement may fall by
/// more.
const LARGE_DROP: f64 = 0.03;
const LARGE_DISAGREEMENT: f64 = 0.12;
/// Below this ratio, the error is over a sixth of the signal.
const LOW_DECIBELS: f64 = 15.0;

/// The remedies, cheapest first. There are none unless the model has lost much, or its float form is no better than a
/// guess.
pub(crate) fn after(report: &QuantizeReport, workload: &Workload) -> Vec<Note> {
    let is_trained = workload.trained_settings().is_some();
    let (settings, score) = (&report.settings, report.run.score);
    let chance = 1.0 / report.model.classes as f64;
    // The weights of a model that was trained quantized may work only when they are rounded.
    let best = report.float_accuracy.map(|accuracy| accuracy.max(score.figure()));
    if best.is_some_and(|accuracy| score.samples >= 50 && accuracy < chance + 0.05) {
        let suspects = match report.has_rows() {
            true => "the scaling and the order of the features,",
            false => "the mean and std, the size, the colour order",
        };
        let text = format!(
            "Check {suspects} and the order of the classes: even the float model does little better than guessing"
        );
        return vec![Note::advice(text)];
    }
    let large = if report.data.labelled { LARGE_DROP } else { LARGE_DISAGREEMENT };
    let has_lost_much = match report.gives_classes() {
        true => score.against_float.estimate <= -large && score.against_float.is_clear(),
        false => score.figure() < LOW_DECIBELS,
    };
    if !has_lost_much || report.model.is_quantized {
        return Vec::new();
    }
    let is_narrow = settings.weight_bits.min(settings.activation_bits) < Bits::EIGHT;
    let may_help = |method: Method| figure_of(report, method).is_none_or(|figure| figure > score.figure());
    let fit = report.analyses.fit_size.as_ref();
    let remedies = [
        (
            // A checkpoint's weights were trained for the quantizer that it has.
            Steps::asked_by(settings) != Steps::all() && !is_trained,
            Note::advice("Add zero points, equalization and compensated rounding, which need no labels")
                .set("zero-points", "on")
                .set("equalize", "on")
                .set("rounding", Rounding::Compensated),
        ),
        (
            settings.granularity == Granularity::Tensor,
            Note::advice("Give each channel its own weight clip").set("granularity", Granularity::Channel),
        ),
        (
            settings.method == Method::Max && is_narrow && may_help(Method::Octav),
            Note::advice("Clip with OCTAV in place of the max").set("method", Method::Octav),
        ),
        (
            // A row's 8-bit clip is as wide as its max already.
            settings.method == Method::Octav && !is_narrow && !report.has_rows() && may_help(Method::Max),
            Note::advice("Keep the outliers, which some models depend on").set("method", Method::Max),
        ),
        (
            !settings.bias_correction && report.steps.rounding == Rounding::Nearest,
            Note::advice("Correct the biases, which costs nothing at run time").set("bias-correction", true),
        ),
        (
            settings.activations == Signedness::Signed,
            Note::advice("Let activations be unsigned, which gains them a bit")
                .set("activations", Signedness::Auto),
        ),
        (
            settings.edge_bits < Bits::EIGHT && is_narrow,
            Note::advice("Keep the first and last layers at 8 bits").set("edge-bits", Bits::EIGHT),
        ),
        (
            settings.activation_bits < Bits::EIGHT,
            Note::advice("Widen the activations, which leaves the file as small")
                .set("activation-bits", Bits::EIGHT),
        ),
        (
            settings.weight_bits < Bits::EIGHT && fit.is_none(),
            Note::advice("Spend more bits on the weights that need them").give("fit-size"),
        ),
        (
            !is_narrow,
            Note::advice("Find the layers that lose most, and leave them in float").give("sensitivity"),
        ),
        (
            // Distilling takes no layer's exceptions, so its command would be of another model.
            is_narrow && !is_trained && settings.layers.is_empty() && barriers(&workload.network).is_ok(),
            Distillation::advice(),
        ),
    ];
    remedies.into_iter().filter(|remedy| remedy.0).map(|remedy| remedy.1).collect()
}

/// What the report shows for another method at the same widths, if anything.
fn figure_of(report: &QuantizeReport, method: Method) -> Option<f64> {
    let baseline = report.baseline.iter().filter(|it| it.run.method == method).map(|it| it.run.score);
    let narrowest = report.settings.weight_bits.min(report.settings.activation_bits);
    let swept =
        report.analyses.bits_sweep.iter().flatten().filter(|it| (it.method, it.bits) == (method, narrowest));
    baseline.chain(swept.map(|it| it.score)).next().map(|score| score.figure())
}
