//! ONNX models that are no plain classifiers, against ONNX Runtime.

use clipscope_formats::read_model;
use clipscope_model::{CpuProgram, Program};
use clipscope_quant::Cpu;

use crate::*;

/// A scratch folder with the models of `save_any.py`. They are made once, in the build folder.
pub(crate) fn models() -> Option<Scratch> {
    static MADE: OnceLock<PathBuf> = OnceLock::new();
    let (mut save, scratch) = (needs::peer_script("save_any.py")?, Scratch::new());
    let folder = MADE.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("any");
        fs::create_dir_all(&folder).unwrap();
        stdout_of(save.arg(&folder));
        folder
    });
    scratch.copy(folder, ".");
    Some(scratch)
}

impl Scratch {
    fn quantized(&self, name: &str, flags: &str) -> Value {
        self.json(&format!("quantize {name}.onnx --data {name}.npz --raw --device cpu {flags}"))
    }

    /// What ONNX Runtime makes of a model and of `out.onnx`, which must have its interface.
    pub(crate) fn judged(&self, name: &str, arrays: &str) -> Value {
        let mut judge = needs::peer_script("judge_export.py").unwrap();
        judge.args([&format!("{name}.onnx"), "out.onnx", arrays].map(|file| self.path(file)));
        serde_json::from_str(&stdout_of(&mut judge)).unwrap()
    }

    /// A network keeps an output with its channels innermost, so the values are compared in sorted order.
    fn assert_floats_match(&self, name: &str, judged: &Value, share_of_range: f64) {
        for (output, mut ours) in self.float_outputs(name) {
            let mut theirs = Vec::from_iter(list(&judged["first"][&output]).iter().map(number));
            [&mut ours, &mut theirs].into_iter().for_each(|values| values.sort_by(f64::total_cmp));
            let range = if theirs.len() > 1 { theirs[theirs.len() - 1] - theirs[0] } else { 1.0 };
            // ONNX Runtime's sigmoid is no more exact than 2e-7, however small its results.
            let worst = ours.iter().zip(&theirs).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
            assert!(
                ours.len() == theirs.len() && worst <= (range * share_of_range).max(2e-7),
                "{name}, {output}: off by {worst} of {range}"
            );
        }
    }

    /// Our float outputs on the first test sample, by name.
    fn float_outputs(&self, name: &str) -> Vec<(String, Vec<f64>)> {
        let file = clipscope_store::read(&self.path(&format!("{name}.onnx"))).unwrap();
        let model = read_model(&file, None).unwrap().runnable().unwrap();
        let data = clipscope_store::open_dataset_for(&model, &self.path(&format!("{name}.npz")), None, true)
            .unwrap();
        let (network, mut input) = (model.build_for(&data.inputs).unwrap().network, Vec::new());
        data.test.picture(0).unwrap().normalize_into(&Default::default(), &[], &mut input);
        let values = CpuProgram::new(Program::float(&network), Cpu::Simd).outputs(&input);
        network.outputs().iter().map(|output| output.name.clone()).zip(values).collect()
    }
}

pub(crate) fn assert_runs_as_reported(name: &str, report: &Value, judged: &Value) {
    for output in list(&report["outputs"]) {
        let (ours, theirs) =
            (number(&output["snr_db"]), number(&judged["snr_db"][output["name"].as_str().unwrap()]));
        assert!((ours - theirs).abs() < 1.0, "{name}: {output} is {theirs} dB in ONNX Runtime");
    }
}

#[test]
fn each_kind_runs_as_in_onnx_runtime_and_exports_what_was_scored() {
    let Some(scratch) = models() else { return };
    for name in
        ["detector", "segmenter", "upscaler", "antique", "transformer", "listener", "looping", "smoother"]
    {
        let report = scratch.quantized(name, "--out out.onnx");
        let judged = scratch.judged(name, &format!("{name}.npz"));
        assert_runs_as_reported(name, &report, &judged);
        assert!(number(&report["against_float"]["estimate"]) > 28.0, "{name}: {}", report["outputs"]);
        for key in ["accuracy", "agreement", "float_accuracy", "kl_divergence"] {
            assert!(report[key].is_null(), "{name} claims {key}");
        }
        scratch.assert_floats_match(name, &judged, if name == "upscaler" { 2e-3 } else { 1e-5 });
        // The other size, or the other branch.
        if scratch.path(&format!("{name}.other.npz")).exists() {
            let other = scratch.judged(name, &format!("{name}.other.npz"));
            assert!(
                other["snr_db"].as_object().unwrap().values().all(|ratio| number(ratio) > 25.0),
                "{name}: {}",
                other["snr_db"]
            );
        }
        let narrow = scratch.quantized(name, "--plain --weight-bits 4 --edge-bits 4 --out out.onnx");
        assert_runs_as_reported(name, &narrow, &scratch.judged(name, &format!("{name}.npz")));
    }
}

