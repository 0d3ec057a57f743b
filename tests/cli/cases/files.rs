//! No output costs the user a file.

use std::process::Stdio;

use super::*;

#[test]
fn an_output_replaces_only_an_earlier_one_of_its_kind() {
    let Some(scratch) = cases("lenet.onnx lenet12.onnx good") else { return };
    let line = "quantize lenet.onnx --data good --mean 0.5";
    scratch.asks("quantize --out lenet.onnx", &["lenet.onnx", "--overwrite"]);
    scratch.asks(&format!("{line} --out lenet12.onnx"), &["lenet12.onnx", "--overwrite"]);
    scratch
        .copy(&scratch.path("good/a_top/19.png"), "photo.png")
        .asks(&format!("{line} --preview photo.png"), &["--overwrite"]);
    for _ in 0..2 {
        scratch.text(&format!("{line} --out o.onnx --report r.json --preview p.png"));
    }
    scratch.asks(&format!("{line} --report o.onnx"), &["--overwrite"]);
    scratch.asks("clip lenet.onnx --report r.json", &["--overwrite"]);
    scratch.text(&format!("{line} --out lenet12.onnx --overwrite"));
    assert!(scratch.read("lenet12.onnx") == scratch.read("o.onnx"));
}

#[test]
fn no_output_replaces_an_input_even_when_told_to() {
    let Some(scratch) = cases("lenet.onnx external good csv-good classes.txt") else { return };
    scratch.text("quantize lenet.onnx --data good --report r.json");
    for flags in [
        "external/model.onnx --data good --out external/model.onnx.data",
        "lenet.onnx --data good --out ./good/../lenet.onnx",
        "lenet.onnx --data good --classes classes.txt --report classes.txt",
        "lenet.onnx --data good --preview good/a_top/19.png",
        "lenet.onnx --calibration-data good --preview good/a_top/19.png",
        "lenet.onnx --data csv-good/labels.csv --preview csv-good/7.png",
        "lenet.onnx --data good --clips r.json --report r.json",
    ] {
        for overwrite in ["", "--overwrite"] {
            scratch.asks(&format!("quantize {flags} {overwrite}"), &["would replace the input"]);
        }
    }
}

#[test]
fn flags_are_never_passed_over_for_weights_that_cannot_run() {
    let Some(scratch) = cases("lenet-bn.safetensors") else { return };
    scratch.asks("quantize lenet-bn.safetensors --data no-such-folder --preview p.png", &["no-such-folder"]);
    let stored =
        [("embedding", "F32", &[2, 2][..], clipscope_testkit::files::f32_bytes(&[1.0, -3.0, 2.0, 0.5]))];
    scratch.write("other.safetensors", clipscope_testkit::files::safetensors(&stored));
    for flags in ["--data fashion-mnist", "--preview p.png", "--baseline max", "--mean 0"] {
        let output = scratch.command(&format!("quantize other.safetensors {flags}")).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(2) && message.contains("torch.onnx.export("),
            "{flags}: {message}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_closed_pipe_or_a_full_disk_for_messages_costs_no_file() {
    let scratch = Scratch::new();
    let full = || Stdio::from(fs::File::create("/dev/full").unwrap());
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    for (nth, errors) in [closed(), full()].into_iter().enumerate() {
        let mut command = scratch.command(&format!("quantize --limit 50 --signed-weights --out {nth}.onnx"));
        assert_eq!(command.stdout(closed()).stderr(errors).status().unwrap().code(), Some(0));
        assert!(scratch.path(&format!("{nth}.onnx")).exists());
    }
    for line in ["schema", "completions bash", "--help"] {
        assert_eq!(
            scratch.command(line).stdout(closed()).stderr(closed()).status().unwrap().code(),
            Some(0),
            "{line}"
        );
    }
    assert_eq!(scratch.command("quantize gone.onnx").stderr(full()).status().unwrap().code(), Some(2));
}
