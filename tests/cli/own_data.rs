//! The user's own images, however they were saved.

use clipscope_formats::read_dataset;
use clipscope_model::Preprocessing;
use clipscope_testkit::files::{idx, npy_raw, repository};
use serde_json::json;

use crate::*;

/// A folder with what `tests/peers/save_data.py` writes.
fn saved() -> Option<Scratch> {
    let scratch = Scratch::new();
    stdout_of(needs::peer_script("save_data.py")?.arg(scratch.path("")));
    Some(scratch)
}

#[test]
fn every_way_to_save_a_data_set_gives_the_same_images_and_labels() {
    let Some(scratch) = saved() else { return };
    let expected: Vec<u8> =
        floats(&scratch.path("images.npy")).into_iter().map(|value| value as u8).collect();
    let mut paths: Vec<PathBuf> =
        fs::read_dir(scratch.path("same")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(paths.len(), 19);
    paths.extend(["same/table/labels.csv", "same/excel/Labels.CSV"].map(|table| scratch.path(table)));
    for path in paths {
        let data = clipscope_store::open_dataset(&path).unwrap();
        let pixels: Vec<u8> =
            (0..data.test.count()).flat_map(|index| data.test.picture(index).unwrap().into_bytes()).collect();
        assert!(pixels == expected && data.train.is_none(), "{path:?}");
        assert_eq!(data.test.labels(), Some(&(0..30).map(|nth| nth / 3).collect::<Vec<_>>()[..]), "{path:?}");
    }
}

#[test]
fn odd_images_are_preprocessed_as_pillow_does() {
    let Some(scratch) = saved() else { return };
    let (data, mut steps) =
        (clipscope_store::open_dataset(&scratch.path("odd")).unwrap(), Preprocessing::default());
    (steps.resize, steps.crop) = ("40".parse().ok(), "32".parse().ok());
    assert_eq!((data.test.count(), data.test.labels()), (7, None));
    for index in 0..7 {
        let name = data.test.file_name(index);
        let expected = floats(Path::new(&format!("{}.npy", name.replace("odd", "pillow"))));
        let found = data.test.picture(index).unwrap().prepared(3, &steps).unwrap().into_bytes();
        let worst = found.iter().zip(&expected).map(|(&a, b)| (f32::from(a) - b).abs()).fold(0.0, f32::max);
        assert!(found.len() == expected.len() && worst <= 3.0, "{name}: off by {worst}");
    }
}

#[test]
fn preprocessing_is_applied_shown_and_recorded() {
    let Some(scratch) = saved() else { return };
    let report = scratch.json(
        "quantize lenet-cifar10 --data same/classes --crop 32 --bgr --mean 0.1,0.2,0.3 --preview first.png",
    );
    let recorded = ["resize", "crop", "bgr", "mean", "std"].map(|key| report["data"][key].clone());
    assert_eq!(recorded, [json!(null), json!("32x32"), json!(true), json!([0.1, 0.2, 0.3]), json!([0.5])]);
    assert!(report["notes"].to_string().contains("preview.png"), "the stray picture is named");
    let preview = read_dataset("p", &[clipscope_store::read(&scratch.path("first.png")).unwrap()]).unwrap();
    let first = floats(&scratch.path("images.npy"));
    assert_eq!(
        preview.test.picture(0).unwrap().into_bytes()[..3],
        [first[2], first[1], first[0]].map(|value| value as u8)
    );
    let mobilenet = repository("tests/fixtures/mobilenet-v3.safetensors");
    let small = json_of(scratch.command("quantize --data same/classes --mean 0.5").arg(mobilenet));
    assert!(
        small["model"]["input"]["width"] == 32
            && small["notes"].to_string().contains("gets these 32×32 images at 32×32")
    );
    // Colour becomes grey, and the size is the model's.
    assert_eq!(scratch.json("quantize --data same/classes")["data"]["resize"], "28");

    let clips = |data: &str| {
        number(
            &scratch.json(&format!("quantize lenet-cifar10 --data {data} --mean 0.5"))["layers"][4]["input_clip"],
        )
    };
    assert_eq!(
        clips("normalized.npy"),
        clips("images.npy"),
        "images that are normalized already are not normalized again"
    );
    scratch.write("same/classes/cat/broken.png", "<html>Not found</html>");
    assert!(
        scratch
            .refusal("quantize lenet-cifar10 --data same/classes")
            .contains("broken.png: this is a web page")
    );
}

#[test]
fn classes_set_the_order_of_labels_and_labels_beyond_the_outputs_are_refused() {
    let Some(scratch) = saved() else { return };
    let label_of_first = |flags: &str| {
        let report = scratch.json(&format!("quantize lenet-cifar10 --data same/classes --trace 0 {flags}"));
        report["trace"]["label"].clone()
    };
    let reversed = "truck,ship,horse,frog,dog,deer,cat,bird,automobile,Airplane";
    scratch.write("list.txt", format!("\u{feff}other\r\n{}\r\n", reversed.replace(',', " (a thing)\r\n")));
    scratch.write("config.json", json!({ "id2label": reversed.split(',').enumerate().map(|(at, name)| (at.to_string(), json!(name))).collect::<serde_json::Map<_, _>>() }).to_string());
    assert_eq!(label_of_first(""), 0);
    assert_eq!(label_of_first(&format!("--classes {reversed}")), 9);
    assert_eq!(label_of_first("--classes config.json"), 9);
    let message = scratch.refusal("quantize lenet-cifar10 --data same/classes --classes list.txt");
    assert!(message.contains("its labels need 11 outputs, but lenet-cifar10 has 10"), "{message}");
    assert!(
        scratch
            .refusal("quantize lenet-cifar10 --data same/classes --classes cat,dog")
            .contains("it lacks these classes of same/classes: airplane,")
    );

    scratch
        .write("letters/images.idx", idx(&[10, 28, 28], &[9; 7840]))
        .write("letters/labels.idx", idx(&[10], &[25; 10]));
    assert!(
        scratch
            .refusal("quantize --data letters --answers")
            .contains("letters: its labels need 26 outputs, but lenet-fashion has 10")
    );
}

/// The first test images of Fashion-MNIST.
fn fashion(count: usize) -> (Vec<u8>, Vec<u8>) {
    let images = clipscope_store::open_dataset(&repository("www/data/fashion-mnist")).unwrap().test;
    let pixels = (0..count).flat_map(|index| images.picture(index).unwrap().into_bytes()).collect();
    (pixels, images.labels().unwrap()[..count].iter().map(|&label| label as u8).collect())
}

#[test]
fn without_labels_the_figure_is_the_agreement_with_float() {
    let (scratch, (pixels, labels)) = (Scratch::new(), fashion(500));
    let images = npy_raw("|u1", false, &[500, 28, 28], &pixels);
    scratch
        .write("alone.npy", &images)
        .write("both/x.npy", &images)
        .write("both/y.npy", npy_raw("|u1", false, &[500], &labels));
    let [alone, both] = ["alone.npy", "both"]
        .map(|data| scratch.json(&format!("quantize --bits 3 --data {data} --ladder --answers")));
    assert_eq!(
        [&alone["accuracy"], &alone["float_accuracy"], &alone["ladder"][0]["accuracy"]],
        [&Value::Null; 3]
    );
    assert!(alone["agreement"] == both["agreement"] && number(&both["agreement"]) < 1.0);
    assert!((number(&alone["against_float"]["estimate"]) + 1.0 - number(&alone["agreement"])).abs() < 1e-12);
    assert!(scratch.text("quantize --data alone.npy").contains("has no labels"));
}

#[test]
fn the_normalization_that_a_model_was_trained_with_is_found() {
    // With its first layer 127.5 times weaker and its bias moved, the built-in model takes plain bytes.
    let tensors = clipscope_formats::read_tensors(
        &clipscope_store::read(&repository("www/models/lenet-fashion.safetensors")).unwrap(),
        None,
    )
    .unwrap();
    let first = tensors.iter().find(|tensor| tensor.name() == "conv1.weight").unwrap().values();
    let for_bytes = |tensor: &clipscope_model::Tensor| match tensor.name() {
        "conv1.weight" => first.iter().map(|weight| weight / 127.5).collect(),
        "conv1.bias" => tensor
            .values()
            .iter()
            .zip(first.chunks(25))
            .map(|(bias, row)| bias - row.iter().sum::<f32>())
            .collect(),
        _ => tensor.values().to_vec(),
    };
    let stored: Vec<_> = tensors
        .iter()
        .map(|tensor| {
            (tensor.name(), "F32", tensor.shape(), clipscope_testkit::files::f32_bytes(&for_bytes(tensor)))
        })
        .collect();
    let scratch = Scratch::new();
    let report = scratch
        .write("bytes.safetensors", clipscope_testkit::files::safetensors(&stored))
        .json("quantize bytes.safetensors --limit 500");
    assert_eq!(report["float_accuracy"], scratch.json("quantize --limit 500")["float_accuracy"]);
    assert!(report["notes"].to_string().contains("pixels from 0 to 255"));
    let wrong = scratch.json("quantize bytes.safetensors --limit 500 --mean 0.5 --arch lenet");
    assert!(wrong["advice"][0].as_str().unwrap().starts_with("Check the mean and std"));
}

#[test]
fn a_large_drop_brings_advice_and_bias_correction_shows_its_effect() {
    let scratch = Scratch::new();
    let line = "quantize --plain --weight-bits 2 --edge-bits 2 --granularity tensor --limit 1000";
    let [plain, corrected] = ["", "--bias-correction"].map(|flag| scratch.json(&format!("{line} {flag}")));
    assert!(
        plain["advice"].to_string().contains("--bias-correction")
            && plain["advice"][0].to_string().contains("--rounding compensated")
            && plain["advice"][1].to_string().contains("--granularity channel")
    );
    assert_eq!(corrected["bias_correction"]["without"]["accuracy"], plain["accuracy"]);
    assert!(number(&corrected["bias_correction"]["gain"]["low"]) > 0.0);
    assert_eq!(scratch.json("quantize --limit 1000")["advice"], Value::Null);
}

#[test]
fn weights_of_an_unknown_architecture_are_still_analysed() {
    let scratch = Scratch::new();
    let stored =
        [("embedding", "F32", &[2, 2][..], clipscope_testkit::files::f32_bytes(&[1.0, -3.0, 2.0, 0.5]))];
    let report = scratch
        .write("other.safetensors", clipscope_testkit::files::safetensors(&stored))
        .json("quantize other.safetensors --method max");
    assert_eq!((&report["kind"], &report["clips"]), (&json!("clip"), &json!([3.0, 2.0])));
    assert!(report["notes"][0].as_str().unwrap().starts_with("only the weights were analysed"));
}

#[test]
fn clips_do_not_depend_on_any_batch_size() {
    let scratch = Scratch::new();
    scratch.write(
        "x.npy",
        clipscope_testkit::files::npy(
            &[3000, 16, 16, 3],
            &clipscope_testkit::tensors::gaussian(3000 * 768, 1),
        ),
    );
    // The first is the batch in the file, and the second sets the batch that calibration runs in.
    let clips = |model: &str, threads: &str| {
        let mut command = scratch.command("quantize --data x.npy --bits 4 --limit 1 --device cpu");
        let report = json_of(
            command
                .arg(repository(&format!("tests/fixtures/torchscript-{model}.onnx")))
                .env("RAYON_NUM_THREADS", threads),
        );
        list(&report["layers"])
            .iter()
            .map(|layer| json!([layer["weight_clips"], layer["input_clip"]]))
            .collect::<Vec<_>>()
    };
    let expected = clips("17", "1");
    for (model, threads) in [("11-batch1", "1"), ("13-batch4", "1"), ("17", "3")] {
        assert_eq!(clips(model, threads), expected, "{model} on {threads} threads");
    }
    let lenet = |threads: &str| {
        json_of(scratch.command("quantize --limit 1 --device cpu").env("RAYON_NUM_THREADS", threads))["layers"].clone()
    };
    assert_eq!(lenet("1"), lenet("7"));
}

#[test]
fn labels_in_a_cycle_leave_every_class_to_be_scored() {
    let (scratch, labels) = (Scratch::new(), (0..100).map(|nth| nth % 10).collect::<Vec<u8>>());
    scratch
        .write("d/images.idx", idx(&[100, 28, 28], &fashion(100).0))
        .write("d/labels.idx", idx(&[100], &labels));
    let (report, mut scored) = (scratch.json("quantize --data d --answers"), [0.0; 10]);
    list(&report["answers"]["confusion"])
        .iter()
        .for_each(|cell| scored[number(&cell["label"]) as usize] += number(&cell["count"]));
    assert_eq!(scored, [8.0; 10]);
}

#[test]
fn a_fitted_size_is_what_gets_exported() {
    let scratch = Scratch::new();
    let report = scratch.json("quantize --limit 9 --calibration 50 --fit-size 3.5bits --out fitted.onnx");
    let layers = list(&report["layers"]).iter().zip(list(&report["fit_size"]["fitted"]["weight_bits"]));
    let flags: String = layers
        .map(|(layer, bits)| format!(" --layer {}:weight-bits={bits}", layer["name"].as_str().unwrap()))
        .collect();
    scratch.text(&format!("quantize --limit 9 --calibration 50 --out by-hand.onnx{flags}"));
    assert!(scratch.read("fitted.onnx") == scratch.read("by-hand.onnx"));
}

#[test]
fn advice_never_suggests_what_the_report_shows_to_be_worse() {
    let scratch = Scratch::new();
    let advice = |flags: &str| {
        let report = scratch
            .json(&format!("quantize --plain --limit 500 --layer fc1:bits=2 --layer conv2:bits=2 {flags}"));
        assert_eq!(report["advice_details"][0]["severity"], "advice");
        report["advice"].to_string()
    };
    assert!(advice("").contains("Keep the outliers, which some models depend on (--method max)"));
    assert!(!advice("--baseline max").contains("outliers"));
}
