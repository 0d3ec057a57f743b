//! What a model's files say, and the forms that they leave open.

use std::{borrow::Cow, ops::Range, sync::Arc};

use clipscope_formats::{Contents, File, FormatError, Model, Opened, export_lines, read_model};
use clipscope_model::{Architecture, Interpolation, Normalization, Resize, Shape};
use clipscope_testkit::files::{f32_bytes, safetensors};
use serde_json::{Value, json};

/// The first is the file itself, and the others lie beside it.
struct Folder(Vec<u8>, Arc<Vec<(String, String)>>);

impl Contents for Folder {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, String> {
        self.0.read(range)
    }

    fn beside(&self, path: &str) -> Option<File> {
        self.1.iter().find(|file| file.0 == path).map(|file| File::new(path, file.1.clone()))
    }
}

fn among(name: &str, bytes: Vec<u8>, others: &[(&str, String)]) -> File {
    let others = others.iter().map(|(name, text)| (name.to_string(), text.clone()));
    File::lazy(name, Folder(bytes, Arc::new(others.collect())))
}

fn open(bytes: Vec<u8>, others: &[(&str, String)]) -> Result<Model, FormatError> {
    read_model(&among("m", bytes, others), None)?.runnable()
}

fn weights(shapes: &[(String, Vec<usize>)]) -> Vec<u8> {
    let tensors = shapes.iter().map(|(name, shape)| {
        (name.as_str(), "F32", &shape[..], f32_bytes(&vec![0.5; shape.iter().product()]))
    });
    safetensors(&tensors.collect::<Vec<_>>())
}

fn lenet() -> Vec<u8> {
    weights(&[("conv.weight".into(), vec![1, 1, 5, 5]), ("fc.weight".into(), vec![3, 144])])
}

/// Builds a ResNet-18 with two channels throughout, and three classes.
fn resnet(is_transformers: bool) -> Vec<u8> {
    let mut shapes =
        vec![(if is_transformers { "classifier.1.weight" } else { "fc.weight" }.into(), vec![3, 2])];
    let mut unit = |timm: [String; 2], transformers: String, inputs: usize, kernel: usize| {
        let other = ["convolution", "normalization"].map(|part| format!("resnet.{transformers}.{part}"));
        let [conv, norm] = if is_transformers { other } else { timm };
        shapes.push((format!("{conv}.weight"), vec![2, inputs, kernel, kernel]));
        shapes.extend(
            ["weight", "bias", "running_mean", "running_var"].map(|it| (format!("{norm}.{it}"), vec![2])),
        );
    };
    unit(["conv1", "bn1"].map(String::from), "embedder.embedder".into(), 3, 7);
    for (stage, block) in (0..8).map(|nth| (nth / 2, nth % 2)) {
        let (timm, other) =
            (format!("layer{}.{block}", stage + 1), format!("encoder.stages.{stage}.layers.{block}"));
        for nth in 1..=2 {
            unit(
                ["conv", "bn"].map(|part| format!("{timm}.{part}{nth}")),
                format!("{other}.layer.{}", nth - 1),
                2,
                3,
            );
        }
        if stage > 0 && block == 0 {
            unit([0, 1].map(|nth| format!("{timm}.downsample.{nth}")), format!("{other}.shortcut"), 2, 1);
        }
    }
    weights(&shapes)
}

fn timm_config(architecture: &str, classes: usize) -> (&'static str, String) {
    let inputs = json!({
        "input_size": [3, 160, 160], "crop_pct": 0.95, "interpolation": "bicubic", "mean": [0.1, 0.2, 0.3],
        "std": [0.4, 0.5, 0.6], "first_conv": "conv1", "num_classes": 1000
    });
    let config = json!({
        "architecture": architecture, "num_classes": classes, "label_names": ["c", "a", "b"],
        "model_args": {"in_chans": 3, "global_pool": "avg"}, "pretrained_cfg": inputs
    });
    ("config.json", config.to_string())
}

