//! Real processes under `mpirun`.

use std::process::{Child, Stdio};

use super::{resuming::*, workers::*, *};

pub(super) const BINARY: &str = env!("CARGO_BIN_EXE_clipscope");

/// Without its programs yet.
pub(super) fn mpirun(scratch: &Scratch, mut command: Command) -> Command {
    // Jobs that start at once race to make their folders under a shared one.
    let sessions = TempDir::new_in(scratch.path("")).unwrap().keep();
    command.current_dir(scratch.path("")).env("TMPDIR", sessions).stdin(Stdio::null());
    command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--timeout", "600"]);
    command
}

/// One process for each line.
fn job(scratch: &Scratch, lines: &[&str]) -> Command {
    let mut command = mpirun(scratch, Command::new("mpirun"));
    for (rank, line) in lines.iter().enumerate() {
        command.args((rank > 0).then_some(":")).args(["-np", "1", BINARY]).args(line.split_whitespace());
    }
    command
}

fn on_processes(scratch: &Scratch, workers: usize, line: &str) -> Value {
    serde_json::from_str(&stdout_of(&mut job(scratch, &vec![format!("{line} --json").as_str(); workers])))
        .unwrap()
}

/// What a job that fails has printed.
fn complaint(child: Child) -> (Option<i32>, String) {
    let output = child.wait_with_output().unwrap();
    assert!(!output.status.success());
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
}

pub(super) fn spawn(mut command: Command) -> Child {
    command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn processes_give_one_workers_weights_at_the_same_global_batch() {
    assert_workers_match_one(on_processes, "mpi");
}

#[test]
fn processes_stay_identical_under_dynamic_clips() {
    assert_replicas_stay_identical(on_processes);
}

#[test]
fn processes_and_threads_send_the_same_codes() {
    assert!(assert_codes_follow_floats(on_processes, 3) == assert_codes_follow_floats(on_threads, 3));
}

#[test]
fn processes_with_different_settings_or_data_are_refused() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 8, 4).bands("copy", 16, 8, 4).bands("other", 16, 12, 4);
    let line = "train --epochs 1 --device cpu --out run --overwrite";
    for ([first, second], expected) in [
        (["--data d --lr 0.1", "--data d --lr 0.2"], "--lr is 0.1 on worker 0, but 0.2 on worker 1"),
        (["--data d", "--data d --bits 4"], "--bits is left out on worker 0, but 4 on worker 1"),
        (["--data d", "--data d --bucket-size 1M"], "--bucket-size is left out"),
        (["--data d --workers 3"; 2], "--workers is 3, but this job has 2 processes"),
        (["--data d", "--data other"], "worker 1: other: these are not the images"),
    ] {
        let (code, message) =
            complaint(spawn(job(&scratch, &[&format!("{line} {first}"), &format!("{line} {second}")])));
        assert!(
            code == Some(2) && message.contains(expected) && message.matches("error: ").count() == 1,
            "{message}"
        );
        assert!(!scratch.path("run/checkpoint.safetensors").exists());
    }
    // Only the first worker needs the folder, and each may keep the data where it likes.
    stdout_of(&mut job(
        &scratch,
        &[&format!("{line} --data d"), "train --epochs 1 --device cpu --out nowhere --overwrite --data copy"],
    ));
    assert!(scratch.experiment("run")["status"] == "finished" && !scratch.path("nowhere").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_or_frozen_process_ends_the_job_which_then_continues() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 200, 8);
    let line = "train --model resnet8 --data d --bits 4 --epochs 4 --batch 4 --augment crop-flip --threads 1 --device cpu";
    on_processes(&scratch, 2, &format!("{line} --out whole"));
    let (resumed, mut steps) =
        (format!("{line} --out run --resume --checkpoint-every 0 --worker-timeout 5"), 0.0);
    for (rank, how, expected) in [
        (1, "KILL", "Worker 0 was told to stop"),
        (0, "KILL", "Worker 1 was told to stop"),
        (1, "STOP", "worker 0 has waited 5 s"),
        (1, "TERM", "Saved. Continue with"),
    ] {
        let mut child = spawn(job(&scratch, &[&resumed, &resumed]));
        wait_for_steps(&scratch, &mut child, "run", steps + 3.0);
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", child.id())).unwrap();
        let is_rank = |process: &&str| {
            let variables = fs::read(format!("/proc/{process}/environ")).unwrap();
            String::from_utf8_lossy(&variables).contains(&format!("OMPI_COMM_WORLD_RANK={rank}\0"))
        };
        signal(children.split_whitespace().find(is_rank).unwrap().parse().unwrap(), how);
        let (_, message) = complaint(child);
        assert!(message.contains(expected) && message.contains("--resume"), "{message}");
        steps = number(&scratch.experiment("run")["steps"]);
    }
    let (_, message) = complaint(spawn(job(&scratch, &[resumed.as_str(); 3])));
    assert!(message.contains("started with --workers 2, not 3"), "{message}");
    on_processes(&scratch, 2, "train --resume --out run --threads 1 --device cpu");
    assert!(scratch.weights("run") == scratch.weights("whole"));
}

#[test]
fn experiments_and_studies_use_as_many_of_the_processes_as_each_row_needs() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 24, 4).write("s.toml", "data = 'd'\nepochs = 1\nworkers = [1, 2, 3]");
    let sweeps = on_processes(&scratch, 3, "allreduce --workers 2,3 --sizes 4,1M");
    for (sweep, workers) in list(&sweeps["sweeps"]).iter().zip([2, 3]) {
        assert_eq!(
            (list(&sweep["cluster"]["workers"]).len(), &sweep["rows"][1]["in_place"]["wrong"]),
            (workers, &0.into())
        );
        assert!(sweep["cluster"]["library"].as_str().unwrap().starts_with("Open MPI"));
    }
    let scale = on_processes(&scratch, 2, "scale --data d --batch 4 --device cpu");
    assert_eq!(list(&scale["rows"]).iter().map(|row| &row["steps"]).collect::<Vec<_>>(), [6, 3]);
    assert_eq!(scale["rows"][1]["measured"]["cluster"]["transport"], "mpi");
    let study = on_processes(&scratch, 3, "study s.toml --device cpu");
    assert_eq!(list(&study["runs"]).iter().map(|run| &run["status"]).collect::<Vec<_>>(), ["finished"; 3]);
}
