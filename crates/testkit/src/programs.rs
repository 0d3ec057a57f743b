//! A plain way to quantize a network, and programs that strain a back end.

use clipscope_model::{
    Arithmetic, CpuProgram, Equalization, Graph, Network, Op, Plan, Program, Quantizer, Settings, Shape,
    Signedness, SlotId, Values,
};
use clipscope_quant::{Bits, ChannelRanges, Cpu, Granularity, GridKind, Histogram};

use crate::{graphs::*, tensors::gaussian};

pub fn every_slot(program: &Program) -> Vec<SlotId> {
    (0..program.slots().len()).collect()
}

pub fn logits(network: &Network, program: &Program, input: &[f32]) -> Vec<f64> {
    let slot = program.slot_of(network.output());
    program.slots()[slot].reals(&CpuProgram::new(program.clone(), Cpu::Simd).run(input, &[slot])[0])
}

/// The float values of each node.
fn values_of(network: &Network, input: &[f32]) -> Vec<Values> {
    let float = Program::float(network);
    let slots: Vec<SlotId> = (0..network.nodes().len()).map(|node| float.slot_of(node)).collect();
    CpuProgram::new(float, Cpu::Simd).run(input, &slots)
}

pub fn equalization(network: &Network, input: &[f32]) -> Equalization {
    let values = values_of(network, input);
    let of_node = |&node: &usize| {
        let mut ranges = ChannelRanges::new(network.nodes()[node].shape.channels);
        ranges.add(values[node].floats());
        (node, ranges.ends())
    };
    let readers = network.nodes().iter().filter(|node| node.op.takes_codes());
    Equalization::new(
        network,
        &readers.flat_map(|node| &node.inputs).map(of_node).collect(),
        input.len() / network.sample_size(),
    )
}

/// Calibrates on whole tensors in memory. Weights get their nearest codes.
pub fn calibrated(network: &Network, settings: &Settings, input: &[f32]) -> Plan {
    let mut plan = Plan::place(network, settings).unwrap();
    plan.equalization = settings.equalize.then(|| equalization(network, input).into());
    let network = plan.network(network).clone();
    let values = values_of(&network, input);
    for (node, placed) in network.nodes().iter().zip(&mut plan.nodes) {
        let weights = node.layer().map(|layer| layer.weights.values());
        let tensors = weights.into_iter().chain(node.inputs.iter().map(|&source| values[source].floats()));
        let quantizers = placed.weights.iter_mut().chain(&mut placed.inputs);
        for (quantizer, tensor) in quantizers.zip(tensors).filter(|it| it.0.clips.is_empty()) {
            let Quantizer { grid, method, rows, low, .. } = *quantizer;
            let range = low.map(|_| Histogram::of(tensor).binned().unwrap().range(grid, method));
            quantizer.low = range.map(|range| range[0]);
            quantizer.calibrate(
                range.map_or_else(|| Cpu::Scalar.clips(tensor, rows, grid, method), |range| vec![range[1]]),
            );
        }
    }
    plan
}

pub fn integer_program(network: &Network, settings: &Settings, input: &[f32]) -> Program {
    Program::lower(network, &calibrated(network, settings, input), Arithmetic::Integer).unwrap()
}

/// Programs, with an input for each, that strain the integer kernels of a back end.
pub fn hard_programs() -> Vec<(String, Program, Vec<f32>)> {
    let mut cases = Vec::new();
    for (name, graph) in
        [("residual", residual()), ("mobile", mobile()), ("leaky", leaky()), ("rare", rare())]
    {
        let network = graph.fold().unwrap();
        let input = gaussian(37 * network.input_shape().size(), 3);
        for (nth, bits) in Bits::ALL.into_iter().chain([Bits::TWO, Bits::FOUR, Bits::EIGHT]).enumerate() {
            let mut settings =
                if nth < Bits::ALL.len() { Settings::plain() } else { Settings::default() }.with_bits(bits);
            settings.edge_bits = bits;
            settings.grid = GridKind::ALL[nth % 2];
            settings.granularity = Granularity::ALL[nth / 2 % 2];
            settings.activations = Signedness::ALL[usize::from(nth == 1 || nth == 4)];
            cases.push((
                format!("{name} at {bits} bits, zero points: {}", settings.zero_points),
                integer_program(&network, &settings, &input),
                input.clone(),
            ));
        }
    }

    // Steps are powers of two here, so every other value and sum is a tie.
    let ramp: Vec<f32> = (-600..600).map(|half| half as f32 / 256.0).collect();
    let mut graph = Graph::new(
        Shape::new(1, 1, 1),
        [tensor("a.weight", &[3, 1], &[1.0 / 128.0, -3.0 / 128.0, 0.5]), tensor("a.bias", &[3], &[0.0; 3])]
            .into_iter()
            .chain([random_tensor("b.weight", &[2, 3]), random_tensor("b.bias", &[2])]),
    );
    let x = graph.push("a", linear("a"), &[Graph::INPUT]);
    graph.push("b", linear("b"), &[x]);
    for clip in [2f32.powi(-30), 1.0 / 64.0, 1.0, 2f32.powi(20)] {
        let mut settings = Settings::plain();
        settings.grid = GridKind::Paper;
        settings.layer_mut("a").apply("input-clip=1,weight-clip=1").unwrap();
        settings.layer_mut("b").input_clip = Some(clip);
        cases.push((
            format!("ties at clip {clip}"),
            integer_program(&graph.fold().unwrap(), &settings, &ramp),
            ramp.clone(),
        ));
    }

    // Every product is the largest there is, and the sums come within 1% of i32's ends.
    let wide = 70_000;
    let tensors = [
        tensor("fc.weight", &[2, wide], &[vec![1.0; wide], vec![-1.0; wide]].concat()),
        tensor("fc.bias", &[2], &[0.0; 2]),
    ];
    let mut graph = Graph::new(Shape::new(wide, 1, 1), tensors);
    let x = graph.push("relu", Op::Relu, &[Graph::INPUT]);
    graph.push("fc", linear("fc"), &[x]);
    let ones = vec![1.0; wide];
    cases.push((
        "saturated".into(),
        integer_program(&graph.fold().unwrap(), &Settings::plain(), &ones),
        ones,
    ));
    cases
}
