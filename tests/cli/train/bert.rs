//! BERT, on two tiny made-up models. `tests/peers/bert.py` made them, and their expected results.

use clipscope_testkit::{assert_close, files::repository};
use serde_json::json;

use super::*;

/// As `fine_tune` in that script.
const THREE_STEPS: &str = "--data squad --epochs 3 --lr 0.01 --weight-decay 0.5 --warmup 0 --dropout 0";

impl Scratch {
    fn with_berts() -> Self {
        let scratch = Self::new();
        for folder in ["bert", "distilbert", "squad"] {
            scratch.copy(&fixture(folder), folder);
        }
        scratch
    }

    fn edit(&self, name: &str, change: impl FnOnce(&mut Value)) -> &Self {
        let mut json = serde_json::from_slice(&self.read(name)).unwrap();
        change(&mut json);
        self.write(name, json.to_string())
    }

    fn score(&self, flags: &str) -> Value {
        self.json(&format!("train --epochs 0 --device cpu --out scored --overwrite {flags}"))
    }

    fn tensors(&self, path: impl AsRef<Path>) -> Vec<Tensor> {
        clipscope_formats::read_tensors(&clipscope_store::read(&self.path("").join(path)).unwrap(), None)
            .unwrap()
    }
}

fn fixture(name: &str) -> PathBuf {
    repository("tests/fixtures/tiny-bert").join(name)
}

fn expected(model: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(&format!("{model}-expected.json"))).unwrap()).unwrap()
}

fn scores(report: &Value) -> [f64; 3] {
    ["f1", "accuracy", "loss"].map(|key| number(&report["without_training"][key]))
}

/// A key's bias changes no softmax, so its gradient is only rounding, which Adam magnifies. So it is with any shift of
/// all logits.
fn assert_same_weights(found: &[Tensor], expected: &[Tensor], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    let is_idle = |name: &str| {
        ["key.bias", "k_lin.bias", "qa_outputs.bias", "1.output.LayerNorm.bias", "1.output_layer_norm.bias"]
            .iter()
            .any(|ending| name.ends_with(ending))
    };
    for (found, expected) in found.iter().zip(expected).filter(|pair| !is_idle(pair.0.name())) {
        let error =
            found.values().iter().zip(expected.values()).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        assert!(found.name() == expected.name() && error <= tolerance, "{}: {error}", found.name());
    }
}

fn assert_follows_transformers(device: &str) {
    let scratch = Scratch::with_berts();
    for model in ["bert", "distilbert"] {
        let expected = expected(model);
        let report = scratch.json(&format!(
            "train --model {model} {THREE_STEPS} --batch 99 --device {device} --out {model}-run"
        ));
        assert_eq!(report["data"]["train_samples"], expected["windows"]);
        assert!(number(&expected["windows"]) > number(&report["data"]["questions"]["train"]["questions"]));
        for (epoch, loss) in list(&report["epochs"]).iter().zip(list(&expected["losses"])) {
            assert_close(number(&epoch["train_loss"]), number(loss), 1e-4, model);
        }
        let trained = scratch.tensors(fixture(&format!("{model}-trained.safetensors")));
        assert_same_weights(&scratch.tensors(format!("{model}-run/checkpoint.safetensors")), &trained, 2e-4);
        assert_close(last_epoch(&report, "test_f1"), number(&expected["after"]["f1"]), 1e-9, model);
        for (name, moment) in [(model.to_owned(), "before"), (format!("{model}-run"), "after")] {
            let [f1, exact, _] = scores(&scratch.score(&format!("--model {name} --data squad")));
            assert_close(f1, number(&expected[moment]["f1"]), 1e-9, &name);
            assert_eq!(exact, number(&expected[moment]["exact"]), "{name}");
        }
    }
}

#[test]
fn windows_scores_and_three_steps_of_adamw_are_those_of_transformers() {
    assert_follows_transformers("cpu");
}

#[cfg(feature = "train-gpu")]
#[test]
fn on_a_gpu_too() {
    if devices().contains(&"gpu") {
        assert_follows_transformers("gpu");
    }
}

