//! From a network and a calibrated plan to a program.

use clipscope_quant::Multiplier;

use crate::{
    Arithmetic, IntegerForm, IntegerKernel, Kernel, Kind, ModelError, Network, Node, NodePlan, Plan, Program,
    Quantizer, Shape, Shapes, Slot, SlotId, Step,
};

impl Program {
    /// The network unquantized.
    pub fn float(network: &Network) -> Self {
        Self::build(network, &Plan::float(network), Arithmetic::Integer)
    }

    /// The plan must be this network's, with all its clips. Layers that it has not rounded get the nearest codes.
    pub fn lower(network: &Network, plan: &Plan, arithmetic: Arithmetic) -> Result<Self, ModelError> {
        let mut plan = plan.clone();
        plan.round(network)?;
        Ok(Self::build(network, &plan, arithmetic))
    }

    fn build(network: &Network, plan: &Plan, arithmetic: Arithmetic) -> Self {
        let has_one_input = network.inputs().count() == 1;
        let shape =
            if has_one_input { network.input_shape() } else { Shape::new(network.sample_size(), 1, 1) };
        let slots = vec![Slot { shape, kind: Kind::Floats }];
        let mut program = Self { slots, steps: Vec::new(), slot_of_node: Vec::new(), outputs: Vec::new() };
        for (index, (node, placed)) in network.nodes().iter().zip(&plan.nodes).enumerate() {
            let shapes = network.shapes(index);
            let slot = match (node.inputs.is_empty(), has_one_input) {
                (true, true) => 0,
                (true, false) => program.push(node.op.float(shapes), vec![0], node.shape, Kind::Floats),
                (false, _) => program.lower_node(node, shapes, placed, arithmetic),
            };
            program.slot_of_node.push(slot);
        }
        program.outputs = network.outputs().iter().map(|output| program.slot_of(output.node)).collect();
        program
    }

    fn lower_node(
        &mut self,
        node: &Node,
        shapes: Shapes,
        placed: &NodePlan,
        arithmetic: Arithmetic,
    ) -> SlotId {
        let sources: Vec<SlotId> = node.inputs.iter().map(|&input| self.slot_of(input)).collect();
        match node.op.integer() {
            Some(IntegerForm::OnSums(form)) if let Kind::Sums { scales } = &self.slots[sources[0]].kind => {
                return self.push_integer(form.lower(scales), &sources, node.shape);
            }
            Some(IntegerForm::OnCodes(form))
                if arithmetic == Arithmetic::Integer && !placed.inputs.is_empty() =>
            {
                let operands = sources.iter().zip(&placed.inputs);
                let operands: Vec<SlotId> =
                    operands.map(|(&source, quantizer)| self.codes(source, quantizer)).collect();
                return self.push_integer(form.lower(placed, shapes), &operands, node.shape);
            }
            Some(IntegerForm::OnSums(_) | IntegerForm::OnCodes(_)) | None => {}
        }
        let operands = sources.iter().enumerate().map(|(operand, &source)| {
            let quantizer = placed.inputs.get(operand).filter(|_| arithmetic != Arithmetic::Weights);
            let source = quantizer.map_or(source, |quantizer| self.codes(source, quantizer));
            self.floats(source)
        });
        let operands: Vec<SlotId> = operands.collect();
        let rounded = node.layer().filter(|_| arithmetic != Arithmetic::Activations);
        let kernel =
            rounded.and_then(|layer| layer.simulated(placed)).unwrap_or_else(|| node.op.float(shapes));
        self.push_chain(kernel, &operands, node.shape, Kind::Floats)
    }

    fn push_integer(&mut self, lowered: IntegerKernel, operands: &[SlotId], shape: Shape) -> SlotId {
        let scales = lowered.scales.iter().copied().cycle().take(shape.channels).collect();
        self.push_chain(lowered.kernel, operands, shape, Kind::Sums { scales })
    }

    /// A kernel reads at most two operands, so a longer concatenation first joins all but its last.
    fn push_chain(&mut self, kernel: Kernel, operands: &[SlotId], shape: Shape, kind: Kind) -> SlotId {
        let ([first, between @ .., last], Kernel::Concat) = (operands, &kernel) else {
            return self.push(kernel, operands.to_vec(), shape, kind);
        };
        let joined = between.iter().fold(*first, |joined, &next| {
            let channels = self.slots[joined].shape.channels + self.slots[next].shape.channels;
            let kind = match &kind {
                Kind::Sums { scales } => Kind::Sums { scales: scales[..channels].to_vec() },
                Kind::Floats | Kind::Codes { .. } => kind.clone(),
            };
            self.push(Kernel::Concat, vec![joined, next], Shape { channels, ..shape }, kind)
        });
        self.push(kernel, vec![joined, *last], shape, kind)
    }

    fn codes(&mut self, source: SlotId, quantizer: &Quantizer) -> SlotId {
        let step = quantizer.step();
        let kernel = match &self.slots[source].kind {
            Kind::Sums { scales } => Kernel::Requantize(
                scales.iter().map(|scale| Multiplier::new(scale / f64::from(step))).collect(),
            ),
            Kind::Floats | Kind::Codes { .. } => Kernel::Quantize,
        };
        self.convert(kernel, source, Kind::Codes { grid: quantizer.grid, step })
    }

    fn floats(&mut self, source: SlotId) -> SlotId {
        match self.slots[source].kind {
            Kind::Floats => source,
            Kind::Sums { .. } | Kind::Codes { .. } => self.convert(Kernel::Dequantize, source, Kind::Floats),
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
