//! Every shader against its CPU twin, on whatever adapter this machine has.

use clipscope_gpu::{Gpu, GpuError, GpuHistogram, GpuProgram, GpuTensor, Laps};
use clipscope_model::{Arithmetic, CpuProgram, Graph, Op, Program, Settings, Shape, Values, Window};
use clipscope_quant::{Cpu, Histogram, Method};
use clipscope_testkit::{assert_close, graphs::*, needs, programs::*, relative_error, tensors::*};
use pollster::block_on;

fn gpu() -> Option<Gpu> {
    block_on(Gpu::open()).ok().or_else(needs::skip_without_gpu)
}

#[test]
fn octav_and_max_hold_on_hard_tensors() {
    let Some(gpu) = gpu() else { return };
    // The lengths lie on both sides of where one workgroup gives way to two passes.
    for (name, values) in [7, 1 << 14, (1 << 14) + 1, 300_007].into_iter().flat_map(hard_cases) {
        for grid in grids() {
            let clip = |method| block_on(gpu.clips(&values, 1, grid, method)).unwrap()[0];
            let case = format!("{name}, {} values, {grid:?}", values.len());
            assert_close(clip(Method::Octav), octav_by_definition(&values, grid), 1e-4, &case);
            assert_eq!(clip(Method::Max), Cpu::Scalar.clip(&values, grid, Method::Max), "{case}");
        }
    }
}

#[test]
fn a_sampled_row_takes_one_pass_and_holds_when_its_sample_misleads() {
    let Some(gpu) = gpu() else { return };
    let (len, grid) = ((1 << 20) + 5, grids()[1]);
    let launches = |name: &str, values: &[f32]| {
        let (before, expected) = (gpu.counts().launches, octav_by_definition(values, grid));
        assert_close(block_on(gpu.clips(values, 1, grid, Method::Octav)).unwrap()[0], expected, 1e-4, name);
        assert_close(Cpu::Simd.clip(&values.repeat(4), grid, Method::Octav), expected, 1e-6, name);
        gpu.counts().launches - before
    };
    hard_cases(len).iter().for_each(|(name, values)| _ = launches(name, values));
    let repeating = gaussian(1 << 12, 3).repeat(1 << 8);
    assert_eq!(launches("a true sample", &repeating), 4);
    for scale in [0.0, 0.5, 3.0] {
        let mut values = repeating.clone();
        values
            .chunks_mut(1 << 17)
            .flat_map(|stride| &mut stride[..1 << 12])
            .for_each(|value| *value *= scale);
        assert_eq!(launches(&format!("a sample times {scale}"), &values), 8);
    }
}

#[test]
fn the_recursion_in_ten_passes_reaches_the_root_and_timing_changes_no_answer() {
    let Some(gpu) = gpu() else { return };
    let (values, grid) = (gaussian(100_000, 4), grids()[1]);
    let (tensor, root) = (GpuTensor::new(&gpu, &values).unwrap(), octav_by_definition(&values, grid));
    let mean = values.iter().map(|value| f64::from(value.abs())).sum::<f64>() / 1e5;
    assert_close(block_on(tensor.recursion(&gpu, grid, 1)).unwrap(), mean, 1e-5, "the first step");
    assert_close(block_on(tensor.recursion(&gpu, grid, 10)).unwrap(), root, 1e-4, "the tenth step");
    assert_close(block_on(gpu.timed(tensor.clip(&gpu, grid, Method::Octav))).0.unwrap(), root, 1e-4, "timed");
    let (clip, laps) = block_on(gpu.profiled(Laps::EachLaunch, tensor.recursion(&gpu, grid, 10)));
    assert_close(clip.unwrap(), root, 1e-4, "profiled");
    if let Some(laps) = laps {
        assert_eq!(
            Vec::from_iter(laps.iter().map(|lap| lap.shader)),
            ["recursion_pass", "recursion_step"].repeat(10)
        );
    }
}

#[test]
fn octav_holds_at_forty_million_values_on_cpu_and_gpu() {
    let Some(gpu) = gpu() else { return };
    let (values, grid) = (heavy_tailed(40_000_000, 6), grids()[1]);
    let expected = octav_by_definition(&values, grid);
    assert_close(block_on(gpu.clips(&values, 1, grid, Method::Octav)).unwrap()[0], expected, 1e-4, "WGSL");
    for cpu in [Cpu::Scalar, Cpu::Simd] {
        assert_close(cpu.clip(&values, grid, Method::Octav), expected, 1e-6, format!("{cpu:?}"));
    }
}

