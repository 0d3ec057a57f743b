//! The examples of `docs/library.md`, each in a file of its own, and what they give.
#![allow(unreachable_pub, reason = "the manual shows these functions as a library's")]

mod clip;
mod quantize;
mod report;

use clipscope_testkit::files::repository;

use crate::*;

#[test]
fn the_manual_shows_these_examples_and_no_others() {
    let manual = fs::read_to_string(repository("docs/library.md")).unwrap();
    let blocks = manual.split("```rust\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let examples = [include_str!("clip.rs"), include_str!("quantize.rs"), include_str!("report.rs")];
    assert_eq!(blocks.collect::<Vec<_>>(), examples);
}

#[test]
fn they_give_what_the_command_line_gives() {
    let scratch = Scratch::new();
    scratch.copy(&repository("tests/fixtures"), ".");
    let line = "quantize branching.onnx --data branching.npz --device cpu --weight-bits 4";
    let printed = scratch.text(&format!("{line} --json --out command.onnx"));
    let [model, data, out] =
        ["branching.onnx", "branching.npz", "library.onnx"].map(|name| scratch.path(name));
    let found = pollster::block_on(quantize::save(&model, &data, &out)).unwrap();
    assert!(scratch.read("library.onnx") == scratch.read("command.onnx"));
    assert_eq!(report::accuracy(&printed).unwrap(), Some(found.run.score.accuracy.unwrap()));

    // Clipping the 7 by a little rounds the hundred others more finely.
    let (clip, codes) = clip::codes(&[[1.0, -3.0].repeat(50), vec![7.0]].concat());
    assert!((clip - 7.0 / (1.0 + 100.0 / 588.0)).abs() < 1e-4, "{clip}");
    assert_eq!([codes[0], codes[1], codes[100]], [1, -4, 7]);
}
