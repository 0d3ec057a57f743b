//! Small networks with seeded weights.

use clipscope_model::{
    Activation, Average, Fill, Graph, Move, MoveKind, Network, NodeId, Op, Shape, Span, Tensor, Window,
    activation::*,
};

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
    single_linear_graph(weights, bias).fold().unwrap()
}

pub fn single_linear_graph(weights: &[f32], bias: &[f32]) -> Graph {
    let inputs = weights.len() / bias.len();
    let tensors =
        [tensor("fc.weight", &[bias.len(), inputs], weights), tensor("fc.bias", &[bias.len()], bias)];
    let mut graph = Graph::new(Shape::new(inputs, 1, 1), tensors);
    graph.push("fc", linear("fc"), &[Graph::INPUT]);
    graph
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

/// What [`residual`] lacks: curves, gates, joins, moves, a windowed average and a scale with no layer before it.
pub fn mobile() -> Graph {
    let layers: [(&str, &[usize]); 5] = [
        ("stem", &[6, 3, 3, 3]),
        ("gate", &[6, 6, 1, 1]),
        ("side", &[5, 6, 1, 1]),
        ("mix", &[7, 3, 1, 1]),
        ("head", &[4, 7 * 3 * 10]),
    ];
    let parameters = layers.into_iter().flat_map(|(name, shape)| {
        [random_tensor(&format!("{name}.weight"), shape), random_tensor(&format!("{name}.bias"), &shape[..1])]
    });
    let parameters = parameters.chain([random_tensor("scale", &[17, 1]), random_tensor("shift", &[17])]);
    let (point, same) = (Window::new([1, 1]), Window::new([3, 3]).with_padding(1));
    let step = |sides: [usize; 3], kind: MoveKind| Move { sides: sides.to_vec(), kind };
    let backwards =
        vec![Span { start: 16, step: -1, count: 17 }, Span { start: 1, step: 1, count: 3 }, Span::whole(3)];
    let keeping_channels = vec![
        step([17, 4, 3], MoveKind::Slice(backwards)),
        step([17, 3, 3], MoveKind::Pad { amounts: vec![[2, 1], [0, 0], [0, 0]], fill: Fill::Zeros }),
    ];
    let mixing_channels = vec![
        step([20, 3, 3], MoveKind::Transpose(vec![2, 1, 0])),
        step(
            [3, 3, 20],
            MoveKind::Slice(vec![Span::whole(3), Span::whole(3), Span { start: 0, step: 2, count: 10 }]),
        ),
    ];

    let mut graph = Graph::new(Shape::new(3, 7, 5), parameters);
    let mut add = |name: &str, op: Op, inputs: &[NodeId]| graph.push(name, op, inputs);
    let x = add("stem", conv("stem", same, 1), &[Graph::INPUT]);
    let stem = add("swish", Op::activation(Activation::HardSwish(HardSwish)), &[x]);
    let gate = add("squeeze", Op::GlobalAveragePool, &[stem]);
    let gate = add("gate", conv("gate", point, 1), &[gate]);
    let gate = add("hard", Op::activation(Activation::HardSigmoid(HardSigmoid::PYTORCH)), &[gate]);
    let gated = add("excite", Op::Mul, &[stem, gate]);
    let side = add("side", conv("side", point, 1), &[gated]);
    let clamped = add("clamp", Op::Clamp { low: 0.0, high: 1.5 }, &[side]);
    let sigmoid = add("sigmoid", Op::activation(Activation::Sigmoid(Sigmoid)), &[side]);
    let product = add("product", Op::Mul, &[clamped, sigmoid]);
    let x = add("join", Op::Concat, &[gated, product, stem]);
    let x = add("affine", Op::Affine { scale: Some("scale".into()), shift: Some("shift".into()) }, &[x]);
    let x =
        add("average", Op::AveragePool(Average { window: same.with_stride(2), counted_after: None }), &[x]);
    let x = add("keep", Op::Rearrange { moves: keeping_channels, output: Shape::new(20, 3, 3) }, &[x]);
    let x = add("shuffle", Op::Rearrange { moves: mixing_channels, output: Shape::new(3, 3, 10) }, &[x]);
    let x = add("mix", conv("mix", point, 1), &[x]);
    let x = add("tanh", Op::activation(Activation::Tanh(Tanh)), &[x]);
    add("head", linear("head"), &[x]);
    graph
}

/// Activations that let negative values through, each after a convolution of its own.
pub fn leaky() -> Graph {
    activated(&[
        Activation::Erf(Erf),
        Activation::LeakyRelu(LeakyRelu { alpha: 0.2 }),
        Activation::PRelu(PRelu),
        Activation::Elu(Elu { alpha: 1.5 }),
        Activation::Gelu(Gelu { by_tanh: false }),
        Activation::Gelu(Gelu { by_tanh: true }),
    ])
}

/// As [`leaky`], with the rarer activations. One graph with all would be too deep to compare closely.
pub fn rare() -> Graph {
    activated(&[
        Activation::Mish(Mish),
        Activation::Abs(Abs),
        Activation::Selu(Selu { alpha: 1.5, gamma: 1.1 }),
        Activation::Softplus(Softplus),
        Activation::Celu(Celu { alpha: 0.5 }),
    ])
}

fn activated(functions: &[Activation]) -> Graph {
    let ends = [
        random_tensor("fc.weight", &[4, 45]),
        random_tensor("fc.bias", &[4]),
        tensor("slopes", &[5], &[0.25, -0.5, 0.0, 1.5, 0.1]),
    ];
    let (mut graph, mut x) = (Graph::new(Shape::new(5, 3, 3), ends), Graph::INPUT);
    for (nth, &function) in functions.iter().enumerate() {
        let name = format!("conv{nth}");
        graph.insert(random_tensor(&format!("{name}.weight"), &[5, 5, 1, 1]));
        graph.insert(random_tensor(&format!("{name}.bias"), &[5]));
        x = graph.push(&name, conv(&name, Window::new([1, 1]), 1), &[x]);
        let figures = function.takes_figures().then(|| "slopes".to_owned());
        x = graph.push(format!("activation{nth}"), Op::Activation { function, figures }, &[x]);
    }
    graph.push("fc", linear("fc"), &[x]);
    graph
}

/// A chain of layers that fill several tiles of every back end, and none of them exactly.
pub fn wide() -> Graph {
    let (same, one) = (Window::new([3, 3]).with_padding(1), Window::new([1, 1]));
    let layers = [(19, same, 1), (70, same, 1), (70, same, 70), (130, one, 1), (45, same.with_stride(2), 5)];
    let (mut tensors, mut inputs) = (Vec::new(), 3);
    for (nth, &(outputs, window, groups)) in layers.iter().enumerate() {
        tensors.push(random_tensor(
            &format!("{nth}.weight"),
            &[outputs, inputs / groups, window.kernel[0], window.kernel[1]],
        ));
        tensors.push(random_tensor(&format!("{nth}.bias"), &[outputs]));
        inputs = outputs;
    }
    tensors.extend([random_tensor("head.weight", &[37, 45 * 6 * 5]), random_tensor("head.bias", &[37])]);
    let mut graph = Graph::new(Shape::new(3, 11, 9), tensors);
    let last = layers.into_iter().enumerate().fold(Graph::INPUT, |x, (nth, (_, window, groups))| {
        let x = graph.push(nth.to_string(), conv(&nth.to_string(), window, groups), &[x]);
        graph.push(
            format!("{nth}.clamp"),
            if nth % 2 == 0 { Op::Relu } else { Op::Clamp { low: -0.5, high: 1.0 } },
            &[x],
        )
    });
    graph.push("head", linear("head"), &[last]);
    graph
}

/// ResNet-18 for images of 224×224, as it is once its batch norms are folded.
pub fn resnet18() -> Graph {
    let widths = [64, 64, 64, 128, 128, 256, 256, 512, 512];
    // Each layer has its name, its outputs, its inputs, its side and its stride.
    let stem = ("stem".to_owned(), 64, 3, 7, 2);
    let blocks = Vec::from_iter(widths.windows(2).enumerate().map(|(nth, pair)| {
        let (inputs, outputs) = (pair[0], pair[1]);
        [("first", inputs, 3, outputs / inputs), ("second", outputs, 3, 1), ("shortcut", inputs, 1, 2)]
            .map(|(name, inputs, side, stride)| (format!("{nth}.{name}"), outputs, inputs, side, stride))
    }));
    let mut tensors = vec![random_tensor("head.weight", &[1000, 512]), random_tensor("head.bias", &[1000])];
    for &(ref name, outputs, inputs, side, _) in blocks.iter().flatten().chain([&stem]) {
        tensors.push(random_tensor(&format!("{name}.weight"), &[outputs, inputs, side, side]));
        tensors.push(random_tensor(&format!("{name}.bias"), &[outputs]));
    }
    let mut graph = Graph::new(Shape::new(3, 224, 224), tensors);
    let layer =
        |graph: &mut Graph, &(ref name, _, _, side, stride): &(String, usize, usize, usize, usize), x| {
            graph.push(
                name,
                conv(name, Window::new([side; 2]).with_stride(stride).with_padding(side / 2), 1),
                &[x],
            )
        };
    let x = layer(&mut graph, &stem, Graph::INPUT);
    let x = graph.push("relu", Op::Relu, &[x]);
    let mut x = graph.push("pool", Op::MaxPool(Window::new([3, 3]).with_stride(2).with_padding(1)), &[x]);
    for (nth, [first, second, shortcut]) in blocks.iter().enumerate() {
        let y = layer(&mut graph, first, x);
        let y = graph.push(format!("{nth}.relu"), Op::Relu, &[y]);
        let operands = [
            layer(&mut graph, second, y),
            if first.1 > first.2 { layer(&mut graph, shortcut, x) } else { x },
        ];
        let sum = graph.push(format!("{nth}.add"), Op::Add, &operands);
        x = graph.push(format!("{nth}.out"), Op::Relu, &[sum]);
    }
    let x = graph.push("mean", Op::AveragePool(Average::global(Shape::new(512, 7, 7))), &[x]);
    graph.push("head", linear("head"), &[x]);
    graph
}

/// A SiLU and more functions of one value, between two layers. Its pixels are enough for threads to share.
pub fn gated(side: usize) -> Graph {
    let layers: [(&str, &[usize]); 2] = [("first", &[40, 3, 3, 3]), ("second", &[17, 40, 3, 3])];
    let tensors = layers.into_iter().flat_map(|(name, shape)| {
        [random_tensor(&format!("{name}.weight"), shape), random_tensor(&format!("{name}.bias"), &shape[..1])]
    });
    let (mut graph, same) =
        (Graph::new(Shape::new(3, side, side), tensors), Window::new([3, 3]).with_padding(1));
    let x = graph.push("first", conv("first", same, 1), &[Graph::INPUT]);
    let gate = graph.push("sigmoid", Op::activation(Activation::Sigmoid(Sigmoid)), &[x]);
    let silu = graph.push("silu", Op::Mul, &[x, gate]);
    let clamped = graph.push("clamp", Op::Clamp { low: -0.2, high: 1.5 }, &[silu]);
    let x = graph.push("add", Op::Add, &[clamped, gate]);
    graph.push("second", conv("second", same, 1), &[x]);
    graph
}
