//! Several workers against one, on threads. `mpi.rs` runs the same comparisons between processes.

use clipscope_testkit::{assert_close, files::npy};

use super::{pytorch::error_among, resuming::*, *};

/// Runs a line with so many workers, and returns its report.
pub(super) type Launch = fn(&Scratch, usize, &str) -> Value;

pub(super) fn on_threads(scratch: &Scratch, workers: usize, line: &str) -> Value {
    scratch.json(&format!("{line} --workers {workers}"))
}

fn digests(report: &Value) -> Vec<&str> {
    list(&report["parallel"]["replica_digests"]).iter().map(|digest| digest.as_str().unwrap()).collect()
}

pub(super) fn assert_workers_match_one(launch: Launch, transport: &str) {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 40, 13).bands("wide", 32, 16, 13);
    // A value within rounding of a ReLU's corner takes its gradient or not, which a model with many must allow for.
    for (flags, tolerance) in [
        ("--data d --epochs 2", 1e-4),
        ("--data d --epochs 2 --scheme gather --bucket-size 20K", 1e-4),
        ("--data d --epochs 1 --limit 16 --bits 4 --static", 1e-4),
        ("--data d --epochs 1 --model resnet8 --batch-norm synchronized --bucket-size 64K", 1e-3),
        ("--data wide --epochs 1 --model mobilenet-v3-small --batch-norm synchronized", 1e-2),
    ] {
        let line = format!(
            "train {flags} --augment crop-flip --schedule constant --device cpu --out run --overwrite"
        );
        scratch.json(&format!("{line} --batch 16 --lr 0"));
        let start = scratch.weights("run");
        let alone = scratch.json(&format!("{line} --batch 16 --lr 0.02"));
        let expected = scratch.weights("run");
        for workers in [2, 4] {
            let report = launch(&scratch, workers, &format!("{line} --batch {} --lr 0.02", 16 / workers));
            let error =
                error_among(|name| !name.contains(".running_"), &start, &scratch.weights("run"), &expected);
            println!("{workers} workers on {transport}, {flags}: {error:.1e}");
            assert!(error < tolerance, "{workers} workers, {flags}: {error}");
            for key in ["train_loss", "test_loss"] {
                assert_close(
                    last_epoch(&report, key),
                    last_epoch(&alone, key),
                    tolerance,
                    format!("{workers} workers, {flags}: {key}"),
                );
            }
            assert_eq!(last_epoch(&report, "test_accuracy"), last_epoch(&alone, "test_accuracy"), "{flags}");
            assert_eq!(report["probes"][0]["input_clips"], alone["probes"][0]["input_clips"], "{flags}");
            assert_eq!(
                (digests(&report), &report["parallel"]["transport"]),
                (vec![digests(&report)[0]; workers], &transport.into())
            );
        }
    }
}

pub(super) fn assert_replicas_stay_identical(launch: Launch) {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 23, 5);
    let line = "train --model resnet8 --data d --bits 4 --epochs 2 --batch 3 --augment crop-flip --device cpu --out run --overwrite";
    let [local, broadcast, synchronized] = ["local", "broadcast", "synchronized"].map(|mode| {
        let report = launch(&scratch, 4, &format!("{line} --batch-norm {mode}"));
        assert_eq!((digests(&report), &report["steps"]), (vec![digests(&report)[0]; 4], &4.into()), "{mode}");
        (scratch.weights("run"), last_epoch(&report, "test_loss"), digests(&report)[0].to_owned())
    });
    // Running statistics do not reach training, so the first two modes differ only in what the others test with.
    assert!(local.0 == broadcast.0 && local.1 != broadcast.1);
    assert!(synchronized.0 != broadcast.0 && synchronized.2 != broadcast.2);
}

