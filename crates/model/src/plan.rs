//! Where the quantizers go. Calibration fills in their clips, and lowering reads them.

use clipscope_quant::{Bits, Grid, GridKind, Method};

use crate::{LayerSettings, ModelError, Network, NodeOp, Settings, Signedness};

/// How one tensor becomes codes: its grid, and a clip for each of its equal rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Quantizer {
    pub grid: Grid,
    pub method: Method,
    /// The number of clips that it needs.
    pub rows: usize,
    /// Empty until calibrated, unless the settings gave them.
    pub clips: Vec<f32>,
    /// Rows whose clip the settings gave.
    pinned: Vec<(usize, f32)>,
}

/// The quantizers of one node. A node with none computes in float.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct NodePlan {
    pub weights: Option<Quantizer>,
    /// One for each of the node's inputs, or none.
    pub inputs: Vec<Quantizer>,
    /// Added to the bias of a layer whose weights are quantized. Empty unless the bias is corrected.
    pub bias_shift: Vec<f32>,
}

/// One [`NodePlan`] for each node of a network.
#[derive(Clone, Debug, PartialEq)]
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
    /// No quantizers at all.
    pub fn float(network: &Network) -> Self {
        Self { nodes: vec![NodePlan::default(); network.nodes().len()] }
    }

    /// Quantizes every weighted layer that the settings do not spare. The operands of any other node
    /// that cannot work on sums are quantized too, at 8 bits, when the layers that feed it are.
    pub fn place(network: &Network, settings: &Settings) -> Result<Self, ModelError> {
        for name in settings.layers.keys() {
            network.find_layer(name)?;
        }
        let edges = [network.layers().next(), network.layers().last()].map(|edge| edge.map(|layer| layer.0));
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
            match &node.op {
                NodeOp::Layer(_) if own.float => origin = Origin::FloatLayer,
                NodeOp::Layer(layer) => {
                    origin = Origin::IntegerLayer;
                    let least = if edges.contains(&Some(index)) { settings.edge_bits } else { Bits::TWO };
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
                    *placed =
                        NodePlan { weights: Some(weights), inputs: vec![input], bias_shift: Vec::new() };
                }
                op if origin == Origin::IntegerLayer && !op.passes_sums() => {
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
                _ => {}
            }
            origins.push(origin);
        }
        Ok(plan)
    }

    /// Takes the clips of each quantizer of `trained` that has the same grid and method as this plan's,
    /// except where this plan's settings gave any.
    #[doc(hidden)]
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

    /// The same plan with every other node left in float.
    #[doc(hidden)]
    pub fn only(&self, node: usize) -> Self {
        let mut nodes = vec![NodePlan::default(); self.nodes.len()];
        nodes[node] = self.nodes[node].clone();
        Self { nodes }
    }

    /// Bytes of packed weight codes, or of f32 weights in layers left in float. Bias and steps are extra.
    pub fn weight_bytes(&self, network: &Network) -> usize {
        (0..self.nodes.len()).map(|node| self.layer_bytes(network, node)).sum()
    }

    /// One node's part of [`Plan::weight_bytes`].
    #[doc(hidden)]
    pub fn layer_bytes(&self, network: &Network, node: usize) -> usize {
        let NodeOp::Layer(layer) = &network.nodes()[node].op else { return 0 };
        let bits = self.nodes[node].weights.as_ref().map_or(32, |weights| weights.grid.bits.get());
        (layer.weights.values().len() as u64 * u64::from(bits)).div_ceil(8) as usize
    }
}

impl Quantizer {
    fn new(grid: Grid, method: Method, rows: usize) -> Self {
        Self { grid, method, rows, clips: Vec::new(), pinned: Vec::new() }
    }

    /// Holds the one weight of each channel of an affine map exactly, as the highest code.
    pub(crate) fn exact(scales: &[f32]) -> Self {
        let clips = scales.iter().map(|scale| scale.abs()).collect();
        Self { clips, ..Self::new(Grid::signed(Bits::EIGHT, GridKind::Standard), Method::Max, scales.len()) }
    }

    /// The step of its first row, which is an activation's only one.
    ///
    /// # Panics
    /// If it has no clips yet.
    pub fn step(&self) -> f32 {
        self.grid.step(self.clips[0])
    }

    /// Whether the settings gave any of its clips.
    pub fn is_given(&self) -> bool {
        !self.pinned.is_empty()
    }

    /// Takes the method's clips, one for each row, except where the settings gave their own.
    pub fn calibrate(&mut self, clips: Vec<f32>) {
        self.clips = clips;
        for &(row, clip) in &self.pinned {
            if let Some(chosen) = self.clips.get_mut(row) {
                *chosen = clip;
            }
        }
    }

    fn fix(&mut self, layer: &str, clips: &[f32], channels: usize) -> Result<(), ModelError> {
        if clips.len() != 1 && clips.len() != channels {
            return Err(ModelError::mismatch(layer, format!("1 or {channels} weight clips"), clips.len()));
        }
        clips.iter().try_for_each(|&clip| check_clip(layer, clip))?;
        (self.rows, self.clips) = (clips.len(), clips.to_vec());
        self.pinned = clips.iter().copied().enumerate().collect();
        Ok(())
    }

    fn pin(&mut self, layer: &str, clips: &[(usize, f32)]) -> Result<(), ModelError> {
        for &(row, clip) in clips {
            check_clip(layer, clip)?;
            if row >= self.rows {
                let expected = format!("clips for channels below {}", self.rows);
                return Err(ModelError::mismatch(layer, expected, format!("one for channel {row}")));
            }
        }
        self.pinned.extend(clips);
        let given = std::mem::take(&mut self.clips);
        self.calibrate(given);
        Ok(())
    }
}

fn check_clip(layer: &str, clip: f32) -> Result<(), ModelError> {
    if clip.is_finite() && clip >= 0.0 {
        Ok(())
    } else {
        Err(ModelError::mismatch(layer, "clips of at least 0", clip))
    }
}
