//! What the Experiments view says of runs and timings is true of them.

use clipscope_experiment::Document;
use clipscope_web::{
    chart::Chart,
    experiments::{Collection, Focus, Overview},
};
use saved::{bundled, stored};
use serde_json::{Value, json};

mod saved;

fn in_focus(documents: &[Value], focus: &Focus) -> Overview {
    let mut collection = Collection::default();
    documents.iter().for_each(|json| collection.add(Document::from_json(&json.to_string()).unwrap()));
    Overview::new(&collection, focus)
}

fn shown(documents: &[Value]) -> Overview {
    in_focus(documents, &Focus::default())
}

fn with(mut json: Value, changes: &[(&str, Value)]) -> Value {
    changes.iter().for_each(|(pointer, value)| *json.pointer_mut(pointer).unwrap() = value.clone());
    json
}

/// Makes a run at 4 bits. Each epoch takes 10 s and ends at this accuracy, and its loss tells it from other
/// runs of its seed.
fn run(method: &str, epochs: usize, accuracy: f64) -> Value {
    let epoch = json!({ "train_loss": 1.0 - accuracy, "train_accuracy": 0, "test_loss": 1, "test_accuracy": accuracy, "lr": 0, "seconds": 10 });
    let changes = [
        ("/quantization/method", json!(method)),
        ("/quantization/weight_bits", json!(4)),
        ("/quantization/activation_bits", json!(4)),
        ("/quantization/static", json!(false)),
        ("/quantization/estimator", json!("mph")),
        ("/recipe/epochs", json!(epochs)),
        ("/epochs", json!(vec![epoch; epochs])),
        ("/integer_accuracy", json!(accuracy)),
        ("/parallel", Value::Null),
        ("/seed", json!(0)),
        ("/steps", json!(10 * epochs)),
    ];
    with(stored("train"), &changes)
}

/// Makes a run of two epochs that stopped after the first.
fn stopped(method: &str, status: &str, seed: usize, accuracy: f64) -> Value {
    let changes = [("/recipe/epochs", json!(2)), ("/status", json!(status)), ("/seed", json!(seed))];
    with(run(method, 1, accuracy), &changes)
}

/// Returns each row's method, seeds, accuracy, accuracy in integers and time.
fn table(overview: &Overview) -> Vec<String> {
    overview.results.as_ref().unwrap().table[1..].iter().map(|row| row[2..].join(" | ")).collect()
}

fn legend(chart: &Chart) -> Vec<&str> {
    chart.legend.iter().map(|entry| entry.1.as_str()).collect()
}

fn says(overview: &Overview, words: &str) -> bool {
    overview.notes.iter().any(|note| note.text.contains(words))
}

#[test]
fn methods_are_compared_only_where_all_else_is_equal() {
    let (max, longer) = (run("max", 1, 0.25), run("octav", 4, 0.75));
    let unequal = shown(&[max.clone(), longer.clone()]);
    let refusal = "At 4 bits, OCTAV and max-scaling cannot be compared: their runs also differ in";
    assert_eq!(unequal.headline, format!("{refusal} epochs."));
    assert_eq!(
        table(&unequal),
        [
            "max-scaling, 1 epoch | 1 | 25.00% | 25.00% | 10.0 s",
            "OCTAV, 4 epochs | 1 | 75.00% | 75.00% | 40.0 s"
        ]
    );
    assert_eq!(legend(&unequal.training.unwrap().loss), ["max-scaling, 1 epoch", "OCTAV, 4 epochs"]);

    let octav = run("octav", 1, 0.5);
    assert_eq!(
        shown(&[max.clone(), longer, octav.clone()]).headline,
        "Trained at 4 bits (1 epoch), OCTAV ends 25.00 points above max-scaling, with one seed."
    );
    for (pointer, value, name, words) in [
        ("/quantization/edge_bits", json!(5), "edge bits", "edge bits 5"),
        ("/data/train_samples", json!(7), "train samples", "train samples 7"),
        ("/data/bgr", json!(true), "bgr", "bgr"),
        ("/recipe/lr", json!(0.5), "lr", "lr 0.5"),
    ] {
        let overview = shown(&[max.clone(), with(octav.clone(), &[(pointer, value)])]);
        assert_eq!(overview.headline, format!("{refusal} {name}."));
        assert!(table(&overview)[1].starts_with(&format!("OCTAV, {words} |")), "{:?}", table(&overview));
    }
    let from = |run: &Value, file: &str| with(run.clone(), &[("/init", json!(file))]);
    assert_eq!(shown(&[from(&max, "a.pth"), from(&octav, "b.pth")]).headline, format!("{refusal} init."));
}

