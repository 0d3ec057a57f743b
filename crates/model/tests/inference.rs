//! Lowering and the CPU executor.

use clipscope_model::{
    Arithmetic, CpuProgram, Graph, IntegerWeights, Kernel, Kind, Op, Plan, Program, Settings, Shape, Values,
    Window, bias_shift,
};
use clipscope_quant::{Bits, Cpu, Method};
use clipscope_testkit::{assert_close, graphs::*, programs::*, relative_error, tensors::gaussian};
use proptest::{prelude::*, test_runner::RngSeed};

fn codes_of(program: &Program, node: usize) -> &IntegerWeights {
    let Kernel::ConvInt { weights, .. } = &program.writer(program.slot_of(node)).unwrap().kernel else {
        panic!()
    };
    weights
}

fn scalar_equals_simd(program: &Program, input: &[f32]) -> bool {
    let [scalar, simd] = [Cpu::Scalar, Cpu::Simd].map(|cpu| CpuProgram::new(program.clone(), cpu));
    let (slots, expected) = (every_slot(program), scalar.run(input, &every_slot(program)));
    // A slot that is wanted alone lets the steps before it take short cuts.
    let mut alone = slots.iter().zip(&expected).map(|(&slot, values)| simd.run(input, &[slot])[0] == *values);
    simd.run(input, &slots) == expected && alone.all(|is_equal| is_equal)
}

#[test]
fn scalar_and_simd_agree_in_every_slot() {
    for (name, program, input) in hard_programs() {
        assert!(scalar_equals_simd(&program, &input), "{name}");
    }
    let network = residual().fold().unwrap();
    assert!(scalar_equals_simd(&Program::float(&network), &gaussian(5 * network.input_shape().size(), 1)));
}

#[test]
fn they_agree_where_tables_are_joined_and_threads_share_a_sample() {
    for (graph, samples) in [(gated(33), 1), (gated(9), 5), (wide(), 3)] {
        let network = graph.fold().unwrap();
        let input = gaussian(samples * network.input_shape().size(), 2);
        let mut per_tensor = Settings::plain();
        per_tensor.granularity = clipscope_quant::Granularity::Tensor;
        for settings in [Settings::plain(), per_tensor, Settings::default()] {
            assert!(
                scalar_equals_simd(&integer_program(&network, &settings, &input), &input),
                "{settings:?}"
            );
        }
        assert!(scalar_equals_simd(&Program::float(&network), &input));
    }
}

#[test]
fn floats_that_only_score_are_close_and_depend_on_no_batch() {
    let network = gated(33).fold().unwrap();
    let (size, program) = (network.input_shape().size(), Program::float(&network));
    let fast = CpuProgram::new(program.clone().only_scoring(), Cpu::Simd);
    for scale in [1.0, 300.0] {
        let input = Vec::from_iter(gaussian(7 * size, 4).into_iter().map(|value| value * scale));
        let (found, expected) =
            (fast.logits(&input), CpuProgram::new(program.clone(), Cpu::Simd).logits(&input));
        assert!(
            found != expected && relative_error(&found, &expected) < 2e-6,
            "{}",
            relative_error(&found, &expected)
        );
        assert!(input.chunks(size).flat_map(|sample| fast.logits(sample)).eq(found));
    }
    let gate = program.slot_of(2);
    assert!(fast.run(&vec![f32::NAN; size], &[gate])[0].floats().iter().all(|value| value.is_nan()));
}

