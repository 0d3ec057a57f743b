//! The models that people bring, in int8 and in float, beside ONNX Runtime.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use anyhow::{Result, bail};
use clipscope_engine::{DataOptions, Device, Unwatched, Workbench};
use clipscope_experiment::words::count;
use clipscope_formats::{Opened, read_model, read_tensors};
use clipscope_model::{Arithmetic, CpuProgram, Program, Settings};
use clipscope_quant::Cpu;
use serde_json::json;

use crate::{
    race::{Side, Turn, answering_later, fastest, race, race_all, repeated},
    setup::{Missing, Setup, repository},
    table::{self, Target},
};

/// How far an int8 output's deviation may be from the float one's, as a share of that.
const TOLERANCE: f64 = 0.3;

#[derive(Clone, Copy)]
enum Source {
    FashionLenet,
    CifarLenet,
    Timm(&'static str),
    Zoo(&'static str),
}

#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub(crate) name: &'static str,
    source: Source,
    /// How many images are timed, and ONNX Runtime's sizes of batch.
    images: usize,
    batches: &'static [usize],
}

const fn large(name: &'static str, source: Source) -> Member {
    Member { name, source, images: 16, batches: &[1, 4] }
}

pub(crate) const LENET: Member =
    Member { name: "`lenet-cifar10`", source: Source::CifarLenet, images: 2000, batches: &[1, 50, 250] };
pub(crate) const RESNET: Member = large("ResNet-18", Source::Timm("resnet18.a1_in1k"));
pub(crate) const MOBILENET: Member = large("MobileNet-V2", Source::Timm("mobilenetv2_100.ra_in1k"));
const MEMBERS: [Member; 9] = [
    Member { name: "`lenet-fashion`", source: Source::FashionLenet, ..LENET },
    LENET,
    RESNET,
    large("ResNet-50", Source::Timm("resnet50.a1_in1k")),
    MOBILENET,
    large("MobileNet-V3-Small", Source::Timm("mobilenetv3_small_100.lamb_in1k")),
    large("EfficientNet-B0", Source::Timm("efficientnet_b0.ra_in1k")),
    large("YuNet", Source::Zoo("yunet")),
    large("YOLOX-nano", Source::Zoo("yolox-nano")),
];

impl Member {
    /// A folder with the model in float and as ONNX Runtime quantizes it, and its images. `models.py` lists the files.
    pub(crate) fn folder(self, setup: &Setup) -> Result<PathBuf> {
        let weights = |name: &str| repository(&format!("www/models/{name}.safetensors"));
        let mut request = match self.source {
            Source::FashionLenet => json!([
                "models.fashion_lenet",
                weights("lenet-fashion"),
                repository("www/data/fashion-mnist")
            ]),
            Source::CifarLenet => json!(["models.lenet", weights("lenet-cifar10"), setup.cifar10()?]),
            Source::Timm(name) => json!(["suite.save_classifier", name, setup.imagenet()?]),
            Source::Zoo(name) => {
                let [zoo, photographs] = setup.zoo()?;
                json!(["suite.save_detector", zoo.join(name).with_extension("onnx"), photographs])
            }
        };
        setup.prepared(&format!("suite-{}", self.name.trim_matches('`')), |folder| {
            request.as_array_mut().expect("it is a list").push(json!(folder));
            request
        })
    }

