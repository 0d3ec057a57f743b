//! Equalization keeps the float function, and serves channels of unlike range.

use clipscope_model::{Arithmetic, Graph, Op, Program, Settings, Shape, Window, activation::HardSwish};
use clipscope_testkit::{
    graphs::{conv, leaky, linear, mobile, random_tensor, residual, tensor},
    programs::{calibrated, equalization, logits},
    relative_error,
    tensors::gaussian,
};

/// A depthwise layer whose inputs differ a thousandfold, behind this activation.
fn uneven(activation: Op) -> Graph {
    let gains = [1.0, 0.1, 0.01, 0.001];
    let by_channel = |len: usize, power: i32| {
        let values = gaussian(4 * len, len as u64).into_iter().enumerate();
        Vec::from_iter(values.map(|(at, value)| value * f32::powi(gains[at / len], power)))
    };
    let tensors = [
        tensor("a.weight", &[4, 2, 1, 1], &by_channel(2, 1)),
        tensor("a.bias", &[4], &[0.0; 4]),
        tensor("b.weight", &[4, 1, 3, 3], &by_channel(9, -1)),
        tensor("b.bias", &[4], &[0.0; 4]),
        random_tensor("c.weight", &[5, 36]),
        random_tensor("c.bias", &[5]),
    ];
    let mut graph = Graph::new(Shape::new(2, 5, 5), tensors);
    let x = graph.push("a", conv("a", Window::new([1, 1]), 1), &[Graph::INPUT]);
    let x = graph.push("activation", activation, &[x]);
    let x = graph.push("b", conv("b", Window::new([3, 3]), 4), &[x]);
    graph.push("c", linear("c"), &[x]);
    graph
}

fn hard_swish() -> Op {
    Op::Activation { function: clipscope_model::Activation::HardSwish(HardSwish), figures: None }
}

#[test]
fn the_float_function_stays() {
    for graph in
        [residual(), mobile(), leaky(), uneven(Op::Clamp { low: 0.0, high: 0.5 }), uneven(hard_swish())]
    {
        let network = graph.fold().unwrap();
        let [seen, unseen] = [1, 2].map(|seed| gaussian(20 * network.sample_size(), seed));
        let equalization = equalization(&network, &seen);
        let programs = [&network, equalization.network()].map(Program::float);
        assert!(programs[0] != programs[1]);
        let [before, after] = programs.map(|program| logits(&network, &program, &unseen));
        assert!(relative_error(&after, &before) < 1e-5);
    }
}

#[test]
fn uneven_channels_keep_their_precision_and_only_a_table_costs_multiplications() {
    for (activation, multiplications) in
        [(Op::Relu, 0), (Op::Clamp { low: 0.0, high: 6.0 }, 0), (hard_swish(), 2)]
    {
        let network = uneven(activation).fold().unwrap();
        let input = gaussian(200 * network.sample_size(), 1);
        let [plain, equalized] = [Settings::plain(), Settings::default()].map(|settings| {
            let program =
                Program::lower(&network, &calibrated(&network, &settings, &input), Arithmetic::Integer)
                    .unwrap();
            relative_error(
                &logits(&network, &program, &input),
                &logits(&network, &Program::float(&network), &input),
            )
        });
        assert!(plain > 0.2 && equalized < 0.05, "{plain} and {equalized}");
        assert_eq!(equalization(&network, &input).multiplications(), multiplications);
    }
}

#[test]
fn a_name_with_wildcards_gives_way_to_one_that_spells_out_more() {
    let mut settings = Settings::default();
    for (name, changes) in [
        ("*", "weight-bits=3"),
        ("block?.*", "weight-bits=4,method=max"),
        ("*.skip", "float"),
        ("block2.skip", "bits=5"),
    ] {
        settings.layer_mut(name).apply(changes).unwrap();
    }
    let changes = ["stem", "block1.conv", "block12.conv", "stem.skip", "block2.skip"]
        .map(|name| settings.of_layer(name).changes());
    let expected = [
        "weight-bits=3",
        "method=max,weight-bits=4",
        "weight-bits=3",
        "float,weight-bits=3",
        "method=max,weight-bits=5,activation-bits=5",
    ];
    assert_eq!(changes, expected);
}