#[test]
fn a_padded_convolution_and_batch_norm_give_values_worked_out_on_paper() {
    let tensors = [
        tensor("c.weight", &[1, 1, 2, 2], &[1.0, 2.0, 3.0, 4.0]),
        tensor("c.bias", &[1], &[1.0]),
        tensor("scale", &[1], &[3.0]),
        tensor("shift", &[1], &[0.5]),
        tensor("mean", &[1], &[1.0]),
        tensor("variance", &[1], &[3.0]),
    ];
    let [scale, shift, mean, variance] = ["scale", "shift", "mean", "variance"].map(String::from);
    let mut graph = Graph::new(Shape::new(1, 2, 2), tensors);
    let x =
        graph.push("c", conv("c", Window::new([2, 2]).with_padding(1).with_stride(2), 1), &[Graph::INPUT]);
    let x = graph.push("bn", Op::BatchNorm { scale, shift, mean, variance, epsilon: 1.0 }, &[x]);
    graph.push("average", Op::GlobalAveragePool, &[x]);
    let program = Program::float(&graph.fold().unwrap());
    let values = CpuProgram::new(program, Cpu::Simd).run(&[1.0, 10.0, 100.0, 1000.0], &[1, 2]);
    assert_eq!(values, [Values::Floats(vec![6.5, 45.5, 300.5, 1500.5]), Values::Floats(vec![463.25])]);
}

#[test]
fn an_integer_layer_gives_sums_worked_out_on_paper() {
    let network = single_linear(&[0.7, -0.3, 1.4, 0.2], &[0.5, -1.0]);
    let mut settings = Settings::plain().with_bits(Bits::FOUR).with_method(Method::Max);
    settings.edge_bits = Bits::FOUR;
    // Input step 0.5 gives codes 7 and -2. Weight steps 0.1 and 0.2 give bias codes 10 and -10.
    let program = integer_program(&network, &settings, &[3.5, -1.0]);
    let sums = CpuProgram::new(program, Cpu::Simd).run(&[3.5, -1.0], &[2]);
    assert_eq!(sums, [Values::Sums(vec![7 * 7 + 2 * 3 + 10, 7 * 7 - 2 - 10])]);
}

#[test]
fn every_operation_runs_in_integers_alone_and_follows_its_float_form() {
    for (graph, most_error) in [(residual(), 0.02), (mobile(), 0.08), (leaky(), 0.08)] {
        let network = graph.fold().unwrap();
        let input = gaussian(64 * network.input_shape().size(), 2);
        let plan = calibrated(&network, &Settings::plain(), &input);
        let lower = |arithmetic| Program::lower(&network, &plan, arithmetic).unwrap();
        assert!(lower(Arithmetic::Integer).slots()[1..].iter().all(|slot| slot.kind != Kind::Floats));

        let float = logits(&network, &Program::float(&network), &input);
        for &arithmetic in Arithmetic::ALL {
            let error = relative_error(&logits(&network, &lower(arithmetic), &input), &float);
            assert!(error > 1e-4 && error < most_error, "{arithmetic}: {error}");
        }
        let [integer, simulated] = [Arithmetic::Integer, Arithmetic::Simulated]
            .map(|arithmetic| logits(&network, &lower(arithmetic), &input));
        assert!(relative_error(&integer, &simulated) < relative_error(&simulated, &float) / 2.0);
    }
}

#[test]
fn a_corrected_bias_restores_each_channels_mean() {
    let tensors = [random_tensor("c.weight", &[6, 2, 3, 3]), random_tensor("c.bias", &[6])];
    let mut graph = Graph::new(Shape::new(4, 5, 4), tensors);
    let x =
        graph.push("c", conv("c", Window::new([3, 3]).with_padding(1).with_stride(2), 2), &[Graph::INPUT]);
    graph.push("average", Op::GlobalAveragePool, &[x]);
    let (network, input) = (graph.fold().unwrap(), gaussian(80, 1));
    let mut settings = Settings::plain();
    settings.layer_mut("c").apply("weight-bits=2").unwrap();
    let mut plan = calibrated(&network, &settings, &input);
    let error = |plan: &Plan| {
        let program = Program::lower(&network, plan, Arithmetic::Weights).unwrap();
        relative_error(
            &logits(&network, &program, &input),
            &logits(&network, &Program::float(&network), &input),
        )
    };
    assert!(error(&plan) > 0.1);
    let mean: Vec<f64> = input.iter().map(|&value| value.into()).collect();
    plan.nodes[1].bias_shift =
        bias_shift(network.layers().next().unwrap().1, plan.nodes[1].weights.as_ref().unwrap(), &mean);
    assert!(error(&plan) < 1e-5);
}