#[test]
fn models_that_people_deploy_match_onnx_runtime_in_float_and_keep_their_interface() {
    let (Some(fixtures), Some(mut save)) = (needs::fixtures(), needs::peer_script("save_noise.py")) else {
        return;
    };
    let scratch = Scratch::new();
    stdout_of(save.arg(fixtures.join("zoo")).arg(scratch.path(".")));
    let files = fs::read_dir(scratch.path("."))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names = Vec::from_iter(files.filter_map(|file| Some(file.strip_suffix(".onnx")?.to_owned())));
    assert_eq!(names.len(), 12);
    for name in &names {
        scratch.quantized(name, "--plain --out out.onnx --overwrite");
        scratch.assert_floats_match(name, &scratch.judged(name, &format!("{name}.npz")), 1e-4);
    }
}

#[test]
fn the_report_tells_what_stayed_in_float_and_has_a_measure_for_each_output() {
    let Some(scratch) = models() else { return };
    let transformer = scratch.quantized("transformer", "");
    // Four square matrices and two of twice that size, beside a table of 50 tokens.
    assert_eq!(number(&transformer["coverage"]["integer_weights"]), 2048.0 / (2048.0 + 800.0));
    assert!(transformer["coverage"].to_string().contains("LayerNormalization has no integer form"));
    let detector = scratch.quantized("detector", "");
    assert!(detector["coverage"].to_string().contains("it follows the last weighted layer"));
    assert!(number(&detector["outputs"][0]["worst_channel"]["snr_db"]) > 30.0);
    assert!(number(&scratch.quantized("segmenter", "")["outputs"][0]["mask_overlap"]) > 0.95);
    assert!(number(&scratch.quantized("upscaler", "")["outputs"][0]["psnr_db"]) > 40.0);
    let price = &scratch.quantized("regression", "")["outputs"][0];
    assert!((number(&price["float_rmse"]) - 0.5).abs() < 1e-5 && (number(&price["rmse"]) - 0.5).abs() < 0.02);

    let suppressing = scratch.quantized("suppressing", "--out out.onnx");
    assert_eq!(
        Vec::from_iter(list(&suppressing["outputs"]).iter().map(|it| &it["name"])),
        ["boxes", "scores"]
    );
    assert!(suppressing["coverage"].to_string().contains("NonMaxSuppression"));
    scratch.judged("suppressing", "suppressing.npz");
}

#[test]
fn every_analysis_works_in_decibels() {
    let Some(scratch) = models() else { return };
    let flags =
        "--ladder --stages --bits-sweep --sensitivity --snr --fit-size 6bits --baseline max --close-up";
    let report = scratch.quantized("detector", &format!("{flags} --edge-bits 2 --signed-weights"));
    let ratio = |score: &Value| number(&score["against_float"]["estimate"]);
    let sweep =
        Vec::from_iter(list(&report["bits_sweep"]).iter().filter(|it| it["method"] == "octav").map(ratio));
    // A bit is worth about 6 dB.
    assert!(sweep.windows(2).all(|pair| (3.0..9.0).contains(&(pair[1] - pair[0]))), "{sweep:?}");
    assert!(list(&report["sensitivity"]).iter().all(|layer| ratio(&layer["only"]) > sweep[6]));
    let worst = Vec::from_iter(list(&report["close_up"]["worst"]).iter().map(|it| number(&it["snr_db"])));
    assert!(worst.is_sorted() && worst[0] < ratio(&report));
    assert_eq!(report["close_up"]["sample"], report["close_up"]["worst"][0]["sample"]);
    clipscope_experiment::Document::from_json(&report.to_string()).unwrap();
}

