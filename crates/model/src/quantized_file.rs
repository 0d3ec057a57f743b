//! The plan of a model that came quantized.
//!
//! Its network has the real values of the file's weights, and a clamp in place of each quantizer of an activation.

use std::{any::Any, collections::HashMap, sync::Arc};

use clipscope_quant::{Bits, Grid, GridKind, Levels};

use crate::{
    IntegerWeights, Layer, Network, NodePlan, Plan, Quantizer,
    ops::{Affine, MOST_FIGURES, Pointwise, Rearrange},
};

/// What a quantized file says that its network does not.
#[derive(Clone, Debug, Default)]
pub struct FileLevels {
    /// By the name of the clamp that stands for it, the levels of each quantizer.
    pub activations: HashMap<String, Levels>,
    /// By an output's name, the levels that its probabilities are rounded to.
    pub finished: HashMap<String, Levels>,
    /// By a layer's name, the step of its weights, or one for each output channel.
    pub steps: HashMap<String, Vec<f32>>,
}

impl FileLevels {
    /// An operator runs in integers if the file rounds all its operands. Any other rounding is done on its own.
    pub fn plan(&self, network: &mut Network) -> Plan {
        fuse_gains(network);
        let (nodes, mut plan) = (network.nodes(), Plan::float(network));
        let own = |index: usize| self.activations.get(&nodes[index].name).copied();
        let passes = |index: usize| nodes[index].op.passes_sums() || nodes[index].is_move();
        let levels_of = |source: usize| {
            let earlier = |&index: &usize| passes(index).then(|| nodes[index].inputs[0]);
            std::iter::successors(Some(source), earlier).find_map(own).map(Quantizer::of_levels)
        };
        for (node, placed) in nodes.iter().zip(&mut plan.nodes).filter(|it| it.0.op.takes_codes()) {
            let Some(inputs) = node.inputs.iter().map(|&source| levels_of(source)).collect() else {
                continue;
            };
            *placed = match node.layer() {
                Some(layer) => self
                    .steps
                    .get(&node.name)
                    .and_then(|steps| rounded(layer, steps, inputs))
                    .unwrap_or_default(),
                None => NodePlan::new(None, inputs),
            };
        }
        let is_passive = |index: usize| passes(index) && plan.nodes[index].inputs.is_empty();
        let demands = plan.demands(network, Quantizer::levels, is_passive, |_, _| None);
        for (index, (placed, demand)) in plan.nodes.iter_mut().zip(demands).enumerate() {
            placed.output = own(index).filter(|&levels| Some(levels) != demand).map(Quantizer::of_levels);
        }
        for output in network.outputs() {
            plan.nodes[output.node].finished = self.finished.get(&output.name).copied();
        }
        plan
    }
}

/// This gives `None` unless every weight is a signed byte times its channel's step, and no sum can leave an i32.
fn rounded(layer: &Layer, steps: &[f32], inputs: Vec<Quantizer>) -> Option<NodePlan> {
    let (channels, input, mut weights) = (layer.bias.len(), inputs[0].levels(), IntegerWeights::default());
    for (channel, (row, &bias)) in
        layer.weights.values().chunks(layer.conv.fan_in()).zip(&layer.bias).enumerate()
    {
        let suits = |step: &f32| {
            let is_code =
                |code: f32| (code - code.round()).abs() < 1e-3 && (-128.0..=127.0).contains(&code.round());
            row.iter().all(|weight| is_code(weight / step))
        };
        // A transposed convolution has several of our channels for each of its own.
        let step = [channel % steps.len(), channel * steps.len() / channels]
            .map(|nth| steps[nth])
            .into_iter()
            .find(suits)?;
        weights.codes.extend(row.iter().map(|weight| (weight / step).round() as i8));
        weights.bias.push((f64::from(bias) / (f64::from(step) * f64::from(input.step))).round() as i32);
        weights.steps.push(step.into());
    }
    let holds = |grid: &Grid| {
        weights.codes.iter().all(|&code| (grid.lowest()..=grid.highest()).contains(&code.into()))
    };
    let grid = Bits::ALL.map(|bits| Grid::signed(bits, GridKind::Standard)).into_iter().find(holds)?;
    let clips = weights.steps.iter().map(|&step| (step as f32 * grid.highest() as f32).min(f32::MAX));
    let mut placed = NodePlan::new(Some(Quantizer::fixed(grid, clips.collect())), inputs);
    placed.set_codes(weights.with_codes(weights.codes.clone(), grid, input)?, true);
    Some(placed)
}

/// An export writes equalization's gains as multiplications around an activation. They go back into its table.
fn fuse_gains(network: &mut Network) {
    let readers = network.readers();
    for index in 0..network.nodes.len() {
        let Some(function) = (&*network.nodes[index].op as &dyn Any).downcast_ref::<Pointwise>().cloned()
        else {
            continue;
        };
        let (source, shape) = (network.nodes[index].inputs[0], network.nodes[index].shape);
        if shape.channels > MOST_FIGURES {
            continue;
        }
        let is_private =
            |node: usize| readers[node].len() == 1 && network.outputs.iter().all(|it| it.node != node);
        let sides = [is_private(source).then_some(source), is_private(index).then(|| readers[index][0])];
        let [before, after] = sides.map(|side| {
            let node = &mut network.nodes[side?];
            let Affine(layer) = (&*node.op as &dyn Any).downcast_ref()?;
            let gains =
                layer.bias.iter().all(|&shift| shift == 0.0).then(|| layer.weights.values().to_vec())?;
            node.op = Arc::new(Rearrange::new(shape, &[], shape).ok()?);
            Some(gains)
        });
        if before.is_some() || after.is_some() {
            let [before, after] = [before, after].map(|gains| gains.unwrap_or(vec![1.0; shape.channels]));
            network.nodes[index].op =
                Arc::new(function.with_gains(before.into_iter().zip(after).map(Into::into).collect()));
        }
    }
}