#[test]
fn the_default_recipe_is_the_papers_and_a_model_without_a_head_gets_one() {
    let scratch = Scratch::with_berts();
    let tensors = scratch.tensors("bert/model.safetensors");
    // As the oldest checkpoints name them.
    let names: Vec<String> = tensors
        .iter()
        .map(|it| {
            it.name()
                .replace("bert.", "")
                .replace("Norm.weight", "Norm.gamma")
                .replace("Norm.bias", "Norm.beta")
        })
        .collect();
    let encoder = names.iter().zip(&tensors).filter(|it| !it.0.starts_with("qa_"));
    let encoder: Vec<_> = encoder
        .map(|(name, it)| {
            (name.as_str(), "F32", it.shape(), clipscope_testkit::files::f32_bytes(it.values()))
        })
        .collect();
    scratch.write("bert/model.safetensors", clipscope_testkit::files::safetensors(&encoder));
    assert!(scratch.refusal("train --model bert --data squad --epochs 0").contains("nothing to score"));

    let report = scratch.json("train --model bert --data squad/train.json --bits 4");
    let recipe = ["epochs", "batch", "lr", "optimizer"].map(|key| report["recipe"][key].clone());
    assert_eq!(recipe, [json!(2), json!(4), json!(3e-5), json!("adamw")]);
    assert!(report["notes"].to_string().contains("qa_outputs is new"));
    let splits = &report["data"]["questions"];
    assert_eq!([&splits["train"]["articles"], &splits["test"]["articles"]], [9, 1]);
    assert_eq!(
        (list(&report["layer_names"]).len(), list(&report["probes"][0]["input_clips"]).len()),
        (13, 13)
    );
    let checkpoint = "runs/bert-4bit-octav-mph-seed0";
    assert!(
        scratch
            .refusal(&format!("train --model {checkpoint} --data absent"))
            .contains("absent: cannot read it")
    );
    assert!(scratch.refusal(&format!("quantize {checkpoint} --out bert.onnx")).contains("--epochs 0"));
}

#[test]
fn at_four_bits_it_learns_with_dynamic_and_with_static_clips() {
    let scratch = Scratch::with_berts();
    for (flags, is_static) in [("", false), ("--static --method percentile:99.99", true)] {
        let line = format!(
            "train --model bert --data squad --bits 4 --epochs 12 --lr 0.01 --out run --overwrite {flags}"
        );
        let report = scratch.json(&line);
        assert!(
            last_epoch(&report, "train_loss") < 0.75 * number(&report["epochs"][0]["train_loss"]),
            "{}",
            report["epochs"]
        );
        assert_eq!(report["probes"][0]["input_clips"] == report["probes"][5]["input_clips"], is_static);
    }
    let loss = |flags: &str| scores(&scratch.score(&format!("--model run --data squad {flags}")))[2];
    let (float, distance) = (loss(""), |bits: u8| (loss(&format!("--bits {bits}")) - loss("")).abs());
    assert!(0.0 < distance(8) && distance(8) < 0.02 * float && distance(8) < distance(3));
}

#[test]
fn several_workers_give_one_workers_weights_with_dropout() {
    let scratch = Scratch::with_berts();
    // Workers that cannot share the windows evenly would repeat some.
    let windows = |limit: usize| {
        let line =
            format!("train --model bert --data squad --limit {limit} --epochs 1 --out count --overwrite");
        number(&scratch.json(&line)["data"]["train_samples"]) as usize
    };
    let limit = (8..).find(|&limit| windows(limit).is_multiple_of(2)).unwrap();
    let line = format!("train --model bert --data squad --limit {limit} --lr 0.001 --device cpu --overwrite");
    let alone = scratch.json(&format!("{line} --batch 4 --out one"));
    for scheme in ["all-reduce", "gather"] {
        let shared = scratch.json(&format!("{line} --workers 2 --scheme {scheme} --out two"));
        let [one, two] = ["one", "two"].map(|run| scratch.tensors(format!("{run}/checkpoint.safetensors")));
        assert_same_weights(&two, &one, 2e-5);
        assert_eq!(last_epoch(&shared, "test_f1"), last_epoch(&alone, "test_f1"));
    }
}

#[cfg(unix)]
#[test]
fn a_run_that_is_stopped_ends_as_an_unbroken_one_does_without_its_models_folder() {
    let scratch = Scratch::with_berts();
    let line = "train --model distilbert --data squad --bits 6 --static --epochs 30 --lr 0.001 --device cpu";
    let unbroken = scratch.json(&format!("{line} --out whole"));
    resuming::interrupt(resuming::start_until(
        &scratch,
        &format!("{line} --out broken --checkpoint-every 0"),
        "broken",
        3.0,
    ));
    fs::remove_dir_all(scratch.path("distilbert")).unwrap();
    assert!(
        scratch.refusal("train --resume --out broken --data squad/dev.json").contains("not the questions")
    );
    let resumed = scratch.json("train --resume --out broken --device cpu");
    assert_eq!(resuming::without_times(resumed), resuming::without_times(unbroken));
    assert_eq!(
        scratch.tensors("broken/checkpoint.safetensors"),
        scratch.tensors("whole/checkpoint.safetensors")
    );
}