#[test]
fn rows_get_their_own_clips_however_many_there_are() {
    let Some(gpu) = gpu() else { return };
    for (rows, row_len, method) in [
        (66_000, 3, Method::Max),
        (33_000, 2, Method::Octav),
        (50, 25, Method::Octav),
        (3, 20_000, Method::Octav),
    ] {
        let values = heavy_tailed(rows * row_len, 7);
        let found = block_on(gpu.clips(&values, rows, grids()[0], method)).unwrap();
        assert_eq!(found.len(), rows);
        for (found, expected) in found.into_iter().zip(Cpu::Scalar.clips(&values, rows, grids()[0], method)) {
            assert_close(found, expected, 1e-4, format!("{rows} rows of {row_len}"));
        }
    }
}

#[test]
fn the_sweep_finds_the_least_error() {
    let Some(gpu) = gpu() else { return };
    for (rows, (name, values)) in
        hard_cases(40_000).into_iter().flat_map(|case| [(1, case.clone()), (100, case)])
    {
        let (rows, grid) = (rows.min(values.len()), grids()[1]);
        let found = block_on(gpu.clips(&values, rows, grid, Method::Sweep)).unwrap();
        let expected = Cpu::Scalar.clips(&values, rows, grid, Method::Sweep);
        let [found, expected] = [found, expected].map(|clips| Cpu::Scalar.mse(&values, &clips, grid));
        assert_close(found, expected, 1e-4, format!("{name} in {rows} rows"));
    }
}

#[test]
fn histograms_equal_the_cpus() {
    let Some(gpu) = gpu() else { return };
    let mut program = GpuProgram::new(&gpu, Program::float(&single_linear(&[1.0], &[0.0]))).unwrap();
    let mut observe = |values: &[f32]| {
        let mut taps = [(0, GpuHistogram::new(&gpu).unwrap())];
        values.chunks(400_000).for_each(|batch| block_on(program.observe(&gpu, batch, &mut taps)).unwrap());
        let [(_, histogram)] = taps;
        block_on(GpuHistogram::read(&gpu, &[GpuHistogram::new(&gpu).unwrap(), histogram])).unwrap()[1]
            .binned()
    };
    // The constant's offsets overflow one word.
    for (name, values) in hard_cases(600_000) {
        assert!(observe(&values) == Histogram::of(&values).binned(), "{name}");
    }
    assert_eq!(observe(&[1.0, f32::NAN]), None);
}

#[test]
fn integer_programs_equal_the_cpus_in_every_slot() {
    for packed_dot in [true, false] {
        let Some(gpu) = gpu() else { return };
        let gpu = if packed_dot { gpu } else { gpu.without_packed_dot() };
        for (name, program, input) in hard_programs() {
            let slots = every_slot(&program);
            let expected = CpuProgram::new(program.clone(), Cpu::Scalar).run(&input, &slots);
            let mut program = GpuProgram::new(&gpu, program).unwrap();
            // Alone, the last slot lets idle steps be skipped.
            let last = block_on(program.run(&gpu, &input, &slots[slots.len() - 1..])).unwrap();
            assert!(last.last() == expected.last(), "{name}, packed dot {packed_dot}");
            let found = block_on(program.run(&gpu, &input, &slots)).unwrap();
            let first_wrong = found.iter().zip(&expected).position(|(found, expected)| found != expected);
            assert_eq!(first_wrong, None, "{name}, packed dot {packed_dot}");
        }
    }
}

#[test]
fn every_tile_gives_the_cpus_sums_with_and_without_its_rescaling() {
    let Some(gpu) = gpu() else { return };
    let network = wide().fold().unwrap();
    let input = gaussian(5 * network.input_shape().size(), 8);
    let program = integer_program(&network, &Settings::default(), &input);
    let (mut loaded, cpu) =
        (GpuProgram::new(&gpu, program.clone()).unwrap(), CpuProgram::new(program.clone(), Cpu::Scalar));
    let launches = [every_slot(&program), program.outputs().to_vec()].map(|slots| {
        let before = gpu.counts();
        assert!(block_on(loaded.run(&gpu, &input, &slots)).unwrap() == cpu.run(&input, &slots));
        (gpu.counts().launches - before.launches) / (gpu.counts().submissions - before.submissions)
    });
    let layers = program.steps().iter().filter(|step| step.kernel.conv().is_some()).count();
    assert_eq!(launches, [program.steps().len() as u64, 1 + layers as u64]);
    follow_the_cpu(&gpu, wide(), "1");
}