/// Returns the weights, which do not depend on the transport.
pub(super) fn assert_codes_follow_floats(launch: Launch, workers: usize) -> Vec<Tensor> {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 96, 8);
    let line = "train --data d --epochs 2 --batch 2 --schedule constant --bucket-size 20K --threads 1 --device cpu --out run --overwrite";
    let weights = |flags: &str| {
        let report = launch(&scratch, workers, &format!("{line} {flags}"));
        assert_eq!(digests(&report), vec![digests(&report)[0]; workers], "{flags}");
        scratch.weights("run")
    };
    let [start, floats] = ["--lr 0", "--lr 0.0003"].map(weights);
    let errors = ["8", "4", "2 --gradient-method max", "2"].map(|codes| {
        error_among(|_| true, &start, &weights(&format!("--lr 0.0003 --gradient-bits {codes}")), &floats)
    });
    assert!(
        errors[0] > 0.0 && errors[0] < errors[1] && errors[1] < errors[3] && errors[3] < errors[2],
        "{errors:?}"
    );
    assert!(errors[1] < 0.1, "{errors:?}");
    scratch.weights("run")
}

#[test]
fn gradients_in_few_bits_keep_threads_identical_and_near_the_floats() {
    assert_codes_follow_floats(on_threads, 2);
    let scratch = Scratch::new();
    assert!(scratch.refusal("train --workers 2 --gradient-bits 4 --scheme gather").contains("all-reduce"));
    let log = scratch
        .command("train --gradient-bits 4 --epochs 1 --limit 8 --test-limit 8")
        .output()
        .unwrap()
        .stderr;
    assert!(String::from_utf8_lossy(&log).contains("one worker sends no gradients"));
}

#[cfg(unix)]
#[test]
fn every_workers_rounding_errors_survive_a_kill_and_ctrl_c() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 120, 8);
    let line = "train --model resnet8 --data d --epochs 4 --workers 3 --batch 2 --gradient-bits 2 --threads 1 --device cpu";
    scratch.json(&format!("{line} --out whole"));
    let mut killed = start_until(&scratch, &format!("{line} --out run --checkpoint-every 0"), "run", 3.0);
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert!(scratch.checkpoint("run").momentum.iter().any(|tensor| tensor.name() == "fc.weight.error.2"));
    let line = "train --resume --out run --threads 1 --device cpu";
    assert!(scratch.refusal(&format!("{line} --gradient-bits 4")).contains("--gradient-bits 2, not 4"));
    interrupt(start_until(&scratch, line, "run", 20.0));
    scratch.json(line);
    assert!(scratch.weights("run") == scratch.weights("whole"));
}

#[test]
fn threads_give_one_workers_weights_at_the_same_global_batch() {
    assert_workers_match_one(on_threads, "threads");
}

#[test]
fn threads_stay_identical_under_dynamic_clips() {
    assert_replicas_stay_identical(on_threads);
}

#[test]
fn resnet18_sends_its_gradients_in_pytorchs_buckets_as_the_backward_pass_fills_them() {
    let scratch = Scratch::new();
    for (split, count) in [("train", 10), ("test", 2)] {
        let labels: Vec<f32> = (0..count).map(|label| label as f32).collect();
        scratch.write(
            &format!("d/x_{split}.npy"),
            npy(&[count, 3, 32, 32], &gaussian(count as usize * 3072, 1)),
        );
        scratch.write(&format!("d/y_{split}.npy"), npy(&[count], &labels));
    }
    let report =
        scratch.json("train --model cifar-resnet18 --data d --workers 2 --batch 5 --epochs 1 --device cpu");
    let (parallel, timeline) = (&report["parallel"], &report["parallel"]["timeline"]);
    assert_eq!([&parallel["gradient_bytes"], &parallel["buffer_bytes"]], [44_695_848, 38_400]);
    let buckets = list(&timeline["buckets"]);
    assert_eq!(
        buckets.iter().map(|bucket| &bucket["bytes"]).collect::<Vec<_>>(),
        [9_461_800, 26_494_976, 8_739_072]
    );
    assert!(buckets.iter().all(|bucket| number(&bucket["ready"]) < number(&timeline["backward"]["end"])));
}

