//! `clipscope train` and the commands that share its workers.

mod bert;
mod deployment;
mod distill;
mod learned;
#[cfg(feature = "mpi")]
mod mpi;
#[cfg(all(feature = "mpi", target_os = "linux"))]
mod network;
mod pytorch;
mod refusals;
pub(crate) mod resuming;
mod scale;
mod studies;
mod workers;

use clipscope_formats::{BuiltModel, Checkpoint, File, Trainable};
use clipscope_model::{Architecture, Tensor};
use clipscope_testkit::{files::idx, tensors::gaussian};

use crate::*;

impl Scratch {
    /// Grey noise in `folder`, with a bright band whose place is the class, of 4.
    fn bands(&self, folder: &str, side: usize, train: usize, test: usize) -> &Self {
        for (split, count) in [("train", train), ("t10k", test)] {
            let noise = gaussian(count * side * side, count as u64).into_iter().enumerate();
            let is_bright = |at: usize| at / side % side * 4 / side == at / (side * side) % 4;
            let pixels: Vec<u8> = noise
                .map(|(at, noise)| (if is_bright(at) { 150.0 } else { 90.0 } + 30.0 * noise) as u8)
                .collect();
            let labels: Vec<u8> = (0..count).map(|nth| (nth % 4) as u8).collect();
            self.write(
                &format!("{folder}/{split}-images-idx3-ubyte"),
                idx(&[count as u32, side as u32, side as u32], &pixels),
            );
            self.write(&format!("{folder}/{split}-labels-idx1-ubyte"), idx(&[count as u32], &labels));
        }
        self
    }

    fn checkpoint(&self, run: &str) -> Checkpoint {
        Checkpoint::read(&File::new(run, self.read(&format!("{run}/checkpoint.safetensors")))).unwrap()
    }

    fn model(&self, run: &str) -> BuiltModel {
        let Trainable::Graph(model) = self.checkpoint(run).model else { panic!("{run} holds no graph") };
        *model
    }

    fn weights(&self, run: &str) -> Vec<Tensor> {
        self.model(run).graph.parameters().cloned().collect()
    }

    pub(crate) fn experiment(&self, folder: &str) -> Value {
        serde_json::from_slice(&self.read(&format!("{folder}/experiment.json"))).unwrap()
    }
}

fn last_epoch(report: &Value, key: &str) -> f64 {
    number(&list(&report["epochs"]).last().unwrap()[key])
}

#[test]
fn every_architecture_takes_steps_at_four_bits() {
    let scratch = Scratch::new();
    scratch.bands("d", 32, 8, 4);
    for architecture in Architecture::ALL {
        let line = format!(
            "train --model {architecture} --data d --bits 4 --batch 4 --epochs 1 --lr 0.001 --out run --overwrite"
        );
        let report = scratch.json(&line);
        assert_eq!((&report["status"], &report["steps"]), (&"finished".into(), &2.into()), "{architecture}");
        assert!(
            report["integer_accuracy"].is_number() && last_epoch(&report, "train_loss") > 0.0,
            "{architecture}"
        );
        let first_layer = |probe: &Value| number(&probe["weight_clips"][0]);
        assert_ne!(first_layer(&report["probes"][0]), 0.0);
        assert!(
            number(&report["probes"][0]["gradient_variances"][0]) > 0.0,
            "{architecture}: no gradient reaches the first layer"
        );
    }
}

#[test]
fn with_no_flags_it_learns_the_built_in_data_in_a_folder_of_its_own() {
    let scratch = Scratch::new();
    let report = scratch.json("train --batch 16 --test-limit 500");
    assert!(last_epoch(&report, "test_accuracy") > 0.55, "{}", report["epochs"]);
    assert_eq!((&report["parameters"], &report["quantization"]), (&44_426.into(), &Value::Null));
    assert_eq!(scratch.experiment("runs/lenet-float-seed0"), report);

    let text = scratch.text("train --epochs 1 --limit 32 --test-limit 8");
    assert!(
        text.contains("44,426 parameters") && scratch.path("runs/lenet-float-seed0-2").is_dir(),
        "{text}"
    );
    assert_eq!(scratch.experiment("runs/lenet-float-seed0"), report);
}

#[test]
fn probes_show_pwls_stall_stes_growth_and_static_clips_that_stay() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 64, 8);
    let probes = |flags: &str| {
        let line = format!(
            "train --model resnet8 --data d --bits 2 --batch 32 --epochs 1 --out run --overwrite {flags}"
        );
        scratch.json(&line)["probes"].take()
    };
    let [ste, pwl, mad, fixed] =
        ["--estimator ste", "--estimator pwl", "--estimator mad", "--static --method sweep"].map(probes);
    let figure = |probes: &Value, key: &str, layer: usize| number(&probes[0][key][layer]);
    assert!(figure(&pwl, "clipped_weights", 3) > 0.03);
    assert_eq!(figure(&pwl, "zero_gradients", 3), figure(&pwl, "clipped_weights", 3));
    assert_eq!(figure(&mad, "zero_gradients", 3), 0.0);
    let growth =
        |layer: usize| figure(&ste, "gradient_variances", layer) / figure(&pwl, "gradient_variances", layer);
    assert!(growth(7) == 1.0 && growth(0) > growth(4) && growth(4) > 1.0, "{} and {}", growth(0), growth(4));
    assert_eq!(fixed[0]["input_clips"], fixed[1]["input_clips"]);
    assert_ne!(mad[0]["input_clips"], mad[1]["input_clips"]);
}

