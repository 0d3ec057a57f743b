//! Building graphs, and placing quantizers on them.

use clipscope_model::{
    Arithmetic, Blueprint, LayerSettings, ModelError, Network, Plan, Program, Settings, Shape, Signedness,
    Tensor,
};
use clipscope_quant::Bits;
use clipscope_testkit::graphs::{mobile, random_tensor, residual, single_linear};

/// Each node that has input quantizers, with their grids as `i8` or `u4`.
fn input_grids(network: &Network, settings: &Settings) -> String {
    let plan = Plan::place(network, settings).unwrap();
    let placed = network.nodes().iter().zip(&plan.nodes).filter(|(_, placed)| !placed.inputs.is_empty());
    let describe = placed.map(|(node, placed)| {
        let grids = placed
            .inputs
            .iter()
            .map(|q| format!(" {}{}", if q.grid.signed { "i" } else { "u" }, q.grid.bits));
        format!("{}{}", node.name, grids.collect::<String>())
    });
    describe.collect::<Vec<_>>().join(", ")
}

#[test]
fn the_plan_of_another_network_is_refused() {
    let [network, other] = [residual().fold().unwrap(), single_linear(&[1.0], &[0.0])];
    let lowered = Program::lower(&network, &Plan::float(&other), Arithmetic::Integer);
    assert!(matches!(lowered, Err(ModelError::OtherPlan { .. })));
}

#[test]
fn widths_and_signs_follow_the_graph() {
    let network = residual().fold().unwrap();
    let mut settings = Settings::plain().with_bits(Bits::FOUR);
    assert_eq!(
        input_grids(&network, &settings),
        "stem i8, depthwise u4, pointwise i4, add1 i8 u8, grouped u4, shortcut u4, add2 i8 i8, average u8, head u8"
    );
    settings.activations = Signedness::Signed;
    settings.layer_mut("head").apply("bits=3").unwrap();
    settings.layer_mut("pointwise").apply("float").unwrap();
    assert_eq!(
        input_grids(&network, &settings),
        "stem i8, depthwise i4, grouped i4, shortcut i4, add2 i8 i8, average i8, head i3"
    );
}

#[test]
fn operands_have_eight_bits_and_are_unsigned_only_where_that_is_proved() {
    assert_eq!(
        input_grids(&mobile().fold().unwrap(), &Settings::plain().with_bits(Bits::FOUR)),
        "stem i8, swish i8, squeeze i8, gate i4, hard i8, excite i8 u8, side i4, sigmoid i8, product u8 u8, \
         join i8 u8 i8, affine i8, average i8, shuffle i8, mix i4, tanh i8, head i8"
    );
}

#[test]
fn a_plan_must_name_real_layers_and_have_its_clips() {
    let network = residual().fold().unwrap();
    let plan = Plan::place(&network, &Settings::plain()).unwrap();
    assert_eq!(
        Program::lower(&network, &plan, Arithmetic::Integer),
        Err(ModelError::Uncalibrated("stem".into()))
    );
    for (layer, change, message) in [
        ("stme", "float", "The layers are stem, depthwise"),
        ("stem", "weight-clip=1/2", "1 or 10 weight clips"),
        ("stem", "weight-clip.10=1", "channels below 10"),
    ] {
        let mut settings = Settings::plain();
        settings.layer_mut(layer).apply(change).unwrap();
        assert!(Plan::place(&network, &settings).unwrap_err().to_string().contains(message), "{change}");
    }
}

#[test]
fn layer_settings_read_what_they_print() {
    let changes = "float,method=percentile:99.5,weight-bits=3,activation-bits=5,input-clip=1.5,weight-clip=1/2,weight-clip.1=0.25";
    let text = format!("dense:0:{changes}");
    assert_eq!(LayerSettings::split(&text), Ok(("dense:0", changes)));
    let mut layer = LayerSettings::default();
    layer.apply(changes).unwrap();
    assert_eq!(layer.changes(), changes);
    for bad in ["bits=9", "input-clip=nan", "weight-clip.x=1", "colour=red", ""] {
        assert!(layer.apply(bad).is_err(), "{bad}");
    }
}

#[test]
fn lenet_orders_its_layers_and_names_what_does_not_fit() {
    let shapes: [(&str, &[usize]); 3] =
        [("a10.weight", &[2, 5]), ("a2.weight", &[5, 12]), ("z.weight", &[3, 1, 3, 3])];
    let mut tensors: Vec<Tensor> = shapes.iter().map(|(name, shape)| random_tensor(name, shape)).collect();
    let fold = |tensors: &[Tensor], input| Blueprint::recognize(tensors, None)?.build(input)?.graph.fold();
    let network = fold(&tensors, Shape::new(1, 6, 6)).unwrap();
    let names: Vec<&str> = network.nodes().iter().map(|node| node.name.as_str()).collect();
    assert_eq!(names, ["input", "z", "z.relu", "z.pool", "a2", "a2.relu", "a10"]);

    let named_freely =
        [random_tensor("hidden.weight", &[5, 36]), random_tensor("classifier.weight", &[2, 5])];
    assert_eq!(fold(&named_freely, Shape::new(1, 6, 6)).unwrap().nodes()[1].name, "hidden");

    let refusal = |tensors: &[Tensor], input| fold(tensors, input).unwrap_err().to_string();
    assert_eq!(refusal(&tensors, Shape::new(3, 6, 6)), "layer \"z\" expects 1-channel input, but gets 3×6×6");
    assert_eq!(refusal(&tensors, Shape::new(1, 8, 8)), "layer \"a2\" expects 12 inputs, but gets 27 (3×3×3)");
    let padded = Blueprint::recognize(&tensors, None).unwrap().build(Shape::new(1, 4, 4)).unwrap();
    assert!(padded.graph.fold().is_ok() && padded.description.contains("padding that keeps their size"));
    assert!(refusal(&tensors, Shape::new(1, 1, 1)).contains("room for a 3×3 window"));
    tensors.push(random_tensor("bn.running_mean", &[3]));
    assert!(
        refusal(&tensors, Shape::new(1, 6, 6)).contains("\"bn.running_mean\" of shape [3] fits no layer")
    );
}

#[test]
fn the_classic_lenet_5_has_no_last_pool_and_training_leftovers_do_not_matter() {
    let shapes: [(&str, &[usize]); 6] = [
        ("net.c1.weight", &[6, 1, 5, 5]),
        ("net.c3.weight", &[16, 6, 5, 5]),
        ("net.c5.weight", &[120, 16, 5, 5]),
        ("net.f6.weight", &[10, 120]),
        ("criterion.weight", &[10]),
        ("net.c1.total_ops", &[1]),
    ];
    let blueprint =
        Blueprint::recognize(&shapes.map(|(name, shape)| random_tensor(name, shape)), None).unwrap();
    for (side, padding) in [(32, "no padding"), (28, "padding on the first alone")] {
        let assumed = blueprint.build(Shape::new(1, side, side)).unwrap().description;
        assert!(
            assumed.ends_with(&format!("{padding}, and a 2×2 pool after each but the last")),
            "{assumed:?}"
        );
    }
}
