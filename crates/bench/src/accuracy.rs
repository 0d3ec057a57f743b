//! The default quantizer beside other tools', on the same images and at the same widths.

use anyhow::{Context, Result, ensure};
use clipscope_experiment::words::{number, percent};
use serde_json::{Value, json};

use crate::{
    race::Turn,
    setup::Setup,
    table::{self, Target},
};

const MODELS: [(&str, &str, u8, u8); 2] =
    [("resnet18.tv_in1k", "ResNet-18", 4, 4), ("mobilenetv2_100.ra_in1k", "MobileNet-V2", 4, 8)];

/// Each side takes one turn, since a turn takes minutes. Its answer is its divergence and its accuracy.
pub(crate) fn peers(setup: &Setup) -> Result<()> {
    let ([calibration, test], python) = (setup.imagenet_splits()?, setup.python()?);
    for (model, name, weights, activations) in MODELS {
        let folder =
            setup.prepared(model, |folder| json!(["accuracy.save", model, calibration, test, folder]))?;
        let work = format!("{name}, {weights}-bit weights and {activations}-bit activations");
        let line = format!(
            "quantize float.onnx --data test.npz --calibration-data calibration.npz --raw --numbering as-is --target none \
             --weight-bits {weights} --activation-bits {activations} --limit 1 --out ours.onnx"
        );
        let seconds = python.ask(&setup.watched(&folder, &line))?.seconds;
        let ours = Turn { seconds, ..python.ask(&json!(["accuracy.file", folder, "ours.onnx"]))? };

        let steps = setup.adaround_steps;
        let peers: [(String, Value); 3] = [
            ("ONNX Runtime's quantizer".into(), json!(["accuracy.runtime", folder, weights, activations])),
            ("Brevitas, GPTQ".into(), json!(["accuracy.brevitas", folder, weights, activations, model])),
            (
                format!("AIMET, {steps} steps of AdaRound"),
                json!(["accuracy.aimet", folder, weights, activations, steps]),
            ),
        ];
        let mut turns = Vec::new();
        for (peer, request) in peers {
            let theirs = python.ask(&request)?;
            ensure!(theirs.answer.len() == 2 && ours.answer.len() == 2, "{work}: a side gave no figures");
            let figures = |nth: usize| [ours.answer[nth], theirs.answer[nth]];
            table::figures(&format!("{work}: KL divergence"), &peer, figures(0), number, Target::Within(1.0));
            table::figures("Its accuracy", &peer, figures(1), percent, Target::None);
            turns.push((peer, theirs));
        }
        let closest =
            turns.iter().map(|turn| turn.1.answer[0]).reduce(f64::min).context("there are no peers")?;
        for (peer, theirs) in &turns {
            let target = if theirs.answer[0] == closest { Target::Faster(5.0) } else { Target::None };
            table::times(&format!("{work}: time"), &ours, peer, theirs, target);
        }
    }
    Ok(())
}
