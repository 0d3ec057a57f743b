//! From a network and a calibrated plan to a program.

use clipscope_quant::Multiplier;

use crate::{
    Arithmetic, Curve, IntegerWeights, Kernel, Kind, Layer, ModelError, Network, Node, NodeOp, NodePlan,
    Plan, Program, Quantizer, Shape, Slot, SlotId, Step, weights,
};

/// Where a ratio must become an integer, 1 becomes this: two 8-bit codes times it still fit an i32.
const FIXED_ONE: f64 = (1 << 22) as f64;

impl Program {
    /// The network unquantized.
    pub fn float(network: &Network) -> Self {
        Self::build(network, &Plan::float(network), Arithmetic::Integer)
    }

    /// The plan must be this network's, with all its clips.
    pub fn lower(network: &Network, plan: &Plan, arithmetic: Arithmetic) -> Result<Self, ModelError> {
        if plan.nodes.len() != network.nodes().len() {
            return Err(ModelError::OtherPlan { planned: plan.nodes.len(), nodes: network.nodes().len() });
        }
        for (node, placed) in network.nodes().iter().zip(&plan.nodes) {
            if placed
                .weights
                .iter()
                .chain(&placed.inputs)
                .any(|quantizer| quantizer.clips.len() != quantizer.rows)
            {
                return Err(ModelError::Uncalibrated(node.name.clone()));
            }
        }
        Ok(Self::build(network, plan, arithmetic))
    }

    fn build(network: &Network, plan: &Plan, arithmetic: Arithmetic) -> Self {
        let input = Slot { shape: network.input_shape(), kind: Kind::Floats };
        let mut program = Self { slots: vec![input], steps: Vec::new(), slot_of_node: Vec::new(), output: 0 };
        for (node, placed) in network.nodes().iter().zip(&plan.nodes) {
            let slot = program.lower_node(node, placed, arithmetic);
            program.slot_of_node.push(slot);
        }
        program.output = program.slot_of(network.output());
        program
    }

    fn lower_node(&mut self, node: &Node, placed: &NodePlan, arithmetic: Arithmetic) -> SlotId {
        let sources: Vec<SlotId> = node.inputs.iter().map(|&input| self.slot_of(input)).collect();
        if node.op.passes_sums() {
            return self.lower_as_it_comes(node, sources[0]);
        }
        if arithmetic == Arithmetic::Integer && !placed.inputs.is_empty() {
            return self.lower_in_integers(node, placed, &sources);
        }
        let operands = sources.iter().enumerate().map(|(operand, &source)| {
            let quantizer = placed.inputs.get(operand).filter(|_| arithmetic != Arithmetic::Weights);
            let source = quantizer.map_or(source, |quantizer| self.codes(source, quantizer));
            self.floats(source)
        });
        let operands: Vec<SlotId> = operands.collect();
        let kernel = match &node.op {
            NodeOp::Input => return 0,
            NodeOp::Concat => return self.concat(&operands),
            NodeOp::Layer(layer) | NodeOp::Affine(layer) => conv_float(layer, placed, arithmetic),
            NodeOp::Add => Kernel::AddFloat,
            NodeOp::Mul => Kernel::MulFloat,
            NodeOp::Curve(curve) => Kernel::CurveFloat(*curve),
            NodeOp::AveragePool(average) => Kernel::MeanFloat {
                window: average.window,
                counts: average.counts(self.slots[sources[0]].shape, node.shape),
            },
            NodeOp::Rearrange(rearrangement) => Kernel::Gather(rearrangement.clone()),
            NodeOp::Relu | NodeOp::Clamp { .. } | NodeOp::MaxPool(_) => unreachable!("these pass sums"),
        };
        self.push(kernel, operands, node.shape, Kind::Floats)
    }

    /// For a node that takes floats or sums, and gives the same.
    fn lower_as_it_comes(&mut self, node: &Node, source: SlotId) -> SlotId {
        let mut kind = self.slots[source].kind.clone();
        let kernel = match (&node.op, &mut kind) {
            (NodeOp::Relu, _) => Kernel::Relu,
            (NodeOp::MaxPool(window), _) => Kernel::MaxPool(*window),
            (&NodeOp::Clamp { low, high }, Kind::Sums { units }) => {
                let bounds =
                    |unit: &f64| [low, high].map(|bound| (f64::from(bound) / unit).round_ties_even() as i32);
                Kernel::ClampInt(units.iter().map(bounds).collect())
            }
            (&NodeOp::Clamp { low, high }, _) => Kernel::ClampFloat([low, high]),
            (NodeOp::Rearrange(rearrangement), kind) => {
                if let (Kind::Sums { units }, Some(origins)) = (kind, rearrangement.channel_origins()) {
                    // A channel of zeros may have any unit, and a fine one serves a clamp best.
                    let finest = units.iter().copied().fold(f64::MAX, f64::min);
                    *units = origins
                        .iter()
                        .map(|origin| origin.map_or(finest, |channel| units[channel]))
                        .collect();
                }
                Kernel::Gather(rearrangement.clone())
            }
            _ => unreachable!("only these pass sums"),
        };
        self.push(kernel, vec![source], node.shape, kind)
    }