#[test]
fn berts_methods_are_compared_only_in_windows_of_one_length() {
    let mut study = bundled("distilbert");
    assert_eq!(
        shown(&[study.clone()]).headline,
        "Rounded to 4 bits, it scores 24.5 F1 with OCTAV and 6.9 with max-scaling."
    );
    for run in
        study["runs"].as_array_mut().unwrap().iter_mut().filter(|it| it["quantization"]["method"] == "max")
    {
        run["data"]["questions"]["max_length"] = json!(200);
    }
    let overview = shown(&[study]);
    assert!(overview.headline.ends_with("cannot be compared: their runs also differ in max length."));
    assert_eq!(
        legend(&overview.results.unwrap().by_width.unwrap()),
        ["max-scaling, max length 200", "OCTAV, max length 384", "Float, max length 384"]
    );
}

#[test]
fn a_line_by_width_tells_activations_of_another_width() {
    let mut study = bundled("distilbert");
    let runs = study["runs"].as_array_mut().unwrap();
    let narrow = runs.iter_mut().find(|run| run["quantization"]["weight_bits"] == 4).unwrap();
    narrow["quantization"]["activation_bits"] = json!(8);
    let chart = shown(&[study]).results.unwrap().by_width.unwrap();
    assert_eq!(legend(&chart), ["max-scaling", "OCTAV", "max-scaling, A8", "Float"]);
}

#[test]
fn one_seed_at_two_thread_counts_is_one_seed() {
    let on = |run: Value, threads: usize| with(run, &[("/device/threads", json!(threads))]);
    let overview = shown(&[on(run("octav", 2, 0.5), 3), on(run("octav", 2, 0.75), 1)]);
    assert_eq!(table(&overview), ["OCTAV | 1 (1 repeat left out) | 50.00% | 50.00% | 20.0 s"]);
    assert!(says(&overview, "was run 2 times, and counts once") && says(&overview, "3 threads"));

    let overview = shown(&[on(stopped("octav", "diverged", 0, 0.1), 3), on(run("octav", 2, 0.75), 1)]);
    assert_eq!(table(&overview), ["OCTAV | 1 (1 repeat left out) | 75.00% | 75.00% | 20.0 s"]);
    assert!(says(&overview, "Another of them diverged"));
}

#[test]
fn a_diverged_run_is_in_no_mean() {
    let diverged = stopped("octav", "diverged", 1, 0.125);
    let first_epoch = |overview: &Overview| {
        let csv = overview.training.as_ref().unwrap().accuracy.as_ref().unwrap().table.to_csv();
        csv.lines().nth(1).unwrap().to_owned()
    };
    let beside_finished = shown(&[run("octav", 2, 0.5), diverged.clone()]);
    assert_eq!(table(&beside_finished), ["OCTAV | 2 (1 diverged) | 50.00% | 50.00% | 20.0 s"]);
    let beside_running = shown(&[stopped("octav", "running", 0, 0.5), diverged.clone()]);
    assert_eq!(table(&beside_running), ["OCTAV | 2 (1 diverged, 1 unfinished) | – | –"]);
    assert_eq!([&beside_finished, &beside_running].map(first_epoch), ["OCTAV,1.0,0.5,0.5,0.5"; 2]);

    let further = with(stopped("octav", "diverged", 2, 0.25), &[("/steps", json!(15))]);
    assert_eq!(
        first_epoch(&shown(&[diverged.clone(), further])),
        "\"OCTAV (seed 2, diverged)\",1.0,0.25,0.25,0.25"
    );
    let training = shown(&[diverged, run("max", 2, 0.5), run("sweep", 2, 0.5)]).training.unwrap();
    let (reference, ratios) = training.variance_ratio.unwrap();
    assert_eq!((reference.as_str(), legend(&ratios)), ("sweep", vec!["max-scaling", "sweep"]));
}