#[test]
fn questions_as_people_save_them_give_the_clean_files_scores() {
    let scratch = Scratch::with_berts();
    let (clean, text) = (
        scores(&scratch.score("--model bert --data squad/dev.json")),
        String::from_utf8(scratch.read("squad/dev.json")).unwrap(),
    );
    let json: Value = serde_json::from_str(&text).unwrap();
    let mut rows = Vec::new();
    for (article, paragraph) in list(&json["data"]).iter().map(|article| (article, &article["paragraphs"][0]))
    {
        for asked in list(&paragraph["qas"]) {
            let answers = json!({ "text": [asked["answers"][0]["text"]], "answer_start": [asked["answers"][0]["answer_start"].as_f64()] });
            rows.push(json!({ "title": article["title"], "context": paragraph["context"], "question": asked["question"], "answers": answers }));
        }
    }
    let pretty = serde_json::to_string_pretty(&json).unwrap().replace('\n', "\r\n");
    let files: [(&str, Vec<u8>); 4] = [
        ("mark.JSON", format!("\u{feff}{pretty}").into()),
        (
            "utf16.json",
            [0xfeff].into_iter().chain(pretty.encode_utf16()).flat_map(u16::to_le_bytes).collect(),
        ),
        ("rows.jsonl", rows.iter().map(|row| format!("{row}\n")).collect::<String>().into()),
        ("rows.json", json!(rows).to_string().into()),
    ];
    for (name, bytes) in files {
        let report = scratch.write(name, bytes).score(&format!("--model bert --data {name}"));
        assert_eq!((scores(&report), &report["notes"]), (clean, &Value::Null), "{name}");
        assert_eq!(report["data"]["questions"]["test"]["articles"], 8);
    }
    scratch.edit("bert/tokenizer.json", |json| {
        json["truncation"] =
            json!({ "direction": "Right", "max_length": 8, "strategy": "LongestFirst", "stride": 0 })
    });
    assert_eq!(scores(&scratch.score("--model bert/model.safetensors --data squad")), clean);
}

