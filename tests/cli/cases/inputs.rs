//! What the stored values stand for, and how the model takes them.

use clipscope_testkit::files::{npy, npy_raw, repository};

use super::*;

#[test]
fn every_usual_format_is_read_whatever_its_name() {
    for (data, expected, images) in [
        ("bmp-class", IN_FOLDERS, 300),
        ("mixed", IN_FOLDERS, 300),
        ("webp-as-jpg", 222.0 / 241.0, 301),
        ("png12", IN_FOLDERS, 300),
        ("alpha", IN_FOLDERS, 300),
        ("kaggle/train.csv", IN_AN_ARRAY, 300),
    ] {
        let Some(scratch) = cases(&format!("lenet.onnx {data}")) else { return };
        let report = scratch.json(&format!("quantize lenet.onnx --data {data}"));
        assert!(report["float_accuracy"] == expected && report["data"]["test_samples"] == images, "{data}");
    }
}

#[test]
fn a_jpeg_that_ends_early_is_named() {
    let Some(scratch) = cases("lenet.onnx cut-jpegs") else { return };
    scratch.asks("quantize lenet.onnx --data cut-jpegs --preview p.png", &[".jpg: the file is cut off"]);
}

#[test]
fn float_arrays_are_first_of_all_what_the_model_wants() {
    let Some((scratch, fixtures)) = cases("lenet-positive.onnx npy-positive").zip(needs::fixtures()) else {
        return;
    };
    scratch.copy(&fixtures.join("cases/sensor-grid-large"), "sensor");
    for flags in ["", "--mean 0 --std 1", "--raw"] {
        assert_eq!(
            scratch.float_accuracy(&format!("lenet-positive.onnx --data npy-positive {flags}")),
            IN_AN_ARRAY
        );
        let report =
            scratch.json(&format!("quantize sensor/model.onnx --data sensor/data.npz {flags} --out o.onnx"));
        assert!(report["float_accuracy"] == 0.93 && number(&report["accuracy"]) >= 0.91, "{flags}");
    }
}

#[test]
fn floats_that_are_pixels_after_all_are_normalized() {
    let Some(scratch) = cases("lenet.onnx npy-1000") else { return };
    let (pixels, labels) = (floats(&scratch.path("npy-1000/x.npy")), scratch.read("npy-1000/y.npy"));
    let expected = scratch.float_accuracy("lenet.onnx --data npy-1000");
    for white in [1.0, 255.0] {
        let scaled: Vec<f32> = pixels.iter().map(|pixel| pixel * white / 255.0).collect();
        scratch.write("d/x.npy", npy(&[1000, 28, 28], &scaled)).write("d/y.npy", &labels);
        assert_eq!(scratch.float_accuracy("lenet.onnx --data d"), expected, "white at {white}");
    }
    // With no labels, the logits show that these are a hundred times too large.
    scratch.asks("quantize lenet.onnx --data d/x.npy --out o.onnx", &["--mean 0.5 --std 0.5"]);
}

#[test]
fn no_export_rests_on_a_guess_that_matters() {
    let Some(scratch) = cases("lenet.onnx lenet-0-255.onnx lenet-mnist-norm.onnx unlabelled good") else {
        return;
    };
    for model in ["lenet.onnx", "lenet-0-255.onnx"] {
        scratch.asks(
            &format!("quantize {model} --data unlabelled --out o.onnx --report r.json"),
            &["--mean", "--std"],
        );
    }
    scratch.asks("quantize lenet-0-255.onnx --data unlabelled", &["normalized", "--mean 0 --std 0.00392"]);
    assert!(number(&scratch.json("quantize lenet.onnx --data unlabelled")["agreement"]) > 0.98);
    scratch.json("quantize lenet-0-255.onnx --data unlabelled --mean 0 --std 0.003921569 --out o.onnx");

    for (model, mean) in [("lenet.onnx", 0.5), ("lenet-0-255.onnx", 0.0), ("lenet-mnist-norm.onnx", 0.1307)] {
        let report = scratch.json(&format!("quantize {model} --data good --out o.onnx"));
        assert!(report["float_accuracy"] == IN_FOLDERS && report["data"]["mean"][0] == mean, "{model}");
    }
    // Two images of each class cannot tell MNIST's figures from Fashion-MNIST's.
    for class in fs::read_dir(scratch.path("good")).unwrap().map(|entry| entry.unwrap().path()) {
        let mut images: Vec<PathBuf> =
            fs::read_dir(class).unwrap().map(|entry| entry.unwrap().path()).collect();
        images.sort();
        images[2..].iter().for_each(|image| fs::remove_file(image).unwrap());
    }
    scratch.asks("quantize lenet-mnist-norm.onnx --data good --out o.onnx", &["--mean 0.1307 --std 0.3081"]);
}