#[test]
fn a_folder_of_images_with_one_split_trains_under_the_imagenet_recipe() {
    let scratch = Scratch::new();
    let data = clipscope_store::open_dataset(&scratch.bands("d", 40, 1, 80).path("d")).unwrap();
    for index in 0..80 {
        scratch.write(
            &format!("photos/class {}/{index}.png", index % 4),
            data.test.picture(index).unwrap().into_png(),
        );
    }
    let line = "train --data photos --recipe imagenet --crop 32 --resize 36 --mean 0.4 --std 0.2 --batch 8 --epochs 2 --lr 0.01 --limit 12";
    let report = scratch.json(&format!("{line} --out a"));
    assert_eq!(
        [&report["data"]["train_samples"], &report["data"]["test_samples"], &report["model"]["classes"]],
        [12, 8, 4]
    );
    assert_eq!([&report["recipe"]["augment"], &report["data"]["crop"]], ["resized-crop", "32x32"]);
    assert!(report["notes"].to_string().contains("single split"));
    // The number of loaders decides nothing, so the first loss, which no sum over threads precedes, is the same.
    let alone = scratch.json(&format!("{line} --out b --threads 1"));
    assert_eq!(report["probes"][0]["gradient_variances"], alone["probes"][0]["gradient_variances"]);
    let reopened = scratch.json("quantize a --data photos --device cpu");
    assert_eq!(reopened["data"]["scored_samples"], 8, "only the images that training never saw");
    fs::remove_dir_all(scratch.path("photos/class 0")).unwrap();
    let shifted = scratch.json("train --init a --data photos --epochs 1");
    assert!(
        shifted["notes"].to_string().contains("by the names of the model's classes"),
        "{}",
        shifted["notes"]
    );
    assert_eq!((&reopened["data"]["resize"], &reopened["data"]["mean"][0]), (&"36".into(), &0.4.into()));
}

#[test]
fn a_run_that_diverges_stops_and_is_recorded() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 64, 8);
    for (nth, flags) in ["--lr 1e4", "--lr 1e30 --bits 4", "--lr 1e38 --batch 64 --bits 4 --model resnet8"]
        .into_iter()
        .enumerate()
    {
        let batch = if flags.contains("--batch") { "" } else { "--batch 8" };
        let line = format!("train --data d --schedule constant --out {nth} --json {batch} {flags}");
        let output = scratch.command(&line).output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((output.status.code(), &report["status"]), (Some(1), &"diverged".into()), "{flags}");
        assert!(
            number(&report["steps"]) < 8.0 && report["notes"].to_string().contains("(--lr --warmup)"),
            "{report}"
        );
        assert_eq!(scratch.experiment(&nth.to_string()), report);
        let opened = scratch.json(&format!("quantize {nth} --data d --device cpu"));
        assert!(opened["notes"].to_string().contains("not fully trained: its run diverged"));
    }
}

#[test]
fn static_clips_on_a_depthwise_model_get_a_warning_before_training() {
    let scratch = Scratch::new();
    scratch.bands("d", 32, 4, 4);
    let line = "train --model mobilenet-v3-small --data d --bits 4 --static --epochs 1";
    let output = scratch.command(line).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success()
            && log.lines().next().is_some_and(|first| first.contains("0.66%") && first.contains("69.32%")),
        "{log}"
    );
}

#[cfg(feature = "train-gpu")]
#[test]
fn a_gpu_step_matches_the_cpus() {
    let scratch = Scratch::new();
    scratch.bands("d", 32, 8, 4);
    for device in devices().into_iter().skip(1) {
        for (model, flags, tolerance) in [
            ("lenet", "", 1e-4),
            ("lenet", "--bits 8 --method max", 1e-4),
            ("lenet", "--bits 4", 1e-4),
            ("lenet", "--bits 4 --static --method sweep --estimator mad", 1e-4),
            ("resnet20", "", 1e-2),
            ("mobilenet-v3-small", "", 1e-2),
        ] {
            let [start, cpu, gpu] = [("cpu", 0.0), ("cpu", 0.1), (device, 0.1)].map(|(device, lr)| {
                let line = format!(
                    "train --model {model} --data d --epochs 1 --schedule constant --out run --overwrite"
                );
                let report = scratch.json(&format!("{line} --device {device} --lr {lr} {flags}"));
                assert_eq!(report["device"]["kind"], device);
                scratch.weights("run")
            });
            pytorch::assert_same_step([&start, &gpu, &cpu], tolerance, model, flags);
        }
    }
}

#[test]
fn with_no_flag_but_a_width_and_workers_it_learns_the_built_in_data() {
    let report = Scratch::new().json("train --bits 4 --workers 2 --test-limit 500 --device cpu");
    assert_eq!(report["recipe"]["batch"], 8);
    assert!(number(&report["integer_accuracy"]) > 0.6, "{}", report["integer_accuracy"]);
}
