//! Bias correction, which cancels the mean error of each layer's rounded weights.

use std::sync::Arc;

use clipscope_model::{Arithmetic, Plan, bias_shift};

use crate::{Error, Monitor, batches::Samples, context::Context};

pub(super) async fn correct_biases(cx: &mut Context<'_, impl Monitor>, plan: &mut Plan) -> Result<(), Error> {
    let float = plan.only(&[]);
    let means = mean_inputs(cx, &float).await?;
    for ((node, layer), mean) in float.network(cx.network()).layers().zip(means.iter()) {
        let placed = &mut plan.nodes[node];
        if let Some(quantizer) = &placed.weights {
            placed.bias_shift = bias_shift(layer, quantizer, mean);
        }
    }
    Ok(())
}

/// For each layer, the mean of its input in the float model over the calibration samples.
async fn mean_inputs(cx: &mut Context<'_, impl Monitor>, float: &Plan) -> Result<Arc<[Vec<f64>]>, Error> {
    let which = usize::from(float.equalization.is_some());
    if let Some(known) = &cx.caches.mean_inputs[which] {
        return Ok(known.clone());
    }
    let (network, samples, mut runner) =
        (cx.network(), cx.calibration(), cx.load(float, Arithmetic::Integer)?);
    let nodes: Vec<usize> = network.layers().map(|(index, _)| network.nodes()[index].inputs[0]).collect();
    let mut means: Vec<Vec<f64>> =
        nodes.iter().map(|&node| vec![0.0; network.nodes()[node].shape.size()]).collect();
    let (count, mut batches) =
        (samples.count() as f64, samples.batches(cx.device.batch(runner.program()).div_ceil(2)));
    while let Some(batch) = batches.next(&mut cx.progress).await? {
        for (mean, values) in means.iter_mut().zip(runner.reals(&batch.input, &nodes).await?) {
            for sample in values.chunks(mean.len()) {
                mean.iter_mut().zip(sample).for_each(|(mean, value)| *mean += value / count);
            }
        }
    }
    Ok(cx.caches.mean_inputs[which].insert(means.into()).clone())
}
