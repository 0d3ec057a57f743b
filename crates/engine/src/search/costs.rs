//! What each layer is expected to cost at each width, as a divergence from float.
//!
//! Layers are probed alone, on a few calibration samples and with nearest rounding. The probes share a fixed number of
//! samples and of runs, so their time is linear in depth. Compensated rounding knows what share of each error it leaves.

use clipscope_model::{Arithmetic, Plan, Program, Rounding, Settings};
use clipscope_quant::Bits;

use super::knapsack::Choice;
use crate::{
    Error, Monitor,
    batches::Samples,
    context::Context,
    passes::{Quantized, calibrate, divergences},
};

/// All probes together take as long as this many runs over the calibration samples.
const PASSES: usize = 3;
/// A probe of a small model may always take this many multiply-adds.
const QUICK_WORK: u64 = 1 << 26;
/// A deeper network's layers are probed in as many groups.
const MOST_GROUPS: usize = 64;
const FEWEST_SAMPLES: usize = 8;
/// Every width is probed if each probe can still have this many samples. Otherwise one width stands for all.
const ENOUGH_SAMPLES: usize = 16;

/// For each layer, a choice for the width that it has in each of these plans, which differ in nothing else. `stored` gives
/// the bits that count for a width, and `whole` is the model quantized in full.
pub(crate) async fn of_widths(
    cx: &mut Context<'_, impl Monitor>,
    recipes: &[Settings],
    whole: &Quantized,
    stored: impl Fn(Bits) -> Bits,
) -> Result<Vec<Vec<Choice>>, Error> {
    let (layers, mut plans) = (Vec::from_iter(cx.network().layers().map(|layer| layer.0)), Vec::new());
    for settings in recipes {
        let mut settings = settings.clone();
        settings.bias_correction |= whole.steps.rounding == Rounding::Compensated;
        plans.push(calibrate(cx, &settings, whole.steps).await?);
    }
    let nearest_four =
        (0..recipes.len()).min_by_key(|&nth| recipes[nth].weight_bits.get().abs_diff(4)).unwrap_or(0);
    let probes_all = samples_each(cx, layers.len() * plans.len()) >= ENOUGH_SAMPLES;
    let probed = if probes_all { 0..plans.len() } else { nearest_four..nearest_four + 1 };
    cx.progress.begin("Probing the layers", probed.len() * layers.len().min(MOST_GROUPS));
    let mut harms = Vec::new();
    for plan in &plans[probed.clone()] {
        harms.push(harms_of(cx, plan, Arithmetic::Weights, probed.len()).await?);
    }
    let of_layer = |(nth, &node): (usize, &usize)| {
        let weights =
            plans[0].network(cx.network()).nodes()[node].layer().map_or(&[][..], |it| it.weights.values());
        let error = |plan: &Plan| {
            plan.nodes[node]
                .weights
                .as_ref()
                .map_or(0.0, |it| cx.device.host().mse(weights, &it.clips, it.grid))
        };
        let share_left = whole.compensation.shares_left.get(&node).copied().unwrap_or(1.0);
        let choice = |(place, plan): (usize, &Plan)| {
            let harm = match probes_all {
                true => harms[place][nth],
                false => harms[0][nth] * error(plan) / error(&plans[nearest_four]).max(f64::MIN_POSITIVE),
            };
            let bits = plan.nodes[node].weights.as_ref().map(|it| it.grid.bits);
            Choice::new(bits, weights.len(), bits.map(&stored), share_left * harm)
        };
        plans.iter().enumerate().map(choice).collect()
    };
    Ok(layers.iter().enumerate().map(of_layer).collect())
}

/// For each layer, the choice between the width that it has in this plan and float.
pub(super) async fn of_floats(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    stored: impl Fn(Bits) -> Bits,
) -> Result<Vec<Vec<Choice>>, Error> {
    cx.progress.begin("Probing the layers", cx.network().layers().count().min(MOST_GROUPS));
    let harms = harms_of(cx, plan, Arithmetic::Integer, 1).await?;
    let both = cx.network().layers().zip(harms).map(|((node, layer), harm)| {
        let (bits, weights) =
            (plan.nodes[node].weights.as_ref().map(|it| it.grid.bits), layer.weights.values().len());
        vec![Choice::new(bits, weights, bits.map(&stored), harm), Choice::new(None, weights, None, 0.0)]
    });
    Ok(both.collect())
}

/// The divergence that each layer causes alone. `plans` is how many are probed in all.
async fn harms_of(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    arithmetic: Arithmetic,
    plans: usize,
) -> Result<Vec<f64>, Error> {
    let (network, mut harms) = (cx.network(), Vec::new());
    let layers = Vec::from_iter(network.layers().map(|layer| layer.0));
    let (all, wanted) =
        (cx.calibration(), samples_each(cx, layers.len().min(MOST_GROUPS) * plans).max(FEWEST_SAMPLES));
    // The calibration samples may be sorted by class, and those for fitting are shuffled.
    let samples = if wanted < cx.fitting().count() { cx.fitting().first(wanted) } else { all };
    for group in layers.chunks(layers.len().div_ceil(MOST_GROUPS).max(1)) {
        let nodes = Vec::from_iter(group.iter().flat_map(|&layer| network.layer_with_followers(layer)));
        let total: f64 = divergences(cx, &plan.only(&nodes), arithmetic, samples).await?.iter().sum();
        harms.extend(group.iter().map(|_| total.max(0.0) / (samples.count() * group.len()) as f64));
    }
    Ok(harms)
}

fn samples_each(cx: &Context<'_, impl Monitor>, runs: usize) -> usize {
    let quick = QUICK_WORK / Program::float(cx.network()).work_per_sample().max(1);
    (PASSES * cx.calibration().count() / runs.max(1)).max(quick as usize)
}
