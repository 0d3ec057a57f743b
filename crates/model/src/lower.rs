//! From a network and a calibrated plan to a program.

use std::ops::Range;

use clipscope_quant::Multiplier;

use crate::{
    Arithmetic, IntegerForm, IntegerKernel, Kernel, Kind, ModelError, Network, Node, NodePlan, Plan, Program,
    Quantizer, Rearrangement, Shape, Shapes, Slot, SlotId,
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
        Ok(Self::build(plan.network(network), &plan, arithmetic))
    }

    /// Some consecutive nodes alone, in integers where the plan says so. Their layers must have been rounded.
    ///
    /// A sample holds the floats of [`Network::read_by`] those nodes, one value after another. The outputs are the
    /// floats of [`Network::left_by`] them.
    pub fn lower_part(network: &Network, plan: &Plan, nodes: Range<usize>) -> Self {
        let network = plan.network(network);
        let mut program = Self::starting_from(network, &network.read_by(nodes.clone()));
        for index in nodes.clone() {
            program.lower_node(network, index, plan, Arithmetic::Integer);
        }
        let left = network.left_by(nodes);
        program.outputs = left.iter().map(|&node| program.floats(program.slot_of(node))).collect();
        program
    }

    fn build(network: &Network, plan: &Plan, arithmetic: Arithmetic) -> Self {
        let (inputs, others): (Vec<usize>, Vec<usize>) =
            (0..network.nodes().len()).partition(|&index| network.nodes()[index].inputs.is_empty());
        let mut program = Self::starting_from(network, &inputs);
        others.into_iter().for_each(|index| program.lower_node(network, index, plan, arithmetic));
        program.outputs =
            network.outputs().iter().map(|output| program.read(output.node, plan, arithmetic)).collect();
        program
    }

    /// A program whose samples hold the values of these nodes.
    fn starting_from(network: &Network, given: &[usize]) -> Self {
        let shapes: Vec<Shape> = given.iter().map(|&node| network.nodes()[node].shape).collect();
        let shape = match shapes[..] {
            [only] => only,
            _ => Shape::new(shapes.iter().map(|shape| shape.size()).sum(), 1, 1),
        };
        let mut program = Self::new(Slot { shape, kind: Kind::Floats });
        program.slot_of_node = vec![0; network.nodes().len()];
        let mut offset = 0;
        for (&node, shape) in given.iter().zip(shapes).filter(|_| given.len() > 1) {
            let places = Rearrangement::of_range(offset..offset + shape.size());
            program.slot_of_node[node] = program.push(Kernel::Gather(places), vec![0], shape, Kind::Floats);
            offset += shape.size();
        }
        program
    }

    fn lower_node(&mut self, network: &Network, index: usize, plan: &Plan, arithmetic: Arithmetic) {
        let node = &network.nodes()[index];
        let sources = Vec::from_iter(node.inputs.iter().map(|&input| self.read(input, plan, arithmetic)));
        self.slot_of_node[index] =
            self.result_of(node, &sources, network.shapes(index), &plan.nodes[index], arithmetic);
    }

    /// A node's result as its readers get it.
    fn read(&mut self, node: usize, plan: &Plan, arithmetic: Arithmetic) -> SlotId {
        let Some(quantizer) = plan.nodes[node].output.as_ref().filter(|_| arithmetic != Arithmetic::Weights)
        else {
            return self.slot_of(node);
        };
        let codes = self.codes(self.slot_of(node), quantizer);
        self.floats(codes)
    }

    fn result_of(
        &mut self,
        node: &Node,
        sources: &[SlotId],
        shapes: Shapes,
        placed: &NodePlan,
        arithmetic: Arithmetic,
    ) -> SlotId {
        match node.op.integer() {
            Some(IntegerForm::OnSums(form)) if let Kind::Sums { scales } = &self.slots[sources[0]].kind => {
                return self.push_integer(form.lower(scales), sources, node.shape);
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
                Kind::Floats | Kind::Codes(_) => kind.clone(),
            };
            self.push(Kernel::Concat, vec![joined, next], Shape { channels, ..shape }, kind)
        });
        self.push(kernel, vec![joined, *last], shape, kind)
    }

    fn codes(&mut self, source: SlotId, quantizer: &Quantizer) -> SlotId {
        let levels = quantizer.levels();
        let kernel = match &self.slots[source].kind {
            Kind::Sums { scales } => Kernel::Requantize(
                scales.iter().map(|scale| Multiplier::new(scale / f64::from(levels.step))).collect(),
            ),
            Kind::Floats | Kind::Codes(_) => Kernel::Quantize,
        };
        self.convert(kernel, source, Kind::Codes(levels))
    }

    fn floats(&mut self, source: SlotId) -> SlotId {
        match self.slots[source].kind {
            Kind::Floats => source,
            Kind::Sums { .. } | Kind::Codes(_) => self.convert(Kernel::Dequantize, source, Kind::Floats),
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
}
