//! Each bad input gets one line that names it, and exit code 2.

use clipscope_testkit::files::{f32_bytes, idx, npy, repository, safetensors};

use crate::*;

fn dataset(scratch: &Scratch, folder: &str, count: u32, label: u8) {
    scratch.write(
        &format!("{folder}/t10k-images-idx3-ubyte"),
        idx(&[count, 28, 28], &vec![200; 784 * count as usize]),
    );
    scratch.write(&format!("{folder}/t10k-labels-idx1-ubyte"), idx(&[count], &vec![label; count as usize]));
}

#[test]
fn bad_input_is_refused_in_one_line() {
    let scratch = Scratch::new();
    let model = fs::read(repository("www/models/lenet-fashion.safetensors")).unwrap();
    let ending_in = |value: f32| [&model[..model.len() - 4], &value.to_le_bytes()].concat();
    scratch.write("good.safetensors", &model).write("cut.safetensors", &model[..90_000]);
    scratch.write("nan.safetensors", ending_in(f32::NAN)).write("inf.safetensors", ending_in(f32::INFINITY));
    scratch.write(
        "huge.safetensors",
        safetensors(&[("fc.weight", "F32", &[10, 784], f32_bytes(&[3e38; 7840]))]),
    );
    scratch.write("nan.npy", npy(&[2], &[0.0, f32::NAN])).write("none.npy", npy(&[0, 3], &[]));
    scratch
        .write("cut/test_batch.bin", [0; 5000])
        .write("nothing/readme.txt", "")
        .write("newer.json", r#"{"version": 2}"#);
    scratch.write("pointer.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n");
    scratch.write("alone/dynamo.onnx", fs::read(repository("tests/fixtures/dynamo.onnx")).unwrap());
    scratch.write("codes.safetensors", safetensors(&[("fc.weight", "I8", &[2, 2], vec![1; 4])]));
    scratch.write("other.safetensors", safetensors(&[("embedding", "F32", &[1, 2], vec![0; 8])]));
    scratch.text("quantize --limit 1 --out quantized.onnx");
    for (folder, count, label) in [("empty", 0, 0), ("few", 4, 0), ("two/a", 10, 0), ("two/b", 10, 0)] {
        dataset(&scratch, folder, count, label);
    }
    for (line, message) in [
        ("quantize nan.safetensors", "nan.safetensors: tensor \"fc3.weight\" holds NaN at index 839"),
        ("quantize inf.safetensors", "inf.safetensors: tensor \"fc3.weight\" holds inf"),
        ("quantize cut.safetensors", "cut.safetensors: the file is cut off"),
        ("quantize huge.safetensors --limit 9", "huge.safetensors: the output of \"fc\" overflows"),
        ("quantize absent.safetensors", "absent.safetensors: cannot read it: there is no such file"),
        ("quantize nothing", "nothing: cannot read it: it is a folder"),
        (
            "quantize lenet-cifar10",
            "lenet-cifar10 does not fit fashion-mnist: it takes 3×32×32 images, and these are 1×28×28",
        ),
        ("quantize --data empty", "t10k-images-idx3-ubyte: the data set is empty"),
        ("quantize --data nothing", "nothing: there is no data set here"),
        ("quantize --data cut", "test_batch.bin: the file is cut off"),
        ("quantize --data few", "few: its 4 images are too few"),
        ("quantize --data two", "both hold a data set"),
        ("quantize --data nan.npy", "nan.npy: no array holds images"),
        ("quantize pointer.onnx", "pointer.onnx: this is a Git LFS pointer"),
        ("quantize --data pointer.onnx", "pointer.onnx: this is a Git LFS pointer"),
        ("quantize alone/dynamo.onnx", "its external data file \"dynamo.onnx.data\" is missing"),
        ("quantize quantized.onnx --bits 4", "quantized.onnx: the model is already quantized"),
        ("quantize codes.safetensors", "codes.safetensors: the model is already quantized"),
        ("quantize --arch resnet20", "those of lenet, not of resnet20"),
        ("quantize hf:../etc", "this is not a model's name"),
        ("quantize --data mnist", "Run `clipscope data fetch mnist`"),
        ("quantize --crop 20", "it takes 1×28×28 images, and these are 1×20×20"),
        ("quantize --classes absent.txt", "absent.txt: cannot read it"),
        ("quantize good.safetensors --out good.safetensors", "would replace the input"),
        ("quantize --out same --report same", "would replace another output"),
        ("quantize --std 0", "with std above 0"),
        ("quantize --mean nan", "Give finite figures"),
        ("quantize --mean 0.1,0.2,0.3", "3 figures for 1-channel images"),
        ("quantize --layer conv9:float", "The layers are conv1, conv2, fc1, fc2, fc3"),
        ("quantize --layer conv1:bits=1", "--layer: expected a width from 2 to 8 bits"),
        ("quantize --layer fc2:input-clip=0", "an input clip above 0"),
        ("quantize --inspect conv1:6", "has no channel 6. Choose one from 0 to 5"),
        ("quantize --trace 10000 --limit 1", "Choose one from 0 to 9999"),
        ("quantize --clips nan.npy", "nan.npy: it holds no clips"),
        ("quantize --clips newer.json", "newer.json: it has format version 2"),
        ("quantize --report absent/report.json", "report.json: cannot write it"),
        ("quantize good.safetensors --report ./good.safetensors", "would replace the input"),
        ("clip nan.npy", "nan.npy: tensor \"nan\" holds NaN at index 1"),
        ("clip none.npy", "none.npy: the tensor is empty"),
        ("clip good.safetensors --tensor fc9", "Choose one of conv1.bias, conv1.weight"),
    ] {
        let found = scratch.refusal(line);
        assert!(found.starts_with("error: ") && found.contains(message), "{line}: {found}");
    }
    assert_eq!(scratch.read("good.safetensors"), model);

    // The lines that export a model follow its error.
    let output = scratch.command("quantize other.safetensors --out x.onnx").output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        message.contains("not those of a built-in architecture") && message.contains("torch.onnx.export(")
    );
    assert!(output.status.code() == Some(2) && !scratch.path("x.onnx").exists());
}