#[test]
fn answers_that_are_not_in_their_context_are_counted_and_reported() {
    let scratch = Scratch::with_berts();
    let line = "train --model bert --data squad --epochs 1 --out run --overwrite";
    let clean = scratch.json(line);
    let answer = |article: usize| format!("/data/{article}/paragraphs/0/qas/0/answers");
    for (file, absent) in [("train", 2), ("dev", 1)] {
        scratch.edit(&format!("squad/{file}.json"), |json| {
            (0..absent).for_each(|nth| json.pointer_mut(&answer(nth)).unwrap()[0]["text"] = "garden".into());
            json.pointer_mut(&answer(3)).unwrap()[0]["answer_start"] = 0.into();
            *json.pointer_mut(&answer(4)).unwrap() = json!([]);
        });
    }
    let (report, text) = (scratch.json(line), scratch.text(line));
    for (split, absent) in [("train", 2), ("test", 1)] {
        let [before, now] = [&clean, &report].map(|report| &report["data"]["questions"][split]);
        assert_eq!([&now["answers_not_in_context"], &now["answers_moved"]], [absent, 1]);
        assert_eq!(number(&now["questions"]), number(&before["questions"]) - 1.0);
    }
    assert!(number(&report["data"]["train_samples"]) <= number(&clean["data"]["train_samples"]) - 3.0);
    for words in [
        "not in its context for 2 questions to train on",
        "for 1 question to test on",
        "no answer for 2 questions",
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn a_missing_or_mismatched_file_is_named_with_the_way_out() {
    type Damage = fn(&Scratch);
    fn remove(scratch: &Scratch, name: &str) {
        fs::remove_file(scratch.path(name)).unwrap();
    }
    fn configure(scratch: &Scratch, key: &str, value: Value) {
        scratch.edit("bert/config.json", |json| json[key] = value);
    }
    let cases: [(&str, Damage, &str); 27] = [
        ("", |it| remove(it, "bert/tokenizer.json"), "bert: it has no tokenizer.json or vocab.txt"),
        (
            "",
            |it| remove(it, "bert/model.safetensors"),
            "bert: it has no model.safetensors or pytorch_model.bin",
        ),
        ("", |it| remove(it, "bert/config.json"), "bert: it has no config.json"),
        ("", |it| _ = it.write("bert/tokenizer.json", "{}"), "bert: its tokenizer cannot be read"),
        (
            "",
            |it| _ = it.edit("bert/tokenizer.json", |json| json["model"]["vocab"]["more"] = 40.into()),
            "has 41 tokens, but its weights have",
        ),
        (
            "",
            |it| _ = it.write("bert/tokenizer.json", format!("[UNK]\n{}", "word\n".repeat(28))),
            "has no [CLS] token",
        ),
        (
            "",
            |it| _ = it.write("bert/model.safetensors", it.read("distilbert/model.safetensors")),
            "model.safetensors: it has no tensor",
        ),
        (
            "",
            |it| _ = it.write("bert/model.safetensors", "version https://git-lfs.github.com/spec/v1"),
            "git lfs pull",
        ),
        ("", |it| configure(it, "hidden_size", 24.into()), "its configuration calls for"),
        ("", |it| configure(it, "num_hidden_layers", 1.into()), "more than the 1 layers"),
        ("", |it| configure(it, "num_attention_heads", 5.into()), "config.json: its 5 heads do not divide"),
        ("", |it| configure(it, "model_type", "roberta".into()), "config.json: its model_type is roberta"),
        ("", |it| configure(it, "hidden_act", "relu".into()), "hidden_act is \"relu\""),
        (
            "",
            |it| _ = it.write("squad/dev.json", &it.read("squad/dev.json")[..200]),
            "dev.json: the file is cut off",
        ),
        ("", |it| _ = it.write("squad/dev.json", "{\"version\": 1}"), "dev.json: it holds no questions"),
        ("", |it| _ = it.write("squad/dev-2.json", "{}"), "are its dev split. Keep one"),
        ("", |it| configure(it, "is_decoder", true.into()), "config.json: it is a decoder"),
        (
            "",
            |it| fs::rename(it.path("squad/train.json"), it.path("squad/all.json")).unwrap(),
            "all.json: its name does not tell",
        ),
        (
            "",
            |it| {
                _ = it.edit("squad/dev.json", |json| {
                    json["data"][0]["paragraphs"][0]["qas"][0]["question"] = Value::Null
                })
            },
            "dev.json: question 1 has answers but no",
        ),
        ("--data squad --init distilbert", |_| (), "two models"),
        ("--data squad --max-length 8", |_| (), "at least 12"),
        ("--data squad --recipe cifar", |_| (), "the --recipe that has it"),
        ("--data none.json", |_| (), "none.json: cannot read it"),
        ("--data fashion-mnist", |_| (), "these are images"),
        ("--data squad --max-length 33", |_| (), "reads at most 32 tokens"),
        ("--data squad --overlap 30", |_| (), "more than the overlap"),
        ("--data squad --mean 0.5", |_| (), "are for images"),
    ];
    for (flags, damage, expected) in cases {
        let scratch = Scratch::with_berts();
        damage(&scratch);
        let message = scratch.refusal(&format!(
            "train --model bert --out run {}",
            if flags.is_empty() { "--data squad" } else { flags }
        ));
        assert!(message.contains(expected) && !scratch.path("run").exists(), "{message}");
    }
    assert!(
        Scratch::with_berts().refusal("train --model lenet --data squad").contains("Give --model bert-base")
    );
    assert!(Scratch::new().refusal("train --epochs 0").contains("by quantizing it"));
}

#[test]
fn a_calibration_has_every_quantized_tensor_and_the_clips_of_static_training() {
    let scratch = Scratch::with_berts();
    let report = scratch.json("calibrate --model bert --data squad --bits 5");
    let tensor = |name: &str| list(&report["tensors"]).iter().find(|it| it["name"] == name).expect(name);
    // In each layer: six weights, four inputs, and the operands of two products.
    assert_eq!(list(&report["tensors"]).len(), 2 * (6 + 4 + 4));
    assert_eq!(
        [
            &tensor("layer1.context.attention")["grid"]["signed"],
            &tensor("layer1.context.values")["grid"]["signed"]
        ],
        [false, true]
    );
    let run = scratch.json("train --model bert --data squad --bits 5 --static --epochs 1 --lr 0");
    for (nth, layer) in [(0, "layer0.query"), (11, "layer1.output")] {
        for (key, operand) in [("input_clips", "input"), ("weight_clips", "weights")] {
            let octav = &tensor(&format!("{layer}.{operand}"))["choices"][1];
            assert_close(
                number(&octav["clip"]),
                number(&run["probes"][0][key][nth]),
                1e-3,
                format!("{layer} {operand}"),
            );
        }
    }
    let alone = scratch.json("clip bert/model.safetensors --tensor bert.encoder.layer.0.output.dense.weight --bits 5 --method sweep --granularity channel");
    assert_close(
        number(&tensor("layer0.output.weights")["choices"][2]["mse"]),
        number(&alone["mse"]),
        1e-6,
        "the sweep",
    );
}

#[test]
fn a_report_replaces_no_file_of_an_input_folder_but_an_earlier_report() {
    let scratch = Scratch::with_berts();
    for (command, file) in [("train --epochs 0", "bert/model.safetensors"), ("calibrate", "squad/dev.json")] {
        let (line, before) = (format!("{command} --model bert --data squad --report"), scratch.read(file));
        assert!(scratch.refusal(&format!("{line} {file}")).contains("would replace the input"));
        assert_eq!(scratch.read(file), before);
        (0..2).for_each(|_| _ = scratch.text(&format!("{line} bert/report-{}.json", &command[..5])));
    }
}

#[test]
fn a_vocabulary_follows_its_settings_and_one_that_is_short_is_refused() {
    let scratch = Scratch::with_berts();
    let (score, words) = (
        || scratch.score("--model distilbert --data squad"),
        String::from_utf8(scratch.read("distilbert/vocab.txt")).unwrap(),
    );
    let clean = scores(&score());
    scratch.write("distilbert/vocab.txt", words.replace('\n', "\r\n") + " \r\n\r\n");
    assert_eq!(scores(&score()), clean);
    scratch.write("distilbert/tokenizer_config.json", r#"{"do_lower_case": false}"#);
    assert_ne!(scores(&score()), clean);
    scratch.write("distilbert/vocab.txt", words.replace("lamp\n", ""));
    let message = scratch.refusal("train --epochs 0 --model distilbert --data squad");
    assert!(message.contains("28 tokens, but its weights have 29"), "{message}");
}

#[test]
fn a_file_of_few_articles_is_split_by_its_contexts_and_cut_questions_are_counted() {
    let scratch = Scratch::with_berts();
    scratch.edit("squad/train.json", |json| {
        (0..10).for_each(|nth| json["data"][nth]["title"] = nth.min(1).into())
    });
    let report = scratch.json("train --model bert --data squad/train.json --epochs 1 --max-length 16");
    assert!(number(&report["data"]["questions"]["test"]["questions"]) <= 3.0);
    assert!(report["notes"].to_string().contains("only the first 4 tokens are read of 21 questions"));
}

#[test]
fn a_study_of_folders_tells_runs_apart_by_berts_own_defaults() {
    let scratch = Scratch::with_berts();
    scratch.write(
        "s.toml",
        "model = 'bert'\ndata = 'squad'\n[[runs]]\n[[runs]]\noptimizer = ['sgd', 'adamw']\n",
    );
    let study = scratch.json("study s.toml");
    assert_eq!(
        list(&study["runs"]).iter().map(|run| &run["recipe"]["optimizer"]).collect::<Vec<_>>(),
        ["adamw", "sgd"]
    );
}

#[test]
fn the_study_of_table_5_has_its_72_runs() {
    let runs = stdout_of(Scratch::new().command("study --list").arg(repository("studies/table5.toml")));
    assert_eq!(runs.lines().count(), 2 * (1 + 7 * 5));
}

#[test]
#[ignore = "needs transformers, and downloads DistilBERT"]
fn distilbert_scores_within_half_a_point_of_transformers() {
    let (Some(fixtures), Some(mut peer)) = (needs::fixtures(), needs::peer_script("bert.py")) else { return };
    let (model, data) =
        ("distilbert/distilbert-base-cased-distilled-squad", fixtures.join("data/xquad.en.json"));
    let theirs: Value =
        serde_json::from_str(&stdout_of(peer.args(["score", model]).arg(&data).arg("300"))).unwrap();
    let ours = Scratch::new().score(&format!("--model {model} --data {} --limit 300", data.display()));
    let [f1, exact, _] = scores(&ours);
    println!("F1 {f1} and exact match {exact}, against {theirs}");
    assert!((f1 - number(&theirs["f1"])).abs() < 0.005 && (exact - number(&theirs["exact"])).abs() < 0.005);
}
