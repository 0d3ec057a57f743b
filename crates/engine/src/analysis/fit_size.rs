//! Weight widths for a size budget.
//!
//! Each layer is tried alone at each width, and costs the divergence that it causes from the
//! float model's outputs on the calibration samples. A knapsack finds the cheapest sums of costs
//! within the budget. Costs only roughly add up, so the best few and the uniform width then run as
//! whole integer models, and the closest to float wins. The scored samples play no part in the choice.

use clipscope_experiment::{Budget, SizeFit, Steps, Widths};
use clipscope_model::{Arithmetic, Plan, Rounding, Settings};
use clipscope_quant::Bits;

use super::Basis;
use crate::{
    Error, Monitor,
    context::Context,
    metric::Predictions,
    passes::{calibrate, divergences, predict, quantize},
};

const FINALISTS: usize = 4;
/// Keeps the knapsack's memory bounded in deep networks.
const MOST_PARTIAL_CHOICES: usize = 4096;

/// Widths for the first so many layers. A layer left in float has none.
#[derive(Clone, Debug, Default, PartialEq)]
struct Choice {
    bits: Vec<Option<Bits>>,
    bytes: usize,
    cost: f64,
}

pub(super) async fn fit_size(
    cx: &mut Context<'_, impl Monitor>,
    budget: Budget,
    basis: &Basis<'_>,
) -> Result<SizeFit, Error> {
    let network = cx.network();
    let budget_bytes = budget.bytes(network.weight_count());
    let mut free = basis.settings.with_weight_bits([]);
    cx.progress.begin("Fitting the size", (network.layers().count() + 1) * Bits::ALL.len() + FINALISTS + 2);
    let mut uniform = Vec::new();
    for bits in Bits::ALL {
        free.weight_bits = bits;
        uniform.push(calibrate(cx, &free, basis.steps).await?);
    }
    let widest_within = uniform.iter().rposition(|plan| plan.weight_bytes(network) <= budget_bytes);
    let mut rows = Vec::new();
    for (nth, plan) in uniform.iter().enumerate() {
        rows.push(match Some(nth) == widest_within {
            true => Default::default(),
            false => widths(cx, plan, Rounding::Nearest, basis).await?,
        });
    }
    let mut fitted = None;
    if let Some(widest) = widest_within {
        let bits = choose(cx, &free, basis.steps, &uniform, widest, budget_bytes).await?;
        // These two are quantized in full, as an export with their widths would be.
        for (row, bits) in
            [(&mut rows[widest], layer_bits(cx, &uniform[widest])), (fitted.insert(Default::default()), bits)]
        {
            let whole = quantize(cx, &with_widths(cx, basis.settings, &bits)).await?;
            cx.progress.begin("Scoring the fitted size", 1);
            *row = widths(cx, &whole.plan, whole.steps.rounding, basis).await?;
        }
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

async fn choose(
    cx: &mut Context<'_, impl Monitor>,
    free: &Settings,
    steps: Steps,
    uniform: &[Plan],
    widest: usize,
    budget: usize,
) -> Result<Vec<Option<Bits>>, Error> {
    let network = cx.network();
    let mut options = Vec::new();
    for (node, _) in network.layers() {
        let mut widths: Vec<Choice> = Vec::new();
        for plan in uniform {
            let cost = divergence(cx, &plan.only(&[node]), Arithmetic::Weights).await?;
            let bits = plan.nodes[node].weights.as_ref().map(|weights| weights.grid.bits);
            widths.push(Choice { bits: vec![bits], bytes: plan.layer_bytes(network, node), cost });
        }
        options.push(widths);
    }
    let mut best = layer_bits(cx, &uniform[widest]);
    let mut least = divergence(cx, &uniform[widest], Arithmetic::Integer).await?;
    for choice in cheapest(&options, budget).into_iter().take(FINALISTS) {
        let plan = calibrate(cx, &with_widths(cx, free, &choice.bits), steps).await?;
        let divergence = divergence(cx, &plan, Arithmetic::Integer).await?;
        if divergence < least {
            (best, least) = (choice.bits, divergence);
        }
    }
    Ok(best)
}

async fn divergence(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    arithmetic: Arithmetic,
) -> Result<f64, Error> {
    Ok(divergences(cx, plan, arithmetic, cx.calibration()).await?.iter().sum())
}

fn layer_bits(cx: &Context<'_, impl Monitor>, plan: &Plan) -> Vec<Option<Bits>> {
    cx.network().layers().map(|(node, _)| plan.nodes[node].weights.as_ref().map(|it| it.grid.bits)).collect()
}

fn with_widths(cx: &Context<'_, impl Monitor>, settings: &Settings, bits: &[Option<Bits>]) -> Settings {
    let names = cx.network().layers().map(|(node, _)| cx.network().nodes()[node].name.as_str());
    settings.with_weight_bits(names.zip(bits.iter().copied()))
}

async fn widths(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    rounding: Rounding,
    basis: &Basis<'_>,
) -> Result<(Widths, Predictions), Error> {
    let predictions = predict(cx, plan, Arithmetic::Integer).await?;
    let widths = Widths {
        weight_bits: layer_bits(cx, plan),
        weight_bytes: plan.weight_bytes(cx.network()),
        rounding,
        score: basis.scorer.score(&predictions),
        outputs: predictions.outputs(cx.network()),
    };
    Ok((widths, predictions))
}

/// Ways to take one option of each layer within the budget that no smaller one beats, cheapest first.
fn cheapest(options: &[Vec<Choice>], budget: usize) -> Vec<Choice> {
    let mut frontier = vec![Choice::default()];
    for layer in options {
        let extend = |(so_far, next): (&Choice, &Choice)| Choice {
            bits: [&so_far.bits[..], &next.bits].concat(),
            bytes: so_far.bytes + next.bytes,
            cost: so_far.cost + next.cost,
        };
        let pairs = frontier.iter().flat_map(|so_far| layer.iter().map(move |next| (so_far, next)));
        let mut longer: Vec<Choice> = pairs.map(extend).filter(|choice| choice.bytes <= budget).collect();
        longer.sort_by(|a, b| a.bytes.cmp(&b.bytes).then(a.cost.total_cmp(&b.cost)));
        longer.dedup_by(|larger, kept| larger.cost >= kept.cost);
        let stride = longer.len().div_ceil(MOST_PARTIAL_CHOICES).max(1);
        frontier = longer.into_iter().step_by(stride).collect();
    }
    frontier.reverse();
    frontier
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_knapsack_finds_what_trying_everything_finds() {
        let layer = |weights: usize, fragility: f64| {
            let option = |bits: Bits| Choice {
                bits: vec![Some(bits)],
                bytes: weights * usize::from(bits.get()),
                cost: fragility / 4f64.powi(bits.get().into()),
            };
            Bits::ALL.map(option).to_vec()
        };
        let options = [layer(3, 50.0), layer(40, 1.0), layer(11, 7.0)];
        for budget in (108..440).step_by(13) {
            let all = (0..343)
                .map(|pick| [&options[0][pick % 7], &options[1][pick / 7 % 7], &options[2][pick / 49]]);
            let within = all.filter(|picks| picks.iter().map(|pick| pick.bytes).sum::<usize>() <= budget);
            let least = within.map(|picks| picks.iter().map(|pick| pick.cost).sum()).fold(f64::MAX, f64::min);
            assert_eq!(cheapest(&options, budget)[0].cost, least, "within {budget}");
        }
        assert_eq!(cheapest(&options, 107), []);
    }
}