#[test]
fn workers_alone_keep_the_recipes_batch_and_a_larger_one_scales_the_rate() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 256, 4);
    let recipe = |flags: &str| {
        let report =
            scratch.json(&format!("train --data d --epochs 20 --schedule constant --device cpu {flags}"));
        let [first, last] = [0, 19].map(|epoch| number(&report["epochs"][epoch]["lr"]));
        (number(&report["recipe"]["batch"]), number(&report["recipe"]["warmup"]), first, last)
    };
    assert_eq!(recipe("--workers 4"), (4.0, 0.0, 0.03, 0.03), "so few images get a batch of 16");
    assert_eq!(recipe("--workers 4 --batch 64"), (64.0, 2.0, 0.03, 0.06));
    assert_eq!(recipe("--workers 4 --batch 9999"), (64.0, 2.0, 0.03, 0.06), "there are only 256 images");
    assert_eq!(recipe("--workers 4 --batch 64 --lr 0.01"), (64.0, 0.0, 0.01, 0.01));
    assert_eq!(
        recipe("--workers 4 --batch 64 --lr 0.01 --base-batch 64 --warmup 0"),
        (64.0, 0.0, 0.04, 0.04)
    );
}

#[test]
fn workers_that_outnumber_the_cores_are_warned_of_before_training() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 8, 4);
    let workers = std::thread::available_parallelism().unwrap().get().min(255) + 1;
    let output = scratch
        .command(&format!("train --data d --epochs 1 --workers {workers} --device cpu --out run"))
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).starts_with(&format!("warning: {workers} CPU workers share"))
    );
    let placed = &scratch.experiment("run")["parallel"]["workers"];
    assert!(
        list(placed).len() == workers && list(placed).iter().all(|worker| worker["device"]["kind"] == "cpu")
    );
    assert!(scratch.refusal("train --data d --workers 300").contains("at most 256 workers"));
}

#[cfg(unix)]
#[test]
fn threads_stop_together_and_continue_as_an_unbroken_run() {
    let scratch = Scratch::new();
    let data = clipscope_store::open_dataset(&scratch.bands("d", 16, 1, 60).path("d")).unwrap();
    let png = |index: usize| data.test.picture(index).unwrap().into_png();
    (0..60).for_each(|index| _ = scratch.write(&format!("photos/{}/{index:02}.png", index % 4), png(index)));
    let line = "train --model resnet8 --data photos --bits 4 --static --epochs 4 --workers 3 --batch 2 --threads 1 --device cpu";
    scratch.json(&format!("{line} --out whole"));
    interrupt(start_until(&scratch, &format!("{line} --out run --checkpoint-every 0"), "run", 2.0));
    assert!(
        scratch.refusal("train --resume --out run --workers 2").contains("started with --workers 3, not 2")
    );

    // Whichever worker meets it, the first one reports it.
    let steps = number(&scratch.experiment("run")["steps"]) + 1.0;
    let line = "train --resume --out run --threads 1 --device cpu";
    let message = damage_after(&scratch, line, "run", steps, "photos/2/22.png");
    assert_eq!(message.matches("22.png: it cannot be read").count(), 1, "{message}");
    scratch.write("photos/2/22.png", png(22));
    scratch.json("train --resume --out run --threads 1 --device cpu");
    assert!(scratch.weights("run") == scratch.weights("whole"));

    let diverging = scratch
        .command("train --data photos --workers 3 --batch 2 --lr 1e6 --device cpu --out far")
        .output()
        .unwrap();
    assert_eq!(
        (diverging.status.code(), &scratch.experiment("far")["status"]),
        (Some(1), &"diverged".into())
    );
}

#[test]
fn a_launcher_without_mpi_behind_it_is_refused() {
    let scratch = Scratch::new();
    let output = scratch.command("train").env("PMI_SIZE", "4").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && message.contains("one of 4 processes"), "{message}");
    assert!(!scratch.path("runs").exists());
}

#[cfg(feature = "train-gpu")]
#[test]
fn two_workers_on_a_gpu_match_one_on_the_cpu() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 8, 4);
    for device in devices().into_iter().skip(1) {
        for flags in
            ["--model lenet --scheme gather", "--model resnet8 --batch-norm synchronized --bucket-size 64K"]
        {
            let line = format!("train {flags} --data d --epochs 1 --schedule constant --out run --overwrite");
            let [start, cpu, gpu] =
                [("cpu", 1, 0.0), ("cpu", 1, 0.1), (device, 2, 0.1)].map(|(device, workers, lr)| {
                    let report =
                        scratch.json(&format!("{line} --device {device} --workers {workers} --lr {lr}"));
                    assert_eq!(report["device"]["kind"], device);
                    scratch.weights("run")
                });
            pytorch::assert_same_step([&start, &gpu, &cpu], 1e-3, "two workers", flags);
        }
    }
}