/// The built-in LeNet of this name, for inputs `u` where its own are `scale * u + shift`. `order` permutes its channels.
fn lenet_taking(name: &str, scale: f32, shifts: &[f32], order: &[usize]) -> Vec<u8> {
    let file = clipscope_store::read(&repository(&format!("www/models/{name}.safetensors"))).unwrap();
    let tensors = clipscope_formats::read_tensors(&file, None).unwrap();
    let first = tensors.iter().find(|tensor| tensor.name() == "conv1.weight").unwrap().values();
    let filters = || first.chunks(25 * order.len());
    let values = |tensor: &clipscope_model::Tensor| match tensor.name() {
        "conv1.weight" => {
            let planes =
                filters().flat_map(|filter| order.iter().flat_map(move |&from| &filter[25 * from..][..25]));
            planes.map(|weight| weight * scale).collect()
        }
        "conv1.bias" => {
            let moved = |filter: &[f32]| {
                filter.iter().enumerate().map(|(at, weight)| weight * shifts[at / 25]).sum::<f32>()
            };
            tensor.values().iter().zip(filters()).map(|(bias, filter)| bias + moved(filter)).collect()
        }
        _ => tensor.values().to_vec(),
    };
    let bytes = |tensor| clipscope_testkit::files::f32_bytes(&values(tensor));
    let stored: Vec<_> =
        tensors.iter().map(|tensor| (tensor.name(), "F32", tensor.shape(), bytes(tensor))).collect();
    clipscope_testkit::files::safetensors(&stored)
}

#[test]
fn blue_first_is_found_with_keras_figures_and_with_others() {
    let (Some(cifar), scratch) = (unpacked("cifar-10-batches-bin"), Scratch::new()) else { return };
    let keras = [123.68, 116.779, 103.939].map(|mean| mean / 127.5 - 1.0);
    scratch
        .copy(&cifar.join("test_batch.bin"), "d/test_batch.bin")
        .write("keras.safetensors", lenet_taking("lenet-cifar10", 1.0 / 127.5, &keras, &[2, 1, 0]))
        .write("bytes.safetensors", lenet_taking("lenet-cifar10", 1.0 / 127.5, &[-1.0; 3], &[2, 1, 0]))
        .write("opencv.safetensors", lenet_taking("lenet-cifar10", 1.0, &[0.0; 3], &[2, 1, 0]));
    let expected = scratch.float_accuracy("lenet-cifar10 --data d --limit 500");
    for model in
        ["keras.safetensors", "bytes.safetensors", "opencv.safetensors", "opencv.safetensors --mean 0.5"]
    {
        let report = scratch.json(&format!("quantize {model} --data d --limit 500"));
        assert!(report["float_accuracy"] == expected && report["data"]["bgr"] == true, "{model}");
    }
    assert!(
        scratch.float_accuracy("opencv.safetensors --data d --limit 500 --mean 0.5 --rgb") < expected - 0.1
    );
}

#[test]
fn a_normalization_that_is_none_of_the_usual_ones_is_asked_for() {
    let scratch = Scratch::new();
    scratch.write("m.safetensors", lenet_taking("lenet-fashion", 0.2, &[0.6], &[0]));
    scratch.asks("quantize m.safetensors --limit 500", &["--mean --std"]);
    scratch.write("inverted.safetensors", lenet_taking("lenet-fashion", -1.0, &[0.0], &[0]));
    scratch.asks("quantize inverted.safetensors --limit 500", &["--mean --std"]);
    scratch.asks("quantize --mean 127.5 --std 127.5", &["--mean 0.5 --std 0.5"]);
    assert_eq!(
        scratch.float_accuracy("m.safetensors --limit 500 --mean 0.8 --std 0.1"),
        scratch.float_accuracy("--limit 500")
    );
}

