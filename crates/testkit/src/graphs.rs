//! Small networks with seeded weights, and a plain way to quantize them.

use clipscope_model::{
    Arithmetic, CpuProgram, Graph, Network, NodeId, NodeOp, Op, Plan, Program, Settings, Shape, SlotId,
    Tensor, Values, Window,
};
use clipscope_quant::Cpu;

use crate::tensors::gaussian;

pub fn tensor(name: &str, shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::new(name, shape.to_vec(), values.to_vec()).unwrap()
}

/// Weights scaled so that activations keep their size.
pub fn random_tensor(name: &str, shape: &[usize]) -> Tensor {
    let seed = name.bytes().fold(7u64, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
    let scale =
        if shape.len() > 1 { (2.0 / shape[1..].iter().product::<usize>() as f32).sqrt() } else { 0.2 };
    let values: Vec<f32> = gaussian(shape.iter().product(), seed).iter().map(|value| value * scale).collect();
    tensor(name, shape, &values)
}

pub fn conv(name: &str, window: Window, groups: usize) -> Op {
    Op::Conv { weight: format!("{name}.weight"), bias: Some(format!("{name}.bias")), window, groups }
}

pub fn linear(name: &str) -> Op {
    Op::Linear { weight: format!("{name}.weight"), bias: Some(format!("{name}.bias")) }
}

/// One linear layer, named `fc`, with a row of weights for each bias.
pub fn single_linear(weights: &[f32], bias: &[f32]) -> Network {
    let inputs = weights.len() / bias.len();
    let tensors =
        [tensor("fc.weight", &[bias.len(), inputs], weights), tensor("fc.bias", &[bias.len()], bias)];
    let mut graph = Graph::new(Shape::new(inputs, 1, 1), tensors);
    graph.push("fc", linear("fc"), &[Graph::INPUT]);
    graph.fold().unwrap()
}

/// Two residual blocks with every operation, and channel counts that fill no vector exactly.
pub fn residual() -> Graph {
    let layers: [(&str, &[usize]); 6] = [
        ("stem", &[10, 3, 3, 3]),
        ("depthwise", &[10, 1, 3, 3]),
        ("pointwise", &[10, 10, 1, 1]),
        ("grouped", &[18, 5, 3, 2]),
        ("shortcut", &[18, 10, 1, 1]),
        ("head", &[7, 18]),
    ];
    let mut tensors = vec![tensor("bn.variance", &[10], &[0.5, 1.0, 1.5, 2.0, 0.7, 0.9, 1.1, 3.0, 0.6, 1.0])];
    tensors.push(tensor("bn.scale", &[10], &[1.0, -0.8, 1.2, 0.5, 2.0, 1.0, 0.0, 1.5, 0.9, 1.1]));
    tensors.extend(["bn.shift", "bn.mean"].map(|name| random_tensor(name, &[10])));
    for (name, shape) in layers {
        tensors.extend([
            random_tensor(&format!("{name}.weight"), shape),
            random_tensor(&format!("{name}.bias"), &shape[..1]),
        ]);
    }
    let [scale, shift, mean, variance] =
        ["scale", "shift", "mean", "variance"].map(|role| format!("bn.{role}"));
    let same = Window::new([3, 3]).with_padding(1);
    let uneven = Window {
        dilation: [1, 2],
        pad_before: [1, 0],
        pad_after: [1, 2],
        ..Window::new([3, 2]).with_stride(2)
    };

    let mut graph = Graph::new(Shape::new(3, 13, 11), tensors);
    let mut add = |name: &str, op: Op, inputs: &[NodeId]| graph.push(name, op, inputs);
    let x = add("stem", conv("stem", same, 1), &[Graph::INPUT]);
    let x = add("bn", Op::BatchNorm { scale, shift, mean, variance, epsilon: 1e-5 }, &[x]);
    let x = add("pool", Op::MaxPool(same.with_stride(2)), &[x]);
    let skip = add("relu1", Op::Relu, &[x]);
    let x = add("depthwise", conv("depthwise", same, 10), &[skip]);
    let x = add("pointwise", conv("pointwise", Window::new([1, 1]), 1), &[x]);
    let x = add("add1", Op::Add, &[x, skip]);
    let skip = add("relu2", Op::Relu, &[x]);
    let x = add("grouped", conv("grouped", uneven, 2), &[skip]);
    let skip = add("shortcut", conv("shortcut", Window::new([1, 1]).with_stride(2), 1), &[skip]);
    let x = add("add2", Op::Add, &[x, skip]);
    let x = add("relu3", Op::Relu, &[x]);
    let x = add("average", Op::GlobalAveragePool, &[x]);
    let x = add("dropout", Op::Dropout { probability: 0.2 }, &[x]);
    add("head", linear("head"), &[x]);
    graph
}

pub fn every_slot(program: &Program) -> Vec<SlotId> {
    (0..program.slots().len()).collect()
}

/// Calibrates on whole tensors in memory, on the scalar kernels.
pub fn calibrated(network: &Network, settings: &Settings, input: &[f32]) -> Plan {
    let float = Program::float(network);
    let values = CpuProgram::new(float.clone(), Cpu::Scalar).run(input, &every_slot(&float));
    let mut plan = Plan::place(network, settings).unwrap();
    for (node, placed) in network.nodes().iter().zip(&mut plan.nodes) {
        let mut tensors: Vec<&[f32]> = Vec::new();
        if let NodeOp::Layer(layer) = &node.op {
            tensors.push(layer.weights.values());
        }
        for &source in &node.inputs {
            let Values::Floats(floats) = &values[float.slot_of(source)] else { unreachable!() };
            tensors.push(floats);
        }
        for (quantizer, tensor) in placed.weights.iter_mut().chain(&mut placed.inputs).zip(tensors) {
            if quantizer.clips.is_empty() {
                quantizer.calibrate(Cpu::Scalar.clips(
                    tensor,
                    quantizer.rows,
                    quantizer.grid,
                    quantizer.method,
                ));
            }
        }
    }
    plan
}

pub fn integer_program(network: &Network, settings: &Settings, input: &[f32]) -> Program {
    Program::lower(network, &calibrated(network, settings, input), Arithmetic::Integer).unwrap()
}

/// Programs, with an input for each, that strain the integer kernels of a back end.
pub fn hard_programs() -> Vec<(String, Program, Vec<f32>)> {
    use clipscope_model::Signedness;
    use clipscope_quant::{Bits, Granularity, GridKind};

    let mut cases = Vec::new();
    let network = residual().fold().unwrap();
    let input = gaussian(37 * network.input_shape().size(), 3);
    for (nth, bits) in Bits::ALL.into_iter().enumerate() {
        let mut settings = Settings::default().with_bits(bits);
        settings.edge_bits = bits;
        settings.grid = GridKind::ALL[nth % 2];
        settings.granularity = Granularity::ALL[nth / 2 % 2];
        settings.activations = Signedness::ALL[usize::from(nth % 3 == 1)];
        cases.push((
            format!("residual at {bits} bits"),
            integer_program(&network, &settings, &input),
            input.clone(),
        ));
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
        let mut settings = Settings::default();
        settings.grid = GridKind::Paper;
        settings.layer("a").apply("input-clip=1,weight-clip=1").unwrap();
        settings.layer("b").input_clip = Some(clip);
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
        integer_program(&graph.fold().unwrap(), &Settings::default(), &ones),
        ones,
    ));
    cases
}
