//! The float model's activations are seen once, as histograms, which then serve every width and method.

use std::{collections::HashMap, sync::Arc};

use clipscope_model::{Layer, Network, Plan, Program};
use clipscope_quant::BinnedValues;

use crate::{Error, Monitor, batches::Samples, context::Context, explanation::binned};

/// An equalized network takes a pass of its own, so it is observed on fewer samples.
const MOST_EQUALIZED_SAMPLES: usize = 256;

/// By node, the float model's values over the calibration samples.
pub(crate) type Activations = HashMap<usize, Arc<BinnedValues>>;

/// The nodes that any settings could quantize, in order. See [`Network::feeds_layers`].
pub(super) fn operands(network: &Network, whole_classifier: bool) -> Vec<usize> {
    let feeders = network.nodes().iter().zip(network.feeds_layers(whole_classifier));
    let readers = feeders.filter(|(node, feeds)| *feeds && node.op.takes_codes()).map(|it| it.0);
    let mut nodes: Vec<usize> = readers.flat_map(|node| &node.inputs).copied().collect();
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}

/// Observes all operands, so that one pass over the samples serves any settings. The outputs are observed too, so that an
/// overflow in a last layer shows here.
pub(crate) async fn observe_operands(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
) -> Result<Activations, Error> {
    let mut nodes = operands(cx.network(), true);
    nodes.extend(cx.network().outputs().iter().map(|output| output.node));
    let placed = cx.network().nodes().iter().zip(&plan.nodes).filter(|it| !it.1.inputs.is_empty());
    nodes.extend(placed.flat_map(|it| &it.0.inputs));
    observe(cx, plan, &nodes).await
}

/// Runs the calibration samples once for those of the nodes that have not been observed before. Of the plan, only its
/// equalization counts. That also clamps a value where its readers are flat, and keeps the held-out samples unseen.
pub(crate) async fn observe(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    nodes: &[usize],
) -> Result<Activations, Error> {
    let (equalization, is_equalized) = (plan.equalization.as_deref(), plan.equalization.is_some());
    let is_missing = |&node: &usize| !cx.caches.activations.contains_key(&(node, is_equalized));
    let mut missing: Vec<usize> = nodes.iter().copied().filter(is_missing).collect();
    missing.sort_unstable();
    missing.dedup();
    if !missing.is_empty() {
        let mut program = Program::float(plan.network(cx.network()));
        let slot_of = |&node: &usize| match equalization.and_then(|it| it.moving_ranges(node)) {
            Some(bounds) => program.clamped(program.slot_of(node), bounds),
            None => program.slot_of(node),
        };
        let slots: Vec<_> = missing.iter().map(slot_of).collect();
        let (mut runner, samples) = (
            cx.device.load(program)?,
            if is_equalized { cx.fitting().first(MOST_EQUALIZED_SAMPLES) } else { cx.calibration() },
        );
        let batches = samples.batches(cx.device.batch_for_outputs(runner.program()));
        for (histogram, node) in
            runner.histograms(&slots, batches, &mut cx.progress).await?.iter().zip(missing)
        {
            let tensor = histogram.binned().ok_or_else(|| cx.workload.overflow(node))?;
            cx.caches.activations.insert((node, is_equalized), Arc::new(tensor));
        }
    }
    Ok(nodes.iter().map(|&node| (node, cx.caches.activations[&(node, is_equalized)].clone())).collect())
}

/// `layer` is that of the plan's own network.
pub(crate) fn binned_weights(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    node: usize,
    layer: &Layer,
) -> Arc<BinnedValues> {
    let find = || Arc::new(binned(layer.weights.values()));
    cx.caches.weights.entry((node, plan.equalization.is_some())).or_insert_with(find).clone()
}
