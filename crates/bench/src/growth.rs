//! Time and memory at ten times the size.

use std::path::Path;

use anyhow::Result;
use clipscope_engine::sample_values;
use clipscope_experiment::Sample;
use clipscope_quant::{Bits, Grid, GridKind, Method};

use crate::{
    clips::{VALUES, clip_side},
    race::race,
    resnet::{CALIBRATE, QUANTIZE},
    setup::Setup,
    suite::RESNET,
    table::{self, Target},
    training::weights_and_images,
};

const AGAINST: &str = "a tenth of that";

pub(crate) fn tenfold(setup: &Setup) -> Result<()> {
    let (values, grid) =
        (sample_values(Sample::Gaussian, 10 * VALUES), Grid::signed(Bits::FOUR, GridKind::Standard));
    let [all, tenth] =
        race(setup.rounds, [&values, &values[..VALUES]].map(|it| clip_side(it, grid, Method::Octav)))?;
    table::times("OCTAV, 10 × 2²⁴ values", &all, AGAINST, &tenth, Target::None);

    let step = |batch| {
        format!(
            "scale --model resnet20 --data data.npz --bits 4 --workers 1 --warmup-steps 0 --steps 3 --batch {batch}"
        )
    };
    commands(
        setup,
        &weights_and_images(setup, "resnet20")?,
        "Three 4-bit steps of ResNet-20, batch 640",
        [640, 64].map(step),
    )?;
    let folder = RESNET.folder(setup)?;
    let calibrate = |images| format!("{CALIBRATE} --calibration {images}");
    commands(setup, &folder, "Calibrating ResNet-18, 200 images", [200, 20].map(calibrate))?;
    let score = |images| format!("{QUANTIZE} --calibration 1 --limit {images}");
    commands(setup, &folder, "Scoring ResNet-18 in float and int8, 200 images", [200, 20].map(score))
}

fn commands(setup: &Setup, folder: &Path, work: &str, lines: [String; 2]) -> Result<()> {
    let python = setup.python()?;
    let [all, tenth] =
        race(setup.rounds.min(3), lines.map(|line| python.side(setup.watched(folder, &line))))?;
    table::times(work, &all, AGAINST, &tenth, Target::None);
    table::figures(work, AGAINST, [all.answer[0], tenth.answer[0]], table::bytes, Target::None);
    Ok(())
}
