//! What to try next after a poor result.

use clipscope_experiment::QuantizeReport;
use clipscope_model::Signedness;
use clipscope_quant::{Bits, Granularity, Method};

/// Of accuracy. Answers change more often than they turn wrong, so agreement may fall by more.
const LARGE_DROP: f64 = 0.03;
const LARGE_DISAGREEMENT: f64 = 0.12;

/// The cheapest remedy first. Empty unless the model has lost much, or its float form is no better than a guess.
pub(crate) fn after(report: &QuantizeReport) -> Vec<String> {
    let (settings, score) = (&report.settings, report.run.score);
    let chance = 1.0 / report.model.classes as f64;
    // The weights of a model that was trained quantized may work only when they are rounded.
    let best = report.float_accuracy.map(|accuracy| accuracy.max(score.figure()));
    if best.is_some_and(|accuracy| score.samples >= 50 && accuracy < chance + 0.05) {
        return vec!["Check the mean and std, the size, the colour order and the order of the classes: even the float model does little better than guessing".into()];
    }
    let large = if report.data.labelled { LARGE_DROP } else { LARGE_DISAGREEMENT };
    if score.against_float.estimate > -large || !score.against_float.is_clear() {
        return Vec::new();
    }
    let is_narrow = settings.weight_bits.min(settings.activation_bits) < Bits::EIGHT;
    let remedies = [
        (
            settings.granularity == Granularity::Tensor,
            "Give each channel its own weight clip (--granularity channel)",
        ),
        (settings.method == Method::Max && is_narrow, "Clip with OCTAV in place of the max (--method octav)"),
        (
            settings.method == Method::Octav && !is_narrow,
            "Keep the outliers, which some models depend on (--method max)",
        ),
        (
            !settings.bias_correction,
            "Correct the biases, which costs nothing at run time (--bias-correction)",
        ),
        (
            settings.activations == Signedness::Signed,
            "Let activations be unsigned, which gains them a bit (--activations auto)",
        ),
        (
            settings.edge_bits < Bits::EIGHT && is_narrow,
            "Keep the first and last layers at 8 bits (--edge-bits 8)",
        ),
        (
            settings.activation_bits < Bits::EIGHT,
            "Widen the activations, which leaves the file as small (--activation-bits 8)",
        ),
        (
            settings.weight_bits < Bits::EIGHT,
            "Spend more bits on the weights that need them (--fit-size, or the Blame view)",
        ),
        (
            !is_narrow,
            "Find the layers that lose most, and leave them in float (--sensitivity, or the Blame view)",
        ),
        (
            is_narrow,
            "Retrain with the quantizers in the loop: deep models seldom survive 4 bits or fewer without that (clipscope train --init)",
        ),
    ];
    remedies.into_iter().filter(|remedy| remedy.0).map(|remedy| remedy.1.to_owned()).collect()
}
