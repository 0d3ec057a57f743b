//! Weight widths for a budget of packed weights. The scored samples play no part in the choice.
//!
//! The knapsack's best few choices and the uniform width run as whole models, and the closest to float wins.

use clipscope_experiment::{Budget, SizeFit, Widths};
use clipscope_model::{Arithmetic, Plan, Rounding, Settings};
use clipscope_quant::Bits;

use super::Basis;
use crate::{
    Error, Monitor,
    context::Context,
    export::file_bytes,
    metric::Predictions,
    passes::{calibrate, divergences, predict, quantize},
    search::{costs, knapsack::frontier, widths_of},
};

/// This many choices are tried with nearest rounding. Compensation is slow, so it gets one.
const FINALISTS: usize = 4;

pub(super) async fn fit_size(
    cx: &mut Context<'_, impl Monitor>,
    budget: Budget,
    basis: &Basis<'_>,
) -> Result<SizeFit, Error> {
    let network = cx.network();
    let budget_bytes = budget.bytes(network.weight_count());
    let recipes = Bits::ALL.map(|bits| {
        let mut free = basis.settings.with_weight_bits([]);
        free.weight_bits = bits;
        free
    });
    cx.progress.begin("Scoring each width", Bits::ALL.len());
    let mut uniform = Vec::new();
    for settings in &recipes {
        uniform.push(calibrate(cx, settings, basis.steps).await?);
    }
    let widest_within = uniform.iter().rposition(|plan| plan.weight_bytes(network) <= budget_bytes);
    let mut rows = Vec::new();
    for (nth, (plan, settings)) in uniform.iter().zip(&recipes).enumerate() {
        rows.push(match Some(nth) == widest_within {
            true => Default::default(),
            false => widths(cx, plan, settings, Rounding::Nearest, basis).await?,
        });
    }
    let mut fitted = None;
    if let Some(widest) = widest_within {
        // These are quantized in full, as an export with their widths would be.
        let settings = with_widths(cx, basis.settings, &widths_of(network, &uniform[widest]));
        let whole = quantize(cx, &settings).await?;
        rows[widest] = widths(cx, &whole.plan, &settings, whole.steps.rounding, basis).await?;
        let options = costs::of_widths(cx, &recipes, &whole, |bits| bits).await?;
        let finalists = if whole.steps.rounding == Rounding::Nearest { FINALISTS } else { 1 };
        let mut best = (divergence(cx, &whole.plan).await?, whole, settings);
        for choice in frontier(&options, budget_bytes).iter().rev().take(finalists) {
            let settings = with_widths(cx, basis.settings, &choice.bits);
            let whole = quantize(cx, &settings).await?;
            let divergence = divergence(cx, &whole.plan).await?;
            if divergence < best.0 {
                best = (divergence, whole, settings);
            }
        }
        cx.progress.begin("Scoring the fitted size", 1);
        fitted = Some(widths(cx, &best.1.plan, &best.2, best.1.steps.rounding, basis).await?);
    }
    let gain = fitted
        .as_ref()
        .zip(widest_within)
        .map(|(fitted, widest)| basis.scorer.difference(&fitted.1, &rows[widest].1));
    Ok(SizeFit {
        budget_bytes,
        least_bytes: uniform[0].weight_bytes(network),
        fitted: fitted.map(|fitted| fitted.0),
        gain,
        uniform: rows.into_iter().map(|row| row.0).collect(),
    })
}

async fn divergence(cx: &mut Context<'_, impl Monitor>, plan: &Plan) -> Result<f64, Error> {
    Ok(divergences(cx, plan, Arithmetic::Integer, cx.calibration()).await?.iter().sum())
}

fn with_widths(cx: &Context<'_, impl Monitor>, settings: &Settings, bits: &[Option<Bits>]) -> Settings {
    let names = cx.network().layers().map(|(node, _)| cx.network().nodes()[node].name.as_str());
    settings.with_weight_bits(names.zip(bits.iter().copied()))
}

async fn widths(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    settings: &Settings,
    rounding: Rounding,
    basis: &Basis<'_>,
) -> Result<(Widths, Predictions), Error> {
    let predictions = predict(cx, plan, Arithmetic::Integer).await?;
    let widths = Widths {
        weight_bits: widths_of(cx.network(), plan),
        weight_bytes: plan.weight_bytes(cx.network()),
        file_bytes: file_bytes(cx, plan, settings).ok(),
        rounding,
        score: basis.scorer.score(&predictions),
        outputs: predictions.outputs(cx.network()),
    };
    Ok((widths, predictions))
}