/// Returns the names of its forms at its usual size, with `?` after the unusual ones.
fn forms(model: &Model) -> String {
    let names = model.forms(model.usual_input().unwrap()).into_iter().map(|form| {
        model.build_as(model.usual_input().unwrap(), &form).unwrap();
        form.variant.or(form.output).unwrap_or("only".into()) + if form.is_unusual { "?" } else { "" }
    });
    names.collect::<Vec<_>>().join(" ")
}

fn notes(model: &Model) -> String {
    let built = model.build(model.usual_input().unwrap()).unwrap();
    built.notes.iter().map(|note| format!("{note}\n")).collect()
}

#[test]
fn a_lenets_forms_are_open_until_the_user_names_one() {
    let model = || open(lenet(), &[]).unwrap();
    assert_eq!(
        forms(&model()),
        "relu-max relu-average tanh-max tanh-average sigmoid-max sigmoid-average elu-max? elu-average? relu-max-strided?"
    );
    let asked = read_model(&File::new("m", lenet()), Some(Architecture::Lenet)).unwrap().runnable().unwrap();
    assert!(forms(&asked).starts_with("relu-max relu-average? tanh-max?"));

    let chosen = model().choose(None, Some("tanh-average")).unwrap();
    assert!(forms(&chosen) == "only" && notes(&chosen).contains("a lenet with tanh and average pooling"));
    assert!(notes(&model().choose(None, Some("leaky0.2-max")).unwrap()).contains("LeakyReLU(0.2) and max"));
    let question = model().choose(None, Some("gelu")).unwrap_err().question();
    assert_eq!(
        question.answers[3].to_string(),
        "Run it with tanh and average pooling (--variant tanh-average)"
    );
    assert!(model().choose(Some("logits"), None).is_err());
}

#[test]
fn timms_config_settles_the_form_and_the_inputs() {
    assert_eq!(forms(&open(resnet(false), &[]).unwrap()), "plain blur? average?");
    let model = open(resnet(false), &[timm_config("resnetblur18", 3)]).unwrap();
    assert!(forms(&model) == "only" && notes(&model).contains("blur pooling"));
    assert_eq!(model.usual_input(), Some(Shape::new(3, 160, 160)));
    let (stated, steps) = (model.stated(), model.stated().preprocessing.unwrap());
    assert_eq!((steps.resize, steps.crop), (Some(Resize::ShorterSide(168)), "160".parse().ok()));
    assert_eq!(steps.interpolation, Some(Interpolation::Bicubic));
    assert_eq!(stated.normalization, Some(Normalization::new(&[0.1, 0.2, 0.3], &[0.4, 0.5, 0.6])));
    assert!(stated.classes == ["c", "a", "b"] && stated.source == "config.json");
    assert!(model.choose(None, Some("plain")).is_err());
}

