//! A checkpoint as a model: scored in integers, exported, and trained again.

use clipscope_testkit::files::repository;

use super::*;

#[test]
fn a_checkpoint_scores_and_exports_with_its_trained_clips() {
    let scratch = Scratch::new();
    let trained = scratch.json(
        "train --init lenet-fashion --bits 4 --static --epochs 1 --batch 32 --test-limit 2000 --out run",
    );
    assert!((number(&trained["integer_accuracy"]) - last_epoch(&trained, "test_accuracy")).abs() < 0.01);
    let scored = scratch.json("quantize run --limit 2000 --baseline max --device cpu");
    assert_eq!(
        (&scored["accuracy"], &scored["settings"]["weight_bits"]),
        (&trained["integer_accuracy"], &4.into())
    );
    for (layer, probed) in list(&scored["layers"]).iter().zip(list(&trained["probes"][0]["input_clips"])) {
        clipscope_testkit::assert_close(number(&layer["input_clip"]), number(probed), 1e-3, &layer["name"]);
    }
    let given = |run: &Value| {
        list(&run["layers"]).iter().map(|layer| layer["input_clip"].clone()).collect::<Vec<_>>()
    };
    assert_ne!(given(&scored)[2], given(&scored["baseline"])[2]);
    // The first and the last layer keep their 8 bits, and so their clips.
    let wider = given(&scratch.json("quantize run --limit 10 --bits 6 --device cpu"));
    assert!(wider[4] == given(&scored)[4] && wider[2] != given(&scored)[2]);

    let data = repository("www/data/fashion-mnist");
    onnx_runtime::check_export(&scratch.path("run/checkpoint.safetensors"), &data, "", 500, 0.99);
}

#[test]
fn a_dynamic_resnet_keeps_its_accuracy_in_integers() {
    let scratch = Scratch::new();
    let report = scratch
        .json("train --model resnet8 --bits 4 --batch 32 --epochs 3 --lr 0.1 --test-limit 2000 --out run");
    let (trained, integer) = (last_epoch(&report, "test_accuracy"), number(&report["integer_accuracy"]));
    assert!(trained > 0.55 && (integer - trained).abs() < 0.02, "{integer} for {trained}");
    assert_eq!(scratch.json("quantize run --limit 2000 --calibration 7 --device cpu")["accuracy"], integer);
}

#[test]
fn an_onnx_model_is_retrained_and_keeps_its_interface() {
    for name in ["keras-15.onnx", "dynamo.onnx"] {
        let (scratch, path) = (Scratch::new(), repository(&format!("tests/fixtures/{name}")));
        let model = clipscope_formats::read_model(&clipscope_store::read(&path).unwrap(), None)
            .unwrap()
            .runnable()
            .unwrap();
        let before = model.build(model.usual_input().unwrap()).unwrap();
        let data = clipscope_store::open_dataset(&scratch.bands("d", 32, 1, 80).path("d")).unwrap();
        for index in 0..80 {
            scratch.write(
                &format!("photos/{}/{index}.png", index % 4),
                data.test.picture(index).unwrap().into_png(),
            );
        }
        let line =
            "train --data photos --bits 4 --mean 0.5 --batch 12 --epochs 40 --lr 0.05 --out run --model";
        let report = json_of(scratch.command(line).arg(path));
        assert!(
            last_epoch(&report, "train_loss") < 0.8 * number(&report["epochs"][0]["train_loss"]),
            "{name}: {}",
            report["epochs"]
        );
        assert!(report["init"].as_str().unwrap().ends_with(name));
        assert_eq!(scratch.model("run").interface, before.interface);
        scratch.json("quantize run --data photos --out q.onnx --device cpu");
        assert_eq!(
            scratch.json("train --init run --data photos --epochs 1 --out again")["parameters"],
            report["parameters"]
        );
    }
}

#[test]
fn every_kind_of_document_follows_the_schema() {
    let scratch = Scratch::new();
    let schema = scratch.text("schema");
    let committed = fs::read_to_string(repository("docs/experiment.schema.json")).unwrap();
    assert!(schema == committed, "run `clipscope schema > docs/experiment.schema.json`");
    let Some(mut validate) = needs::peer_script("validate_json.py") else { return };
    scratch.bands("d", 16, 8, 4).write("s.toml", "data = 'd'\nepochs = 1\nbits = ['float', 3]");
    scratch.text("study s.toml --report study.json");
    scratch.text("train --data d --epochs 1 --bits 4 --static --method percentile:99 --report train.json");
    scratch.text("quantize --limit 20 --calibration 20 --baseline max --ladder --snr --answers --trace 0 --histograms --inspect fc1 --device cpu --report quantize.json");
    scratch.text("clip sample:relu --explain --device cpu --report clip.json");
    scratch.text("train --data d --epochs 1 --workers 2 --report workers.json");
    scratch.text("allreduce --sizes 8,1K --report allreduce.json");
    let mut wrong = scratch.json("train --data d --epochs 1");
    wrong["epochs"][0]["test_accuracy"] = "high".into();
    scratch.write("wrong.json", wrong.to_string());
    let own = ["wrong", "study", "train", "quantize", "clip", "workers", "allreduce"]
        .map(|name| scratch.path(&format!("{name}.json")));
    let bundled: Vec<_> =
        fs::read_dir(repository("www/experiments")).unwrap().map(|entry| entry.unwrap().path()).collect();
    let valid = vec!["valid"; own.len() - 1 + bundled.len()];
    let verdicts = stdout_of(validate.arg(repository("docs/experiment.schema.json")).args(own).args(bundled));
    assert_eq!(verdicts.lines().collect::<Vec<_>>(), [["invalid"].as_slice(), &valid].concat());
}