#[test]
fn a_lenets_activation_pooling_and_batch_norm_are_found() {
    let Some(scratch) = cases("lenet-tanh.safetensors lenet-tanh.onnx lenet-bn.safetensors good unlabelled")
    else {
        return;
    };
    assert_eq!(
        scratch.float_accuracy("lenet-tanh.safetensors --data good"),
        scratch.float_accuracy("lenet-tanh.onnx --data good --mean 0.5")
    );
    assert!(scratch.notes("lenet-tanh.safetensors --data good").contains("81.67% on 300 images"));
    assert!(scratch.notes("lenet-tanh.safetensors --data good").contains("tanh and average pooling"));
    assert_eq!(scratch.float_accuracy("lenet-bn.safetensors --data good"), IN_FOLDERS);
    let line = "quantize lenet-tanh.safetensors --data unlabelled --mean 0.5 --out o.onnx";
    scratch.asks(line, &["--variant"]);
    scratch.json(&format!("{line} --variant tanh-average"));
}

#[test]
fn raw_bytes_are_the_numbers_that_they_are() {
    let scratch = Scratch::new();
    let images = clipscope_store::open_dataset(&repository("www/data/fashion-mnist")).unwrap().test;
    let pixels: Vec<u8> = (0..100).flat_map(|index| images.picture(index).unwrap().into_bytes()).collect();
    scratch
        .write("x.npy", npy_raw("|u1", false, &[100, 28, 28], &pixels))
        .write("png/0.png", images.picture(0).unwrap().into_png())
        .write("m.safetensors", lenet_taking("lenet-fashion", 1.0 / 127.5, &[-1.0], &[0]));
    let report = scratch.json("quantize m.safetensors --data x.npy --raw --method max");
    assert!(report["layers"][0]["input_clip"] == 255.0 && report["data"]["raw"] == true);
    scratch.asks("quantize m.safetensors --data png --raw", &["only arrays"]);
}

#[test]
fn readings_without_labels_are_not_exported_as_pixels() {
    let scratch = Scratch::new();
    let readings: Vec<u8> =
        (0..50 * 784u32).flat_map(|at| (1900 + (at * at % 211) as i16).to_le_bytes()).collect();
    scratch
        .write("x.npy", npy_raw("<i2", false, &[50, 28, 28], &readings))
        .write("m.safetensors", lenet_taking("lenet-fashion", 0.01, &[-20.0], &[0]));
    scratch.asks("quantize m.safetensors --arch lenet --data x.npy --out o.onnx", &["--raw"]);
    scratch.json("quantize m.safetensors --arch lenet --data x.npy --out o.onnx --raw");
}

#[test]
fn oblong_images_are_stretched_for_a_model_that_was_trained_so() {
    let scratch = Scratch::new();
    let images = clipscope_store::open_dataset(&repository("www/data/fashion-mnist")).unwrap().test;
    for (nth, label) in images.labels().unwrap()[..300].iter().enumerate() {
        let wide = images.picture(nth).unwrap().into_bytes().into_iter().flat_map(|byte| [byte; 2]);
        scratch.write(
            &format!("d/{label}/{nth}.pgm"),
            b"P5 56 28 255\n".iter().copied().chain(wide).collect::<Vec<_>>(),
        );
    }
    let report = scratch.json("quantize --data d");
    assert!(report["data"]["resize"] == "28x28" && number(&report["float_accuracy"]) > 0.87, "{report}");
}

#[test]
fn a_config_that_the_labels_contradict_is_asked_about() {
    let Some(scratch) = cases("lenet-0-255.onnx good") else { return };
    let config = r#"{"image_processor_type": "ViTImageProcessor", "size": 28, "image_mean": [0.5], "image_std": [0.5]}"#;
    scratch.write("preprocessor_config.json", config);
    scratch.asks(
        "quantize lenet-0-255.onnx --data good",
        &["preprocessor_config.json may not be true", "--mean 0 --std 0.0039"],
    );
}

#[test]
fn a_stuck_pixel_does_not_darken_deep_images() {
    let Some(scratch) = cases("lenet.onnx png12") else { return };
    let mut pixels = vec![0; 2 * 28 * 28];
    pixels[..2].fill(255);
    let class = fs::read_dir(scratch.path("png12")).unwrap().flatten().next().unwrap().file_name();
    let stuck = [b"P5 28 28 65535\n".to_vec(), pixels].concat();
    scratch.write(&format!("png12/{}/stuck.pgm", class.display()), stuck);
    let report = scratch.json("quantize lenet.onnx --data png12 --mean 0.5");
    assert!(number(&report["float_accuracy"]) > 0.88, "{}", report["notes"]);
    assert!(report["notes"].to_string().contains("white is taken to be 4095"));
}
