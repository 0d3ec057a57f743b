//! The layers' histograms, and one tensor close up.

use std::sync::Arc;

use clipscope_experiment::{Inspection, LayerHistograms, Operand, Output, Target};
use clipscope_model::{Layer, NodeOp, NodePlan, Plan, Quantizer, Settings, Signedness};
use clipscope_quant::Grid;

use crate::{
    Error, Monitor,
    calibrate::points_of,
    explanation::{FEW_BINS, MANY_BINS, distribution, explanation, methods_with},
    job::Job,
};

impl<M: Monitor> Job<'_, M> {
    pub(crate) fn histograms(&mut self) -> Vec<LayerHistograms> {
        let network = self.network();
        let histograms = network.layers().map(|(index, layer)| LayerHistograms {
            name: network.nodes()[index].name.clone(),
            weights: distribution(&self.weight_points(index, layer), FEW_BINS),
            input: distribution(&self.caches.activations[&network.nodes()[index].inputs[0]], FEW_BINS),
        });
        histograms.collect()
    }

    /// `plans` are the main run's and any baseline's.
    pub(crate) async fn inspect(
        &mut self,
        target: &Target,
        settings: &Settings,
        plans: &[Plan],
    ) -> Result<Inspection, Error> {
        let (network, in_model) = (self.network(), Error::in_file(&self.subject.name));
        let index = match &target.layer {
            Some(name) => network.find_layer(name).map_err(&in_model)?,
            None => network.layers().nth(network.layers().count() / 2).map_or(0, |layer| layer.0),
        };
        let node = &network.nodes()[index];
        let NodeOp::Layer(layer) = &node.op else {
            return Err(Error::Input(format!("{}: it has no weighted layer to inspect", self.subject.name)));
        };
        // A layer left in float is shown on the grid that it would have.
        let mut quantized = settings.clone();
        quantized.layer_mut(&node.name).float = false;
        let placed = Plan::place(network, &quantized).map_err(&in_model)?.nodes.swap_remove(index);
        let pick = |placed: &NodePlan| match target.operand {
            Operand::Weights => placed.weights.clone(),
            Operand::Input => placed.inputs.first().cloned(),
        };
        let Quantizer { grid, rows, method, .. } =
            pick(&placed).expect("a layer that is not spared has both quantizers");
        let row = if rows > 1 { target.channel } else { 0 };
        if row >= rows {
            let (model, layer, last) = (&self.subject.name, &node.name, rows - 1);
            return Err(Error::Input(format!(
                "{model}: layer \"{layer}\" has no channel {row}. Choose one from 0 to {last}"
            )));
        }

        let values = layer.weights.values();
        let values = &values[row * (values.len() / rows)..][..values.len() / rows];
        let points = match target.operand {
            Operand::Weights => Arc::new(points_of(values)),
            Operand::Input => self.caches.activations[&node.inputs[0]].clone(),
        };
        let in_use: Vec<Quantizer> = plans.iter().filter_map(|plan| pick(&plan.nodes[index])).collect();
        let mut choices = Vec::new();
        for method in
            methods_with([method].into_iter().chain(in_use.iter().map(|quantizer| quantizer.method)))
        {
            choices.push(match target.operand {
                Operand::Weights => (method, self.device.clips(values, 1, grid, method).await?[0]),
                Operand::Input => (method, points.clip(grid, method)),
            });
        }
        let clip = in_use.first().map(|quantizer| quantizer.clips[row]);
        let weights = plans.iter().filter_map(|plan| plan.nodes[index].weights.as_ref());
        Ok(Inspection {
            layer: node.name.clone(),
            operand: target.operand,
            channel: (rows > 1).then_some(row),
            clip,
            explanation: explanation(&points, grid, &choices, clip, None),
            channel_mse: weights.map(|quantizer| self.channel_errors(layer, quantizer)).collect(),
            outputs: self.outputs(index, settings, &plans[0]).await?,
        })
    }

    fn channel_errors(&self, layer: &Layer, quantizer: &Quantizer) -> Vec<f64> {
        let rows = layer.weights.values().chunks(layer.conv.fan_in()).zip(quantizer.clips.iter().cycle());
        rows.map(|(row, &clip)| self.device.host().mse(row, &[clip], quantizer.grid)).collect()
    }

    async fn outputs(
        &mut self,
        layer: usize,
        settings: &Settings,
        plan: &Plan,
    ) -> Result<Vec<Output>, Error> {
        let nodes = [layer].into_iter().chain(self.network().relu_after(layer));
        self.observe(nodes.clone()).await?;
        let output = |node: usize| {
            let (points, after_relu) = (&self.caches.activations[&node], node != layer);
            let signed = !after_relu || settings.activations == Signedness::Signed;
            let grid = Grid { bits: settings.activation_bits, signed, kind: settings.grid };
            let (grid, clip) = match self.reader(node, plan).filter(|_| after_relu) {
                Some(quantizer) => (quantizer.grid, quantizer.clips[0]),
                None => (grid, points.clip(grid, settings.method)),
            };
            Output { after_relu, distribution: distribution(points, MANY_BINS), grid, clip }
        };
        Ok(nodes.map(output).collect())
    }

    /// The first quantizer that a node's values reach, past any max pooling.
    fn reader<'plan>(&self, source: usize, plan: &'plan Plan) -> Option<&'plan Quantizer> {
        self.network().nodes().iter().enumerate().find_map(|(index, node)| {
            let operand = node.inputs.iter().position(|&input| input == source)?;
            if node.op.passes_sums() {
                self.reader(index, plan)
            } else {
                plan.nodes[index].inputs.get(operand)
            }
        })
    }
}
