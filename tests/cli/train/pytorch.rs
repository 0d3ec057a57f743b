//! Steps from the same weights, beside PyTorch's.

use clipscope_formats::read_tensors;
use clipscope_testkit::relative_error;

use super::*;

/// Of the trained parameters: those at the start, those that were found, and those that were expected.
pub(super) fn assert_same_step(
    [start, found, expected]: [&[Tensor]; 3],
    tolerance: f64,
    model: &str,
    flags: &str,
) {
    let of_all = error_among(|name| !name.contains(".running_"), start, found, expected);
    // Narrow codes give equal sums, and rounding decides which of those a max pool sends its gradient to.
    let has_ties = model == "lenet" && flags.contains("--bits") && !flags.contains("--bits 8");
    let error =
        if has_ties { error_among(|name| name.starts_with("fc"), start, found, expected) } else { of_all };
    println!("{model} {flags}: {error:.1e}, and {of_all:.1e} in all layers");
    assert!(error < tolerance && of_all < 0.15, "{model} {flags}: {error} and {of_all}");
}

/// The length of the difference between two steps, over the length of the expected one.
pub(super) fn error_among(
    counts: impl Fn(&str) -> bool,
    start: &[Tensor],
    found: &[Tensor],
    expected: &[Tensor],
) -> f64 {
    let step = |end: &[Tensor]| -> Vec<f64> {
        let of_tensor = |before: &Tensor| {
            let after = end.iter().find(|after| after.name() == before.name()).unwrap();
            after
                .values()
                .iter()
                .zip(before.values())
                .map(|(after, before)| f64::from(after - before))
                .collect::<Vec<_>>()
        };
        start.iter().filter(|tensor| counts(tensor.name())).flat_map(of_tensor).collect()
    };
    relative_error(&step(found), &step(expected))
}

/// The peer lists each layer's clip of its input, and then any of its weights.
fn assert_same_clips(scratch: &Scratch, with_weights: bool, flags: &str) {
    let [start, expected] = ["start", "end"].map(|name| {
        serde_json::from_slice::<Vec<f64>>(&scratch.read(&format!("{name}-clips.json"))).unwrap()
    });
    let progress = scratch.checkpoint("run").progress;
    let keys = &["inputs", "weights"][..1 + usize::from(with_weights)];
    let found = list(&progress["static_clips"])
        .iter()
        .flat_map(|node| keys.iter().flat_map(|&key| list(&node[key])))
        .map(number);
    let [found, expected] = [Vec::from_iter(found), expected]
        .map(|end| Vec::from_iter(end.iter().zip(&start).map(|(end, start)| end - start)));
    // The max pools' ties reach the convolutions' clips as they do their weights.
    let of_convolutions = 2 + if with_weights { 6 + 16 } else { 0 };
    let [error, of_all] =
        [of_convolutions, 0].map(|first| relative_error(&found[first..], &expected[first..]));
    println!("its {} clips: {error:.1e}, and {of_all:.1e} in all layers", start.len());
    assert!(found.len() == start.len() && error < 2e-3 && of_all < 0.15, "{flags}: {error} and {of_all}");
}

#[test]
#[ignore = "needs PyTorch"]
fn steps_match_pytorchs() {
    // A value within rounding of a ReLU's corner takes its gradient or not, which moves a deep model's step by 0.1%.
    for (model, side, steps, quantization, tolerance) in [
        ("lenet", 32, 3, "", 1e-4),
        ("resnet20", 32, 1, "", 1e-2),
        ("mobilenet-v3-small", 64, 1, "", 1e-3),
        ("resnet18", 64, 1, "", 1e-2),
        ("lenet", 32, 1, "4 octav mph", 1e-4),
        ("lenet", 32, 1, "2 octav ste", 1e-4),
        ("lenet", 32, 1, "2 octav pwl", 1e-4),
        ("lenet", 32, 1, "3 octav mad", 1e-4),
        ("lenet", 32, 1, "2 max mph", 1e-4),
        ("lenet", 32, 1, "4 lsq mph", 1e-4),
        ("lenet", 32, 1, "2 lsq mph", 1e-4),
        ("lenet", 32, 1, "4 pact mph", 1e-4),
        ("lenet", 32, 1, "2 pact mph", 1e-4),
    ] {
        let (Some(mut peer), scratch) = (needs::peer_script("train_step.py"), Scratch::new()) else { return };
        let loss = stdout_of(
            peer.arg(scratch.path(""))
                .args(format!("{model} {side} {steps} {quantization}").split_whitespace()),
        );
        let flags: String = ["--bits", "--method", "--estimator"]
            .iter()
            .zip(quantization.split_whitespace())
            .map(|(flag, value)| format!(" {flag} {value}"))
            .collect();
        // Untrained weights show nothing of their form or their preprocessing.
        let form = match model {
            "lenet" => "--variant relu-max",
            "resnet18" => "--variant plain",
            _ => "",
        };
        let recipe =
            "--mean 0.5 --std 0.5 --lr 0.01 --weight-decay 0.01 --schedule constant --dropout 0 --device cpu";
        let report = scratch.json(&format!(
            "train --init start.safetensors --data data.npz --epochs {steps} {form} {recipe} --out run{flags}"
        ));
        clipscope_testkit::assert_close(
            last_epoch(&report, "train_loss"),
            loss.trim().parse::<f64>().unwrap(),
            1e-6,
            model,
        );

        let [start, expected] = ["start", "end"].map(|name| {
            read_tensors(&File::new(name, scratch.read(&format!("{name}.safetensors"))), None).unwrap()
        });
        assert_same_step([&start, &scratch.weights("run"), &expected], tolerance, model, &flags);
        if quantization.contains("lsq") || quantization.contains("pact") {
            assert_same_clips(&scratch, quantization.contains("lsq"), &flags);
        }
        if model != "lenet" {
            let of_statistics =
                error_among(|name| name.contains(".running_"), &start, &scratch.weights("run"), &expected);
            assert!(of_statistics < 1e-4, "{model}: {of_statistics}");
        }
    }
}
