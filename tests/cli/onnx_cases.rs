//! ONNX's own node tests and some awkward graphs: read, run, exported, and run again in ONNX Runtime.

use clipscope_formats::{BuiltModel, ExportOptions, read_model, write_onnx};
use clipscope_model::{Arithmetic, Plan, Program, Settings, Shape};
use clipscope_quant::Method;
use clipscope_testkit::{files::npy, programs};

use crate::*;

struct Case {
    name: String,
    model: BuiltModel,
    /// Channels innermost.
    input: Vec<f32>,
    expected: Vec<f64>,
}

/// Only those in training mode may be refused.
fn cases(scratch: &Scratch, prefix: &str) -> Vec<Case> {
    let names = fs::read_dir(scratch.path("cases"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let case = |name: String| {
        let path = |ending: &str| scratch.path(&format!("cases/{name}.{ending}"));
        let model = read_model(&clipscope_store::read(&path("onnx")).unwrap(), None)
            .and_then(|opened| opened.runnable());
        let model = match model.and_then(|model| model.build(model.usual_input().unwrap())) {
            Ok(model) => model,
            Err(error) => {
                assert!(name.contains("training") && error.to_string().contains("training mode"), "{error}");
                return None;
            }
        };
        let (shape, mut input): (Shape, _) = (model.network.input_shape(), floats(&path("input.npy")));
        if !name.contains("channels_last") {
            input = input.chunks(shape.size()).flat_map(|planes| shape.interleave(planes)).collect();
        }
        Some(Case { model, input, expected: doubles(&path("output.npy")), name })
    };
    names
        .filter_map(|name| {
            name.strip_suffix(".onnx").filter(|name| name.starts_with(prefix)).map(str::to_owned)
        })
        .filter_map(case)
        .collect()
}

fn doubles(path: &Path) -> Vec<f64> {
    floats(path).into_iter().map(f64::from).collect()
}

fn assert_near(name: &str, found: &[f64], expected: &[f64], share_of_largest: f64) {
    let largest = expected.iter().fold(1e-3, |largest: f64, value| largest.max(value.abs()));
    let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap();
    assert!(
        found.len() == expected.len() && worst <= share_of_largest * largest,
        "{name}: off by {worst} of {largest}"
    );
}

/// Exports each case, and returns ONNX Runtime's outputs in both kinds of session.
fn in_onnx_runtime(scratch: &Scratch, cases: &[(&Case, Plan)]) -> Vec<[Vec<f64>; 2]> {
    let mut runtime = needs::peer_script("run_onnx.py").unwrap();
    for (Case { name, model, .. }, plan) in cases {
        scratch.write(
            &format!("out/{name}.onnx"),
            write_onnx(&model.network, &model.interface, plan, &ExportOptions::default()).unwrap(),
        );
        runtime.args(
            [format!("out/{name}.onnx"), format!("cases/{name}.input.npy")].map(|path| scratch.path(&path)),
        );
    }
    stdout_of(&mut runtime);
    cases
        .iter()
        .map(|(case, _)| {
            ["default", "plain"]
                .map(|session| doubles(&scratch.path(&format!("out/{}.{session}.npy", case.name))))
        })
        .collect()
}

#[test]
fn onnx_graphs_run_as_onnx_runtime_runs_them_and_export_faithfully() {
    let (Some(mut write), scratch) = (needs::peer_script("onnx_cases.py"), Scratch::new()) else { return };
    fs::create_dir(scratch.path("cases")).unwrap();
    stdout_of(write.arg(scratch.path("cases")));
    node_tests_pass_in_float(&scratch);
    awkward_graphs_quantize(&scratch);
    unusable_models_are_refused(&scratch);
}

fn node_tests_pass_in_float(scratch: &Scratch) {
    // Some stored results have four digits. ONNX itself allows 1e-3.
    let (cases, tolerance) = (cases(scratch, "node_"), 2e-4);
    println!("{} node tests", cases.len());
    assert!(cases.len() > 200);
    let exports = in_onnx_runtime(
        scratch,
        &cases.iter().map(|case| (case, Plan::float(&case.model.network))).collect::<Vec<_>>(),
    );
    for (Case { name, model, input, expected }, exported) in cases.iter().zip(exports) {
        let logits = programs::logits(&model.network, &Program::float(&model.network), input);
        assert_near(
            name,
            &model.interface.finish("scores").map_or(logits.clone(), |finish| finish.apply(&logits)),
            expected,
            tolerance,
        );
        exported
            .iter()
            .for_each(|outputs| assert_near(&format!("the export of {name}"), outputs, expected, tolerance));
    }
}

fn awkward_graphs_quantize(scratch: &Scratch) {
    let (cases, settings) = (cases(scratch, "awkward_"), Settings::default().with_method(Method::Max));
    let planned: Vec<_> = cases
        .iter()
        .map(|case| (case, programs::calibrated(&case.model.network, &settings, &case.input)))
        .collect();
    for ((Case { name, model, input, expected }, plan), exported) in
        planned.iter().zip(in_onnx_runtime(scratch, &planned))
    {
        let run = |program: Program| programs::logits(&model.network, &program, input);
        assert_near(name, &run(Program::float(&model.network)), expected, 1e-5);
        let integer = run(Program::lower(&model.network, plan, Arithmetic::Integer).unwrap());
        assert_near(&format!("{name} in integers"), &integer, expected, 0.04);
        exported
            .iter()
            .for_each(|outputs| assert_near(&format!("the export of {name}"), outputs, &integer, 0.005));
        if name.contains("written_gelu") {
            // The input, the convolution, one activation, and the flattening.
            assert_eq!(model.network.nodes().len(), 4, "{name}");
        }
        if name.contains("tiny_scale") {
            // The faint channel is its bias, 5, and is the second of three planes of 16.
            assert!(exported.iter().chain([&integer]).all(|outputs| (outputs[16] - 5.0).abs() < 1e-4));
        }
    }
    let pooled =
        cases.iter().filter(|case| case.name.ends_with("Pool")).map(|case| case.model.network.classes());
    assert_eq!(pooled.collect::<Vec<_>>(), [2 * 6 * 6; 2]);
}

fn unusable_models_are_refused(scratch: &Scratch) {
    scratch.write("secret.bin", npy(&[1], &[0.0]));
    #[cfg(unix)]
    std::os::unix::fs::symlink("../secret.bin", scratch.path("cases/link.bin")).unwrap();
    for (name, message) in [
        ("ancient", "it has opset 6. Export it with 7 or a later one"),
        ("climbing", "\"../secret.bin\" lies outside the model's folder"),
        ("absolute", "lies outside the model's folder"),
        ("linked", "\"link.bin\" is missing from its folder"),
    ] {
        let found = scratch.refusal(&format!("quantize cases/{name}.refused"));
        assert!(found.contains(message), "{found}");
    }
}
