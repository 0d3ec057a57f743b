//! The shaders: OCTAV on a tensor that is on the device already, and ResNet-18. These rows need no data.

use std::{collections::BTreeMap, process::Command, time::Instant};

use anyhow::{Result, ensure};
use clipscope_engine::sample_values;
use clipscope_experiment::{
    Sample,
    words::{count, duration, number},
};
use clipscope_gpu::{Gpu, GpuError, GpuProgram, GpuTensor, Laps};
use clipscope_model::{CpuProgram, Settings, Values};
use clipscope_quant::{Bits, Cpu, Grid, GridKind, Method};
use clipscope_testkit::{graphs::resnet18, programs::integer_program};
use pollster::block_on;

use crate::{
    clips::VALUES,
    race::{Side, Turn, ours, race, repeated},
    setup::{Missing, Setup},
    table::{self, Target},
};

/// It is part of this binary, which may be carried to another machine.
const PYTORCH: &str = include_str!("../../../tests/peers/bench/resnet_on_cuda.py");

pub(crate) fn rows(setup: &Setup) -> Result<()> {
    let gpu = &block_on(Gpu::open()).or(Err(Missing("a GPU, or a software adapter such as lavapipe")))?;
    let adapter = gpu.adapter();
    let place = format!("on {}{}", adapter.name, if adapter.software { ", a software adapter" } else { "" });
    octav(setup, gpu, &place)?;
    resnet(setup, gpu, &place)
}

fn octav(setup: &Setup, gpu: &Gpu, place: &str) -> Result<()> {
    let values = sample_values(Sample::Gaussian, VALUES);
    let (tensor, other) = (GpuTensor::new(gpu, &values)?, GpuTensor::new(gpu, &vec![0.0; VALUES])?);
    let grid = Grid::signed(Bits::FOUR, GridKind::Standard);
    let [octav, recursion, max, copy] = race(
        setup.rounds,
        [
            side(gpu, async || tensor.clip(gpu, grid, Method::Octav).await),
            side(gpu, async || tensor.recursion(gpu, grid, 10).await),
            side(gpu, async || tensor.clip(gpu, grid, Method::Max).await),
            side(gpu, async || tensor.copy_to(gpu, &other).await),
        ],
    )?;
    let work = format!("OCTAV in WGSL, {place}");
    octav.agrees(&recursion, 1e-4, 1.0, &work)?;
    ensure!(copy.answer == [f64::from(values[0])], "the copy has other values");
    table::times(&work, &octav, "ten passes in WGSL", &recursion, Target::Faster(3.0));
    table::times(&work, &octav, "our max in WGSL", &max, Target::Within(1.5));
    let (_, laps) = block_on(gpu.profiled(Laps::EachLaunch, tensor.clip(gpu, grid, Method::Octav)));
    if let Some(laps) = laps {
        profile("Its launches, by the device's clock", laps.iter().map(|lap| (lap.shader, lap.seconds)));
    }
    table::times(&format!("Max in WGSL, {place}"), &max, "a copy of its bytes", &copy, Target::Within(2.0));
    Ok(())
}

/// From images in the host's memory to sums there, with random weights.
fn resnet(setup: &Setup, gpu: &Gpu, place: &str) -> Result<()> {
    let (network, images) = (resnet18().fold()?, if gpu.adapter().software { 1 } else { 96 });
    let sample = network.input_shape().size();
    let input = sample_values(Sample::Gaussian, images * sample);
    let program = integer_program(&network, &Settings::plain(), &input[..sample]);
    let (outputs, cpu) = (program.outputs().to_vec(), CpuProgram::new(program.clone(), Cpu::Simd));
    let (mut loaded, sums) = (GpuProgram::new(gpu, program)?, |all: Vec<Values>| {
        all[0].sums().iter().map(|&sum| sum.into()).collect()
    });
    let two_cores = rayon::ThreadPoolBuilder::new().num_threads(2).build()?;
    let on_gpu = repeated(|| {
        let start = Instant::now();
        let found = block_on(loaded.run(gpu, &input, &outputs))?;
        Ok(Turn { seconds: start.elapsed().as_secs_f64(), answer: sums(found) })
    });
    let [on_gpu, on_cpu] =
        race(setup.rounds, [on_gpu, ours(|| sums(two_cores.install(|| cpu.run(&input, &outputs))))])?;
    let work = format!("ResNet-18 in int8, {} images, {place}", count(images));
    on_gpu.agrees(&on_cpu, 0.0, 1.0, &work)?;
    table::times(&work, &on_gpu, "our two cores", &on_cpu, Target::Faster(20.0));

    let before = gpu.counts();
    let (found, laps) = block_on(gpu.profiled(Laps::EachLaunch, loaded.run(gpu, &input, &outputs)));
    found?;
    let (after, bytes) = (gpu.counts(), number(loaded.loaded_bytes_per_multiply_add(images)));
    let figures = [
        after.launches - before.launches,
        after.submissions - before.submissions,
        after.read_backs - before.read_backs,
    ];
    table::alone("Its launches, submissions and read-backs", &figures.map(|it| it.to_string()).join(", "));
    table::alone("Bytes that its convolutions load for each multiply-add, counted", &bytes);
    if let Some(laps) = laps {
        let mut seconds = BTreeMap::new();
        laps.iter().for_each(|lap| *seconds.entry(lap.shader).or_default() += lap.seconds);
        profile("Its shaders, by the device's clock", seconds);
    }

    let peer = Command::new("python3").args(["-c", PYTORCH, &images.to_string()]).output();
    let seconds = peer.ok().and_then(|output| String::from_utf8_lossy(&output.stdout).trim().parse().ok());
    let seconds = seconds.ok_or(Missing("python3 with PyTorch on CUDA, for its last row"))?;
    table::times(
        &work,
        &on_gpu,
        "PyTorch in float",
        &Turn { seconds, answer: Vec::new() },
        Target::Faster(0.33),
    );
    Ok(())
}

fn profile<'a>(title: &str, shaders: impl IntoIterator<Item = (&'a str, f64)>) {
    let each = shaders.into_iter().map(|(shader, seconds)| format!("`{shader}` {}", duration(seconds)));
    table::alone(title, &Vec::from_iter(each).join(", "));
}

/// By the device's timestamps, if it has any.
fn side<'a>(gpu: &'a Gpu, clip: impl AsyncFn() -> Result<f32, GpuError> + 'a) -> Side<'a> {
    repeated(move || {
        let start = Instant::now();
        let (clip, seconds) = block_on(gpu.timed(clip()));
        Ok(Turn { seconds: seconds.unwrap_or(start.elapsed().as_secs_f64()), answer: vec![clip?.into()] })
    })
}