#[test]
fn float_and_mixed_programs_follow_the_cpus() {
    let Some(gpu) = gpu() else { return };
    follow_the_cpu(&gpu, residual(), "pointwise");
    follow_the_cpu(&gpu, mobile(), "side");
    follow_the_cpu(&gpu, leaky(), "conv1");
}

fn follow_the_cpu(gpu: &Gpu, graph: Graph, in_float: &str) {
    let network = graph.fold().unwrap();
    let input = gaussian(9 * network.input_shape().size(), 5);
    let mut settings = Settings::plain();
    settings.layer_mut(in_float).float = true;
    let plan = calibrated(&network, &settings, &input);
    // A float that differs in its last place can round to the next code.
    let quantized =
        Arithmetic::ALL.iter().map(|&rung| (Program::lower(&network, &plan, rung).unwrap(), 2e-3));
    for (program, tolerance) in quantized.chain([(Program::float(&network), 1e-5)]) {
        let slot = program.slot_of(network.output());
        let expected = CpuProgram::new(program.clone(), Cpu::Scalar).run(&input, &[slot]);
        let found =
            block_on(GpuProgram::new(gpu, program.clone()).unwrap().run(gpu, &input, &[slot])).unwrap();
        let [found, expected] = [found, expected].map(|values| program.slots()[slot].reals(&values[0]));
        let error = relative_error(&found, &expected);
        assert!(error < tolerance, "{error}");
    }
}

#[test]
fn a_batch_beyond_the_default_limits_is_split() {
    let Some(gpu) = gpu() else { return };
    let mut graph = Graph::new(Shape::new(1000, 1, 1), []);
    graph.push("relu", Op::Relu, &[Graph::INPUT]);
    let program = Program::float(&graph.fold().unwrap());
    // 136 MB: more than a binding, and each part has more than 65,535 workgroups.
    let input: Vec<f32> = (0..34_000_000).map(|at| (at % 1001 - 500) as f32).collect();
    let found = block_on(GpuProgram::new(&gpu, program.clone()).unwrap().run(&gpu, &input, &[1])).unwrap();
    assert!(found == CpuProgram::new(program, Cpu::Simd).run(&input, &[1]));
}

#[test]
fn a_very_long_sum_is_right_or_refused() {
    let Some(gpu) = gpu() else { return };
    for len in [64_000, 70_000] {
        let (ones, network) = (vec![1.0; len], single_linear(&vec![1.0; len], &[0.0]));
        match GpuProgram::new(&gpu, Program::float(&network)) {
            Ok(mut program) => assert_eq!(
                block_on(program.run(&gpu, &ones, &[1])),
                Ok(vec![Values::Floats(vec![len as f32])])
            ),
            Err(error) => assert_eq!((error, gpu.adapter().software), (GpuError::LoopTooLong(70_000), true)),
        }
    }
}

#[test]
fn a_nan_of_either_sign_survives_relu_and_pooling() {
    let Some(gpu) = gpu() else { return };
    let mut graph = Graph::new(Shape::new(1, 1, 2), []);
    let x = graph.push("relu", Op::Relu, &[Graph::INPUT]);
    graph.push("pool", Op::MaxPool(Window::new([1, 2])), &[x]);
    let mut program = GpuProgram::new(&gpu, Program::float(&graph.fold().unwrap())).unwrap();
    let found = block_on(program.run(&gpu, &[-f32::NAN, 1.0, 1.0, f32::NAN], &[2])).unwrap();
    assert!(matches!(&found[0], Values::Floats(floats) if floats.iter().all(|value| value.is_nan())));
}

#[test]
fn a_method_without_a_shader_is_an_error_that_spares_the_device() {
    let Some(gpu) = gpu() else { return };
    let clips = |method| block_on(gpu.clips(&[1.0], 1, grids()[0], method));
    assert_eq!(clips(Method::Entropy), Err(GpuError::NoKernel { method: "entropy".into() }));
    assert_eq!(clips(Method::Max), Ok(vec![1.0]));
}

#[test]
fn a_lost_device_is_an_error() {
    let Some(gpu) = gpu() else { return };
    gpu.close();
    let result = block_on(gpu.clips(&[1.0], 1, grids()[0], Method::Octav));
    assert!(matches!(result, Err(GpuError::Lost(_))), "{result:?}");
}
