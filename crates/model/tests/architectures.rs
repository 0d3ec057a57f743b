//! Networks that have the same tensors, or nearly, and what tells them apart.

use clipscope_model::{Blueprint, DECISIVE_MISFIT, Graph, Op, Shape, Tensor};
use clipscope_testkit::graphs::{random_tensor, tensor};

fn norm(name: &str, width: usize, [mean, variance]: [f32; 2]) -> [Tensor; 4] {
    [("weight", 1.0), ("bias", 0.0), ("running_mean", mean), ("running_var", variance)]
        .map(|(role, value)| tensor(&format!("{name}.{role}"), &[width], &vec![value; width]))
}

/// Two convolutions and two linear layers, all four wide, for 1×10×10 images.
fn lenet(layers: [&str; 4], norms: &[&str]) -> Blueprint {
    let shapes: [&[usize]; 4] = [&[4, 1, 3, 3], &[4, 4, 3, 3], &[4, 4], &[4, 4]];
    let layers =
        layers.iter().zip(shapes).map(|(name, shape)| random_tensor(&format!("{name}.weight"), shape));
    let norms = norms.iter().flat_map(|name| norm(name, 4, [0.0, 2.0]));
    Blueprint::recognize(&layers.chain(norms).collect::<Vec<_>>(), None).unwrap()
}

const SMALL: Shape = Shape { channels: 1, height: 10, width: 10 };

/// Its layers and batch norms, in the order that they run.
fn order(blueprint: &Blueprint) -> String {
    let graph = blueprint.build(SMALL).unwrap().graph;
    graph.fold().unwrap();
    let has_tensors = |op: &Op| matches!(op, Op::Conv { .. } | Op::Linear { .. } | Op::BatchNorm { .. });
    let nodes = graph.nodes().iter().filter(|node| has_tensors(&node.op));
    nodes.map(|node| node.name.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_batch_norm_finds_its_layer() {
    let usual = ["conv1", "conv2", "fc1", "fc2"];
    assert_eq!(order(&lenet(usual, &["bn1", "bn2", "bn3"])), "conv1 bn1 conv2 bn2 fc1 bn3 fc2");
    assert_eq!(order(&lenet(usual, &["bn2"])), "conv1 conv2 bn2 fc1 fc2");
    assert_eq!(order(&lenet(usual, &["fc1_bn"])), "conv1 conv2 fc1 fc1_bn fc2");
    let numbered = lenet(["f.0", "f.3", "c.0", "c.3"], &["f.4", "c.1"]);
    assert_eq!(order(&numbered), "f.0 f.3 f.4 c.0 c.1 c.3");
    assert!(numbered.choose("relu-max-norm-after").is_none());
    assert!(lenet(usual, &["bn1", "bn2"]).choose("relu-max-norm-after").is_some());
}

#[test]
fn each_order_and_layout_that_fits_is_a_variant_with_a_name_of_its_own() {
    let blueprint = lenet(["conv1", "conv2", "hidden", "out"], &[]);
    assert_eq!(order(&blueprint.choose("relu-max-order2").unwrap()), "conv1 conv2 out hidden");
    let mut graphs: Vec<Graph> = Vec::new();
    for variant in blueprint.variants(SMALL) {
        let graph = blueprint.choose(&variant.name).unwrap().build(SMALL).unwrap().graph;
        assert!(graph.fold().is_ok() && !graphs.contains(&graph), "{}", variant.name);
        assert!(variant.is_unusual || !variant.name.contains("bare-head"));
        graphs.push(graph);
    }
    assert!(blueprint.variants(SMALL).iter().filter(|variant| !variant.is_unusual).count() > 12);
}

#[test]
fn only_enough_trained_statistics_tell_variants_apart() {
    // Each layer doubles an input of 0 or 2, which ReLU passes and tanh squashes. Batch norm halves it again.
    let misfit = |layers: usize, variance: f32, variant: &str| {
        let layer = |nth: usize| {
            let weight = tensor(&format!("fc{nth}.weight"), &[1, 1], &[2.0]);
            [weight].into_iter().chain(norm(&format!("bn{nth}"), 1, [0.0, variance]))
        };
        let blueprint = Blueprint::recognize(&(0..layers).flat_map(layer).collect::<Vec<_>>(), None).unwrap();
        let graph = blueprint.choose(variant).unwrap().build(Shape::new(1, 1, 1)).unwrap().graph;
        graph.statistics_misfit(&[0.0, 2.0])
    };
    assert!(misfit(8, 4.0, "tanh").unwrap() > DECISIVE_MISFIT * misfit(8, 4.0, "relu").unwrap());
    assert_eq!([misfit(8, 1.0, "tanh"), misfit(3, 4.0, "tanh")], [None; 2]);
}

/// timm's MobileNet-V2 with two channels throughout, and these depthwise kernels.
fn mobilenet(kernel: impl Fn(usize) -> usize) -> Vec<Tensor> {
    let mut tensors = vec![random_tensor("classifier.weight", &[3, 2])];
    let mut unit = |parent: &str, [conv, bn]: [&str; 2], inputs: usize, kernel: usize| {
        tensors.push(random_tensor(&format!("{parent}{conv}.weight"), &[2, inputs, kernel, kernel]));
        tensors.extend(norm(&format!("{parent}{bn}"), 2, [0.0, 1.0]));
    };
    unit("", ["conv_stem", "bn1"], 3, 3);
    unit("", ["conv_head", "bn2"], 2, 1);
    for (stage, blocks) in [1, 2, 3, 4, 3, 3, 1].into_iter().enumerate() {
        for block in (0..blocks).map(|block| format!("blocks.{stage}.{block}.")) {
            unit(&block, ["conv_pw", "bn1"], 2, 1);
            unit(&block, ["conv_dw", "bn2"], 1, kernel(stage));
            unit(&block, ["conv_pwl", "bn3"], 2, 1);
        }
    }
    tensors
}

#[test]
fn a_mobilenet_may_have_tensorflows_padding_but_no_other_kernels() {
    let mnasnet = Blueprint::recognize(&mobilenet(|stage| if stage == 2 { 5 } else { 3 }), None);
    assert!(mnasnet.unwrap_err().to_string().contains("expects a 3×3 kernel, but gets 5×5"));

    let ported = Blueprint::recognize(&mobilenet(|_| 3), None).unwrap().choose("tensorflow").unwrap();
    let graph = ported.build(Shape::new(3, 32, 33)).unwrap().graph;
    let Op::Conv { window, .. } = graph.nodes()[0].op else { panic!("the stem comes first") };
    assert_eq!([window.pad_before, window.pad_after], [[0, 1], [1, 1]]);
}