#[test]
fn bad_flags_exit_with_2() {
    for flags in
        ["--bits 9", "--method best", "--limit 0", "--calibration 0", "--fit-size big", "--device tpu"]
    {
        let output = Scratch::new().command(&format!("quantize {flags}")).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains("expected "), "{flags}");
    }
}

#[test]
fn without_an_adapter_gpu_fails_and_auto_uses_the_cpu() {
    let scratch = Scratch::new();
    // Only a browser has this back end, so it finds no adapter.
    let output =
        scratch.command("clip sample:relu --device gpu").env("WGPU_BACKEND", "webgpu").output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    let device = &json_of(scratch.command("clip sample:relu").env("WGPU_BACKEND", "webgpu"))["device"];
    assert_eq!([&device["kind"], &device["reason"]], ["cpu", "no WebGPU adapter was found"]);
}

#[test]
fn a_file_in_the_data_folder_is_replaced_only_if_it_is_an_earlier_output() {
    let scratch = Scratch::new();
    scratch.copy(&clipscope_testkit::files::repository("www/data/fashion-mnist"), "data");
    let (line, labels) = ("quantize --data data --limit 5 --calibration 5", "data/t10k-labels-idx1-ubyte.gz");
    let before = scratch.read(labels);
    for flag in ["--report", "--out", "--preview"] {
        let message = scratch.refusal(&format!("{line} {flag} {labels}"));
        assert!(message.contains(&format!("would replace the input. Give {flag} ")), "{message}");
    }
    assert!(scratch.read(labels) == before);
    let [first, second] = [8, 4].map(|bits| {
        scratch.text(&format!("{line} --bits {bits} --out data/model.onnx --report data/report.json"));
        scratch.read("data/model.onnx")
    });
    assert!(second.len() < first.len());
}
