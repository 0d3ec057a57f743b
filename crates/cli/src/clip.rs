//! `clipscope clip`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clipscope_engine::sample_tensor;
use clipscope_experiment::{ClipRequest, ClipSettings, Report};
use clipscope_formats::read_tensors;
use clipscope_model::Settings;
use clipscope_quant::{Granularity, Grid, parse_clip};

use crate::{
    inputs,
    options::{DeviceFlag, TensorFlags},
    outputs::Output,
    print,
    progress::Bar,
};

#[derive(Args)]
pub(crate) struct Arguments {
    /// A safetensors, PyTorch, ONNX, .npy or .npz file, hf:OWNER/NAME, or sample:NAME (gaussian, laplace, student-t, relu, sparse, outliers).
    file: PathBuf,
    /// Only this tensor of the file.
    #[arg(long, value_name = "NAME")]
    tensor: Option<String>,
    #[command(flatten)]
    quantization: TensorFlags,
    #[command(flatten)]
    device: DeviceFlag,
    /// tensor, or channel: a clip for each index of the first axis.
    #[arg(long, default_value = "tensor")]
    granularity: Granularity,
    /// Use codes from 0 up, for values that are never negative.
    #[arg(long)]
    unsigned: bool,
    /// Add every method's clip, the error against the clip, and OCTAV's iterates.
    #[arg(long)]
    explain: bool,
    /// Start OCTAV's recursion here, and not at the mean nonzero magnitude.
    #[arg(long, value_name = "CLIP", requires = "explain", value_parser = parse_clip)]
    first_guess: Option<f32>,
    /// Time max-scaling, OCTAV and the sweep on the device.
    #[arg(long)]
    time: bool,
    #[command(flatten)]
    output: Output,
}

pub(crate) async fn run(arguments: &Arguments) -> Result<()> {
    let Settings { weight_bits: bits, method, grid: kind, .. } =
        arguments.quantization.over(Settings::plain());
    let name = arguments.file.display().to_string();
    let tensors = match name.strip_prefix("sample:") {
        Some(sample) => vec![sample_tensor(sample.parse()?)],
        None => read_tensors(&inputs::model_file(&arguments.file)?, arguments.tensor.as_deref())?,
    };
    arguments.output.check("clip", &[&arguments.file], &[])?;

    let grid = Grid { bits, signed: !arguments.unsigned, kind };
    let mut request = ClipRequest::new(ClipSettings { method, grid, granularity: arguments.granularity });
    (request.explain, request.first_guess, request.timing) =
        (arguments.explain, arguments.first_guess, arguments.time);
    let report = clipscope_engine::clip(
        &mut arguments.device.open().await?,
        &name,
        &tensors,
        &request,
        &mut Bar::new(),
    )
    .await?;
    arguments.output.emit(&print::clip(&report), Report::Clip(report.into()))
}