#[test]
fn a_name_that_was_not_verified_is_refused_with_the_lines_that_export_it() {
    let config = [timm_config("resnet18_new\")\n", 3)];
    let file = among("a/m.safetensors", resnet(false), &config);
    assert!(matches!(read_model(&file, None), Ok(Opened::Weights(..))));
    let lines = export_lines(&file).unwrap();
    assert!(
        lines.contains(r#"timm.create_model("resnet18_new\")\U0000000a", checkpoint_path="a/m.safetensors""#)
    );
    for name in ["hf:timm/x@v1", "hf:timm/x@v1/m.safetensors", "hf:timm/x/m.safetensors@v1"] {
        let lines = export_lines(&among(name, resnet(false), &config)).unwrap();
        assert!(lines.contains(r#"timm.create_model("hf-hub:timm/x@v1", pretrained=True)"#), "{lines}");
        assert!(lines.contains(r#"snapshot_download("timm/x", revision="v1", "#), "{lines}");
    }
    assert!(export_lines(&File::new("m", lenet())).unwrap().contains("YourModel()"));
}

#[test]
fn another_models_config_is_passed_over_and_a_damaged_one_is_an_error() {
    let own = |text: &str| ("config.json", text.to_owned());
    for config in [
        timm_config("resnet18", 10),
        timm_config("resnet50", 3),
        own(r#"{"model_type": "vit", "architectures": ["ViTForImageClassification"]}"#),
        own(r#"{"architecture": "resnetblur18", "mean": 9, "lr": 0.1}"#),
        own(r#"{"lr": NaN}"#),
        own("[]"),
    ] {
        for bytes in [resnet(false), lenet()] {
            let model = open(bytes, std::slice::from_ref(&config)).unwrap();
            assert!(model.stated().source.is_empty() && forms(&model) != "only", "{config:?}");
        }
    }
    let whole = timm_config("resnet18", 3).1;
    for (text, cause) in [(&whole[..whole.len() - 9], "cut off"), (&whole.replace("0.95", "0"), "crop_pct")] {
        let message = open(resnet(false), &[own(text)]).unwrap_err().to_string();
        assert!(message.starts_with("config.json: ") && message.contains(cause), "{message}");
    }
}

#[test]
fn transformers_processors_are_read_as_they_run() {
    let config = json!({
        "model_type": "resnet", "layer_type": "basic", "depths": [2, 2, 2, 2],
        "id2label": {"0": "LABEL_0", "1": "LABEL_1", "2": "LABEL_2"}
    });
    let read = |processor: Value| {
        let files =
            [("config.json", config.to_string()), ("preprocessor_config.json", processor.to_string())];
        let stated = open(resnet(true), &files).unwrap().stated().clone();
        assert!(stated.classes.is_empty());
        let (steps, figures) = (stated.preprocessing.unwrap(), stated.normalization.unwrap());
        let crop = steps.crop.map_or("-".into(), |crop| crop.to_string());
        format!(
            "{} {crop} {} {:.3} {:.3}",
            steps.resize.unwrap(),
            steps.interpolation.unwrap(),
            figures.mean[0],
            figures.std[0]
        )
    };
    let convnext = json!({"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224, "resample": 3});
    assert_eq!(read(convnext), "256 224x224 bicubic 0.500 0.500");
    let large = json!({"size": {"shortest_edge": 384}, "resample": 2, "do_normalize": false});
    assert_eq!(read(large), "384x384 - bilinear 0.000 1.000");
    let vit = json!({"image_processor_type": "ViTImageProcessor", "size": 64, "do_rescale": false, "image_std": 51});
    assert_eq!(read(vit), "64x64 - bilinear 0.002 0.200");
    let mobile =
        json!({"image_processor_type": "MobileNetV2ImageProcessor", "crop_size": {"height": 8, "width": 9}});
    assert_eq!(read(mobile), "256 8x9 bilinear 0.500 0.500");
}

/// Encodes a field of protobuf that holds bytes.
fn field(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let (mut field, body) = (vec![tag << 3 | 2], parts.concat());
    prost::encoding::encode_varint(body.len() as u64, &mut field);
    [field, body].concat()
}

/// Each node is an operator, its input and its output. The input is `x`, of 3×1×`width`, where 0 is symbolic.
fn onnx(width: u8, nodes: &[[&str; 3]], outputs: &[&str], metadata: &[[&str; 2]]) -> Vec<u8> {
    let text = |tag: u8, text: &str| field(tag, &[text.as_bytes()]);
    let sides = [1, 3, 1, width].map(|side| field(1, &[&[8, side]])).concat();
    let mut graph = field(11, &[&text(1, "x"), &field(2, &[&field(1, &[&[8, 1], &field(2, &[&sides])])])]);
    for [kind, input, output] in [["GlobalAveragePool", "x", "mean"]].iter().chain(nodes) {
        graph.extend(field(1, &[&text(1, input), &text(2, output), &text(4, kind)]));
    }
    graph.extend(outputs.iter().flat_map(|name| field(12, &[&text(1, name)])));
    let metadata = metadata.iter().flat_map(|[key, value]| field(14, &[&text(1, key), &text(2, value)]));
    [vec![8, 8], field(7, &[&graph]), field(8, &[&[16, 11]]), metadata.collect()].concat()
}

#[test]
fn each_output_that_may_be_the_scores_is_a_form() {
    let nodes = [
        ["Relu", "mean", "a"],
        ["Tanh", "a", "b"],
        ["Sigmoid", "mean", "c"],
        ["Relu", "mean", "features"],
        ["Tanh", "features", "logits"],
        ["Softmax", "logits", "probs"],
        ["ArgMax", "logits", "label"],
        ["Cos", "features", "scores"],
        ["Relu", "x", "map"],
    ];
    let model = |outputs: &[&str]| open(onnx(4, &nodes, outputs, &[]), &[]).unwrap();
    assert_eq!(forms(&model(&["features", "logits"])), "logits features?");
    assert_eq!(forms(&model(&["label", "map", "probs", "logits"])), "logits probs?");
    assert_eq!(forms(&model(&["a", "b", "c"])), "b c a?");
    assert_eq!(forms(&model(&["scores", "c"])), "scores c?");
    assert_eq!(forms(&model(&["b"]).choose(Some("b"), None).unwrap()), "only");

    let chosen = model(&["logits", "label", "map", "features"]).choose(Some("features"), None).unwrap();
    let network = chosen.build(Shape::new(3, 1, 4)).unwrap().network;
    assert_eq!(
        network.outputs().iter().map(|it| &it.name).collect::<Vec<_>>(),
        ["features", "logits", "label", "map"]
    );
    assert_eq!(model(&["a", "b"]).choose(Some("z"), None).unwrap_err().question().answers.len(), 2);
    let network = model(&["features", "scores"]).build(Shape::new(3, 1, 4)).unwrap().network;
    assert_eq!(network.nodes()[network.output()].foreign().unwrap().kind, "Cos");
}

#[test]
fn metadata_names_the_classes_if_it_has_one_for_each_output() {
    let stated =
        |metadata: &[[&str; 2]]| open(onnx(4, &[], &["mean"], metadata), &[]).unwrap().stated().clone();
    let ultralytics =
        stated(&[["names", "{0: 'b, 1', 1: \"o'clock\", 2: 'a'}"], ["mean", "(51, 51, 51)"], ["std", "255"]]);
    assert_eq!(ultralytics.classes, ["b, 1", "o'clock", "a"]);
    assert_eq!(ultralytics.normalization, Some(Normalization::new(&[0.2; 3], &[1.0])));
    assert_eq!(stated(&[["classes", "a,b"], ["labels", "x,y,z"]]).classes, ["x", "y", "z"]);
}

#[test]
fn a_checkpoint_names_its_classes_and_its_normalization() {
    // This is what `torch.save` writes for a linear layer of 2×1 under "model", with these extras beside it.
    let extras = b"U\x0cclass_to_idx}(U\x03dogK\x01U\x03catK\x00uU\x04meanG?\xd0\0\0\0\0\0\0U\x03stdG?\xe0\0\0\0\0\0\0\x85";
    let storage = b"(U\x07storagectorch\nFloatStorage\nU\x010U\x03cpuK\x02tQ";
    let weight =
        [&b"ctorch._utils\n_rebuild_tensor\n("[..], storage, b"K\x00K\x02K\x01\x86K\x01K\x01\x86tR"].concat();
    let preamble = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N.";
    let object = [&b"}(U\x05model}U\x09fc.weight"[..], &weight, b"s", extras, b"u."].concat();
    let bytes = [&preamble[..], &object, b"]U\x010a.", &2u64.to_le_bytes(), &[0; 8]].concat();
    let stated = open(bytes, &[]).unwrap().stated().clone();
    assert_eq!(stated.classes, ["cat", "dog"]);
    assert_eq!(stated.normalization, Some(Normalization::new(&[0.25], &[0.5])));
}
