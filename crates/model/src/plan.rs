//! The result of quantizing a network. Placing, calibrating and rounding fill it in, and lowering reads it.

use std::sync::Arc;

use clipscope_quant::{Bits, Method};

use crate::{
    Equalization, ModelError, Network, NodePlan, Quantizer, Runtime, Scaling, Settings, names_layer,
};

/// One [`NodePlan`] for each node of a network. Plans that lower to the same program hash alike.
#[derive(Clone, Debug, PartialEq, Hash)]
#[non_exhaustive]
pub struct Plan {
    pub nodes: Vec<NodePlan>,
    /// If this is present, the clips and the codes are those of its network.
    pub equalization: Option<Arc<Equalization>>,
}

/// What kind of layer last produced a value. Where two meet, the later variant decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Input,
    IntegerLayer,
    FloatLayer,
}

impl Plan {
    /// The plan that has no quantizers at all.
    pub fn float(network: &Network) -> Self {
        Self { nodes: vec![NodePlan::default(); network.nodes().len()], equalization: None }
    }

    /// The network that it quantizes: the given one, or that one equalized.
    pub fn network<'a>(&'a self, given: &'a Network) -> &'a Network {
        self.equalization.as_ref().map_or(given, |equalization| equalization.network())
    }

    /// Quantizes every weighted layer that the settings do not spare. The operands of any other node
    /// that works on codes are quantized too, at 8 bits, when the layers that feed it are and it
    /// [feeds one](Network::feeds_layers).
    ///
    /// LiteRT has codes from end to end, so there the outputs are quantized too, and all that comes before the first
    /// layer or after the last. Only a table's features stay in float until they are scaled, as no one step suits them.
    pub fn place(network: &Network, settings: &Settings) -> Result<Self, ModelError> {
        for key in settings.layers.keys() {
            if !network.layers().any(|(index, _)| names_layer(key, &network.nodes()[index].name)) {
                network.find_layer(key)?;
            }
        }
        let (edges, feeds) =
            (network.edge_layers(), network.feeds_layers(!settings.zero_points && !settings.equalize));
        // `given` has the clip that the settings give, and any lower end that goes with it.
        let activation = |name: &str, source: usize, bits, method, given: Option<(f32, Option<f32>)>| {
            let grid = settings.activation_grid(bits, network.nodes()[source].non_negative);
            let mut quantizer = Quantizer::new(grid, method, 1);
            let has_zero_point = settings.zero_points && settings.has_unsigned_codes() && grid.signed;
            if let Some(low) = given.map_or(has_zero_point.then_some(0.0), |given| given.1) {
                if !(f32::MIN..=0.0).contains(&low) {
                    return Err(ModelError::mismatch(name, "a lower end of at most 0", low));
                }
                if settings.target == Runtime::Tensorrt {
                    return Err(ModelError::mismatch(
                        name,
                        "a clip with no lower end, as TensorRT has no zero points",
                        low,
                    ));
                }
                quantizer = quantizer.two_sided(low);
            }
            given.map_or(Ok(()), |(clip, _)| quantizer.fix(name, &[clip], 1)).map(|()| quantizer)
        };

        let (mut plan, is_all_codes) = (Self::float(network), settings.target == Runtime::Litert);
        let mut origins: Vec<Origin> = Vec::new();
        for (index, (node, placed)) in network.nodes().iter().zip(&mut plan.nodes).enumerate() {
            let mut origin = node.inputs.iter().map(|&input| origins[input]).max().unwrap_or(Origin::Input);
            let can_wait = match node.op.scaling() {
                Scaling::Absorbed => node.shape.pixels() == 1,
                scaling => scaling == Scaling::Joined || node.is_move(),
            };
            if is_all_codes && node.op.takes_codes() && !can_wait {
                origin = origin.max(Origin::IntegerLayer);
            }
            match node.layer().map(|layer| (layer, settings.of_layer(&node.name))) {
                Some((_, own)) if own.float => origin = Origin::FloatLayer,
                Some((layer, own)) => {
                    origin = Origin::IntegerLayer;
                    let least = if edges.contains(&index) { settings.edge_bits } else { Bits::TWO };
                    let method = own.method.unwrap_or(settings.method);
                    let grid =
                        settings.weight_grid(own.weight_bits.unwrap_or(settings.weight_bits.max(least)));
                    let rows = settings.granularity.rows(layer.weights.shape());
                    let mut weights = Quantizer::new(grid, method, rows);
                    let input_bits = own.activation_bits.unwrap_or(settings.activation_bits.max(least));
                    let given = own.input_clip.map(|clip| (clip, own.input_low));
                    let input = activation(&node.name, node.inputs[0], input_bits, method, given)?;
                    if let Some(clips) = &own.weight_clips {
                        weights.fix(&node.name, clips, layer.bias.len())?;
                    }
                    weights.pin(&node.name, &own.channel_clips)?;
                    *placed = NodePlan::new(Some(weights), vec![input]);
                }
                None if node.foreign().is_some() => origin = Origin::Input,
                None if origin == Origin::IntegerLayer
                    && node.op.takes_codes()
                    && (feeds[index] || is_all_codes) =>
                {
                    let (clips, lows) =
                        (settings.operand_clips.get(&node.name), settings.operand_lows.get(&node.name));
                    for (nth, &source) in node.inputs.iter().enumerate() {
                        let low = lows.and_then(|lows| *lows.get(nth)?);
                        let given = clips.and_then(|clips| Some((*clips.get(nth)?, low)));
                        placed.inputs.push(activation(
                            &node.name,
                            source,
                            Bits::EIGHT,
                            settings.method,
                            given,
                        )?);
                    }
                }
                None => {}
            }
            origins.push(origin);
        }
        for output in network.outputs().iter().filter(|_| is_all_codes) {
            // An output's extremes are its answers, so none is clipped.
            plan.nodes[output.node].output =
                Some(activation(&output.name, output.node, Bits::EIGHT, Method::Max, None)?);
        }
        Ok(plan)
    }

