//! Bad input gets one clear line, and leaves no folder behind.

use clipscope_testkit::files::npy;

use super::*;

#[test]
fn bad_settings_and_data_are_refused() {
    let scratch = Scratch::new();
    scratch
        .bands("d", 16, 8, 4)
        .bands("tiny", 8, 8, 4)
        .write("plain.npy", npy(&[20, 16, 16], &[0.5; 20 * 256]));
    scratch.write("eleven.txt", (0..11).map(|class| format!("c{class}\n")).collect::<String>());
    for (flags, expected) in [
        (
            "--model resnet19",
            "resnet19: there is no such architecture or file. Give a model's path, or one of lenet, resnet8",
        ),
        ("--init resnet8", "Give it as --model"),
        ("--init gone.pth", "gone.pth: cannot read it"),
        ("--model resnet8 --init lenet-fashion", "not of resnet8"),
        ("--init lenet-cifar10 --data d", "lenet-cifar10 does not fit d"),
        ("--init lenet-fashion --classes eleven.txt", "it has 10 outputs, but fashion-mnist has 11 classes"),
        ("--data tiny", "tiny: lenet does not fit it"),
        ("--data plain.npy", "plain.npy: training needs labels"),
        ("--bits 4 --method sweep", "(--static)"),
        ("--lr -1", "Give a number of at least 0 (--lr)"),
        ("--lr nan", "Give a number of at least 0 (--lr)"),
        ("--momentum 1", "below 1 (--momentum)"),
        ("--dropout 1", "below 1 (--dropout)"),
        ("--std 0", "std above 0"),
        ("--model resnet101 --resize 512 --batch 1000 --device cpu", "a batch of 1000 needs about"),
    ] {
        let message = scratch.refusal(&format!("train {flags} --out run"));
        assert!(message.contains(expected) && !scratch.path("run").exists(), "{flags}: {message}");
    }
    #[cfg(not(feature = "train-gpu"))]
    assert!(scratch.refusal("train --device gpu").contains("--features train-gpu"));
}

#[test]
fn a_damaged_or_newer_checkpoint_is_refused() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 8, 4).json("train --data d --epochs 1 --bits 4 --out run");
    let good = scratch.read("run/checkpoint.safetensors");
    let edited = |from: &str, to: &str| {
        let at = good.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        [&good[..at], to.as_bytes(), &good[at + from.len()..]].concat()
    };
    for (bytes, expected) in [
        (good[..good.len() / 2].to_vec(), "cut off"),
        (edited(r#"version\":1"#, r#"version\":3"#), "format version 3, which is newer"),
        (edited(r#"inputs\":[0]"#, r#"inputs\":[9]"#), "checkpoint is damaged"),
        (edited(r#"sides\":[4]"#, r#"sides\":[5]"#), "checkpoint is damaged"),
    ] {
        scratch.write("run/checkpoint.safetensors", bytes);
        for line in ["quantize run --data d", "train --resume --out run"] {
            let message = scratch.refusal(line);
            assert!(
                message.contains("checkpoint.safetensors: ") && message.contains(expected),
                "{line}: {message}"
            );
        }
    }
}