#[test]
fn both_devices_give_the_same_sums_around_a_float_part() {
    let Some(scratch) = models().filter(|_| devices().contains(&"gpu")) else { return };
    for name in ["detector", "segmenter", "upscaler"] {
        let line = format!("quantize {name}.onnx --data {name}.npz --raw --plain");
        let on_cpu = scratch.json(&format!("{line} --device cpu --report r.json"));
        let on_gpu = scratch.json(&format!("{line} --device gpu --clips r.json"));
        assert!(
            on_cpu["sums_digest"].is_string() && on_gpu["sums_digest"] == on_cpu["sums_digest"],
            "{name}"
        );
    }
    let line = "quantize transformer.onnx --data transformer.npz --plain --device";
    let [on_cpu, on_gpu] = ["cpu", "gpu"]
        .map(|device| number(&scratch.json(&format!("{line} {device}"))["outputs"][0]["snr_db"]));
    assert!((on_cpu - on_gpu).abs() < 0.5);
}

#[test]
fn what_cannot_run_or_does_not_fit_is_named() {
    let Some(scratch) = models() else { return };
    for (line, message) in [
        ("custom.refused --data looping.npz", "the org.example.Wavelet node \"y\" cannot be run"),
        ("huge.refused --data looping.npz", "the Tile node \"y\" asks for a huge result"),
        ("endless.refused --data looping.npz", "the Loop node \"last\""),
        ("listener.onnx --data looping.npz", "no array for the input \"audio\" (floats of shape [any, 64])"),
        ("looping.onnx --data regression.npz --raw", "its shape [30, 4] does not suit the input \"x\""),
        ("listener.onnx --out out.onnx", "needs --data to calibrate on: it takes \"audio\""),
    ] {
        let found = scratch.refusal(&format!("quantize {line}"));
        assert!(found.contains(message), "{found}");
    }
    let weights = scratch.json("quantize detector.onnx");
    assert!(weights["kind"] == "clip" && weights["notes"].to_string().contains("a folder of images"));
}

#[test]
fn a_table_of_features_gives_what_its_arrays_do() {
    let (Some(fixtures), scratch) = (needs::fixtures(), Scratch::new()) else { return };
    let file = clipscope_store::read(&fixtures.join("cases/tabular/data.npz")).unwrap();
    let arrays = clipscope_formats::read_tensors(&file, Some("x_test")).unwrap();
    let data = clipscope_formats::read_dataset("", &[file]).unwrap();
    let rows = Vec::from_iter(arrays[0].values().chunks(20).zip(data.test.labels().unwrap()));
    let cells = |row: &[f32], separator: &str| Vec::from_iter(row.iter().map(f32::to_string)).join(separator);
    let heading = Vec::from_iter((0..20).map(|nth| format!("f{nth}"))).join(",");
    let lines = |line: &dyn Fn(usize, &[f32], u32) -> String| {
        String::from_iter(rows.iter().enumerate().map(|(nth, (row, label))| line(nth, row, **label)))
    };
    scratch.copy(&fixtures.join("cases/tabular"), ".");
    scratch.write(
        "pandas.csv",
        format!(",{heading},target\n")
            + &lines(&|nth, row, label| format!("{nth},{},{label}\n", cells(row, ","))),
    );
    let excel = lines(&|_, row, label| format!("kind {label};{}\r\n", cells(row, ";").replace('.', ",")));
    scratch.write("excel.csv", format!("\u{feff}kind;{}\r\n{excel}", heading.replace(',', ";")));
    scratch.write("bare.csv", lines(&|_, row, label| format!("{},{label}\n", cells(row, ","))));
    assert!(
        scratch
            .command("quantize model.onnx --data bare.csv")
            .output()
            .is_ok_and(|it| String::from_utf8_lossy(&it.stderr).contains("--labels 21"))
    );
    let reports = ["pandas.csv", "excel.csv", "bare.csv --labels 21"]
        .map(|data| scratch.json(&format!("quantize model.onnx --data {data}")));
    assert!(number(&reports[0]["float_accuracy"]) > 0.97);
    assert!(
        reports.iter().all(|it| ["sums_digest", "accuracy"].iter().all(|key| it[key] == reports[0][key]))
    );
}