    /// Takes the clips of each quantizer of `trained` that has the same grid and method as this plan's,
    /// except where this plan's settings gave any.
    pub fn adopt(&mut self, trained: &Self) {
        for (placed, trained) in self.nodes.iter_mut().zip(&trained.nodes) {
            let weights = placed.weights.iter_mut().zip(&trained.weights);
            for (own, trained) in weights.chain(placed.inputs.iter_mut().zip(&trained.inputs)) {
                let is_alike = (own.grid, own.method, own.low) == (trained.grid, trained.method, trained.low);
                if is_alike && own.clips.is_empty() {
                    own.rows = trained.rows;
                    own.calibrate(trained.clips.clone());
                }
            }
        }
    }

    /// Rounds the weights of each quantized layer that has no codes yet to their nearest levels.
    pub fn round(&mut self, network: &Network) -> Result<(), ModelError> {
        self.check(network)?;
        for (index, layer) in self.equalization.as_ref().map_or(network, |it| it.network()).layers() {
            layer.round(&mut self.nodes[index]);
        }
        Ok(())
    }

    /// Fails unless it is this network's, with all its clips.
    fn check(&self, network: &Network) -> Result<(), ModelError> {
        if self.nodes.len() != network.nodes().len() {
            return Err(ModelError::OtherPlan { planned: self.nodes.len(), nodes: network.nodes().len() });
        }
        for (node, placed) in network.nodes().iter().zip(&self.nodes) {
            if placed
                .weights
                .iter()
                .chain(&placed.inputs)
                .chain(&placed.output)
                .any(|it| it.clips.len() != it.rows)
            {
                return Err(ModelError::Uncalibrated(node.name.clone()));
            }
        }
        Ok(())
    }

    /// Whether it leaves the network as it is.
    pub fn is_float(&self) -> bool {
        self.equalization.is_none()
            && self.nodes.iter().all(|node| node.inputs.is_empty() && node.output.is_none())
    }

    /// The same plan with every other node left in float.
    pub fn only(&self, nodes: &[usize]) -> Self {
        let mut plan = Self {
            nodes: vec![NodePlan::default(); self.nodes.len()],
            equalization: self.equalization.clone(),
        };
        nodes.iter().for_each(|&node| plan.nodes[node] = self.nodes[node].clone());
        plan
    }

    /// The bytes of packed weight codes, or of f32 weights in layers left in float. Bias and steps are extra.
    pub fn weight_bytes(&self, network: &Network) -> usize {
        (0..self.nodes.len()).map(|node| self.layer_bytes(network, node)).sum()
    }

    /// One node's part of [`Plan::weight_bytes`].
    pub fn layer_bytes(&self, network: &Network, node: usize) -> usize {
        let Some(layer) = network.nodes()[node].layer() else { return 0 };
        let bits = self.nodes[node].weights.as_ref().map_or(32, |weights| weights.grid.bits.get());
        (layer.weights.values().len() as u64 * u64::from(bits)).div_ceil(8) as usize
    }
}