#[test]
fn a_saved_import_with_a_fixed_global_batch_gains_its_figures_when_shown() {
    let row = |workers: usize, seconds: f64| json!({ "workers": workers, "batch_per_worker": 100 / workers, "out_of_memory": false, "epoch_seconds": seconds });
    let rows = json!([row(1, 8.0), row(2, 5.0), row(4, 3.5)]);
    let changes = [("/rows", rows), ("/samples", Value::Null), ("/gradient_bytes", json!(1_000_000_000))];
    let mut saved = with(stored("scale-imported"), &changes);
    saved["notes"] = json!([
        "one worker has no time at batch 25, 50, so those rows have no speedup",
        "the bus bandwidth needs --samples and --gradient-bytes"
    ]);
    let overview = in_focus(&[saved], &Focus { samples: Some(1000), ..Focus::default() });
    assert_eq!(
        overview.headline,
        "4 workers are reported as 2.29 times as fast as one, at a global batch of 100."
    );
    assert!(overview.notes.len() == 1 && says(&overview, "against one worker with the global batch"));
    let scaling = overview.scaling.unwrap();
    assert_eq!(scaling.sizes, [Some(1000), Some(1_000_000_000)]);
    assert_eq!(scaling.times[1..], [["4 × 25", "1.50 s", "10.00"], ["2 × 50", "1.00 s", "10.00"]]);
    assert!(scaling.breakdown.is_some());
    // A step computes for 0.8 s, and sends just under 2 GB at 10 GB/s.
    let what_if = scaling.what_if.unwrap();
    assert_eq!(what_if.summary, "1,024 workers would be 819 times as fast as one, an efficiency of 80%.");
}

#[test]
fn the_what_if_chart_is_not_fitted_on_workers_that_shared_cores() {
    let sound = stored("scale");
    let expected = shown(std::slice::from_ref(&sound)).scaling.unwrap().what_if.unwrap();

    // The sweep's workers have one thread each, so only the rows show this.
    let mut crowded = sound.clone();
    for row in crowded["rows"].as_array_mut().unwrap() {
        row["measured"]["cluster"]["workers"][0]["device"]["threads"] = json!(2);
    }
    let overview = shown(&[crowded]);
    assert!(says(&overview, "there is no prediction") && overview.scaling.unwrap().what_if.is_none());

    let mut both = sound;
    let (mut sweep, mut row) = (both["sweeps"][0].clone(), both["rows"][1].clone());
    for cluster in [&mut sweep["cluster"], &mut row["measured"]["cluster"]] {
        cluster["workers"] = json!(vec![cluster["workers"][0].clone(); 4]);
    }
    both["sweeps"].as_array_mut().unwrap().insert(0, with(sweep, &[("/fit/gb_per_second", json!(1e-3))]));
    row["workers"] = json!(4);
    let changes = [("/batch_per_worker", json!(expected.levers[2] as usize))];
    both["rows"].as_array_mut().unwrap().push(with(row, &changes));
    let overview = shown(&[both]);
    assert!(says(&overview, "leaves out those that shared"));
    assert_eq!(overview.scaling.unwrap().what_if.unwrap(), expected);
}
