//! Training keeps what it has made, and knows its inputs by their contents.

use super::*;
#[cfg(unix)]
use crate::train::resuming::{interrupt, start_until};

fn test_accuracy(report: &Value) -> f64 {
    number(&list(&report["epochs"]).last().unwrap()["test_accuracy"])
}

#[test]
fn a_run_knows_its_held_out_images_wherever_they_are() {
    let Some(scratch) = cases("good good-minus-one subset mixed") else { return };
    let run = scratch.json("train --data good --epochs 60 --batch 16 --out long --device cpu");
    for data in ["good", "good-minus-one", "mixed"] {
        let report = scratch.json(&format!("quantize long --data {data} --device cpu"));
        assert!(report["samples"] == 30 && report["float_accuracy"] == test_accuracy(&run), "{data}");
    }
    assert!((0.7..0.93).contains(&test_accuracy(&run)), "{}", test_accuracy(&run));

    let report = scratch.json("quantize long --data subset");
    // Other numbers for the classes would score about 0. Each processor trains other weights, and there are few images.
    assert!(number(&report["float_accuracy"]) > 0.6 && number(&report["samples"]) < 12.0);
    assert!(report["notes"].to_string().contains("by the names of the model's classes"));

    // A second run must not test on what the first was trained on.
    scratch.json("train --init long --data good-minus-one --epochs 1 --lr 0 --out again");
    assert_eq!(test_accuracy(&scratch.experiment("again")), test_accuracy(&run));
    assert_eq!(scratch.json("quantize again --data good")["samples"], 30);
}

#[test]
fn images_that_were_trained_on_are_known_in_another_split() {
    let Some(scratch) = cases("good") else { return };
    scratch.copy(&scratch.path("good"), "two/train");
    scratch.copy(&scratch.path("good"), "two/test");
    for class in fs::read_dir(scratch.path("two/test")).unwrap().flatten() {
        let name = class.file_name();
        for (nth, image) in fs::read_dir(class.path()).unwrap().flatten().enumerate() {
            let twin = scratch.path("two/train").join(&name).join(image.file_name());
            fs::remove_file(if nth < 5 { twin } else { image.path() }).unwrap();
        }
    }
    scratch.json("train --data two --epochs 20 --out run");
    assert_eq!(scratch.json("quantize run --data good")["samples"], 50);
    scratch.asks("quantize run --data two/train", &["trained on every one"]);
    let again = scratch.json("train --init run --data two/train --epochs 1 --out again");
    assert!(again["notes"].to_string().contains("trained on every test image"));
}

#[test]
fn a_new_model_takes_the_numbering_that_is_asked_for() {
    let Some(scratch) = cases("from1") else { return };
    let run = scratch.json("train --data from1 --numbering from-1 --epochs 1 --out run");
    assert_eq!(run["model"]["classes"], 10);
    scratch.json("train --resume --out run --data from1");
}

#[test]
fn small_data_gets_a_batch_that_learns() {
    let Some(scratch) = cases("good npy-1000") else { return };
    for (data, least) in [("good", 0.4), ("npy-1000", 0.65)] {
        let [plain, given] =
            ["", "--batch 16"].map(|flag| scratch.json(&format!("train --data {data} --device cpu {flag}")));
        assert_eq!((&plain["recipe"], test_accuracy(&plain)), (&given["recipe"], test_accuracy(&given)));
        assert!(test_accuracy(&plain) >= least, "{data}: {}", test_accuracy(&plain));
    }
    scratch.json("train --resume --recipe quick --out runs/lenet-float-seed0");
    let study = scratch.write("s.toml", "version = 1\ndata = 'good'\nepochs = 1").json("study s.toml");
    assert_eq!(study["runs"][0]["recipe"]["batch"], 128);
}