#[test]
fn features_of_unlike_range_are_balanced_and_each_output_may_have_a_column_of_targets() {
    let Some(scratch) = models() else { return };
    let report = scratch.quantized("census", "--out out.onnx");
    assert_runs_as_reported("census", &report, &scratch.judged("census", "census.npz"));
    let ratio = |report: &Value| number(&report["outputs"][0]["snr_db"]);
    assert!(
        ratio(&report) > 28.0 && ratio(&scratch.quantized("census", "--plain")) < 10.0,
        "{}",
        ratio(&report)
    );

    let row = |nth: usize| {
        let (age, flag) = (20 + nth * 7 % 50, if nth.is_multiple_of(3) { "True" } else { "False" });
        format!(
            "day {nth},{},0.5,{age},{},0.01,{},{flag},1.5,0.5,-1.5\n",
            900 + nth,
            1500 * age,
            1995 + nth % 11
        )
    };
    scratch.write(
        "rows.csv",
        "date,customer_id,a,age,income,b,year,flag,y1,y2,y3\n".to_owned()
            + &String::from_iter((0..60).map(row)),
    );
    let errors = ["", "--labels y1,y2,y3", "--labels y3,y2,y1"]
        .map(|flag| number(&scratch.json(&format!("quantize census.onnx --data rows.csv {flag}"))["outputs"][0]["float_rmse"]));
    assert!(errors[0] == errors[1] && errors[1] != errors[2], "{errors:?}");

    let row = |nth: usize| format!("{nth},{}.5,1,2,3,2.5\n", nth % 7);
    scratch.write(
        "credit.csv",
        ",credit_score,a,b,c,target\n".to_owned() + &String::from_iter((0..30).map(row)),
    );
    assert!(scratch.json("quantize regression.onnx --data credit.csv")["outputs"][0]["rmse"].is_number());
    for (income, message) in [("41,749.91", "Write a plain number"), ("41,749", "between thousands")] {
        let row = format!("0.5,30,\"{income}\",0.01,2000,1,0.2\n");
        scratch.write("amounts.csv", "a,age,income,b,year,flag,target\n".to_owned() + &row.repeat(20));
        let refusal = scratch.refusal("quantize census.onnx --data amounts.csv --labels none");
        assert!(refusal.contains(income) && refusal.contains(message), "{refusal}");
    }

    let worst = scratch.quantized("regression", "--close-up")["close_up"].clone();
    let error = |report: &Value| (number(&report["float"][0]) - number(&report["quantized"][0])).abs();
    let other = scratch.quantized("regression", &format!("--close-up {}", worst["worst"][11]["sample"]));
    assert!(error(&worst) > 1.5 * error(&other["close_up"]));

    let output = scratch
        .command("quantize census.onnx --data rows.csv --fit-size 3bits --out small.onnx")
        .output()
        .unwrap();
    assert!(output.status.code() == Some(2) && !scratch.path("small.onnx").exists());
}

#[test]
fn the_made_up_cases_keep_their_accuracy_and_claim_none_that_they_lack() {
    let Some(fixtures) = needs::fixtures() else { return };
    let run = |case: &str| {
        Scratch::new()
            .copy(&fixtures.join("cases").join(case), ".")
            .json("quantize model.onnx --data data.npz --mean 0 --std 1")
    };
    for (case, right) in [("single-sigmoid", 0.99), ("conv-transpose", 0.83), ("dynamic-size", 0.84)] {
        let report = run(case);
        assert!(
            (number(&report["float_accuracy"]) - right).abs() < 0.006
                && number(&report["accuracy"]) >= right - 0.02,
            "{case}"
        );
    }
    for case in ["boxes-and-scores", "boxes-and-scores-flat"] {
        let report = run(case);
        assert!(report["accuracy"].is_null() && report["agreement"].is_null(), "{case}");
        assert!(number(&report["outputs"][0]["worst_channel"]["snr_db"]) > 25.0, "{case}");
    }
    let gestures = Scratch::new()
        .copy(&fixtures.join("zoo/gestures.onnx"), "m.onnx")
        .copy(&fixtures.join("zoo/gestures.npz"), "d.npz")
        .json("quantize m.onnx --data d.npz");
    assert!(number(&gestures["accuracy"]) > 0.9 && number(&gestures["outputs"][0]["agreement"]) > 0.98);
}
