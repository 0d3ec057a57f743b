//! Runs Clipscope and its peers in turn, checks that their answers agree, and prints a table in Markdown.

mod accuracy;
mod clips;
mod gpu;
mod growth;
mod page;
mod peer;
mod race;
mod resnet;
mod setup;
mod suite;
mod table;
mod targets;
mod training;
mod zoo;

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use clipscope_engine::Device;
use clipscope_quant::Cpu;

use crate::setup::Setup;

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Arguments {
    /// [default: all but accuracy, zoo, targets, small and detector, which take long]
    sections: Vec<Section>,
    /// How many timed turns each side takes, after one that warms it up.
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// Only the suite's models whose names have these parts, such as `mobilenet,yolox`.
    #[arg(long, value_delimiter = ',', value_name = "PARTS")]
    models: Vec<String>,
    /// A folder of CIFAR-10's binary files, for the LeNet's rows.
    #[arg(long, value_name = "FOLDER")]
    cifar10: Option<PathBuf>,
    /// 250 ImageNet images of 224×224, with a `labels.csv` of files and class numbers, for the ImageNet models' rows.
    #[arg(long, value_name = "FOLDER")]
    imagenet: Option<PathBuf>,
    /// Other such images, in fifties, which calibrate in the sections `accuracy` and `targets`.
    #[arg(long, value_name = "FOLDER")]
    imagenet_calibration: Option<PathBuf>,
    /// How many steps AdaRound takes for each layer there. Its makers advise 15,000 below 8 bits.
    #[arg(long, value_name = "N", default_value = "100")]
    adaround_steps: usize,
    /// A folder with the ONNX models that `tests/peers/bench/zoo.py` names, for the detectors' rows.
    #[arg(long, value_name = "FOLDER")]
    zoo: Option<PathBuf>,
    /// A folder of JPEG photographs for those models. Every other one calibrates.
    #[arg(long, value_name = "FOLDER")]
    photographs: Option<PathBuf>,
    /// Where `cargo xtask bench` has installed the peers.
    #[arg(long, hide = true, default_value = ".")]
    peers: PathBuf,
    #[arg(long, hide = true, default_value = "clipscope")]
    clipscope: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Section {
    Clips,
    Channels,
    Gpu,
    Suite,
    Whole,
    Export,
    Calibration,
    Training,
    Browser,
    Workers,
    Page,
    Growth,
    Accuracy,
    Zoo,
    Targets,
    Small,
    Detector,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let usual = Section::value_variants().iter().copied().filter(|&section| {
        !matches!(
            section,
            Section::Accuracy | Section::Zoo | Section::Targets | Section::Small | Section::Detector
        )
    });
    let sections = if arguments.sections.is_empty() { usual.collect() } else { arguments.sections.clone() };
    let setup = Setup::new(&arguments)?;
    println!("{}, medians of {} rounds\n", Device::cpu(Cpu::Simd).info(), setup.rounds);
    table::header();
    let mut failed = Vec::new();
    for section in sections {
        let run = match section {
            Section::Clips => clips::of_tensors,
            Section::Channels => clips::of_channels,
            Section::Gpu => gpu::rows,
            Section::Suite => suite::inference,
            Section::Whole => suite::whole,
            Section::Workers => page::workers,
            Section::Export => resnet::export,
            Section::Calibration => resnet::calibration,
            Section::Training => training::steps,
            Section::Browser => page::inference,
            Section::Page => page::responses,
            Section::Accuracy => accuracy::peers,
            Section::Zoo => zoo::ratios,
            Section::Targets => targets::of_classifiers,
            Section::Small => targets::of_small_models,
            Section::Detector => targets::of_a_detector,
            Section::Growth => growth::tenfold,
        };
        match run(&setup) {
            Err(error) if error.is::<setup::Missing>() => eprintln!("Skipped {section:?}: {error}"),
            // The other sections may have an hour's work still to do.
            Err(error) => {
                eprintln!("Failed {section:?}: {error:#}");
                failed.push(section);
            }
            Ok(()) => {}
        }
    }
    ensure!(failed.is_empty(), "these sections failed: {failed:?}");
    Ok(())
}