#[test]
fn any_subset_of_layers_can_stay_in_float() {
    let network = residual().fold().unwrap();
    let input = gaussian(8 * network.input_shape().size(), 2);
    let float = logits(&network, &Program::float(&network), &input);
    let names: Vec<&str> = network.layers().map(|(index, _)| network.nodes()[index].name.as_str()).collect();
    for spared in 0..1u32 << names.len() {
        let mut settings = Settings::plain();
        for (nth, name) in names.iter().enumerate() {
            settings.layer_mut(name).float = spared >> nth & 1 == 1;
        }
        let program = integer_program(&network, &settings, &input);
        let in_float = program.steps().iter().filter(|step| matches!(step.kernel, Kernel::ConvFloat { .. }));
        assert_eq!(in_float.count(), spared.count_ones() as usize);
        let error = relative_error(&logits(&network, &program, &input), &float);
        assert!(error < 0.03 && (error == 0.0) == (spared.count_ones() == 6), "{spared:06b}: {error}");
    }
}

#[test]
fn zero_channels_and_tiny_weights_keep_their_bias() {
    let network = single_linear(&[0.0, 0.0, 0.0, 0.0, 1e-9, -1e-9, 0.5, 0.25], &[-0.3, 0.0, 5.0, 0.1]);
    let program = integer_program(&network, &Settings::plain(), &[1.0, -1.0]);
    let weights = codes_of(&program, 1);
    assert_eq!(
        (&weights.bias[..2], weights.steps[1], &weights.widened[..]),
        (&[-1 << 24, 0][..], 1.0, &[2][..])
    );
    for (found, expected) in logits(&network, &program, &[1.0, -1.0]).into_iter().zip([-0.3, 0.0, 5.0, 0.35])
    {
        assert_close(found, expected, 0.01, "logit");
    }
}

#[test]
fn a_sum_that_would_leave_i32_widens_its_step() {
    let (_, program, input) = hard_programs().pop().unwrap();
    assert_eq!(codes_of(&program, 2).widened, [0, 1]);
    let last = program.slots().len() - 1;
    let reals =
        program.slots()[last].reals(&CpuProgram::new(program.clone(), Cpu::Simd).run(&input, &[last])[0]);
    assert_close(reals[0], 70_000, 0.01, "70,000 ones");
    assert_close(reals[1], -70_000, 0.01, "70,000 minus ones");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn simd_convolution_equals_scalar_for_any_geometry(
        (groups, inputs, outputs) in (1..4usize, 1..6usize, 1..10usize),
        [kernel, stride, dilation] in [[1..4usize, 1..4], [1..3usize, 1..3], [1..3usize, 1..3]],
        [pad_before, pad_after] in [[0..3usize, 0..3], [0..3usize, 0..3]],
        (height, width, samples) in (5..9usize, 5..9usize, 1..4usize),
    ) {
        let shape = [groups * outputs, inputs, kernel[0], kernel[1]];
        let tensors = [random_tensor("c.weight", &shape), random_tensor("c.bias", &shape[..1])];
        let mut graph = Graph::new(Shape::new(groups * inputs, height, width), tensors);
        let x = graph.push("c", conv("c", Window { kernel, stride, dilation, pad_before, pad_after }, groups), &[Graph::INPUT]);
        graph.push("average", Op::GlobalAveragePool, &[x]);
        let network = graph.fold().unwrap();
        let input = gaussian(samples * network.input_shape().size(), 4);
        prop_assert!(scalar_equals_simd(&Program::float(&network), &input));
        prop_assert!(scalar_equals_simd(&integer_program(&network, &Settings::plain(), &input), &input));
    }
}
