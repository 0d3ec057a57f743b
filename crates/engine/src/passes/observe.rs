//! The float model's activations are seen once, as histograms, which then serve every width and method.

use std::{collections::HashMap, sync::Arc};

use clipscope_model::Layer;
use clipscope_quant::BinnedValues;

use crate::{Error, Monitor, batches::Samples, context::Context, explanation::binned};

/// By node, the float model's values over the calibration samples.
pub(crate) type Activations = HashMap<usize, Arc<BinnedValues>>;

/// Observes every node that any settings could quantize, so that one pass over the samples serves them all. The outputs
/// are observed too, so that an overflow in a last layer shows here.
pub(crate) async fn observe_operands(cx: &mut Context<'_, impl Monitor>) -> Result<Activations, Error> {
    let network = cx.network();
    let operands = network.nodes().iter().filter(|node| node.op.takes_codes()).flat_map(|node| &node.inputs);
    let nodes: Vec<usize> =
        operands.chain(network.outputs().iter().map(|output| &output.node)).copied().collect();
    observe(cx, &nodes).await
}

/// Runs the calibration samples once for those of the nodes that have not been observed before.
pub(crate) async fn observe(
    cx: &mut Context<'_, impl Monitor>,
    nodes: &[usize],
) -> Result<Activations, Error> {
    let mut missing: Vec<usize> =
        nodes.iter().copied().filter(|node| !cx.caches.activations.contains_key(node)).collect();
    missing.sort_unstable();
    missing.dedup();
    if !missing.is_empty() {
        let (mut runner, samples) = (cx.load_float()?, cx.calibration());
        let slots: Vec<_> = missing.iter().map(|&node| runner.program().slot_of(node)).collect();
        let mut batches = samples.batches(cx.device.batch(runner.program()));
        let next_batch = async || Ok(batches.next(&mut cx.progress).await?.map(|batch| batch.input));
        for (histogram, node) in runner.histograms(&slots, next_batch).await?.iter().zip(missing) {
            let tensor = histogram.binned().ok_or_else(|| cx.workload.overflow(node))?;
            cx.caches.activations.insert(node, Arc::new(tensor));
        }
    }
    Ok(nodes.iter().map(|&node| (node, cx.caches.activations[&node].clone())).collect())
}

pub(crate) fn binned_weights(
    cx: &mut Context<'_, impl Monitor>,
    node: usize,
    layer: &Layer,
) -> Arc<BinnedValues> {
    let find = || Arc::new(binned(layer.weights.values()));
    cx.caches.weights.entry(node).or_insert_with(find).clone()
}