    /// How many images give the page's one worker a fraction of a second.
    pub(crate) fn few(self) -> usize {
        if self.images > 16 { 200 } else { 1 }
    }
}

/// Those that were asked for and whose data is there, each with its folder.
pub(crate) fn members(setup: &Setup) -> Result<Vec<(Member, PathBuf)>> {
    let mut found = Vec::new();
    for member in MEMBERS.into_iter().filter(|member| setup.includes(member.name)) {
        match member.folder(setup) {
            Err(error) if error.is::<Missing>() => eprintln!("Skipped {}: {error}", member.name),
            folder => found.push((member, folder?)),
        }
    }
    Ok(found)
}

pub(crate) fn inference(setup: &Setup) -> Result<()> {
    let mut ratios = Vec::new();
    for (member, folder) in members(setup)? {
        let (python, Member { name, images, batches, .. }) = (setup.python()?, member);
        let takes_batches = python.ask(&json!(["suite.takes_batches", folder]))?.answer[0] > 0.0;
        // The first way is one image at a time.
        let batches = batches.iter().filter(|&&batch| batch == 1 || takes_batches);
        let ways = Vec::from_iter(batches.flat_map(|&batch| [(batch, false), (batch, true)]));
        let peers = Vec::from_iter(
            ["float", "int8"].into_iter().flat_map(|kind| ways.iter().map(move |&way| (kind, way))),
        );
        let peer = |&(kind, (batch, side_by_side)): &(&str, (usize, bool))| {
            python.side(json!(["suite.run", folder, format!("{kind}.onnx"), images, batch, side_by_side]))
        };
        let ([integer, float], input) = programs(&folder, images)?;
        let sides =
            [(&integer, images), (&integer, 1), (&float, images)].map(|(it, batch)| side(it, &input, batch));
        let turns = race_all(setup.rounds, sides.into_iter().chain(peers.iter().map(peer)).collect())?;
        let ([integer, singly, float], theirs) = turns.split_first_chunk().expect("ours are first");
        float.agrees(&theirs[0], 1e-3, 1.0, name)?;
        integer.agrees(&theirs[0], TOLERANCE, 0.85, name)?;
        singly.agrees(integer, 0.0, 1.0, name)?;

        let row = |work: &str, ours: &Turn, among: &[usize], target: f64| {
            let (nth, turn) = fastest(among.iter().copied(), among.iter().map(|&nth| &theirs[nth]));
            let (kind, (batch, side_by_side)) = peers[nth];
            let against = format!(
                "ONNX Runtime, {kind}, batch {batch}{}",
                if side_by_side { " on each thread" } else { "" }
            );
            table::times(
                &format!("{name} {work}, {} images", count(images)),
                ours,
                &against,
                turn,
                Target::Faster(target),
            );
            turn.seconds / ours.seconds
        };
        let all = Vec::from_iter(0..peers.len());
        ratios.push(row("in int8", integer, &all, 1.0));
        row("in int8, one at a time", singly, &[0, ways.len()], 0.9);
        row("in float", float, &all[..ways.len()], 0.8);
    }
    table::mean(
        &format!("The geometric mean of {} models in int8", ratios.len()),
        "ONNX Runtime",
        &ratios,
        1.3,
    );
    Ok(())
}

/// The programs that `quantize` scores by default, in integers and in float, and the first images.
fn programs(folder: &Path, images: usize) -> Result<([CpuProgram; 2], Vec<f32>)> {
    let open = |name: &str| clipscope_store::open_dataset(&folder.join(name)).map(Arc::new);
    let Opened::Model(model) = read_model(&clipscope_store::read(&folder.join("float.onnx"))?, None)? else {
        bail!("the peer's float.onnx cannot be run");
    };
    let mut options = DataOptions::default();
    (options.calibration_data, options.preprocessing.raw) = (Some(open("calibration.npz")?), true);
    let (mut workbench, mut device) =
        (Workbench::open(&model, open("test.npz")?, options)?, Device::cpu(Cpu::Simd));
    let (plan, _) =
        pollster::block_on(workbench.calibrate(&mut device, &Settings::default(), &mut Unwatched))?;
    let (network, shape) = (workbench.network(), workbench.network().input_shape());
    let programs =
        [Program::lower(network, &plan, Arithmetic::Integer)?, Program::float(network).only_scoring()];
    let planes = read_tensors(&clipscope_store::read(&folder.join("test.npz"))?, Some("x"))?.swap_remove(0);
    let input =
        planes.values().chunks(shape.size()).take(images).flat_map(|it| shape.interleave(it)).collect();
    Ok((programs.map(|program| CpuProgram::new(program, Cpu::Simd)), input))
}

/// An amount that is added to all logits changes no answer, so it must not count.
fn deviation(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt()
}

/// From normalized images to all outputs. Its answer is the standard deviation of the first, for each image.
fn side<'a>(loaded: &'a CpuProgram, input: &'a [f32], batch: usize) -> Side<'a> {
    let (slots, outputs) = (loaded.program().slots(), loaded.program().outputs());
    let (sample, first) = (slots[0].shape.size(), &slots[outputs[0]]);
    let work = move || {
        Vec::from_iter(input.chunks(batch * sample).map(|batch| loaded.run(batch, outputs).swap_remove(0)))
    };
    answering_later(work, move |batches| {
        let reals = Vec::from_iter(batches.iter().flat_map(|values| first.reals(values)));
        reals.chunks(first.shape.size()).map(deviation).collect()
    })
}

/// Ours is a whole process. Both calibrate on 50 images, save a file, and score both models on 200.
pub(crate) fn whole(setup: &Setup) -> Result<()> {
    let (folder, python) = (MOBILENET.folder(setup)?, setup.python()?);
    let side = |flags: &'static str| -> Side {
        let line =
            "quantize float.onnx --data test.npz --calibration-data calibration.npz --raw --numbering as-is";
        let folder = &folder;
        repeated(move || {
            let start = Instant::now();
            let report = setup.report(folder, &format!("{line} --out ours.onnx {flags}"))?;
            let answer =
                ["float_accuracy", "accuracy"].iter().filter_map(|&key| report[key].as_f64()).collect();
            Ok(Turn { seconds: start.elapsed().as_secs_f64(), answer })
        })
    };
    let sides = [side("--plain"), side(""), python.side(json!(["suite.quantize_and_score", folder]))];
    let [plain, default, theirs] = race(setup.rounds.min(3), sides)?;
    for (how, ours, target) in [("with `--plain`", plain, 2.0), ("by default", default, 1.0)] {
        let work = format!("A whole `quantize` of MobileNet-V2, {how}");
        ours.agrees(&theirs, 1e-9, 0.5, &work)?;
        table::times(&work, &ours, "ONNX Runtime's MinMax, and its scoring", &theirs, Target::Faster(target));
    }
    Ok(())
}
