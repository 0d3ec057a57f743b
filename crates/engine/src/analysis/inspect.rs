//! The layers' histograms, and one tensor close up.

use std::sync::Arc;

use clipscope_experiment::{Inspection, LayerHistograms, Operand, Output, RoundedWeight, Target};
use clipscope_model::{Layer, NodePlan, Plan, Quantizer, Settings, Signedness};
use clipscope_quant::Grid;

use crate::{
    Error, Monitor,
    context::Context,
    explanation::{Ends, FEW_BINS, MANY_BINS, binned, distribution, explanation, methods_with},
    passes::{Activations, Quantized, binned_weights, observe},
};

pub(crate) fn histograms(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    activations: &Activations,
) -> Vec<LayerHistograms> {
    let network = plan.network(cx.network());
    let histograms = network.layers().map(|(index, layer)| LayerHistograms {
        name: network.nodes()[index].name.clone(),
        weights: distribution(&binned_weights(cx, plan, index, layer), FEW_BINS),
        input: distribution(&activations[&network.nodes()[index].inputs[0]], FEW_BINS),
    });
    histograms.collect()
}

/// The tensor is shown as it is quantized, which is after any equalization.
pub(crate) async fn inspect(
    cx: &mut Context<'_, impl Monitor>,
    target: &Target,
    settings: &Settings,
    main: &Quantized,
    baseline: Option<&Plan>,
) -> Result<Inspection, Error> {
    let plans: Vec<&Plan> = [&main.plan].into_iter().chain(baseline).collect();
    let (network, in_model) = (main.plan.network(cx.network()), Error::in_file(&cx.workload.name));
    let index = match &target.layer {
        Some(name) => network.find_layer(name).map_err(&in_model)?,
        None => network.layers().nth(network.layers().count() / 2).map_or(0, |layer| layer.0),
    };
    let node = &network.nodes()[index];
    let Some(layer) = node.layer() else {
        return Err(Error::Input(format!("{}: it has no weighted layer to inspect", cx.workload.name)));
    };
    // A layer left in float is shown on the grid that it would have.
    let mut quantized = main.steps.applied_to(settings);
    let own = quantized.layer_mut(&node.name);
    (own.float, own.method) = (false, settings.of_layer(&node.name).method.or(Some(settings.method)));
    let placed = Plan::place(network, &quantized).map_err(&in_model)?.nodes.swap_remove(index);
    let pick = |placed: &NodePlan| match target.operand {
        Operand::Weights => placed.weights.clone(),
        Operand::Input => placed.inputs.first().cloned(),
    };
    let Quantizer { grid, rows, method, low, .. } =
        pick(&placed).expect("a layer that is not spared has both quantizers");
    let row = if rows > 1 { target.channel } else { 0 };
    if row >= rows {
        let (model, layer, last) = (&cx.workload.name, &node.name, rows - 1);
        return Err(Error::Input(format!(
            "{model}: layer \"{layer}\" has no channel {row}. Choose one from 0 to {last}"
        )));
    }

    let values = layer.weights.values();
    let values = &values[row * (values.len() / rows)..][..values.len() / rows];
    let tensor = match target.operand {
        Operand::Weights => Arc::new(binned(values)),
        Operand::Input => observe(cx, &main.plan, &node.inputs).await?[&node.inputs[0]].clone(),
    };
    let in_use: Vec<Quantizer> = plans.iter().filter_map(|plan| pick(&plan.nodes[index])).collect();
    let mut choices = Vec::new();
    for method in methods_with([method].into_iter().chain(in_use.iter().map(|quantizer| quantizer.method))) {
        choices.push(match target.operand {
            Operand::Weights => (method, cx.device.clips(values, 1, grid, method).await?[0].into()),
            Operand::Input => (method, Ends::chosen(&tensor, grid, method, low.is_some())),
        });
    }
    let ends = in_use.first().map(|quantizer| Ends::of(quantizer, row));
    let weights = plans.iter().filter_map(|plan| plan.nodes[index].weights.as_ref());
    Ok(Inspection {
        layer: node.name.clone(),
        operand: target.operand,
        channel: (rows > 1).then_some(row),
        clip: ends.map(|ends| ends.clip),
        low: ends.and_then(|ends| ends.low),
        compensation: match target.operand {
            Operand::Weights => compensation(main, index, layer, target.channel).unwrap_or_default(),
            Operand::Input => Vec::new(),
        },
        explanation: explanation(&tensor, grid, &choices, ends, None),
        channel_mse: weights.map(|quantizer| channel_errors(cx, layer, quantizer)).collect(),
        outputs: outputs(cx, index, &quantized, &main.plan).await?,
    })
}

fn compensation(main: &Quantized, node: usize, layer: &Layer, channel: usize) -> Option<Vec<RoundedWeight>> {
    let (nudges, weights) =
        (main.compensation.nudges.get(&node)?.get(channel)?, main.plan.nodes[node].codes()?);
    let (first, step) = (channel * layer.conv.fan_in(), weights.steps[channel] as f32);
    let rounded = nudges.iter().map(|nudge| RoundedWeight {
        index: nudge.input,
        float: layer.weights.values()[first + nudge.input] / step,
        aim: nudge.aim / step,
        moved: nudge.moved / step,
        code: weights.codes[first + nudge.input],
    });
    (!weights.widened.contains(&channel)).then(|| rounded.collect())
}

fn channel_errors(cx: &Context<'_, impl Monitor>, layer: &Layer, quantizer: &Quantizer) -> Vec<f64> {
    let rows = layer.weights.values().chunks(layer.conv.fan_in()).zip(quantizer.clips.iter().cycle());
    rows.map(|(row, &clip)| cx.device.host().mse(row, &[clip], quantizer.grid)).collect()
}

async fn outputs(
    cx: &mut Context<'_, impl Monitor>,
    layer: usize,
    settings: &Settings,
    plan: &Plan,
) -> Result<Vec<Output>, Error> {
    let nodes: Vec<usize> = [layer].into_iter().chain(cx.network().relu_after(layer)).collect();
    let activations = observe(cx, plan, &nodes).await?;
    let output = |node: usize| {
        let (tensor, after_relu) = (&activations[&node], node != layer);
        let signed = !after_relu || settings.activations == Signedness::Signed;
        let grid = Grid { bits: settings.activation_bits, signed, kind: settings.grid };
        let (grid, Ends { low, clip }) = match reader(cx, node, plan).filter(|_| after_relu) {
            Some(quantizer) => (quantizer.grid, Ends::of(quantizer, 0)),
            None => (grid, tensor.clip(grid, settings.method).into()),
        };
        Output { after_relu, distribution: distribution(tensor, MANY_BINS), grid, clip, low }
    };
    Ok(nodes.into_iter().map(output).collect())
}

/// The first quantizer that a node's values reach, past any max pooling.
fn reader<'plan>(
    cx: &Context<'_, impl Monitor>,
    source: usize,
    plan: &'plan Plan,
) -> Option<&'plan Quantizer> {
    cx.network().nodes().iter().enumerate().find_map(|(index, node)| {
        let operand = node.inputs.iter().position(|&input| input == source)?;
        if node.op.passes_sums() { reader(cx, index, plan) } else { plan.nodes[index].inputs.get(operand) }
    })
}
