//! The page in Chromium: its inference beside onnxruntime-web's, and how soon it answers.

use anyhow::Result;
use clipscope_experiment::words::duration;
use serde_json::json;

use crate::{
    race::{fastest, race},
    setup::Setup,
    table::{self, Target},
};

pub(crate) fn inference(setup: &Setup) -> Result<()> {
    let (folder, browser) = (setup.lenet()?, setup.browser()?);
    let is_software = browser.ask(&json!(["adapter"]))?.answer[0] > 0.0;
    let (adapter, few) = if is_software { ("WebGPU on a software adapter", 50) } else { ("WebGPU", 1000) };
    for (name, device, provider, images, target) in
        [("WASM SIMD", "cpu", "wasm", 200, 1.5), (adapter, "gpu", "webgpu", few, 8.0)]
    {
        let models = [("float", images), ("float", images / 5), ("int8", images), ("int8", images / 5)];
        let [a, b, c, d] = models
            .map(|(kind, batch)| browser.side(json!(["runtime", provider, folder, kind, images, batch])));
        let [integer, peers @ ..] =
            race(setup.rounds, [browser.side(json!(["clipscope", device, folder, images])), a, b, c, d])?;
        let (work, ((kind, batch), peer)) =
            (format!("`lenet-cifar10` in int8, {name}, {images} images"), fastest(models, &peers));
        integer.agrees(&peers[0], 1e-9, 1.0, &work)?;
        integer.agrees(peer, 0.15, 1.0, &work)?;
        table::times(
            &work,
            &integer,
            &format!("onnxruntime-web, {kind}, batch {batch}"),
            peer,
            Target::Faster(target),
        );
    }
    Ok(())
}

pub(crate) fn responses(setup: &Setup) -> Result<()> {
    let browser = setup.browser()?;
    let size = browser.ask(&json!(["code"]))?.answer[0];
    table::figures(
        "The page's code, gzipped",
        "its budget",
        [size, 1.5e6],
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
