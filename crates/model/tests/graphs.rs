//! Graphs with several inputs and outputs, plans as results, and the activations' derivatives.

use std::hash::{BuildHasher, RandomState};

use clipscope_model::{Arithmetic, CpuProgram, Graph, Op, Plan, Program, Settings, Shape};
use clipscope_quant::Cpu;
use clipscope_testkit::{graphs::*, programs::*};

fn run(network: &clipscope_model::Network, plan: &Plan, input: &[f32]) -> Vec<Vec<f64>> {
    CpuProgram::new(Program::lower(network, plan, Arithmetic::Integer).unwrap(), Cpu::Simd).outputs(input)
}

#[test]
fn a_sample_holds_each_input_in_turn_and_every_output_is_returned() {
    let mut graph = Graph::new(Shape::new(2, 1, 2), []);
    let gate = graph.push("gate", Op::Input(Shape::new(2, 1, 1)), &[]);
    let product = graph.push("product", Op::Mul, &[Graph::INPUT, gate]);
    graph.push("unused", Op::Relu, &[product]);
    let mean = graph.push("mean", Op::GlobalAveragePool, &[product]);
    graph.set_outputs([("mean".into(), mean), ("map".into(), product)]);
    let network = graph.fold().unwrap();
    assert_eq!((network.nodes().len(), network.sample_size()), (4, 6));
    let samples = [1.0, 2.0, 3.0, 4.0, 10.0, -1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 5.0];
    assert_eq!(
        run(&network, &Plan::float(&network), &samples),
        [&[20.0, -3.0, 0.0, 5.0][..], &[10.0, -2.0, 30.0, -4.0, 0.0, 5.0, 0.0, 5.0]]
    );
}

#[test]
fn nothing_is_folded_into_a_layer_that_is_an_output() {
    let tensors =
        [tensor("fc.weight", &[1, 1], &[2.0]), tensor("fc.bias", &[1], &[1.0]), tensor("by", &[1], &[10.0])];
    let mut graph = Graph::new(Shape::new(1, 1, 1), tensors);
    let features = graph.push("fc", linear("fc"), &[Graph::INPUT]);
    let scaled = graph.push("scaled", Op::Affine { scale: Some("by".into()), shift: None }, &[features]);
    graph.set_outputs([("scaled".into(), scaled), ("features".into(), features)]);
    let network = graph.fold().unwrap();
    assert_eq!(run(&network, &Plan::float(&network), &[3.0]), [[70.0], [7.0]]);
}

#[test]
fn a_plan_runs_and_hashes_the_codes_that_were_chosen_until_a_clip_changes() {
    let network = single_linear(&[127.0, 0.4], &[0.0]);
    let mut settings = Settings::default();
    settings.layer_mut("fc").apply("weight-bits=3,weight-clip=3,input-clip=127").unwrap();
    let mut plan = Plan::place(&network, &settings).unwrap();
    let (hasher, unrounded) = (RandomState::new(), plan.clone());
    plan.round(&network).unwrap();
    assert_eq!(plan.nodes[1].codes().unwrap().codes, [3, 0]);
    assert_eq!(hasher.hash_one(&plan), hasher.hash_one(&unrounded));

    let mut round_to =
        |codes: &[i8]| network.nodes()[1].layer().unwrap().round_to(&mut plan.nodes[1], [Some(codes)]);
    assert!(!round_to(&[4, 1]) && !round_to(&[1]) && round_to(&[2, 1]));
    assert_ne!(hasher.hash_one(&plan), hasher.hash_one(&unrounded));
    for &arithmetic in &[Arithmetic::Weights, Arithmetic::Integer] {
        assert_eq!(
            logits(&network, &Program::lower(&network, &plan, arithmetic).unwrap(), &[1.0, 10.0]),
            [12.0]
        );
    }

    plan.nodes[1].inputs[0].clips[0] = 63.5;
    assert_eq!((plan.nodes[1].codes(), run(&network, &plan, &[1.0, 10.0])), (None, vec![vec![3.0]]));
}

#[test]
fn each_activations_slope_is_that_of_its_formula() {
    let graphs = [mobile(), leaky(), rare()];
    let functions = graphs.iter().flat_map(Graph::nodes).filter_map(|node| match node.op {
        Op::Activation { function, .. } => Some(function),
        _ => None,
    });
    let mut untested = clipscope_model::Activation::ONNX_NAMES.to_vec();
    for function in functions {
        untested.retain(|&name| name != function.onnx_name());
        for x in (-40..40).map(|nth| nth as f32 / 8.0 + 0.06) {
            let rise = function.at(x + 0.01, 0.3) - function.at(x - 0.01, 0.3);
            assert!((rise / 0.02 - function.slope(x, 0.3)).abs() < 1e-3, "{function:?} at {x}");
        }
        assert!([-1e30, 1e30].iter().all(|&x| (function.at(x, 0.3) + function.slope(x, 0.3)).is_finite()));
    }
    assert_eq!(untested, [""; 0]);
}
