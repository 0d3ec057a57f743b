//! From a network and a calibrated plan to a program.

use clipscope_quant::Multiplier;

use crate::{
    Arithmetic, IntegerWeights, Kernel, Kind, Layer, ModelError, Network, Node, NodeOp, NodePlan, Plan,
    Program, Quantizer, Shape, Slot, SlotId, Step, weights,
};

/// An addition's coarser operand is scaled by this: two 8-bit codes then still fit an i32.
const ADD_FACTOR: f64 = (1 << 22) as f64;

impl Program {
    /// The network unquantized.
    pub fn float(network: &Network) -> Self {
        Self::build(network, &Plan::float(network), Arithmetic::Integer)
    }

    /// The plan must be this network's, with all its clips.
    pub fn lower(network: &Network, plan: &Plan, arithmetic: Arithmetic) -> Result<Self, ModelError> {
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
        let mut program = Self { slots: vec![input], steps: Vec::new(), slot_of_node: Vec::new() };
        for (node, placed) in network.nodes().iter().zip(&plan.nodes) {
            let slot = program.lower_node(node, placed, arithmetic);
            program.slot_of_node.push(slot);
        }
        program
    }

    fn lower_node(&mut self, node: &Node, placed: &NodePlan, arithmetic: Arithmetic) -> SlotId {
        let sources: Vec<SlotId> = node.inputs.iter().map(|&input| self.slot_of(input)).collect();
        let in_integers = arithmetic == Arithmetic::Integer && !placed.inputs.is_empty();
        let float_kernel = match &node.op {
            NodeOp::Input => return 0,
            NodeOp::Relu => return self.push_same_kind(Kernel::Relu, sources[0], node.shape),
            NodeOp::MaxPool(window) => {
                return self.push_same_kind(Kernel::MaxPool(*window), sources[0], node.shape);
            }
            _ if in_integers => return self.lower_in_integers(node, placed, &sources),
            NodeOp::Layer(layer) => conv_float(layer, placed, arithmetic),
            NodeOp::Add => Kernel::AddFloat,
            NodeOp::GlobalAveragePool => Kernel::MeanFloat,
        };
        let operands = sources.iter().enumerate().map(|(operand, &source)| {
            let quantizer = placed.inputs.get(operand).filter(|_| arithmetic != Arithmetic::Weights);
            let source = quantizer.map_or(source, |quantizer| self.codes(source, quantizer));
            self.floats(source)
        });
        let operands = operands.collect();
        self.push(float_kernel, operands, node.shape, Kind::Floats)
    }

    fn lower_in_integers(&mut self, node: &Node, placed: &NodePlan, sources: &[SlotId]) -> SlotId {
        let operands: Vec<SlotId> = sources
            .iter()
            .zip(&placed.inputs)
            .map(|(&source, quantizer)| self.codes(source, quantizer))
            .collect();
        let step = |operand: usize| f64::from(step_of(&placed.inputs[operand]));
        let (kernel, units) = match (&node.op, &placed.weights) {
            (NodeOp::Layer(layer), Some(quantizer)) => {
                let input = &placed.inputs[0];
                let weights = IntegerWeights::new(layer, quantizer, input.grid, step_of(input));
                let units = weights.steps.iter().map(|weight_step| weight_step * step(0)).collect();
                (Kernel::ConvInt { conv: layer.conv, weights }, units)
            }
            (NodeOp::Add, _) => {
                // An operand that calibration only ever saw at zero must not coarsen the other.
                let live =
                    |operand: usize| if placed.inputs[operand].clips[0] > 0.0 { step(operand) } else { 0.0 };
                let unit = Some(live(0).max(live(1))).filter(|&step| step > 0.0).unwrap_or(1.0) / ADD_FACTOR;
                let factors = [0, 1].map(|operand| (live(operand) / unit).round_ties_even() as i32);
                (Kernel::AddInt { factors }, vec![unit; node.shape.channels])
            }
            (NodeOp::GlobalAveragePool, _) => {
                let pixels = self.slots[sources[0]].shape.pixels();
                (Kernel::MeanInt, vec![step(0) / pixels as f64; node.shape.channels])
            }
            _ => unreachable!("a plan quantizes a layer's input only together with its weights"),
        };
        self.push(kernel, operands, node.shape, Kind::Sums { units })
    }

    fn codes(&mut self, source: SlotId, quantizer: &Quantizer) -> SlotId {
        let step = step_of(quantizer);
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

    fn push_same_kind(&mut self, kernel: Kernel, source: SlotId, shape: Shape) -> SlotId {
        self.push(kernel, vec![source], shape, self.slots[source].kind.clone())
    }

    fn push(&mut self, kernel: Kernel, inputs: Vec<SlotId>, shape: Shape, kind: Kind) -> SlotId {
        self.steps.push(Step { kernel, inputs });
        self.slots.push(Slot { shape, kind });
        self.steps.len()
    }
}

fn step_of(activation: &Quantizer) -> f32 {
    activation.grid.step(activation.clips[0])
}

fn conv_float(layer: &Layer, placed: &NodePlan, arithmetic: Arithmetic) -> Kernel {
    let weights = match &placed.weights {
        Some(quantizer) if arithmetic != Arithmetic::Activations => weights::rounded(layer, quantizer),
        _ => layer.weights.values().to_vec(),
    };
    Kernel::ConvFloat { conv: layer.conv, weights, bias: layer.bias.clone() }
}