    fn lower_in_integers(&mut self, node: &Node, placed: &NodePlan, sources: &[SlotId]) -> SlotId {
        let operands: Vec<SlotId> = sources
            .iter()
            .zip(&placed.inputs)
            .map(|(&source, quantizer)| self.codes(source, quantizer))
            .collect();
        let step = |operand: usize| f64::from(placed.inputs[operand].step());
        let alike = |(kernel, unit): (Kernel, f64)| (kernel, vec![unit; node.shape.channels]);
        let (kernel, units) = match &node.op {
            NodeOp::Concat => return self.concat(&operands),
            NodeOp::Layer(layer) | NodeOp::Affine(layer) => {
                let quantizer =
                    placed.weights.clone().unwrap_or_else(|| Quantizer::exact(layer.weights.values()));
                let weights =
                    IntegerWeights::new(layer, &corrected_bias(layer, placed), &quantizer, &placed.inputs[0]);
                let units = weights.steps.iter().map(|weight_step| weight_step * step(0)).collect();
                (Kernel::ConvInt { conv: layer.conv, weights }, units)
            }
            NodeOp::Add => alike(add_int(&placed.inputs)),
            NodeOp::Mul => alike((Kernel::MulInt, step(0) * step(1))),
            NodeOp::Curve(curve) => alike(lookup(*curve, &placed.inputs[0])),
            NodeOp::AveragePool(average) => {
                let counts = average.counts(self.slots[sources[0]].shape, node.shape);
                // Equal counts need no rounding: the unit divides by them.
                let whole =
                    if counts.iter().all(|&count| count == counts[0]) { counts[0].into() } else { FIXED_ONE };
                let factors =
                    counts.iter().map(|&count| (whole / f64::from(count)).round_ties_even() as i32).collect();
                alike((Kernel::MeanInt { window: average.window, factors }, step(0) / whole))
            }
            NodeOp::Rearrange(rearrangement) => alike((Kernel::Gather(rearrangement.clone()), step(0))),
            NodeOp::Input | NodeOp::Relu | NodeOp::Clamp { .. } | NodeOp::MaxPool(_) => {
                unreachable!("a plan gives these no quantizer")
            }
        };
        self.push(kernel, operands, node.shape, Kind::Sums { units })
    }

    /// Joins two at a time. Each code becomes a sum whose unit is its own step.
    fn concat(&mut self, operands: &[SlotId]) -> SlotId {
        operands[1..].iter().fold(operands[0], |joined, &next| {
            let [first, second] = [joined, next].map(|slot| &self.slots[slot]);
            let shape = Shape { channels: first.shape.channels + second.shape.channels, ..first.shape };
            let units = first.units().zip(second.units());
            let kind =
                units.map_or(Kind::Floats, |(first, second)| Kind::Sums { units: [first, second].concat() });
            self.push(Kernel::Concat, vec![joined, next], shape, kind)
        })
    }

    fn codes(&mut self, source: SlotId, quantizer: &Quantizer) -> SlotId {
        let step = quantizer.step();
        let kernel = match &self.slots[source].kind {
            Kind::Sums { units } => {
                Kernel::Requantize(units.iter().map(|unit| Multiplier::new(unit / f64::from(step))).collect())
            }
            _ => Kernel::Quantize,
        };
        self.convert(kernel, source, Kind::Codes { grid: quantizer.grid, step })
    }

    fn floats(&mut self, source: SlotId) -> SlotId {
        match self.slots[source].kind {
            Kind::Floats => source,
            _ => self.convert(Kernel::Dequantize, source, Kind::Floats),
        }
    }

    /// Readers that need the same conversion share it.
    fn convert(&mut self, kernel: Kernel, source: SlotId, kind: Kind) -> SlotId {
        let mut written = self.steps.iter().zip(&self.slots[1..]);
        match written
            .position(|(step, slot)| step.inputs == [source] && step.kernel == kernel && slot.kind == kind)
        {
            Some(step) => step + 1,
            None => self.push(kernel, vec![source], self.slots[source].shape, kind),
        }
    }

    fn push(&mut self, kernel: Kernel, inputs: Vec<SlotId>, shape: Shape, kind: Kind) -> SlotId {
        self.steps.push(Step { kernel, inputs });
        self.slots.push(Slot { shape, kind });
        self.steps.len()
    }
}

fn corrected_bias(layer: &Layer, placed: &NodePlan) -> Vec<f32> {
    let shifts = placed.bias_shift.iter().chain(std::iter::repeat(&0.0));
    layer.bias.iter().zip(shifts).map(|(bias, shift)| bias + shift).collect()
}

fn conv_float(layer: &Layer, placed: &NodePlan, arithmetic: Arithmetic) -> Kernel {
    let (weights, bias) = match &placed.weights {
        Some(quantizer) if arithmetic != Arithmetic::Activations => {
            (weights::rounded(layer, quantizer), corrected_bias(layer, placed))
        }
        _ => (layer.weights.values().to_vec(), layer.bias.clone()),
    };
    Kernel::ConvFloat { conv: layer.conv, weights, bias }
}

/// The kernel, and the unit of its sums.
fn add_int(operands: &[Quantizer]) -> (Kernel, f64) {
    // An operand that calibration only ever saw at zero must not coarsen the other.
    let live = |operand: usize| {
        if operands[operand].clips[0] > 0.0 { operands[operand].step().into() } else { 0f64 }
    };
    let unit = Some(live(0).max(live(1))).filter(|&step| step > 0.0).unwrap_or(1.0) / FIXED_ONE;
    (Kernel::AddInt { factors: [0, 1].map(|operand| (live(operand) / unit).round_ties_even() as i32) }, unit)
}

/// The kernel, and the unit of its sums.
fn lookup(curve: Curve, operand: &Quantizer) -> (Kernel, f64) {
    let at = |code: i32| f64::from(curve.at((code as f32 * operand.step()).clamp(f32::MIN, f32::MAX)));
    let values: Vec<f64> = (-128..=operand.grid.highest()).map(at).collect();
    let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let unit = if largest > 0.0 { largest } else { 1.0 } / FIXED_ONE;
    (Kernel::Lookup(values.iter().map(|value| (value / unit).round_ties_even() as i32).collect()), unit)
}
