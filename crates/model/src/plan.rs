//! The result of quantizing a network. Placing, calibrating and rounding fill it in, and lowering reads it.

use clipscope_quant::{Bits, Grid, Method};

use crate::{LayerSettings, ModelError, Network, NodePlan, Quantizer, Settings, Signedness};

/// One [`NodePlan`] for each node of a network. Plans that lower to the same program hash alike.
#[derive(Clone, Debug, PartialEq, Hash)]
#[non_exhaustive]
pub struct Plan {
    pub nodes: Vec<NodePlan>,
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
        Self { nodes: vec![NodePlan::default(); network.nodes().len()] }
    }

    /// Quantizes every weighted layer that the settings do not spare. The operands of any other node
    /// that works on codes are quantized too, at 8 bits, when the layers that feed it are.
    pub fn place(network: &Network, settings: &Settings) -> Result<Self, ModelError> {
        for name in settings.layers.keys() {
            network.find_layer(name)?;
        }
        let edges = network.edge_layers();
        let activation = |source: usize, bits: Bits, method: Method| {
            let signed = settings.activations == Signedness::Signed || !network.nodes()[source].non_negative;
            Quantizer::new(Grid { bits, signed, kind: settings.grid }, method, 1)
        };

        let usual = LayerSettings::default();
        let mut plan = Self::float(network);
        let mut origins: Vec<Origin> = Vec::new();
        for (index, (node, placed)) in network.nodes().iter().zip(&mut plan.nodes).enumerate() {
            let mut origin = node.inputs.iter().map(|&input| origins[input]).max().unwrap_or(Origin::Input);
            let own = settings.layers.get(&node.name).unwrap_or(&usual);
            match node.layer() {
                Some(_) if own.float => origin = Origin::FloatLayer,
                Some(layer) => {
                    origin = Origin::IntegerLayer;
                    let least = if edges.contains(&index) { settings.edge_bits } else { Bits::TWO };
                    let method = own.method.unwrap_or(settings.method);
                    let grid = Grid::signed(
                        own.weight_bits.unwrap_or(settings.weight_bits.max(least)),
                        settings.grid,
                    );
                    let rows = settings.granularity.rows(layer.weights.shape());
                    let mut weights = Quantizer::new(grid, method, rows);
                    let input_bits = own.activation_bits.unwrap_or(settings.activation_bits.max(least));
                    let mut input = activation(node.inputs[0], input_bits, method);
                    if let Some(clips) = &own.weight_clips {
                        weights.fix(&node.name, clips, layer.bias.len())?;
                    }
                    weights.pin(&node.name, &own.channel_clips)?;
                    if let Some(clip) = own.input_clip {
                        input.fix(&node.name, &[clip], 1)?;
                    }
                    *placed = NodePlan::new(Some(weights), vec![input]);
                }
                None if origin == Origin::IntegerLayer && node.op.takes_codes() => {
                    placed.inputs = node
                        .inputs
                        .iter()
                        .map(|&input| activation(input, Bits::EIGHT, settings.method))
                        .collect();
                    let given = settings.operand_clips.get(&node.name).into_iter().flatten();
                    placed
                        .inputs
                        .iter_mut()
                        .zip(given)
                        .try_for_each(|(input, &clip)| input.fix(&node.name, &[clip], 1))?;
                }
                None => {}
            }
            origins.push(origin);
        }
        Ok(plan)
    }

    /// Takes the clips of each quantizer of `trained` that has the same grid and method as this plan's,
    /// except where this plan's settings gave any.
    pub fn adopt(&mut self, trained: &Self) {
        for (placed, trained) in self.nodes.iter_mut().zip(&trained.nodes) {
            let weights = placed.weights.iter_mut().zip(&trained.weights);
            for (own, trained) in weights.chain(placed.inputs.iter_mut().zip(&trained.inputs)) {
                if (own.grid, own.method) == (trained.grid, trained.method) && own.clips.is_empty() {
                    own.rows = trained.rows;
                    own.calibrate(trained.clips.clone());
                }
            }
        }
    }

    /// Rounds the weights of each quantized layer that has no codes yet to their nearest levels.
    pub fn round(&mut self, network: &Network) -> Result<(), ModelError> {
        self.check(network)?;
        for (index, layer) in network.layers() {
            let placed = &mut self.nodes[index];
            if let (Some(quantizer), None) = (&placed.weights, placed.codes()) {
                placed.set_nearest_codes(layer.nearest_codes(quantizer, placed));
            }
        }
        Ok(())
    }

    /// Fails unless it is this network's, with all its clips.
    fn check(&self, network: &Network) -> Result<(), ModelError> {
        if self.nodes.len() != network.nodes().len() {
            return Err(ModelError::OtherPlan { planned: self.nodes.len(), nodes: network.nodes().len() });
        }
        for (node, placed) in network.nodes().iter().zip(&self.nodes) {
            if placed.weights.iter().chain(&placed.inputs).any(|it| it.clips.len() != it.rows) {
                return Err(ModelError::Uncalibrated(node.name.clone()));
            }
        }
        Ok(())
    }

    /// The same plan with every other node left in float.
    pub fn only(&self, node: usize) -> Self {
        let mut nodes = vec![NodePlan::default(); self.nodes.len()];
        nodes[node] = self.nodes[node].clone();
        Self { nodes }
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
