//! Detectors and other image models at 8 bits, beside ONNX Runtime's quantizer.

use anyhow::Result;
use clipscope_experiment::words::decibels;
use serde_json::json;

use crate::{setup::Setup, table};

const MODELS: [&str; 9] = [
    "blazeface",
    "espcn",
    "fastestdet",
    "fsanet",
    "nanodet",
    "openseeface-landmarks",
    "rfb-320",
    "yolox-nano",
    "yunet",
];
const PEER: &str = "ONNX Runtime's quantizer, the better of MinMax and Percentile";

/// ONNX Runtime runs both files.
pub(crate) fn ratios(setup: &Setup) -> Result<()> {
    let ([zoo, photographs], python, mut leads) = (setup.zoo()?, setup.python()?, Vec::new());
    for name in MODELS {
        let model = zoo.join(name).with_extension("onnx");
        let folder = setup.prepared(name, |folder| json!(["zoo.save", model, photographs, folder]))?;
        setup.report(&folder, "quantize float.onnx --data data.npz --raw --limit 1 --out ours.onnx")?;
        let ours = python.ask(&json!(["zoo.file", folder, "ours.onnx"]))?.answer[0];
        let mut theirs = f64::MIN;
        for method in ["MinMax", "Percentile"] {
            theirs = theirs.max(python.ask(&json!(["zoo.runtime", folder, method]))?.answer[0]);
        }
        let figures = [ours, theirs].map(|ratio| decibels(Some(ratio)));
        table::lead(&format!("{name}: signal to noise"), PEER, figures, ours - theirs, -1.0);
        leads.push(ours - theirs);
    }
    leads.sort_by(f64::total_cmp);
    table::lead("The median lead", PEER, Default::default(), leads[leads.len() / 2], 3.0);
    Ok(())
}
