//! The page in Chromium: its inference beside onnxruntime-web's, and how soon it answers.

use std::path::Path;

use anyhow::Result;
use clipscope_experiment::words::{count, duration};
use clipscope_quant::Cpu;
use serde_json::json;

use crate::{
    race::{Turn, fastest, race, race_all},
    setup::Setup,
    suite::{LENET, MOBILENET, members},
    table::{self, Target},
};

/// These give the page's default program, but for its codes, without minutes of rounding.
const FLAGS: [(&str, &str); 2] = [("bits", "8"), ("rounding", "nearest")];

pub(crate) fn inference(setup: &Setup) -> Result<()> {
    for (member, folder) in members(setup)? {
        compare(setup, &folder, member.name, ["cpu", "wasm"], member.few(), 1.5)?;
    }
    let is_software = setup.browser()?.ask(&json!(["adapter"]))?.answer[0] > 0.0;
    let name = format!("{}{}", LENET.name, if is_software { " on a software adapter" } else { "" });
    compare(setup, &LENET.folder(setup)?, &name, ["gpu", "webgpu"], if is_software { 50 } else { 1000 }, 8.0)
}

/// Each side has one thread.
fn compare(
    setup: &Setup,
    folder: &Path,
    name: &str,
    [device, provider]: [&str; 2],
    images: usize,
    target: f64,
) -> Result<()> {
    let (python, browser) = (setup.python()?, setup.browser()?);
    let shape = python.ask(&json!(["suite.save_for_browser", folder, images]))?.answer;
    let expected = python.ask(&json!(["suite.run", folder, "float.onnx", images, 1, false]))?;
    let mut batches = vec![images, images.div_ceil(5)];
    batches.dedup();
    let peers = Vec::from_iter(
        ["float", "int8"].into_iter().flat_map(|kind| batches.iter().map(move |&it| (kind, it))),
    );
    let sides = peers
        .iter()
        .map(|(kind, batch)| browser.side(json!(["runtime", provider, folder, kind, shape, batch])));
    let page = browser.side(json!(["clipscope", device, folder, FLAGS]));
    let turns = race_all(setup.rounds, [page].into_iter().chain(sides).collect())?;
    let work = format!("{name} in int8, in the page with {provider}, {} at a time", count(images));
    turns[1].agrees(&expected, 1e-3, 1.0, &work)?;
    let ((kind, batch), peer) = fastest(peers, &turns[1..]);
    let ours = Turn { seconds: turns[0].seconds * images as f64, answer: Vec::new() };
    table::times(
        &work,
        &ours,
        &format!("onnxruntime-web, {kind}, batch {batch}"),
        peer,
        Target::Faster(target),
    );
    Ok(())
}

/// From the drop of a model and its JPEG files to all scores. The answer is the digest of the sums.
pub(crate) fn workers(setup: &Setup) -> Result<()> {
    let (folder, images, browser) = (MOBILENET.folder(setup)?, setup.imagenet()?, setup.browser()?);
    let cores = Cpu::Simd.threads();
    let [all, one] =
        race(setup.rounds.min(1), [cores, 1].map(|it| browser.side(json!(["job", folder, images, it]))))?;
    let work = format!("MobileNet-V2 in the page, from a drop to its scores, on {cores} cores");
    all.agrees(&one, 0.0, 1.0, &work)?;
    table::times(&work, &all, "itself on one", &one, Target::Faster(1.7));
    Ok(())
}

pub(crate) fn responses(setup: &Setup) -> Result<()> {
    let browser = setup.browser()?;
    let size = browser.ask(&json!(["code"]))?.answer[0];
    table::figures(
        "The first screen's code, gzipped",
        "its budget",
        [size, 1e6],
        table::bytes,
        Target::Within(1.0),
    );
    let budgets = [
        ("first", "From loading to the first accuracies", 2.0),
        ("clips", "From a change of bits to new clips", 0.1),
        ("scores", "From a change of bits to 10,000 new scores", 2.0),
    ];
    let turns = race(setup.rounds, budgets.map(|budget| browser.side(json!(["response", budget.0]))))?;
    for ((_, work, budget), turn) in budgets.into_iter().zip(turns) {
        table::figures(work, "its budget", [turn.seconds, budget], duration, Target::Within(1.0));
    }
    Ok(())
}