#[test]
fn retraining_never_goes_against_the_models_own_numbering() {
    let Some(scratch) = cases("lenet.onnx from1 good classes.txt") else { return };
    let line = "train --init lenet.onnx --mean 0.5 --epochs 1";
    assert!(test_accuracy(&scratch.json(&format!("{line} --data from1 --out a"))) > 0.8);
    scratch.json("train --resume --out a --data from1");
    assert!(scratch.float_accuracy("a --data from1") > 0.8);

    let reversed: Vec<String> = scratch.text_of("classes.txt").lines().rev().map(str::to_owned).collect();
    let line = format!("{line} --data good --classes {}", reversed.join(","));
    scratch.asks(&format!("{line} --out b"), &["not numbered as", "--numbering as-is"]);
    assert!(test_accuracy(&scratch.json(&format!("{line} --numbering as-is --out b"))) < 0.3);
}

#[test]
fn an_old_run_stands_until_the_new_one_has_a_result() {
    let Some(scratch) = cases("good corrupt") else { return };
    scratch.asks("train --data corrupt --batch 16 --out rc", &["251.png"]);
    assert!(!scratch.path("rc").exists());
    let old = scratch.json("train --data good --epochs 1 --out run");
    scratch.asks("train --data corrupt --batch 16 --out run --overwrite", &["251.png"]);
    scratch.asks("train --init run --data good --out run --overwrite", &["would replace the model"]);
    scratch.asks(
        "quantize run --data good --report run/experiment.json --overwrite",
        &["would replace the input"],
    );
    scratch.asks("train --data good --epochs 1 --out other --report run/experiment.json", &["--overwrite"]);

    let before = scratch.contents();
    let diverged = scratch.command("train --data good --lr 1e6 --out run --overwrite").output().unwrap();
    assert!(diverged.status.code() == Some(1) && scratch.contents() == before);
    assert_ne!(scratch.json("train --data good --epochs 2 --out run --overwrite"), old);
    assert_eq!(list(&scratch.experiment("run")["epochs"]).len(), 2);
    assert_eq!(fs::read_dir(scratch.path("run")).unwrap().count(), 2, "nothing temporary is left");
}

#[test]
fn a_study_knows_its_inputs_by_their_contents() {
    let Some(scratch) = cases("s.toml m.onnx lenet-0-255.onnx good good-edited") else { return };
    let line = "study s.toml --out st --device cpu";
    let first = scratch.json(line);
    assert_eq!(scratch.json(line), first);
    scratch.asks(&format!("{line} --report m.onnx --overwrite"), &["would replace the input"]);

    scratch.rename("good", "good-before").rename("good-edited", "good");
    scratch.asks(line, &["good: it has changed", "--overwrite"]);
    scratch.rename("good", "good-edited").rename("good-before", "good").rename("lenet-0-255.onnx", "m.onnx");
    scratch.asks(line, &["m.onnx: it has changed", "--overwrite"]);
    let redone = scratch.json(&format!("{line} --overwrite"));
    assert!(test_accuracy(&redone["runs"][0]) < 0.5 && test_accuracy(&first["runs"][0]) > 0.8);
    assert_eq!(scratch.json(line), redone);
}

#[cfg(unix)]
#[test]
fn an_interrupted_study_keeps_its_finished_runs() {
    let Some(scratch) = cases("grow1.toml grow2.toml good") else { return };
    let finished = scratch.json("study grow1.toml --out st");
    let first = format!("st/{}", scratch.text("study grow2.toml --list").lines().next().unwrap());
    interrupt(start_until(&scratch, "study grow2.toml --out st", &first, 1.0));
    let runs = scratch.experiment("st")["runs"].take();
    assert_eq!((&runs[0]["status"], &list(&runs)[1..]), (&"interrupted".into(), list(&finished["runs"])));
}

#[test]
fn a_study_in_which_every_run_diverges_fails() {
    let Some(scratch) = cases("diverges.toml good") else { return };
    assert_eq!(scratch.command("study diverges.toml --out st").output().unwrap().status.code(), Some(1));
    assert_eq!(list(&scratch.experiment("st")["runs"]).len(), 2);
}
